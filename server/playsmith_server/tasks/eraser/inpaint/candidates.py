"""Collects, for each pixel of a hole, the surrounding colours that it may be filled from.

Ground, horizons and clouds form horizontal bands in a level view, so most candidates lie in the pixel's row.
"""

import cv2
import numpy as np

from playsmith.eraser.masks import Mask
from playsmith.images import Pixels
from playsmith_server.tasks.eraser.resampling import Array

LEFT, RIGHT, UP, DOWN, CENTER = range(5)
# The width and height of the box filters. The first keeps the image sharp.
_BOX_SIZES = ((1, 1), (5, 1), (9, 5), (33, 3), (41, 17), (129, 65))
# The direction of each candidate, its offset from the first pixel outside the hole, and its box filter.
CANDIDATES = (
    (CENTER, 0, 0),
    *(
        (side, *source)
        for side in (LEFT, RIGHT)
        for source in ((-1, 0), (0, 0), (2, 1), (2, 2), (8, 3), (4, 4))
    ),
    *((side, *source) for side in (UP, DOWN) for source in ((0, 0), (0, 2))),
    (CENTER, 0, 4),
    (CENTER, 0, 5),
)
# Four distances, the row, and the detector's logit at the pixel, averaged around it and at most around it.
GEOMETRY_SIZE = 8
MAX_LOGIT = 16


def gather_candidates(
    image: Pixels, logits: Array, hole: Mask, rows: Array, columns: Array
) -> tuple[Array, Array]:
    """Return float32 arrays of shape (pixels, candidates, 4) and (pixels, GEOMETRY_SIZE).

    A candidate is a colour that is premultiplied by its confidence, and that confidence. The first candidate
    is the pixel's own colour.
    """
    height, width = hole.shape
    ends = (*_find_run_ends(hole, rows, columns), *_find_run_ends(hole.T, columns, rows))
    colors = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA).astype(np.float32) / 255
    known_colors = cv2.copyTo(colors, (~hole).view(np.uint8))
    maps = [colors, *(cv2.blur(known_colors, size) for size in _BOX_SIZES[1:])]
    candidates = np.empty((len(rows), len(CANDIDATES), 4), np.float32)
    for index, (side, offset, box_index) in enumerate(CANDIDATES):
        indices = rows * width + columns
        if side in (LEFT, RIGHT):
            indices += (ends[side] + (offset if side == RIGHT else -offset)).clip(0, width - 1) - columns
        elif side in (UP, DOWN):
            indices += (ends[side].clip(0, height - 1) - rows) * width
        values = maps[box_index].reshape(-1, 4).take(indices, axis=0)
        if box_index == 0 and side != CENTER:
            values /= 1 + np.exp(logits.take(indices)[:, None] + 2)
        candidates[:, index] = values
    distances = np.abs(np.subtract(ends, (columns, columns, rows, rows)))
    nearby_logits = (logits, cv2.blur(logits, (5, 5)), cv2.dilate(logits, np.ones((3, 3))))
    geometry = [*np.log(distances), rows / height, *(item[rows, columns] for item in nearby_logits)]
    return candidates, np.stack(geometry, axis=1, dtype=np.float32)


def _find_run_ends(hole: Mask, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Return the column of the nearest pixel outside `hole` on each side, or one past the frame's edge."""
    padded_hole = np.pad(hole, ((0, 0), (1, 1)))
    edges = np.flatnonzero(padded_hole[:, 1:] != padded_hole[:, :-1])
    row_starts = rows * (hole.shape[1] + 1)
    run_ends = np.searchsorted(edges, row_starts + columns, side="right")
    return edges[run_ends - 1] - row_starts - 1, edges[run_ends] - row_starts
