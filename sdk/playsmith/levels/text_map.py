"""Levels in text files: a character per tile, or delimited cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import PIL.Image

from playsmith.errors import InvalidInputError, check_limit
from playsmith.files import PathLike, read_text, write_file
from playsmith.levels.grid import MAX_CELL_COUNT, Grid
from playsmith.levels.previews import render_grid

_MAX_CHARACTER_COUNT = 32 * MAX_CELL_COUNT
_TILE_NUMBER = re.compile(r"-?\d")
_LABEL = re.compile(r"[^\W\d_]{3}")


@dataclass(frozen=True)
class TextMap:
    grid: Grid
    # Empty for a character per tile.
    delimiter: str = ""
    line_ending: str = "\n"
    suffix: str = ".txt"
    is_orthogonal: ClassVar[bool] = True

    @classmethod
    def read_file(cls, path: Path) -> Self:
        text = read_text(path)
        check_limit(f"The length of {path}", len(text), _MAX_CHARACTER_COUNT)
        lines = text.rstrip("\n").split("\n")
        if not text.strip():
            raise InvalidInputError(f"{path} is empty.")
        delimiter = _detect_delimiter([line for line in lines if line.strip()], path.suffix.lower())
        rows = _split_cells(lines, delimiter, path) if delimiter else _split_characters(lines)
        width = _find_mode(list(map(len, rows.values())))
        for line_number, row in rows.items():
            if len(row) != width:
                raise InvalidInputError(
                    f"{path}, line {line_number}: the row has {len(row)} cells, but most rows have {width}."
                )
        line_ending = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
        return cls(Grid.from_rows(rows.values(), str(path)), delimiter, line_ending, path.suffix)

    def export_template(self) -> dict[str, Any]:
        return {"delimiter": self.delimiter, "line_ending": self.line_ending, "suffix": self.suffix}

    def write_grid(self, path: PathLike, grid: Grid, *, keep_paths: bool = False) -> None:
        """`keep_paths` has no effect, since a text level holds no path."""
        path = Path(path)
        rows = [[str(tile) for tile in row] for row in grid.get_rows()]
        if len(grid.layer_names) > 1 or None in grid.cells:
            raise InvalidInputError(f"{path} is a text file, so the grid must have one layer and no mask.")
        if self.delimiter:
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=self.delimiter, lineterminator=self.line_ending).writerows(rows)
            write_file(path, buffer.getvalue(), durable=False)
        elif long_names := [tile for row in rows for tile in row if len(tile) != 1]:
            raise InvalidInputError(f"{path} has a character per tile, so it cannot hold {long_names[0]!r}.")
        else:
            write_file(path, "".join("".join(row) + self.line_ending for row in rows), durable=False)

    def render_grid(self, grid: Grid) -> PIL.Image.Image:
        return render_grid(grid)


def _find_mode(values: Sequence[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def _detect_delimiter(lines: list[str], suffix: str) -> str:
    if suffix == ".tsv" or any("\t" in line.strip() for line in lines):
        return "\t"
    if suffix == ".csv" and any(delimiter in lines[0] for delimiter in ",;"):
        return max(",;", key=lines[0].count)
    # In other files these characters may be tiles. As delimiters, they divide most rows equally into names.
    for delimiter in ",; ":
        rows = [line.split(delimiter.strip() or None) for line in lines]
        width = _find_mode([len(row) - (not row[-1].strip()) for row in rows])
        cells = [cell.strip(' "') for row in rows if len(row) >= width for cell in row]
        name_count = sum(bool(re.fullmatch(r"-?\w+|\S", cell)) for cell in cells)
        if width > 2 and name_count > 0.6 * width * len(rows):
            return delimiter
    return ""


def _split_characters(lines: list[str]) -> dict[int, list[str]]:
    if not any(" " in line.rstrip() for line in lines):
        return {number: list(line.rstrip()) for number, line in enumerate(lines, 1) if line.strip()}
    # A space is a tile here, and editors trim it from the ends of lines.
    is_rectangular = len(set(map(len, lines))) == 1
    width = len(lines[0]) if is_rectangular else max(len(line.rstrip()) for line in lines)
    return {number: list(line.rstrip().ljust(width)) for number, line in enumerate(lines, 1)}


def _split_cells(lines: list[str], delimiter: str, path: Path) -> dict[int, list[str]]:
    trimmed_lines = (line.strip(" ") for line in lines)
    reader = csv.reader(trimmed_lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = {}
    try:
        for row in filter(None, reader):
            rows[reader.line_num] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise InvalidInputError(f"{path}, line {reader.line_num}: {error}.") from None
    names = [cell for row in rows.values() for cell in row if cell]
    width = _find_mode(list(map(len, rows.values())))
    if len(names) >= width * len(rows) / 2:
        # Blank cells are rare in this file, so blank rows and last columns are not part of the level.
        rows = {number: row for number, row in rows.items() if any(row)}
        while not any(any(row[width - 1 : width]) for row in rows.values()) and width > 1:
            width -= 1
    is_numeric = sum(bool(_TILE_NUMBER.match(name)) for name in names) > len(names) / 2
    labelled_lines = [number for number, row in rows.items() if _LABEL.match(row[0])]
    if is_numeric and labelled_lines in ([min(rows)], [max(rows)]):
        raise InvalidInputError(
            f"{path}, line {labelled_lines[0]}: {rows[labelled_lines[0]][0]!r} looks like a title or a "
            "total among numbered tiles. Remove that row."
        )
    blank_tile = "0" if is_numeric else ""
    return {
        number: [cell or blank_tile for cell in (row if any(row[width:]) else row[:width])]
        for number, row in rows.items()
    }
