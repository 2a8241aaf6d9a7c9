"""Draws positions that follow a density and have the designer's spacing."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.spatial import KDTree

from playsmith.arrays import Array
from playsmith_server.tasks.placement.metrics import Layout
from playsmith_server.tasks.placement.point_process.density import BLOCK_SIZE
from playsmith_server.tasks.placement.point_process.spacing import (
    ANY_GROUP_HISTOGRAM,
    MAX_OFFSET,
    SpacingTable,
    move_objects,
)
from playsmith_server.tasks.placement.point_process.tiles import TILE_SIZE, TileKey

_CANDIDATE_COUNT = 24
_SWEEP_COUNT = 2
# How strongly candidates prefer dense cells, and how far they may stray into empty ones.
_DENSITY_WEIGHT, _DENSITY_FLOOR = 0.5, 1e-3
# Keeps a position in its tile after rounding to float32.
_TILE_MARGIN = 0.01
# A candidate in another block than its anchor disturbs the calibrated counts.
_BLOCK_CHANGE_PENALTY = 4
# For each of the two smallest bin edges within which a candidate has an obstacle.
_OBSTACLE_PENALTY = 5

# Maps group indices and the x and z within the tile to whether an object may stand there.
PositionFilter: TypeAlias = Callable[[Array, Array, Array], Array]


class Surroundings(NamedTuple):
    """The objects in a tile's window."""

    # Those that earlier calls of `sample_layout` returned, and that the surplus counts.
    sampled: Layout
    # The positions of the others, which new objects only keep clear of.
    obstacles: Array


def sample_layout(
    key: TileKey,
    density: Array,
    spacing: SpacingTable,
    surroundings: Surroundings,
    is_allowed: PositionFilter,
    random: np.random.Generator,
) -> tuple[Layout, SpacingTable]:
    """Populate a tile, and return `spacing` with its new surplus. `density` has shape (group, x, z)."""
    groups, anchors = _draw_anchors(density, random)
    order = random.permutation(np.flatnonzero(is_allowed(groups, *anchors.T)))
    groups, anchors = groups[order], anchors[order]
    candidates, scores = _draw_candidates(anchors, groups[:, None], density, is_allowed, random)
    candidates += np.multiply(key, TILE_SIZE)
    if len(surroundings.obstacles):
        edges = spacing.bin_edges[groups, None, ANY_GROUP_HISTOGRAM, :2]
        distances = KDTree(surroundings.obstacles).query(
            candidates, distance_upper_bound=edges.max(initial=0) ** 0.5
        )[0]
        scores -= _OBSTACLE_PENALTY * (distances[..., None] ** 2 < edges).sum(axis=-1)

    positions = np.concatenate([candidates[:, 0], surroundings.sampled.positions])
    # Gumbel noise turns the arg max over candidates into a draw from their softmax.
    scores = scores + random.gumbel(size=(_SWEEP_COUNT, *scores.shape))
    spacing = move_objects(
        positions, np.append(groups, surroundings.sampled.categories), candidates, scores, spacing
    )
    return Layout(positions[: len(groups)], groups), spacing


def _draw_candidates(
    anchors: Array, groups: Array, density: Array, is_allowed: PositionFilter, random: np.random.Generator
) -> tuple[Array, Array]:
    """Return positions around each anchor, starting with the anchor itself, and their log weights."""
    offsets = random.standard_normal((len(anchors), _CANDIDATE_COUNT, 2)).clip(-MAX_OFFSET, MAX_OFFSET)
    offsets[:, 0] = 0
    # Reflection at the tile's edges keeps the candidates uniform up to those edges.
    candidates = TILE_SIZE - np.abs(TILE_SIZE - np.abs(anchors[:, None] + offsets))
    candidates = candidates.clip(_TILE_MARGIN, TILE_SIZE - _TILE_MARGIN)
    cells = candidates.astype(np.intp)
    scores = _DENSITY_WEIGHT * np.log(
        density[groups, cells[..., 0], cells[..., 1]] + _DENSITY_FLOOR, dtype=float
    )
    scores -= _BLOCK_CHANGE_PENALTY * (cells // BLOCK_SIZE != cells[:, :1] // BLOCK_SIZE).any(axis=-1)
    return candidates, np.where(is_allowed(groups, candidates[..., 0], candidates[..., 1]), scores, -np.inf)


def _compute_hilbert_curve() -> Array:
    """Return the (x, z) of a tile's cells in an order that keeps consecutive cells adjacent."""
    cells, size = np.zeros((1, 2), np.intp), 1
    while size < TILE_SIZE:
        transposed = cells[:, ::-1]
        last_quadrant = (2 * size - 1, size - 1) - transposed
        cells, size = np.vstack([transposed, np.add(cells, (0, size)), cells + size, last_quadrant]), 2 * size
    return cells


_HILBERT_CURVE = _compute_hilbert_curve()


def _draw_anchors(density: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Systematic sampling along the curve: every part of a tile gets its expected count, to within one."""
    totals = density[:, _HILBERT_CURVE[:, 0], _HILBERT_CURVE[:, 1]].cumsum(axis=-1, dtype=float)
    counts = np.diff((totals + random.random((len(density), 1))).astype(np.intp), prepend=0)
    occupied = np.nonzero(counts)
    groups, steps = (np.repeat(indices, counts[occupied]) for indices in occupied)
    anchors = _HILBERT_CURVE[steps] + random.random((len(steps), 2))
    return groups, anchors.clip(_TILE_MARGIN, TILE_SIZE - _TILE_MARGIN)
