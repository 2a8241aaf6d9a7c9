"""Collects, for each pixel of a hole, the surrounding colours that it may be filled from.

Ground, horizons and clouds form horizontal bands in a level view, so most candidates lie in the pixel's row.
"""

import math

import cv2
import numpy as np

from playsmith.arrays import Array
from playsmith.eraser.masks import Mask
from playsmith.images import Pixels

LEFT, RIGHT, UP, DOWN, CENTER = range(5)
# The width and height of the box filters. The first keeps the image sharp.
_BOX_SIZES = ((1, 1), (5, 1), (9, 5), (33, 3), (41, 17), (129, 65))
_ROW_SOURCES = ((-1, 0), (0, 0), (2, 1), (2, 2), (8, 3), (4, 4))
# The direction of each candidate, its offset from the first pixel outside the hole, and its box filter.
CANDIDATES = (
    *((side, *source) for side in (LEFT, RIGHT) for source in _ROW_SOURCES),
    *((side, 0, box_index) for side in (UP, DOWN) for box_index in (0, 2)),
    (CENTER, 0, 4),
    (CENTER, 0, 5),
)
# The distance to the hole's edge in four directions, and the row; the pixel's own colour; and the detector's
# logit at the pixel, averaged around it and at most around it.
FEATURE_SIZES = (5, 3, 3)
MAX_LOGIT = 16

# Boxes at least this tall are computed at a reduced resolution.
_MIN_COARSE_HEIGHT, _COARSE_SCALE = 16, 4


def gather_candidates(image: Pixels, logits: Array, hole: Mask, indices: Array) -> tuple[Array, Array]:
    """Describe the pixels at flat `indices`, as (4, candidates, pixels) and (features, pixels).

    A candidate is a colour from 0 to 1 that is premultiplied by its confidence, and that confidence.
    """
    height, width = hole.shape
    rows, columns = np.divmod(indices, width)
    ends = (*_find_run_ends(hole, rows, columns), *_find_run_ends(hole.T, columns, rows))
    colors = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
    known_colors = cv2.copyTo(colors, (~hole).view(np.uint8))
    maps = [(colors, 1), *(_filter_colors(known_colors, size) for size in _BOX_SIZES[1:])]
    candidates = np.empty((4, len(CANDIDATES), len(indices)), np.float32)
    for index, (side, offset, box_index) in enumerate(CANDIDATES):
        y, x = rows, columns
        if side in (LEFT, RIGHT):
            x = (ends[side] + (offset if side == RIGHT else -offset)).clip(0, width - 1)
        elif side in (UP, DOWN):
            y = ends[side].clip(0, height - 1)
        values, scale = maps[box_index]
        sources = y * width + x if scale == 1 else y // scale * values.shape[1] + x // scale
        candidates[:, index] = values.reshape(-1, 4).take(sources, axis=0).T
        # Single pixels may lie in the hole, and count as far as the detector doubts that they are mob.
        divisor = 1 + np.exp(logits.take(sources) + 2) if box_index == 0 else math.prod(_BOX_SIZES[box_index])
        candidates[:, index] *= 1 / (255 * divisor)
    distances = np.abs(np.subtract(ends, (columns, columns, rows, rows)), dtype=np.float32)
    own_colors = image.reshape(-1, 3).take(indices, axis=0).T / 255
    nearby_logits = (logits, cv2.blur(logits, (5, 5)), cv2.dilate(logits, np.ones((3, 3))))
    features = [np.log(distances), rows / height, own_colors, *(item.take(indices) for item in nearby_logits)]
    return candidates, np.vstack(features, dtype=np.float32)


def _filter_colors(colors: Pixels, size: tuple[int, int]) -> tuple[Array, int]:
    """Return the sums over boxes of `size`, and the factor by which their resolution is reduced."""
    if size[1] < _MIN_COARSE_HEIGHT:
        return cv2.boxFilter(colors, cv2.CV_16U, size, normalize=False), 1
    padding = (0, -len(colors) % _COARSE_SCALE, 0, -colors.shape[1] % _COARSE_SCALE)
    colors = cv2.copyMakeBorder(colors, *padding, cv2.BORDER_REPLICATE)
    coarse = cv2.resize(
        colors, None, fx=1 / _COARSE_SCALE, fy=1 / _COARSE_SCALE, interpolation=cv2.INTER_AREA
    )
    coarse_size = [side // _COARSE_SCALE | 1 for side in size]
    return cv2.blur(coarse * np.float32(math.prod(size)), coarse_size), _COARSE_SCALE


def _find_run_ends(hole: Mask, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Return the column of the nearest pixel outside `hole` on each side, or one past the frame's edge."""
    padded_hole = cv2.copyMakeBorder(hole.view(np.uint8), 0, 0, 1, 1, cv2.BORDER_CONSTANT)
    edges = np.flatnonzero(padded_hole[:, 1:] != padded_hole[:, :-1])
    row_starts = rows * (hole.shape[1] + 1)
    run_ends = np.searchsorted(edges, row_starts + columns, side="right")
    return edges[run_ends - 1] - row_starts - 1, edges[run_ends] - row_starts
