"""Reads and writes delimited text the way that spreadsheets save and open it."""

import csv
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from playsmith.errors import InvalidInputError
from playsmith.files import read_text

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 50

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,20}(?:\.[0-9]*)?")
_DIGIT_GROUP_SEPARATORS = re.compile(r"(?<=\d)[ '\u00a0\u202f\u2019](?=\d{3})")
_GROUP_MARKS = {
    decimal_mark: re.compile(rf"(?<=\d)[{group_mark}](?=\d{{3}}(?!\d))")
    for decimal_mark, group_mark in ((".", ","), (",", "."))
}
# A mark that cannot be a digit group separator, because it is not followed by exactly three digits.
_DECIMAL_MARK = re.compile(r"([.,])(?:\d{1,2}|\d{4,})(?:[eE].*)?$|^[-+]?(?:0?|\d{4,})([.,])\d+$")


@dataclass(frozen=True)
class DelimitedTable:
    """The cells below a header, by lower-case column name."""

    path: Path
    columns: dict[str, list[str]]
    line_numbers: list[int]

    def drop_total_row(self, label_column: str) -> "DelimitedTable":
        """Return the table without a spreadsheet's closing row of totals."""
        if [cell.casefold() for cell in self.columns[label_column][-1:]] != ["total"]:
            return self
        columns = {name: cells[:-1] for name, cells in self.columns.items()}
        return DelimitedTable(self.path, columns, self.line_numbers[:-1])

    def create_cell_error(self, column: str, row_index: int, expectation: str) -> InvalidInputError:
        return InvalidInputError(
            f"{self.path}, line {self.line_numbers[row_index]}: column {column!r} is "
            f"{self.columns[column][row_index]!r}, but must be {expectation}."
        )

    def parse_numbers(self, columns: Sequence[str]) -> dict[str, list[float | None]]:
        """Parse those of `columns` that exist, with one decimal mark for all. Blank cells become None."""
        cells = {column: self.columns[column] for column in columns if column in self.columns}
        decimal_mark = infer_decimal_mark(self.path, list(itertools.chain(*cells.values())))

        def parse_cell(column: str, row_index: int, cell: str) -> float | None:
            number = parse_number(cell, decimal_mark)
            if cell and number is None:
                raise self.create_cell_error(column, row_index, "a finite number")
            return number

        return {
            column: [parse_cell(column, row_index, cell) for row_index, cell in enumerate(values)]
            for column, values in cells.items()
        }


def infer_decimal_mark(path: Path, cells: list[str]) -> str:
    """Return "." or ",", as the number cells of the file `path` use it."""
    cells_with_commas = [cell for cell in cells if "," in cell]
    if not cells_with_commas:
        return "."
    for cell in cells_with_commas + cells:
        if "," in cell and "." in cell:
            return max(",.", key=cell.rindex)
        if match := _DECIMAL_MARK.search(_DIGIT_GROUP_SEPARATORS.sub("", cell)):
            return match[1] or match[2]
    raise InvalidInputError(
        f"{path}: the comma in {cells_with_commas[0]!r} may be a decimal mark or a thousands "
        "separator. Save the numbers with a decimal point and no thousands separator."
    )


def parse_number(cell: str, decimal_mark: str = ".") -> float | None:
    """Return the finite number in `cell`, whose digits may be grouped, or else None."""
    if decimal_mark == "." and _PLAIN_NUMBER.fullmatch(cell):
        return float(cell)
    digits = _GROUP_MARKS[decimal_mark].sub("", _DIGIT_GROUP_SEPARATORS.sub("", cell))
    try:
        number = float(digits.replace(decimal_mark, ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def read_table(path: Path, required_columns: Sequence[str]) -> DelimitedTable:
    """Read the table whose header holds `required_columns`, which also identifies the delimiter."""
    text = read_text(path)
    try:
        for delimiter in DELIMITERS:
            records = iterate_records(io.StringIO(text), delimiter)
            for _, row in itertools.islice(records, MAX_TITLE_ROWS):
                header = [cell.strip().lower() for cell in row]
                if set(required_columns) <= set(header):
                    rows, line_numbers = collect_rows(path, header, records)
                    columns = {
                        name: [row[index] for row in rows] for index, name in enumerate(header) if name
                    }
                    return DelimitedTable(path, columns, line_numbers)
    except csv.Error as error:
        raise InvalidInputError(f"{path} is not valid CSV: {error}.") from None
    first_line = text.lstrip().partition("\n")[0][:120]
    raise InvalidInputError(
        f"{path} has no header row with the columns {', '.join(required_columns)}. "
        f"Its first line is {first_line!r}."
    )


def iterate_records(
    lines: Iterable[str], delimiter: str, *, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of each record's last line, and its cells. `strict` refuses misplaced quotes."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


def collect_rows(
    path: Path, header: list[str], records: Iterable[tuple[int, list[str]]]
) -> tuple[list[list[str]], list[int]]:
    """Return the records that are not empty, stripped and as long as `header`, and their line numbers."""
    if duplicates := [name for name, count in Counter(map(str.lower, header)).items() if name and count > 1]:
        raise InvalidInputError(f"{path} has more than one column named {min(duplicates)!r}.")
    rows, line_numbers = [], []
    for line_number, record in records:
        cells = [cell.strip() for cell in record]
        if any(cells[len(header) :]):
            raise InvalidInputError(
                f"{path}, line {line_number}: the row has {len(cells)} cells, "
                f"but the header has {len(header)}."
            )
        if any(cells):
            rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
            line_numbers.append(line_number)
    return rows, line_numbers


def escape_formula(text: str) -> str:
    """Prefix an apostrophe where a spreadsheet would evaluate `text`."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def format_table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    """Return CSV text in which no string is a formula."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return buffer.getvalue()
