"""Edits a sampled level until it satisfies tile counts and reachability.

Every edit resamples a small box, so the result still follows the model and the training adjacencies. Limits
count edits and not seconds, so that a seed gives the same level under any load.
"""

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.autoregressive.sampler import Level
from playsmith_server.tasks.levels.constraints import CountRule, Location, ReachabilityRule, Rules
from playsmith_server.tasks.levels.geometry import create_cell_box, expand_box

_ROUND_COUNT = 4
_EDIT_RADII = (0, 1, 2, 4)
_SCORED_CELL_COUNT = 300
_START_CANDIDATE_COUNT = 8
# Consecutive rejected edits after which a goal is given up. One that cannot be removed gets more.
_MAX_REJECTION_COUNT = 8
_MAX_REQUIRED_REJECTION_COUNT = 100
_EDIT_TEMPERATURE = 1.2


def repair_level(level: Level, rules: Rules) -> None:
    max_edit_count = 30 + level.tiles.size // 100
    for round_index in range(_ROUND_COUNT):
        for count_rule in rules.counts:
            _repair_count(level, count_rule, rules)
        for rule in rules.reachability:
            if round_index == 0:
                _relocate_start(level, rule)
            if not _connect_goals(level, rule, rules, max_edit_count if round_index == 0 else 0):
                return
        if not rules.describe_violation(level.tiles):
            return


def _require_stacks(level: Level, cell: int, is_allowed: Array) -> bool:
    """Give `cell` one of the allowed stacks, and change as few of its neighbours as adjacency permits."""
    y, x = divmod(int(cell), level.tiles.shape[1])
    return any(
        level.sample_box(
            expand_box(create_cell_box(y, x), radius, level.tiles.shape),
            preferences=level.tiles,
            requirement=(y, x, is_allowed),
        )
        for radius in _EDIT_RADII
    )


def _rank_cells(level: Level, is_candidate: Array, is_listed: Array, count: int) -> Array:
    """Draw free cells without replacement, by how likely they are to hold a listed stack."""
    cells = level.random.permutation(np.flatnonzero(is_candidate & level.is_free))
    cells = cells[: _SCORED_CELL_COUNT + 4 * count]
    scores = level.predict_log_probabilities(cells, is_listed) + level.random.gumbel(size=len(cells))
    return cells[np.argsort(-scores)]


def _repair_count(level: Level, rule: CountRule, rules: Rules) -> None:
    if not (excess := rule.measure_excess(level.tiles)):
        return
    is_allowed = rule.is_counted ^ (excess > 0)
    is_candidate = ~is_allowed[level.tiles]
    for search in rules.reachability:
        if excess < 0 and (search.goal.is_listed & rule.is_counted).any():
            is_reached = search.search_cells(level.tiles) & ~search.start.find_cells(level.tiles)
            if (is_candidate & is_reached & level.is_free).any():
                is_candidate &= is_reached
    remaining_count = abs(excess)
    for cell in _rank_cells(level, is_candidate, is_allowed, remaining_count)[: 2 * remaining_count + 8]:
        remaining_count -= bool(is_allowed[level.tiles.flat[cell]]) or _require_stacks(
            level, cell, is_allowed
        )
        if not remaining_count:
            return


def _relocate_start(level: Level, rule: ReachabilityRule) -> None:
    """Move a single start to where it reaches most, which needs the fewest edits afterwards."""
    starts = np.flatnonzero(rule.start.find_cells(level.tiles))
    if not rule.start.names or len(starts) != 1 or not level.is_free.flat[starts[0]]:
        return
    if not rule.find_unreached(level.tiles, rule.search_cells(level.tiles)).any():
        return

    def count_reached(cell: int) -> int:
        is_start = np.zeros(level.tiles.size, bool)
        is_start[cell] = True
        return int(np.count_nonzero(rule.search_cells(level.tiles, is_start)))

    candidates = _rank_cells(level, level.is_free, rule.start.is_listed, 1)[:_START_CANDIDATE_COUNT]
    best_cell = max([starts[0], *candidates], key=count_reached)
    if best_cell != starts[0] and _require_stacks(level, best_cell, rule.start.is_listed):
        _require_stacks(level, starts[0], ~rule.start.is_listed)


def _connect_goals(level: Level, rule: ReachabilityRule, rules: Rules, max_edit_count: int) -> bool:
    """Extend the reachable area to each goal, then remove the generated goals that remain outside it.

    Return False if a goal that cannot be removed stays unreachable.
    """
    is_reached = rule.search_cells(level.tiles)
    is_removable = level.is_free & bool(rule.goal.names)
    is_unreached = rule.find_unreached(level.tiles, is_reached)
    goals = level.random.permutation(np.flatnonzero(is_unreached))
    for goal in goals[np.argsort(is_removable.flat[goals], kind="stable")]:
        is_required = not is_removable.flat[goal]
        if not is_required and max_edit_count <= 0:
            break
        if not is_unreached.flat[goal]:
            continue
        is_reached, edit_count = _approach_goal(level, rule, rules, int(goal), is_reached, is_required)
        is_unreached = rule.find_unreached(level.tiles, is_reached)
        max_edit_count -= 0 if is_required else edit_count
        if is_required and is_unreached.flat[goal]:
            return False
    for goal in np.flatnonzero(is_unreached & is_removable):
        _require_stacks(level, int(goal), ~(rule.goal.is_listed | rule.start.is_listed))
    return True


def _approach_goal(
    level: Level, rule: ReachabilityRule, rules: Rules, goal: int, is_reached: Array, is_required: bool
) -> tuple[Array, int]:
    """Resample the frontier nearest to `goal`, keeping the edits that get closer and lose nothing."""
    shape, random = level.tiles.shape, level.random
    distances = _measure_distances(level.tiles, rule.goal, goal)
    max_rejection_count = _MAX_REQUIRED_REJECTION_COUNT if is_required else _MAX_REJECTION_COUNT

    def measure_state(is_reached: Array) -> tuple[int, int, int, int]:
        """Return four values that are better when lower."""
        return (
            int(distances.min(where=is_reached, initial=sum(shape))),
            sum(abs(count_rule.measure_excess(level.tiles)) for count_rule in rules.counts),
            -int(np.count_nonzero(is_reached & rule.goal.find_cells(level.tiles))),
            -int(np.count_nonzero(is_reached)),
        )

    state, edit_count, rejection_count = measure_state(is_reached), 0, 0
    while state[0] and rejection_count < max_rejection_count:
        edit_count, rejection_count = edit_count + 1, rejection_count + 1
        is_source = is_reached if is_reached.any() else rule.start.find_cells(level.tiles)
        # The longer the search is stuck, the farther back it looks for another route.
        frontier = np.flatnonzero(is_source & (distances <= state[0] + rejection_count // 4))
        if not len(frontier):
            break
        y, x = divmod(int(frontier[random.integers(len(frontier))]), shape[1])
        up, down, left, right = random.integers(1, 4 + rejection_count // 20, 4).tolist()
        box = expand_box((slice(y - up, y + down + 1), slice(x - left, x + right + 1)), 0, shape)
        previous_tiles = level.tiles[box].copy()
        if not level.is_free[box].any() or not level.sample_box(
            box, _EDIT_TEMPERATURE + rejection_count / 50
        ):
            continue
        new_is_reached = rule.search_cells(level.tiles)
        new_state = measure_state(new_is_reached)
        if new_state < state and all(new <= old for new, old in zip(new_state[1:3], state[1:3], strict=True)):
            rejection_count *= new_state[0] == state[0]
            is_reached, state = new_is_reached, new_state
        else:
            level.tiles[box] = previous_tiles
    return is_reached, edit_count


def _measure_distances(tiles: Array, location: Location, goal: int) -> Array:
    """Return each cell's Manhattan distance to the cell `goal`, or to the whole edge that it is part of."""
    cells = np.nonzero(location.find_cells(tiles)) if location.is_edge else np.divmod([goal], tiles.shape[1])
    row_distances, column_distances = (
        np.abs(np.arange(size) - np.arange(size).clip(coordinates.min(), coordinates.max()))
        for size, coordinates in zip(tiles.shape, cells, strict=True)
    )
    return row_distances[:, None] + column_distances
