"""Which cells are adjacent, on square, staggered and hexagonal grids."""

import functools
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from playsmith.arrays import Array

# Rows, then columns.
Box: TypeAlias = tuple[slice, slice]


@dataclass(frozen=True)
class Geometry:
    stagger_axis: str = ""
    stagger_even: bool = False
    hexagonal: bool = False


@functools.lru_cache(maxsize=256)
def list_neighbors(geometry: Geometry, height: int, width: int) -> Array:
    """Return flat cell indices of shape (cells, directions), with -1 outside. `d ^ 1` is opposite to `d`."""
    y, x = np.indices((height, width), np.int32)
    if geometry.stagger_axis:
        line, position = (y, x) if geometry.stagger_axis == "y" else (x, y)
        shifted = position + (line + geometry.stagger_even) % 2
        pairs = [(line + 1, shifted), (line - 1, shifted - 1), (line + 1, shifted - 1), (line - 1, shifted)]
        if geometry.hexagonal:
            pairs += [(line, position + 1), (line, position - 1)]
        if geometry.stagger_axis != "y":
            pairs = [(second, first) for first, second in pairs]
    else:
        pairs = [(y, x + 1), (y, x - 1), (y + 1, x), (y - 1, x)]
    indices = [
        np.where((row >= 0) & (row < height) & (column >= 0) & (column < width), row * width + column, -1)
        for row, column in pairs
    ]
    return np.stack(indices, axis=-1).reshape(height * width, -1).astype(np.int32)


def expand_box(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    """Grow `box` by `margin` cells on each side, within a grid of `shape`."""
    rows, columns = box
    return (
        slice(max(rows.start - margin, 0), min(rows.stop + margin, shape[0])),
        slice(max(columns.start - margin, 0), min(columns.stop + margin, shape[1])),
    )


def create_cell_box(y: int, x: int) -> Box:
    return slice(y, y + 1), slice(x, x + 1)
