"""The columns of a model, and the values that it chooses from."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf import json_format

from playsmith.arrays import Array
from playsmith.cards.cells import format_number, normalize_key, parse_wire_number
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1 import cards_pb2
from playsmith.v1.cards_pb2 import Column
from playsmith_server.tasks.cards.rows import GAP, UNKNOWN, Rows

MAX_VALUE_COLUMN_COUNT = 128
MAX_VALUE_COUNT = 10_000
_MAX_CATEGORY_COUNT = 2000
_MAX_NUMBER_COUNT = 256


class ValueColumn:
    """A category or number column. Its numbers come first, ascending. A blank is the value ""."""

    def __init__(self, column: Column) -> None:
        self.name = column.name
        self.values = list(column.values)
        self.is_number = column.type == cards_pb2.COLUMN_TYPE_NUMBER
        # NaN for values that are not numbers.
        self.numbers = np.array([self.parse_number(value) for value in self.values])
        self.number_count = int(np.isfinite(self.numbers).sum())
        self._codes = {normalize_key(value): code for code, value in enumerate(self.values)}
        self.blank_code = self._codes.get("", UNKNOWN)

    def __len__(self) -> int:
        return len(self.values)

    def parse_number(self, cell: str) -> float:
        number = parse_wire_number(cell.strip()) if self.is_number else None
        return np.nan if number is None else number

    def find_nearest_codes(self, numbers: Array) -> Array:
        values = self.numbers[: self.number_count]
        return np.searchsorted((values[1:] + values[:-1]) / 2, numbers)

    def encode_cells(self, cells: Sequence[str | None]) -> tuple[Array, Array]:
        """Return codes and numbers. None, and text that is not one of the values, become UNKNOWN."""
        known = [cell for cell in set(cells) if cell is not None]
        codes = np.array([self._codes.get(normalize_key(cell), UNKNOWN) for cell in known] + [UNKNOWN])
        numbers = np.array([*map(self.parse_number, known), np.nan])
        if self.number_count:
            codes = np.where(np.isnan(numbers), codes, self.find_nearest_codes(numbers))
        index_by_cell = {cell: index for index, cell in enumerate([*known, None])}
        indices = [index_by_cell[cell] for cell in cells]
        return codes[indices], numbers[indices]

    def decode_cell(self, code: int, number: float) -> str:
        return self.values[code] if number != number else format_number(number)


class Vocabulary:
    def __init__(self, columns: Sequence[Column], writes_free_text: bool) -> None:
        self.columns = list(columns)
        self.writes_free_text = writes_free_text
        self.value_columns = [ValueColumn(column) for column in columns if column.values]
        names = [column.name for column in columns if column.type == cards_pb2.COLUMN_TYPE_NAME]
        if len(names) > 1:
            raise InvalidInputError(f"Only one column can have the type name, but {names} do.")
        self.has_name = bool(names)
        self.text_columns = names + [
            column.name
            for column in columns
            if writes_free_text and column.type == cards_pb2.COLUMN_TYPE_TEXT
        ]
        if not self.value_columns:
            raise InvalidInputError("The table has no category or number column. Set one with --type.")
        # Networks number the values of all columns consecutively. These are each column's first index.
        *offsets, self.value_count = np.cumsum([0, *map(len, self.value_columns)]).tolist()
        self.offsets = np.array(offsets)
        check_limit("The number of category and number columns", len(offsets), MAX_VALUE_COLUMN_COUNT)
        check_limit("The number of distinct category and number values", self.value_count, MAX_VALUE_COUNT)

    @classmethod
    def build(
        cls, columns: Sequence[Column], cells: dict[str, list[str]], writes_free_text: bool
    ) -> "Vocabulary":
        for column in columns:
            del column.values[:]
            if column.type in (cards_pb2.COLUMN_TYPE_CATEGORY, cards_pb2.COLUMN_TYPE_NUMBER):
                column.values.extend(_list_values(column, cells[column.name]))
        return cls(columns, writes_free_text)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Vocabulary":
        columns = [json_format.ParseDict(column, Column()) for column in config["columns"]]
        return cls(columns, config["writes_free_text"])

    def to_config(self) -> dict[str, Any]:
        columns = [json_format.MessageToDict(column) for column in self.columns]
        return {"columns": columns, "writes_free_text": self.writes_free_text}

    def get_value_slice(self, column: int) -> slice:
        return slice(self.offsets[column], self.offsets[column] + len(self.value_columns[column]))

    def create_unknown_rows(self, row_count: int) -> Rows:
        return Rows.create_unknown(row_count, len(self.value_columns), len(self.text_columns))

    def encode_rows(self, cells: dict[str, list[Any]], row_count: int) -> Rows:
        """Encode cells by column name. Those that are None, and columns that are absent, are unknown."""
        rows = self.create_unknown_rows(row_count)
        for index, column in enumerate(self.value_columns):
            if column.name in cells:
                rows.codes[:, index], rows.numbers[:, index] = column.encode_cells(cells[column.name])
        for index, name in enumerate(self.text_columns):
            if name in cells:
                rows.texts[:, index] = [cell and cell.replace(GAP, "").strip() for cell in cells[name]]
        return rows

    def count_values(self, rows: Rows) -> Array:
        return np.bincount((rows.codes + self.offsets)[rows.codes != UNKNOWN], minlength=self.value_count)


def _list_values(column: Column, cells: list[str]) -> list[str]:
    numbers: list[float] = []
    spellings: dict[str, str] = {}
    for cell, count in Counter(cell.strip() for cell in cells).most_common():
        number = parse_wire_number(cell) if column.type == cards_pb2.COLUMN_TYPE_NUMBER else None
        if number is None:
            spellings.setdefault(normalize_key(cell), cell)
        else:
            numbers += [number] * count
    check_limit(
        f"The number of distinct values in column {column.name!r}", len(spellings), _MAX_CATEGORY_COUNT
    )
    distinct_numbers = np.unique(numbers)
    if len(distinct_numbers) > _MAX_NUMBER_COUNT:
        distinct_numbers = np.unique(
            np.quantile(numbers, np.linspace(0, 1, _MAX_NUMBER_COUNT), method="nearest")
        )
    return [*dict.fromkeys(map(format_number, distinct_numbers.tolist())), *sorted(spellings.values())]
