"""Validity measures for the games of the Video Game Level Corpus, and for Angry Birds.

Each takes a set of levels as arrays of one character per tile. They approximate the games' rules, so a model
is to be compared with the rate of real levels.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from playsmith.arrays import Array
from playsmith_server.tasks.levels import reachability

Levels = Sequence[Array]


class Measure(NamedTuple):
    name: str
    description: str
    compute_value: Callable[[Levels], float]


def _average(measure_level: Callable[[Array], float | np.bool_]) -> Callable[[Levels], float]:
    return lambda levels: float(np.mean([float(measure_level(level)) for level in levels]))


def _compute_floating_share(level: Array) -> float:
    labels, _ = ndimage.label(level != "0", np.ones((3, 3)))
    is_floating = (labels > 0) & ~np.isin(labels, labels[-1])
    return int(np.count_nonzero(is_floating)) / max(int(np.count_nonzero(labels)), 1)


def _count_broken_pipe_tiles(level: Array) -> int:
    is_broken = np.zeros(level.shape, bool)
    for left, right in ("<>", "[]"):
        is_broken[:, :-1] |= (level[:, :-1] == left) & (level[:, 1:] != right)
        is_broken[:, 1:] |= (level[:, 1:] == right) & (level[:, :-1] != left)
    for top, shaft in ("<[", ">]"):
        is_broken[1:] |= (level[1:] == shaft) & ~np.isin(level[:-1], [top, shaft])
    return int(np.count_nonzero(is_broken))


def _count_pipe_tiles(level: Array) -> int:
    return int(np.count_nonzero(np.isin(level, list("<>[]"))))


def _compute_broken_share(levels: Levels) -> float:
    return sum(map(_count_broken_pipe_tiles, levels)) / max(sum(map(_count_pipe_tiles, levels)), 1)


def _has_spawn_and_gold(level: Array) -> bool:
    return bool(np.count_nonzero(level == "M") == 1 and (level == "G").any())


def _compute_gold_share(level: Array) -> float:
    if not _has_spawn_and_gold(level):
        return 0
    cells = level.ravel()
    properties = np.zeros(len(cells), np.uint8)
    solid, diggable = reachability.SOLID, reachability.SOLID | reachability.DIGGABLE
    for tile, bits in {"B": solid, "b": diggable, "#": reachability.LADDER, "-": reachability.ROPE}.items():
        properties[cells == tile] = bits
    is_reached = reachability.search_with_gravity(
        properties, level.shape[1], np.flatnonzero(cells == "M"), 0, 0, False
    )
    return is_reached[cells == "G"].mean()


def _is_walled(level: Array) -> bool:
    is_wall = np.isin(level, ["W", "D"])
    is_wall[2:-2, 2:-2] = True
    return bool(is_wall.all())


MEASURES_BY_GAME = {
    "angry-birds": (
        Measure(
            "nothing_floats",
            "Share of levels whose blocks all join the bottom row",
            _average(lambda level: _compute_floating_share(level) == 0),
        ),
        Measure("floating_share", "Mean share of blocks that do not", _average(_compute_floating_share)),
        Measure("has_pig", "Share of levels with a pig", _average(lambda level: (level == "4").any())),
    ),
    "lode-runner": (
        Measure(
            "spawn_and_gold", "Share of levels with one spawn and some gold", _average(_has_spawn_and_gold)
        ),
        Measure(
            "all_gold_reachable",
            "Share of levels whose gold is all reachable",
            _average(lambda level: _compute_gold_share(level) == 1),
        ),
        Measure("gold_share", "Mean share of gold that is reachable", _average(_compute_gold_share)),
    ),
    "mario": (
        Measure(
            "pipes_whole",
            "Share of levels with no broken pipe",
            _average(lambda level: not _count_broken_pipe_tiles(level)),
        ),
        Measure("broken_share", "Share of pipe tiles that lack a partner", _compute_broken_share),
        Measure("pipe_tiles", "Pipe tiles per level", _average(_count_pipe_tiles)),
    ),
    "zelda": (Measure("walled", "Share of rooms with two rings of walls and doors", _average(_is_walled)),),
}
