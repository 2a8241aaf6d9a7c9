"""The 4x4 holes on which completion is scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.geometry import Box

HOLE_SIDE = 4


class Hole(NamedTuple):
    level_index: int
    box: Box


def list_holes(levels: Sequence[Array]) -> list[Hole]:
    """Return a hole at every row and column that is a multiple of 4, where it fits."""
    return [
        Hole(index, (slice(y, y + HOLE_SIDE), slice(x, x + HOLE_SIDE)))
        for index, level in enumerate(levels)
        for y in range(0, level.shape[0] - HOLE_SIDE + 1, HOLE_SIDE)
        for x in range(0, level.shape[1] - HOLE_SIDE + 1, HOLE_SIDE)
    ]


def draw_holes(holes: Sequence[Hole], max_count: int, random: np.random.Generator) -> list[Hole]:
    return [holes[index] for index in np.sort(random.permutation(len(holes))[:max_count])]
