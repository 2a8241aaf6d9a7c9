"""The ground's colour and height in world space, accumulated from frames."""

import numba
import numpy as np

from playsmith.arrays import Array
from playsmith.errors import check_limit
from playsmith_server.tasks.placement.point_process.projection import GroundSamples
from playsmith_server.tasks.placement.point_process.tiles import (
    TILE_SIZE,
    WINDOW_CENTER,
    WINDOW_SIZE,
    TileGrid,
    TileKey,
    apply_filter,
    list_neighbors,
)

MAX_TILE_COUNT = 2**18

# The channels of a tile. A weight counts the pixels behind the mean before it.
COLOR, COLOR_WEIGHT, HEIGHT, HEIGHT_WEIGHT = slice(0, 3), slice(3, 4), slice(4, 5), slice(5, 6)

# Bounds the weight of old frames, so that edits to the terrain show.
_MAX_WEIGHT = 256
# Sums over five cells.
_CLOSING_MATRIX = (np.abs(np.arange(WINDOW_SIZE) - np.arange(WINDOW_SIZE)[:, None]) <= 2).astype(np.float32)


class Raster(TileGrid):
    def __init__(self) -> None:
        super().__init__(channel_count=6)
        self.observed_cell_counts: dict[TileKey, int] = {}

    def add_samples(self, samples: GroundSamples) -> list[TileKey]:
        """Update the running means, and return the tiles in which cells were seen for the first time."""
        if not len(samples.x):
            return []
        heights = np.zeros_like(samples.x) if samples.heights is None else samples.heights
        tile_keys, sums = _sum_by_cell(samples.x, samples.z, heights, np.ascontiguousarray(samples.colors))
        keys = [(x, z) for x, z in tile_keys.tolist()]
        new_tile_count = sum(key not in self.observed_cell_counts for key in keys)
        check_limit(
            "The count of tiles seen", len(self.observed_cell_counts) + new_tile_count, MAX_TILE_COUNT
        )

        tiles, weights = self.read_tiles(keys), sums[:, COLOR_WEIGHT]
        layers = [(COLOR, COLOR_WEIGHT), (HEIGHT, HEIGHT_WEIGHT)]
        for means, weight_channel in layers[: 1 if samples.heights is None else 2]:
            total_weights = tiles[:, weight_channel] + weights
            tiles[:, means] += (sums[:, means] - weights * tiles[:, means]) / np.maximum(total_weights, 1)
            tiles[:, weight_channel] = np.minimum(total_weights, _MAX_WEIGHT)
        return self.replace_tiles(keys, tiles)

    def replace_tiles(self, keys: list[TileKey], tiles: Array) -> list[TileKey]:
        """Return the tiles whose count of seen cells has changed."""
        self.write_tiles(keys, tiles)
        counts = dict(zip(keys, np.count_nonzero(tiles[:, COLOR_WEIGHT], (1, 2, 3)).tolist(), strict=True))
        changed_keys = [key for key in keys if counts[key] != self.observed_cell_counts.get(key)]
        self.observed_cell_counts.update(counts)
        return changed_keys

    def count_window_cells(self, key: TileKey) -> int:
        """Return how many cells of a tile and its neighbours have been seen."""
        return sum(self.observed_cell_counts.get(neighbor, 0) for neighbor in list_neighbors(key))


@numba.njit(cache=True, nogil=True)
def _sum_by_cell(x: Array, z: Array, heights: Array, colors: Array) -> tuple[Array, Array]:
    """Return the keys of the tiles that the samples touch, and tiles of sums in the raster's channels."""
    cell_x, cell_z = np.floor(x).astype(np.int64), np.floor(z).astype(np.int64)
    min_x, min_z = cell_x.min() // TILE_SIZE, cell_z.min() // TILE_SIZE
    slots = np.full((cell_x.max() // TILE_SIZE - min_x + 1, cell_z.max() // TILE_SIZE - min_z + 1), -1)
    keys, tile_count = np.empty((slots.size, 2), np.int64), 0
    sample_slots = np.empty(len(x), np.int64)
    for index in range(len(x)):
        tile_x, tile_z = cell_x[index] // TILE_SIZE, cell_z[index] // TILE_SIZE
        if slots[tile_x - min_x, tile_z - min_z] < 0:
            slots[tile_x - min_x, tile_z - min_z] = tile_count
            keys[tile_count, 0], keys[tile_count, 1] = tile_x, tile_z
            tile_count += 1
        sample_slots[index] = slots[tile_x - min_x, tile_z - min_z]

    sums = np.zeros((tile_count, 5, TILE_SIZE, TILE_SIZE), np.float32)
    for index in range(len(x)):
        slot, row, column = sample_slots[index], cell_x[index] % TILE_SIZE, cell_z[index] % TILE_SIZE
        for channel in range(3):
            sums[slot, channel, row, column] += colors[channel, index]
        sums[slot, 3, row, column] += 1
        sums[slot, 4, row, column] += heights[index]
    return keys[:tile_count], sums


def find_visible_cells(windows: Array) -> Array:
    """Return the cells of each window's tile that were seen, or lie in a small gap between seen cells."""
    is_near_observation = apply_filter(_CLOSING_MATRIX, windows[:, COLOR_WEIGHT.start]) > 0
    return apply_filter(_CLOSING_MATRIX[WINDOW_CENTER], (~is_near_observation).astype(np.float32)) == 0
