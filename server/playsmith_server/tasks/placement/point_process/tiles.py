"""An unbounded grid of cells, stored sparsely in square tiles."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from playsmith.arrays import Array

# The x and z index of a tile.
TileKey: TypeAlias = tuple[int, int]

TILE_SIZE = 16
# A window is a tile with its eight neighbours.
WINDOW_SIZE = 3 * TILE_SIZE
WINDOW_CENTER = slice(TILE_SIZE, 2 * TILE_SIZE)
NEIGHBOR_OFFSETS = tuple(itertools.product((-1, 0, 1), repeat=2))

# Four points in each cell of a tile, with shape (2 coordinates, 4, TILE_SIZE, TILE_SIZE).
_SAMPLE_POINTS = np.indices((1, TILE_SIZE, TILE_SIZE))[1:] + np.reshape(
    [[0.25, 0.25, 0.75, 0.75], [0.25, 0.75, 0.25, 0.75]], (2, 4, 1, 1)
)


def list_neighbors(key: TileKey) -> list[TileKey]:
    return [(key[0] + x, key[1] + z) for x, z in NEIGHBOR_OFFSETS]


def get_tile_key(x: float, z: float) -> TileKey:
    return int(x // TILE_SIZE), int(z // TILE_SIZE)


def compute_coverage(key: TileKey, contains: Callable[[Array, Array], Array], cell_size: float) -> Array:
    """Return the fraction of each cell of a tile that is inside an area. `contains` takes metres."""
    x, z = (_SAMPLE_POINTS + np.reshape(key, (2, 1, 1, 1)) * TILE_SIZE) * cell_size
    return contains(x, z).sum(axis=0, dtype=np.float32) / len(x)


def create_gaussian_matrix(sigma: float, *, normalize: bool = True) -> Array:
    """Return a matrix M for which `M @ window @ M.T` is a blur, which is the fastest way at this size."""
    indices = np.arange(WINDOW_SIZE)
    matrix = np.exp(-0.5 * ((indices[:, None] - indices) / sigma) ** 2)
    matrix[matrix < 1e-6] = 0  # Denormal products are slow.
    return (matrix / matrix.sum(axis=1, keepdims=True) if normalize else matrix).astype(np.float32)


def apply_filter(matrix: Array, windows: Array) -> Array:
    """Filter the last two axes of `windows` with the rows of `matrix`."""
    filtered = (windows.reshape(-1, WINDOW_SIZE) @ matrix.T).reshape(*windows.shape[:-1], len(matrix))
    return matrix @ filtered


class TileCache(dict[Any, Any]):
    """A dictionary that evicts its oldest entry when it is full."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity

    def __setitem__(self, key: Any, value: Any) -> None:
        if len(self) == self._capacity:
            del self[next(iter(self))]
        super().__setitem__(key, value)


class TileGrid:
    """Channels of float32 values, which are zero in tiles that were never written."""

    def __init__(self, channel_count: int) -> None:
        self._indices: dict[TileKey, int] = {}
        # Index 0 stands for every missing tile.
        self._tiles = np.zeros((1, channel_count, TILE_SIZE, TILE_SIZE), np.float32)

    def read_tiles(self, keys: Sequence[TileKey]) -> Array:
        """Return a copy with shape (key, channel, TILE_SIZE, TILE_SIZE)."""
        return self._tiles[[self._indices.get(key, 0) for key in keys]]

    def write_tiles(self, keys: Sequence[TileKey], tiles: Array) -> None:
        indices = [self._indices.setdefault(key, len(self._indices) + 1) for key in keys]
        if len(self._indices) >= len(self._tiles):
            previous_tiles = self._tiles
            self._tiles = np.zeros((2 * len(self._indices), *previous_tiles.shape[1:]), np.float32)
            self._tiles[: len(previous_tiles)] = previous_tiles
        self._tiles[indices] = tiles

    def read_windows(self, keys: Sequence[TileKey]) -> Array:
        """Return an array of shape (key, channel, WINDOW_SIZE, WINDOW_SIZE)."""
        tiles = self.read_tiles([neighbor for key in keys for neighbor in list_neighbors(key)])
        tiles = tiles.reshape(len(keys), 3, 3, -1, TILE_SIZE, TILE_SIZE)
        return tiles.transpose(0, 3, 1, 4, 2, 5).reshape(len(keys), -1, WINDOW_SIZE, WINDOW_SIZE)
