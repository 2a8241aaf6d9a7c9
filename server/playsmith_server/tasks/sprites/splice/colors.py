"""Colour schemes, and repainting one sprite in the scheme of another."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from playsmith.arrays import Array
from playsmith_server.tasks.sprites.silhouettes import compute_silhouettes

_MATERIAL_COUNT = 3
_CLUSTERING_STEP_COUNT = 6
# Shades of one material differ mostly in lightness, so it counts little when colours are grouped.
_MATERIAL_WEIGHTS = np.array([0.2, 1, 1], np.float32)
_MIN_MATERIAL_SHARE = 0.12
# In Oklab lightness. Outlines and highlights keep their colour.
_OUTLINE_LIGHTNESS, _HIGHLIGHT_LIGHTNESS = 0.3, 0.96

_LINEAR_VALUES = np.array(
    [
        value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
        for value in np.arange(256) / 255
    ],
    np.float32,
)
# The two matrices that define Björn Ottosson's Oklab.
_RGB_TO_LMS = np.array(
    [[0.41222, 0.53633, 0.05145], [0.21190, 0.68070, 0.10740], [0.08830, 0.28172, 0.62998]], np.float32
)
_LMS_TO_OKLAB = np.array(
    [[0.21045, 0.79362, -0.00407], [1.97800, -2.42859, 0.45059], [0.02590, 0.78277, -0.80868]], np.float32
)


def convert_to_oklab(pixels: Array) -> Array:
    return np.cbrt(_LINEAR_VALUES[pixels[..., :3]] @ _RGB_TO_LMS.T) @ _LMS_TO_OKLAB.T


def list_colors(pixels: Array) -> tuple[Array, Array, Array]:
    """Return the distinct RGB colours of RGBA `pixels`, each pixel's index into them, and their counts."""
    packed = np.ascontiguousarray(pixels).view("<u4")[..., 0] & 0xFFFFFF
    values, indices, counts = np.unique(packed, return_inverse=True, return_counts=True)
    return values.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3], indices, counts


class Palette:
    """Every colour that is visible in the training sprites."""

    def __init__(self, sprites: Array) -> None:
        self._colors = list_colors(sprites[sprites[..., 3] > 0])[0]
        self._tree = KDTree(convert_to_oklab(self._colors))

    def find_nearest(self, oklab: Array) -> Array:
        return self._colors[self._tree.query(oklab)[1]]


class Scheme(NamedTuple):
    """A sprite's colours, grouped into materials such as skin, cloth and metal."""

    oklab: Array
    counts: Array
    # By descending area. -1 is an outline, a highlight or a small accent.
    materials: Array


def extract_scheme(sprite: Array) -> Scheme:
    colors, _, counts = list_colors(sprite[compute_silhouettes(sprite)])
    oklab = convert_to_oklab(colors)
    is_material = (oklab[:, 0] > _OUTLINE_LIGHTNESS) & (oklab[:, 0] < _HIGHLIGHT_LIGHTNESS)
    materials = np.full(len(colors), -1)
    if is_material.any():
        materials[is_material] = _cluster_colors(oklab[is_material], counts[is_material])
    return Scheme(oklab, counts, materials)


def _cluster_colors(oklab: Array, counts: Array) -> Array:
    """Run weighted k-means, starting from the commonest colour and those that are least like it."""
    points = oklab * _MATERIAL_WEIGHTS
    points[:, 1:] /= oklab[:, :1] + 0.3  # Darker shades have less chroma.

    def measure_distances(centers: Array) -> Array:
        return np.square(points[:, None] - centers).sum(axis=2)

    centers = points[[counts.argmax()]]
    for _ in range(_MATERIAL_COUNT - 1):
        distances = measure_distances(centers).min(axis=1)
        if (scores := np.sqrt(counts) * distances * (distances > 0.07**2)).any():
            centers = np.vstack([centers, points[scores.argmax()]])
    for _ in range(_CLUSTERING_STEP_COUNT):
        labels = measure_distances(centers).argmin(axis=1)
        weights = (labels == np.arange(len(centers))[:, None]) * counts
        centers = weights @ points / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    areas = weights.sum(axis=1)
    ranks = np.argsort(np.argsort(-areas))
    return np.where(areas >= _MIN_MATERIAL_SHARE * areas.sum(), ranks, -1)[labels]


def repaint_sprite(sprite: Array, target: Scheme, palette: Palette) -> Array:
    """Give each material the hues of the target's material of the same rank, and keep its shading."""
    source = extract_scheme(sprite)
    oklab = source.oklab.copy()
    for material in range(min(source.materials.max(initial=-1), target.materials.max(initial=-1)) + 1):
        is_source, is_target = source.materials == material, target.materials == material
        shades, shade_counts = target.oklab[is_target], target.counts[is_target]
        lightness = oklab[is_source, 0]
        source_mean = np.average(lightness, weights=source.counts[is_source])
        target_mean = np.average(shades[:, 0], weights=shade_counts)
        # A gain, so that dark shades stay next to the outline's colour.
        gain = (target_mean - 0.2) / (source_mean - 0.2)
        lightness = np.minimum(0.2 + (lightness - 0.2) * np.clip(gain, 0.7, 1.4), 0.97)
        weights = shade_counts * np.exp(-np.abs(lightness[:, None] - shades[:, 0]) / 0.04)
        blend = weights @ shades / weights.sum(axis=1, keepdims=True)
        oklab[is_source] = np.column_stack(
            [lightness, blend[:, 1:] * np.minimum(lightness / blend[:, 0], 1)[:, None]]
        )
    is_solid = compute_silhouettes(sprite)
    colors, indices, _ = list_colors(sprite[is_solid])
    is_changed = (oklab != source.oklab).any(axis=1, keepdims=True)
    result = sprite.copy()
    result[is_solid, :3] = np.where(is_changed, palette.find_nearest(oklab), colors)[indices]
    return result
