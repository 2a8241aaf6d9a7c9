"""Images labelled with actions: a list of TIMESTAMP_ACTION names, or a CSV of image and action."""

import bisect
import contextlib
import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath

from playsmith.delimited import MAX_TITLE_ROWS, DelimitedTable, read_table
from playsmith.errors import InvalidInputError
from playsmith.files import PathLike, read_text
from playsmith.images import IMAGE_SUFFIXES

NO_ACTION = "none"

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_IMAGE_COLUMNS = ("image", "frame", "file", "filename", "path")
_TIMESTAMP_ACTION = re.compile(r"(\d[\d_.-]*)_(.+)")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")


@dataclass(frozen=True)
class ActionFormat:
    """How a table's cells become actions.

    `thresholds` divide a numeric `column` into classes. `names` are those of the classes in ascending order,
    or else of the action numbers 0, 1, 2 and so on. The name "none" means that nothing is placed.
    """

    column: str = "action"
    thresholds: Sequence[float] = ()
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        if list(self.thresholds) != sorted(set(self.thresholds)):
            raise InvalidInputError(f"The action thresholds must ascend, but are {list(self.thresholds)}.")
        if self.thresholds and len(self.names) != len(self.thresholds) + 1:
            raise InvalidInputError(
                f"{len(self.thresholds)} action thresholds need {len(self.thresholds) + 1} action names, "
                f"not {len(self.names)}."
            )


@dataclass(frozen=True)
class LabelledImage:
    # It may not exist.
    path: Path
    # None where nothing was placed.
    asset: str | None
    time: float | None


def is_action_table(source: PathLike) -> bool:
    """Return whether `source` is a table, or a directory with images or a table that is no other format."""
    path = Path(source)
    if not path.is_dir():
        return path.suffix.lower() in _TABLE_SUFFIXES
    names = {item.name for item in path.iterdir()}
    return names.isdisjoint({"events.jsonl", "map.json", "height.png", "placements.csv"}) and any(
        name.lower().endswith(IMAGE_SUFFIXES + _TABLE_SUFFIXES) for name in names
    )


def read_action_table(source: PathLike, action_format: ActionFormat) -> list[LabelledImage]:
    """Read a table, the only table in a directory, or else the names of the directory's images."""
    path = Path(source)
    directory = path if path.is_dir() else path.parent
    images = sorted(
        item
        for pattern in ("*", "*/*")
        for item in directory.glob(pattern)
        if item.suffix.lower() in IMAGE_SUFFIXES and not item.name.startswith(".")
    )
    if path.is_dir() and (table_path := _find_table(path)):
        path = table_path
    if path.is_dir():
        table = _parse_lines(path, [image.name for image in images], action_format.column)
    else:
        table = _read_rows(path, action_format.column)
    images_by_stem = {image.stem.casefold(): image for image in images}
    names = table.columns["image"]
    times = table.parse_numbers(["time"]).get("time") or list(map(_parse_timestamp, names))
    return [
        LabelledImage(_find_image(directory, name, images_by_stem), asset, time)
        for name, asset, time in zip(names, _parse_actions(table, action_format), times, strict=True)
    ]


def _find_table(directory: Path) -> Path | None:
    tables = sorted(
        path
        for path in directory.iterdir()
        if path.suffix.lower() in _TABLE_SUFFIXES
        and not path.name.lower().startswith((".", "readme", "licen"))
    )
    if len(tables) > 1:
        raise InvalidInputError(
            f"{directory} has several tables ({', '.join(path.name for path in tables)}). "
            "Pass the one that lists the images and actions."
        )
    return tables[0] if tables else None


def _read_rows(path: Path, action_column: str) -> DelimitedTable:
    """Return a table with the columns "image" and `action_column`."""
    lines, action_key = read_text(path).splitlines(), action_column.lower()
    for line in lines[:MAX_TITLE_ROWS]:
        cells = {cell.strip(' "').lower() for cell in re.split(r"[,;\t|]", line)}
        image_column = next((name for name in _IMAGE_COLUMNS if name in cells), None)
        if image_column and action_key in cells:
            table = read_table(path, (image_column, action_key)).drop_total_row(image_column)
            columns = {"image": table.columns[image_column], action_column: table.columns[action_key]}
            return DelimitedTable(path, table.columns | columns, table.line_numbers)
    return _parse_lines(path, lines, action_column)


def _parse_lines(path: Path, lines: list[str], action_column: str) -> DelimitedTable:
    """Parse lines of either TIMESTAMP_ACTION or an image and its action, under an optional header."""
    table = DelimitedTable(path, {"image": [], action_column: []}, [])
    for line_number, line in enumerate(lines, 1):
        row = next(csv.reader([re.sub(r"[;\t]", ",", line)], skipinitialspace=True), [])
        cells = [cell.strip() for cell in row if cell.strip()]
        is_title = not table.line_numbers and len(cells) <= 2 and not re.search(r"\d{3}|\.\w{3}", line)
        if not cells or is_title:
            continue
        if len(cells) == 1 and (match := _TIMESTAMP_ACTION.fullmatch(_get_stem(cells[0]))):
            cells.append(match[2])
        if len(cells) != 2:
            raise InvalidInputError(
                f"{path}{'' if path.is_dir() else f', line {line_number}'}: {line[:120]!r} is neither "
                "TIMESTAMP_ACTION nor an image and its action. A table with more columns needs a header with "
                f"'image' and {action_column!r}; --action-column selects another column."
            )
        table.columns["image"].append(cells[0])
        table.columns[action_column].append(cells[1])
        table.line_numbers.append(line_number)
    return table


def _parse_actions(table: DelimitedTable, action_format: ActionFormat) -> list[str | None]:
    column, names = action_format.column, action_format.names
    labels = list(table.columns[column])
    if action_format.thresholds or all(_NUMBER.fullmatch(label) for label in labels if label):
        for row_index, number in enumerate(table.parse_numbers([column])[column]):
            if number is None:
                continue
            if action_format.thresholds:
                labels[row_index] = names[bisect.bisect(action_format.thresholds, number)]
            elif not number.is_integer():
                expectation = "a name or a whole number. --action-thresholds divides numbers into classes"
                raise table.create_cell_error(column, row_index, expectation)
            elif not names:
                labels[row_index] = str(int(number) or NO_ACTION)
            elif 0 <= number < len(names):
                labels[row_index] = names[int(number)]
            else:
                raise table.create_cell_error(
                    column, row_index, f"the index of one of {len(names)} action names"
                )
    spellings: dict[str, str | None] = dict.fromkeys(("", NO_ACTION))
    return [spellings.setdefault(label.casefold(), label) for label in labels]


def _get_stem(name: str) -> str:
    path = PureWindowsPath(name)  # Accepts both separators.
    return path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name


def _find_image(directory: Path, name: str, images_by_stem: dict[str, Path]) -> Path:
    """A name may lack its suffix, carry its action, or be a path on the computer that recorded it."""
    path, stem = directory / name.replace("\\", "/"), _get_stem(name).casefold()
    if path.is_file():
        return path
    match = _TIMESTAMP_ACTION.fullmatch(stem)
    return images_by_stem.get(stem) or images_by_stem.get(match[1] if match else stem, path)


def _parse_timestamp(name: str) -> float | None:
    if match := re.match(r"\d{14}(?!\d)", _get_stem(name)):
        with contextlib.suppress(ValueError):
            return datetime.strptime(match[0], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    return None
