"""Describes each cell of a tile by the colour and shape of the ground around it."""

from dataclasses import dataclass

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.placement.point_process import raster
from playsmith_server.tasks.placement.point_process.materials import (
    MATERIAL_COUNT,
    MaterialTable,
    convert_to_opponents,
)
from playsmith_server.tasks.placement.point_process.tiles import (
    WINDOW_CENTER,
    WINDOW_SIZE,
    apply_filter,
    create_gaussian_matrix,
)

_MATERIAL_SIGMAS = (0, 1.5, 5)
COLOR_FEATURE_COUNT = 24 + MATERIAL_COUNT * len(_MATERIAL_SIGMAS)
ALTITUDE_FEATURE = COLOR_FEATURE_COUNT
FEATURE_COUNT = COLOR_FEATURE_COUNT + 12

# Frames without depth have only colour, and unpainted ground has only geometry.
ALL_FEATURES, COLOR_FEATURES, GEOMETRY_FEATURES = range(3)
_IS_COLOR = np.arange(FEATURE_COUNT) < COLOR_FEATURE_COUNT
# By feature set.
FEATURE_MASKS = np.array([np.ones(FEATURE_COUNT), _IS_COLOR, ~_IS_COLOR], np.float32)

_BLURS = {sigma: create_gaussian_matrix(sigma) for sigma in (0.7, 1, 2, 4, 8, *_MATERIAL_SIGMAS[1:])}
# Its heavy tail reaches across a window, while the nearest seen cells dominate.
_FILL_MATRIX = (1.0 + (np.arange(WINDOW_SIZE) - np.arange(WINDOW_SIZE)[:, None]) ** 2).astype(
    np.float32
) ** -2


@dataclass(frozen=True)
class TileTerrain:
    # With shape (tile, x, z, feature). Geometry features are NaN in a tile that has no depth.
    features: Array
    # Of each tile's whole window, or NaN.
    heights: Array


def describe_terrain(windows: Array, materials: MaterialTable, water_height: float | None) -> TileTerrain:
    colors = _fill_gaps(windows[:, raster.COLOR], windows[:, raster.COLOR_WEIGHT])
    heights = _fill_gaps(windows[:, raster.HEIGHT], windows[:, raster.HEIGHT_WEIGHT])
    features = np.concatenate(
        [*_describe_color(colors, materials), *_describe_geometry(heights, water_height)], axis=1
    )
    return TileTerrain(np.moveaxis(features, 1, -1), heights[:, 0])


def _describe_color(colors: Array, materials: MaterialTable) -> list[Array]:
    opponents = convert_to_opponents(colors)
    shares = materials.compute_shares(opponents)
    levels = [_blur_center(opponents, sigma) for sigma in (0, 1, 2, 4, 8)]
    texture = np.abs(opponents - apply_filter(_BLURS[1], opponents))
    return [
        levels[0],
        levels[2],
        *np.subtract(levels[:-1], levels[1:]),
        *(np.log(_blur_center(texture, sigma) + 0.003) for sigma in (0.7, 2)),
        *(np.sqrt(_blur_center(shares, sigma)) for sigma in _MATERIAL_SIGMAS),
    ]


def _describe_geometry(heights: Array, water_height: float | None) -> list[Array]:
    center = _blur_center(heights, 0)
    x_gradient, z_gradient = np.gradient(heights, axis=(2, 3))
    slopes = np.sqrt(x_gradient**2 + z_gradient**2)
    is_flooded = (heights < (-np.inf if water_height is None else water_height)).astype(np.float32)
    return [
        np.arcsinh(center - (water_height or 0)),
        *(np.log(_blur_center(slopes, sigma) + 0.03) for sigma in (0, 1, 2, 4)),
        *(np.arcsinh(8 / sigma * (center - _blur_center(heights, sigma))) for sigma in (1, 2, 4, 8)),
        *(_blur_center(is_flooded, sigma) for sigma in (0, 1, 4)),
    ]


def _blur_center(windows: Array, sigma: float) -> Array:
    if not sigma:
        return windows[..., WINDOW_CENTER, WINDOW_CENTER]
    return apply_filter(_BLURS[sigma][WINDOW_CENTER], windows)


def _fill_gaps(values: Array, weights: Array) -> Array:
    """Extrapolate into the unseen cells. A window with no seen cell becomes NaN."""
    is_seen = weights > 0
    if is_seen.all():
        return values
    with np.errstate(invalid="ignore"):
        filled = apply_filter(_FILL_MATRIX, values) / apply_filter(_FILL_MATRIX, is_seen.astype(np.float32))
    return np.where(is_seen, values, filled)
