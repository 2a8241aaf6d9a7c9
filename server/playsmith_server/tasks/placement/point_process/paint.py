"""Detects terrain that has not been painted yet, on which colour says nothing about what belongs there."""

from collections import OrderedDict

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
        # NaN for a tile with several hues.
        self._tile_hues: OrderedDict[TileKey, Array] = OrderedDict()

    def add_tile(self, key: TileKey, tile: Array, is_open: Array) -> None:
        is_dry = (tile[raster.HEIGHT_WEIGHT.start] > 0) & (tile[raster.HEIGHT.start] > self._dry_height)
        # Texture filtering blends the surroundings into the outer cells.
        is_dry &= binary_erosion(is_open)
        if is_dry.sum() >= _MIN_DRY_CELLS:
            self._tile_hues[key] = find_dominant_hue(tile[raster.COLOR][:, is_dry].T)
            if len(self._tile_hues) > _MAX_TILE_COUNT:
                self._tile_hues.popitem(last=False)

    def is_unpainted(self) -> bool:
        if len(self._tile_hues) < _MIN_TILE_COUNT:
            return False
        hue = _find_consensus(np.array(list(self._tile_hues.values())))
        return not np.isnan(hue[0]) and not np.abs(hue - self._training_hue).max() < _HUE_TOLERANCE


def find_dominant_hue(colors: Array) -> Array:
    """Return the hue that nearly all RGB rows have, or NaN."""
    return _find_consensus(np.diff(np.log(colors + 1)))


def _find_consensus(hues: Array) -> Array:
    median = np.sort(hues, axis=0)[len(hues) // 2]
    is_dominant = (np.abs(hues - median).max(axis=1) < _HUE_TOLERANCE).mean() >= _MIN_UNIFORM_SHARE
    return median if is_dominant else np.full(2, np.nan)
