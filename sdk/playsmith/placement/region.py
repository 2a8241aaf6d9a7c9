"""Areas of ground."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.placement.vectors import MAX_COORDINATE
from playsmith.v1 import placement_pb2

MAX_REGION_CELLS = 8193 * 8193


@dataclass(frozen=True, eq=False)
class Region:
    """The square cells where `cells` is true. x grows with the column and z with the row, from the origin."""

    origin_x: float
    origin_z: float
    cell_size: float
    cells: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "cells", np.asarray(self.cells, bool))
        if self.cells.ndim != 2 or not self.cells.size:
            raise InvalidInputError(f"A region's cells must be a 2-D grid, not of shape {self.cells.shape}.")
        if not (self.cell_size >= 1e-3 and all(abs(value) <= MAX_COORDINATE for value in self.bounds)):
            raise InvalidInputError(
                f"A region needs a cell_size of at least 0.001 and bounds within ±{MAX_COORDINATE:,.0f}, "
                f"not {self.cell_size} and {self.bounds}."
            )

    @classmethod
    def create_square(cls, origin_x: float, origin_z: float, size: float) -> Self:
        return cls(origin_x, origin_z, size, np.ones((1, 1), bool))

    @classmethod
    def from_message(cls, message: placement_pb2.Region) -> Self:
        cell_count = message.row_count * message.column_count
        check_limit("The cell count of a region", cell_count, MAX_REGION_CELLS)
        if not message.cells:
            cells = np.broadcast_to(True, cell_count)
        elif len(message.cells) == (cell_count + 7) // 8:
            cells = np.unpackbits(np.frombuffer(message.cells, np.uint8), count=cell_count, bitorder="little")
        else:
            raise InvalidInputError(
                f"A region of {message.column_count} by {message.row_count} cells requires "
                f"{(cell_count + 7) // 8} bytes, not {len(message.cells)}."
            )
        shape = (message.row_count, message.column_count)
        return cls(message.origin_x, message.origin_z, message.cell_size, cells.reshape(shape))

    def to_message(self) -> placement_pb2.Region:
        return placement_pb2.Region(
            origin_x=self.origin_x,
            origin_z=self.origin_z,
            cell_size=self.cell_size,
            row_count=self.cells.shape[0],
            column_count=self.cells.shape[1],
            cells=b"" if self.cells.all() else np.packbits(self.cells, bitorder="little").tobytes(),
        )

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The minimum x, minimum z, maximum x and maximum z of the grid."""
        row_count, column_count = self.cells.shape
        x, z = self.origin_x, self.origin_z
        return x, z, x + column_count * self.cell_size, z + row_count * self.cell_size

    @property
    def area(self) -> float:
        return int(np.count_nonzero(self.cells)) * self.cell_size**2

    def contains(self, x: Array, z: Array) -> Array:
        rows = np.floor((z - self.origin_z) / self.cell_size).astype(np.intp)
        columns = np.floor((x - self.origin_x) / self.cell_size).astype(np.intp)
        row_count, column_count = self.cells.shape
        is_on_grid = (rows >= 0) & (rows < row_count) & (columns >= 0) & (columns < column_count)
        # `take` would copy the whole grid of a full region, which is a broadcast view.
        return is_on_grid & self.cells[rows * is_on_grid, columns * is_on_grid]

    def compute_cell_centers(self) -> tuple[Array, Array]:
        """Return x and z arrays that broadcast to the shape of `cells`."""
        rows, columns = np.arange(self.cells.shape[0])[:, None], np.arange(self.cells.shape[1])[None]
        return self.origin_x + (columns + 0.5) * self.cell_size, self.origin_z + (rows + 0.5) * self.cell_size

    def intersect(self, other: "Region") -> "Region":
        """Return the cells of this grid whose centres are in both regions."""
        return self.replace_cells(self.cells & other.contains(*self.compute_cell_centers()))

    def subtract(self, other: "Region") -> "Region":
        return self.replace_cells(self.cells & ~other.contains(*self.compute_cell_centers()))

    def replace_cells(self, cells: Array) -> "Region":
        return Region(self.origin_x, self.origin_z, self.cell_size, cells)


class RegionUnion:
    """Tests points against any number of regions, and skips those that are far away."""

    def __init__(self, regions: Iterable[Region] = ()) -> None:
        self._regions: list[Region] = []
        self._bounds = np.empty((0, 4))
        self.add_regions(regions)

    def __len__(self) -> int:
        return len(self._regions)

    def add_regions(self, regions: Iterable[Region]) -> None:
        if new_regions := list(regions):
            self._regions += new_regions
            self._bounds = np.vstack([self._bounds, [region.bounds for region in new_regions]])

    def contains(self, x: Array, z: Array) -> Array:
        result = np.zeros(np.broadcast_shapes(x.shape, z.shape), bool)
        if self._regions and result.size:
            for index in self._find_near_regions(x, z):
                result |= self._regions[index].contains(x, z)
        return result

    def _find_near_regions(self, x: Array, z: Array) -> Iterable[int]:
        if len(self._regions) == 1:  # The usual case, in which testing the bounds would double the cost.
            return [0]
        low, high = self._bounds[:, :2], self._bounds[:, 2:]
        return np.flatnonzero(((low <= (x.max(), z.max())) & (high > (x.min(), z.min()))).all(axis=1))
