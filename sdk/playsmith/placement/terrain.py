"""A height field with ground colours and water."""

import functools
import hashlib
from dataclasses import dataclass

import numpy as np

from playsmith.arrays import Array
from playsmith.images import Pixels
from playsmith.placement.region import Region


@dataclass(frozen=True, eq=False)
class Terrain:
    """A square from (0, 0) to (size, size). In both arrays, x grows with the column and z with the row."""

    size: float
    # In metres. The outer samples lie on the edges of the square.
    heights: Array
    # RGB, stretched over the square.
    colors: Pixels
    water_level: float | None = None
    # Only the inscribed disc is playable.
    is_circular: bool = False

    @property
    def sample_spacing(self) -> float:
        return self.size / (len(self.heights) - 1)

    @functools.cached_property
    def max_height(self) -> float:
        return float(self.heights.max())

    def compute_fingerprint(self) -> str:
        """Identify the shape of the ground. Repainting it keeps the fingerprint."""
        return hashlib.sha256(np.round(self.heights, 1).astype("<f4").tobytes()).hexdigest()[:16]

    def sample_heights(self, x: Array | float, z: Array | float) -> Array:
        """Interpolate the height field. Points outside it get the height of the nearest edge."""
        return interpolate_grid(
            self.heights, np.divide(z, self.sample_spacing), np.divide(x, self.sample_spacing)
        )

    def compute_playable_region(self, cell_count: int | None = None) -> Region:
        """Return the playable area on a grid of `cell_count` cells a side, by default that of the heights."""
        cell_count = cell_count or len(self.heights) - 1
        region = Region(0, 0, self.size / cell_count, np.ones((cell_count, cell_count), bool))
        return region.replace_cells(self.is_playable(*region.compute_cell_centers()))

    def is_playable(self, x: Array | float, z: Array | float) -> Array:
        radius = self.size / 2
        if self.is_circular:
            return np.hypot(np.subtract(x, radius), np.subtract(z, radius)) <= radius
        return (np.minimum(x, z) >= 0) & (np.maximum(x, z) < self.size)


def interpolate_grid(grid: Array, rows: Array, columns: Array) -> Array:
    """Sample a 2-D `grid` bilinearly at fractional indices, which are clamped to its edges."""
    row_count, column_count = grid.shape
    rows = np.minimum(np.maximum(rows, 0), row_count - 1.001)
    columns = np.minimum(np.maximum(columns, 0), column_count - 1.001)
    first_rows, first_columns = rows.astype(np.intp), columns.astype(np.intp)
    row_weights, column_weights = rows - first_rows, columns - first_columns
    indices = first_rows * column_count + first_columns
    low, high = (
        grid.take(start) * (1 - column_weights) + grid.take(start + 1) * column_weights
        for start in (indices, indices + column_count)
    )
    return low + (high - low) * row_weights
