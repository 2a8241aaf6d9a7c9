"""Moves sampled objects until the distances between them are distributed like the designer's.

This is point pattern reconstruction, done online. Each object counts towards histograms of its neighbours'
distances and group. A stream carries the surplus of each bin over the designer's share from tile to tile, and
each object prefers the position that reduces it.
"""

from typing import NamedTuple

import numba
import numpy as np

from playsmith.arrays import Array

# Objects further apart do not interact.
INTERACTION_RADIUS = 8.0
# Of a candidate from the first one, along each axis.
MAX_OFFSET = 2.5
_MAX_REACH = INTERACTION_RADIUS + MAX_OFFSET * 2**0.5
# The histograms are of the distances to the nearest object of any group, and to these ranks in the own group.
ANY_GROUP_HISTOGRAM = 0
GROUP_RANKS = (1, 3, 8)
BIN_QUANTILES = (0.005, 0.06, 0.16, 0.3, 0.45, 0.6, 0.75, 0.9)
BIN_COUNT = len(BIN_QUANTILES) + 1
# A row of histograms ends with one column per group of the nearest object, and one for no object.
GROUP_COLUMN = (1 + len(GROUP_RANKS)) * BIN_COUNT

# A row of neighbours has the squared distance to the nearest object, then those to the nearest objects of the
# own group, indexed by rank, then the group of the nearest object.
_LAST_RANK = GROUP_RANKS[-1]
_NEAREST_GROUP = _LAST_RANK + 1
_HISTOGRAM_ENTRIES = (0, *GROUP_RANKS)

# The log weight of one surplus object in a bin. A bin's log weight saturates at `_MAX_SURPLUS` objects.
_SURPLUS_GAIN = 0.5
_MAX_SURPLUS = 8

# Without reference counting, which costs more than these loops' arithmetic. They cannot allocate.
_compile = numba.njit(cache=True, nogil=True, _nrt=False)


class SpacingTable(NamedTuple):
    # With shape (group, histogram, edge), as squared distances.
    bin_edges: Array
    # With shape (group, column): the designer's share of each bin.
    shares: Array
    # With shape (group, column). A stored model has the surplus at which sampling settled in training.
    surplus: Array


class _Pattern(NamedTuple):
    """The objects of a window."""

    positions: Array
    groups: Array
    is_present: Array
    # One row per object, and a last one as scratch space.
    neighbors: Array
    # Scratch space, with one row of neighbours per candidate.
    candidate_rows: Array
    bin_edges: Array
    surplus: Array


def move_objects(
    positions: Array, groups: Array, candidates: Array, scores: Array, spacing: SpacingTable
) -> SpacingTable:
    """Move each of the first `len(candidates)` positions to a candidate, and return the updated table.

    The other positions are the objects that the surplus already counts. `scores` has shape (sweep, object,
    candidate), holds the log weights before spacing, and is overwritten.
    """
    is_present = np.arange(len(positions)) >= len(candidates)
    surplus = (
        spacing.surplus
        - np.bincount(groups[~is_present], minlength=len(spacing.shares))[:, None] * spacing.shares
    )
    neighbors = np.empty((len(positions) + 1, _NEAREST_GROUP + 1))
    candidate_rows = np.empty((candidates.shape[1], _NEAREST_GROUP + 1))
    pattern = _Pattern(positions, groups, is_present, neighbors, candidate_rows, spacing.bin_edges, surplus)
    _sweep_objects(pattern, candidates, scores)
    # The bound keeps ground that cannot have the designer's spacing from distorting the ground after it.
    return spacing._replace(surplus=surplus.clip(-2 * _MAX_SURPLUS, 2 * _MAX_SURPLUS))


@_compile
def _sweep_objects(pattern: _Pattern, candidates: Array, scores: Array) -> None:
    for index in range(len(candidates), len(pattern.positions)):
        _find_neighbors(pattern, index)
    for index in range(len(candidates)):
        _add_object(pattern, index)
    for sweep_scores in scores:
        for index in range(len(candidates)):
            _remove_object(pattern, index)
            choice = _choose_candidate(pattern, index, candidates[index], sweep_scores[index])
            pattern.positions[index, 0] = candidates[index, choice, 0]
            pattern.positions[index, 1] = candidates[index, choice, 1]
            _add_object(pattern, index)


@_compile
def _add_object(pattern: _Pattern, index: int) -> None:
    for other in range(len(pattern.positions)):
        if _has_neighbor(pattern, other, index):
            _count_object(pattern, other, -1)
            distance = _measure_distance(pattern.positions[other], pattern.positions[index])
            _insert_neighbor(pattern.neighbors[other], distance, pattern.groups[index], pattern.groups[other])
            _count_object(pattern, other, 1)
    _find_neighbors(pattern, index)
    _count_object(pattern, index, 1)
    pattern.is_present[index] = True


@_compile
def _remove_object(pattern: _Pattern, index: int) -> None:
    pattern.is_present[index] = False
    _count_object(pattern, index, -1)
    for other in range(len(pattern.positions)):
        if _has_neighbor(pattern, other, index):
            _count_object(pattern, other, -1)
            _find_neighbors(pattern, other)
            _count_object(pattern, other, 1)


@_compile
def _choose_candidate(pattern: _Pattern, index: int, candidates: Array, scores: Array) -> int:
    """Subtract from `scores` what each candidate adds to the surplus, and return the best one."""
    own_rows, trial_row, group = pattern.candidate_rows, pattern.neighbors[-1], pattern.groups[index]
    for choice in range(len(candidates)):
        _clear_neighbors(own_rows[choice])
    for other in range(len(pattern.positions)):
        position, row, other_group = pattern.positions[other], pattern.neighbors[other], pattern.groups[other]
        if not pattern.is_present[other] or _measure_distance(position, candidates[0]) > _MAX_REACH**2:
            continue
        cost = np.nan
        for choice in range(len(candidates)):
            distance = _measure_distance(position, candidates[choice])
            _insert_neighbor(own_rows[choice], distance, other_group, group)
            if distance < row[_LAST_RANK if other_group == group else 0]:
                if np.isnan(cost):
                    cost = _compute_cost(pattern, row, other_group)
                for entry in range(len(row)):
                    trial_row[entry] = row[entry]
                _insert_neighbor(trial_row, distance, group, other_group)
                scores[choice] -= _compute_cost(pattern, trial_row, other_group) - cost
    best_choice = 0
    for choice in range(len(candidates)):
        scores[choice] -= _compute_cost(pattern, own_rows[choice], group)
        if scores[choice] > scores[best_choice]:
            best_choice = choice
    return best_choice


@_compile
def _has_neighbor(pattern: _Pattern, index: int, other: int) -> bool:
    limit = pattern.neighbors[index, _LAST_RANK if pattern.groups[index] == pattern.groups[other] else 0]
    return (
        pattern.is_present[index]
        and _measure_distance(pattern.positions[index], pattern.positions[other]) <= limit
    )


@_compile
def _find_neighbors(pattern: _Pattern, index: int) -> None:
    row, position = pattern.neighbors[index], pattern.positions[index]
    _clear_neighbors(row)
    for other in range(len(pattern.positions)):
        if pattern.is_present[other] and other != index:
            distance = _measure_distance(pattern.positions[other], position)
            _insert_neighbor(row, distance, pattern.groups[other], pattern.groups[index])


@_compile
def _measure_distance(first: Array, second: Array) -> float:
    """Return the squared distance."""
    return (first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2


@_compile
def _clear_neighbors(row: Array) -> None:
    for entry in range(_NEAREST_GROUP):
        row[entry] = INTERACTION_RADIUS**2
    row[_NEAREST_GROUP] = -1


@_compile
def _insert_neighbor(row: Array, distance: float, neighbor_group: int, own_group: int) -> None:
    if distance < row[0]:
        row[0], row[_NEAREST_GROUP] = distance, neighbor_group
    if neighbor_group == own_group and distance < row[_LAST_RANK]:
        for rank in range(1, _LAST_RANK + 1):
            row[rank], distance = min(row[rank], distance), max(row[rank], distance)


@_compile
def _count_object(pattern: _Pattern, index: int, count: int) -> None:
    group = pattern.groups[index]
    for histogram in range(len(_HISTOGRAM_ENTRIES) + 1):
        pattern.surplus[
            group, _find_column(pattern.bin_edges[group], pattern.neighbors[index], histogram)
        ] += count


@_compile
def _compute_cost(pattern: _Pattern, row: Array, group: int) -> float:
    total = 0.0
    for histogram in range(len(_HISTOGRAM_ENTRIES) + 1):
        surplus = pattern.surplus[group, _find_column(pattern.bin_edges[group], row, histogram)]
        total += min(max(surplus, -_MAX_SURPLUS), _MAX_SURPLUS)
    return _SURPLUS_GAIN * total


@_compile
def _find_column(bin_edges: Array, row: Array, histogram: int) -> int:
    if histogram == len(_HISTOGRAM_ENTRIES):
        return -1 if row[_NEAREST_GROUP] < 0 else GROUP_COLUMN + int(row[_NEAREST_GROUP])
    column, distance = histogram * BIN_COUNT, row[_HISTOGRAM_ENTRIES[histogram]]
    for edge in range(BIN_COUNT - 1):
        column += distance > bin_edges[histogram, edge]
    return column
