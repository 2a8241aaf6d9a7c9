"""A batch of rows, some of whose cells may be unknown."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from playsmith.arrays import Array

UNKNOWN = -1
# Stands for the mask token inside a name or text.
GAP = "\0"


@dataclass(frozen=True)
class Rows:
    # [row, value column]: an index into the column's values, or UNKNOWN.
    codes: Array
    # [row, value column]: the exact number, of which the code is the nearest value. NaN for other cells.
    numbers: Array
    # [row, text column]: a string, which may hold gaps, or None if unknown. The name column comes first.
    texts: Array

    @classmethod
    def create_unknown(cls, row_count: int, value_column_count: int, text_column_count: int) -> "Rows":
        shape = (row_count, value_column_count)
        return cls(
            np.full(shape, UNKNOWN), np.full(shape, np.nan), np.full((row_count, text_column_count), None)
        )

    @classmethod
    def concatenate(cls, batches: list["Rows"]) -> "Rows":
        arrays = zip(*((rows.codes, rows.numbers, rows.texts) for rows in batches), strict=True)
        return cls(*map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.codes)

    def select(self, indices: Array) -> "Rows":
        """Return a copy of the rows at `indices`."""
        return Rows(self.codes[indices], self.numbers[indices], self.texts[indices])

    def assign(self, indices: Array, rows: "Rows") -> None:
        self.codes[indices], self.numbers[indices], self.texts[indices] = rows.codes, rows.numbers, rows.texts

    def hide_column(self, column: int) -> "Rows":
        rows = self.select(np.arange(len(self)))
        rows.codes[:, column], rows.numbers[:, column] = UNKNOWN, np.nan
        return rows

    def find_distinct(self) -> tuple[Array, Array]:
        """Group the rows with equal cells. Return a row of each group, and each row's group."""
        groups: dict[tuple[Any, ...], int] = {}
        values = np.ascontiguousarray(np.hstack([self.codes, np.nan_to_num(self.numbers)]))
        keys = zip(
            values.view(f"V{values.itemsize * values.shape[1]}").ravel().tolist(),
            *self.texts.T.tolist(),
            strict=True,
        )
        group_indices = np.array([groups.setdefault(key, len(groups)) for key in keys], int)
        return np.unique(group_indices, return_index=True)[1], group_indices
