"""Detects terrain that has not been painted yet, on which colour says nothing about what belongs there."""

import numpy as np
from scipy.ndimage import binary_erosion

from playsmith.arrays import Array
from playsmith_server.tasks.placement.point_process import raster
from playsmith_server.tasks.placement.point_process.tiles import TileKey

# In log colour ratios, which shading barely changes.
_HUE_TOLERANCE = 0.05
_MIN_UNIFORM_SHARE = 0.9
_MIN_DRY_CELLS = 32
_MIN_TILE_COUNT, _MAX_TILE_COUNT = 3, 256


class PaintDetector:
    """One meadow is a choice, so terrain is unpainted only if nearly all tiles seen have the same hue.

    If the training terrain had that hue throughout, as a desert may, its shades are the paint.
    """

    def __init__(self, water_height: float | None, training_hue: Array) -> None:
        self._training_hue = training_hue
        self._dry_height = -np.inf if water_height is None else water_height + 0.1
        # A ring buffer of the latest tiles' hues, which are NaN for a tile with several.
        self._tile_hues = np.full((_MAX_TILE_COUNT, 2), np.nan)
        self._tile_indices: dict[TileKey, int] = {}

    def add_tile(self, key: TileKey, tile: Array, is_open: Array) -> None:
        is_dry = (tile[raster.HEIGHT_WEIGHT.start] > 0) & (tile[raster.HEIGHT.start] > self._dry_height)
        # Texture filtering blends the surroundings into the outer cells.
        is_dry &= binary_erosion(is_open)
        if is_dry.sum() >= _MIN_DRY_CELLS:
            index = self._tile_indices.setdefault(key, len(self._tile_indices))
            self._tile_hues[index % _MAX_TILE_COUNT] = find_dominant_hue(tile[raster.COLOR][:, is_dry].T)

    def is_unpainted(self) -> bool:
        if len(self._tile_indices) < _MIN_TILE_COUNT:
            return False
        hue = _find_consensus(self._tile_hues[: len(self._tile_indices)])
        return not np.isnan(hue[0]) and not np.abs(hue - self._training_hue).max() < _HUE_TOLERANCE


def find_dominant_hue(colors: Array) -> Array:
    """Return the hue that nearly all RGB rows have, or NaN."""
    return _find_consensus(np.diff(np.log(colors + 1)))


def _find_consensus(hues: Array) -> Array:
    median = np.sort(hues, axis=0)[len(hues) // 2]
    is_dominant = (np.abs(hues - median).max(axis=1) < _HUE_TOLERANCE).mean() >= _MIN_UNIFORM_SHARE
    return median if is_dominant else np.full(2, np.nan)
