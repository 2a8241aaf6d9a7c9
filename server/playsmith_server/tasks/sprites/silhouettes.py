"""Silhouettes, and how similar they are."""

import numpy as np
from scipy import ndimage

from playsmith.arrays import Array

NEAR_COPY_IOU = 0.95
_BLOCK_ROW_COUNT = 512


def compute_silhouettes(sprites: Array) -> Array:
    return sprites[..., 3] >= 128


def flatten_silhouettes(sprites: Array) -> Array:
    return compute_silhouettes(sprites).reshape(len(sprites), -1).astype(np.float32)


def compute_ious(first: Array, second: Array, second_areas: Array | None = None) -> Array:
    """Return the intersection over union of every pair of rows from `flatten_silhouettes`."""
    intersections = first @ second.T
    areas = first.sum(axis=1)[:, None] + (second.sum(axis=1) if second_areas is None else second_areas)
    return intersections / np.maximum(areas - intersections, 1)


def label_pieces(silhouette: Array) -> tuple[Array, int]:
    """Number the connected regions from 1, diagonals included, and return their count too."""
    return ndimage.label(silhouette, np.ones((3, 3)))


def compute_nearest_ious(silhouettes: Array) -> Array:
    """Return each row's highest intersection over union with any other row."""
    nearest_ious = []
    for start in range(0, len(silhouettes), _BLOCK_ROW_COUNT):
        ious = compute_ious(silhouettes[start : start + _BLOCK_ROW_COUNT], silhouettes)
        np.fill_diagonal(ious[:, start:], 0)
        nearest_ious.append(ious.max(axis=1))
    return np.concatenate(nearest_ious)
