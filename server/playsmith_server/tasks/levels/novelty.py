"""Detects levels that copy a training level, or a part of one."""

import math

import numba
import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.corpus import Corpus

MIN_CHANGED_SHARE = 0.1
# Smaller grids match some part of a training level by chance, so they are only compared with its corner.
_MIN_SLIDING_CELL_COUNT = 100


def is_copy(tiles: Array, corpus: Corpus) -> bool:
    """Return whether under 10% of the non-background cells differ from a training level, at any offset."""
    rows, columns = np.nonzero(tiles != corpus.background)
    if not len(rows):
        return False
    # Rare tiles come first, since they reject an offset soonest.
    order = np.argsort(
        np.append(corpus.frequencies, 0).take(tiles[rows, columns], mode="clip"), kind="stable"
    )
    cells = np.stack([rows, columns, tiles[rows, columns]], axis=1)[order]
    slack = (corpus.shapes - tiles.shape) * (tiles.size >= _MIN_SLIDING_CELL_COUNT)
    return _has_match(cells, corpus.cells, corpus.shapes, slack, math.ceil(MIN_CHANGED_SHARE * len(rows)))


@numba.njit(cache=True, nogil=True)
def _has_match(
    cells: Array, corpus_cells: Array, shapes: Array, slack: Array, min_changed_count: int
) -> bool:
    end = 0
    for level in range(len(shapes)):
        height, width = shapes[level, 0], shapes[level, 1]
        start, end = end, end + height * width
        if len(cells) - height * width >= min_changed_count:
            continue
        for top in range(min(slack[level, 0], 0), max(slack[level, 0], 0) + 1):
            for left in range(min(slack[level, 1], 0), max(slack[level, 1], 0) + 1):
                changed_count = 0
                for index in range(len(cells)):
                    y, x = top + cells[index, 0], left + cells[index, 1]
                    is_inside = 0 <= y < height and 0 <= x < width
                    if not is_inside or corpus_cells[start + y * width + x] != cells[index, 2]:
                        changed_count += 1
                        if changed_count == min_changed_count:
                            break
                if changed_count < min_changed_count:
                    return True
    return False
