"""Checks that a new building leaves the units of every production building a way out.

Paths are 4-connected runs of free build tiles. The pixel gaps between buildings, which let only some units
through, do not count.
"""

from functools import cached_property

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.tables import (
    HEIGHTS,
    PADDING,
    TRAITS,
    UNIT_ID,
    WIDTHS,
    X,
    Y,
    compile_kernel,
)

_OBSTACLES = tables.UNWALKABLE | tables.NEUTRAL_UNIT | tables.BUILDING | tables.RESERVED
# A new production building needs at least this many tiles within reach of its exit.
_MIN_OPEN_TILE_COUNT = 60


class ExitChecker:
    """A tile traps units if it leaves a building's exit with under half of the ground that it reached."""

    def __init__(self, query: Query) -> None:
        self._query = query

    @cached_property
    def _ground(self) -> tuple[Array, Array, Array]:
        """Each tile's connected component, each component's size, and the production buildings."""
        labels, sizes = _label_components(self._query.grid)
        buildings = self._query.buildings
        is_producer = TRAITS[buildings[:, UNIT_ID]] & tables.PRODUCES_GROUND_UNITS != 0
        is_own = (buildings[:, tables.STATUS] != tables.ABANDONED) & (buildings[:, tables.IS_FOREIGN] == 0)
        return labels, sizes, buildings[is_producer & is_own]

    def select_tiles(self, tiles: Array, count: int) -> Array:
        """Return the indices of the first `count` of `tiles` that trap nothing."""
        query = self._query
        if query.rules.allow_wall or TRAITS[query.unit_id] & tables.NEEDS_GEYSER:
            return np.arange(min(count, len(tiles)))
        return _select_tiles(*self._ground, query.unit_id, tiles, count)


@compile_kernel
def _relabel_component(labels: Array, row: int, column: int, new_label: int, queue: Array) -> int:
    """Flood-fill the component of a tile that is not on the border, and return its size."""
    flat_labels, row_size, old_label = labels.ravel(), labels.shape[1], labels[row, column]
    queue[0], labels[row, column] = row * row_size + column, new_label
    head, tail = 0, 1
    while head < tail:
        cell = queue[head]
        head += 1
        for neighbor in (cell - row_size, cell - 1, cell + 1, cell + row_size):
            if flat_labels[neighbor] == old_label:
                flat_labels[neighbor], queue[tail] = new_label, neighbor
                tail += 1
    return tail


@compile_kernel
def _label_components(grid: Array) -> tuple[Array, Array]:
    """Number the free components from 1, and return their sizes too. Obstacles get 0."""
    labels, queue = np.empty(grid.shape, np.int32), np.empty(grid.size, np.int64)
    flat_labels, flat_grid = labels.ravel(), grid.ravel()
    for cell in range(grid.size):
        flat_labels[cell] = -np.int32(flat_grid[cell] & _OBSTACLES == 0)
    sizes = [0]
    for cell in range(grid.size):
        if flat_labels[cell] < 0:
            sizes.append(_relabel_component(labels, *divmod(cell, grid.shape[1]), len(sizes), queue))
    return labels, np.array(sizes)


@compile_kernel
def _get_ring_tile(x: int, y: int, unit_id: int, index: int) -> tuple[int, int]:
    """Return tile `index` around a footprint, counterclockwise from the bottom left, as units spawn."""
    width, height = WIDTHS[unit_id], HEIGHTS[unit_id]
    if index <= width:
        return y + height, x + index
    if index <= width + height + 1:
        return y + height + width - index, x + width
    if index <= 2 * width + height + 2:
        return y - 1, x + 2 * width + height + 1 - index
    return y + index - (2 * width + height + 3), x - 1


@compile_kernel
def _find_exit_label(labels: Array, x: int, y: int, unit_id: int) -> int:
    for index in range(2 * (WIDTHS[unit_id] + HEIGHTS[unit_id]) + 4):
        row, column = _get_ring_tile(x, y, unit_id, index)
        if labels[row, column] != 0:
            return labels[row, column]
    return 0


@compile_kernel
def _split_component(labels: Array, sizes: Array, x: int, y: int, unit_id: int, queue: Array) -> None:
    """Give new labels, from the end of `sizes`, to the parts that the footprint at (x, y) separates."""
    ring_size = 2 * (WIDTHS[unit_id] + HEIGHTS[unit_id]) + 4
    first_label = len(sizes) - ring_size
    arc_count = 0
    for index in range(ring_size):
        previous_label = labels[_get_ring_tile(x, y, unit_id, (index + ring_size - 1) % ring_size)]
        arc_count += labels[_get_ring_tile(x, y, unit_id, index)] != 0 and previous_label == 0
    if arc_count <= 1:
        return  # Any path across the footprint can go around it.
    for index in range(ring_size):
        row, column = _get_ring_tile(x, y, unit_id, index)
        if 0 < labels[row, column] < first_label:
            sizes[first_label + index] = _relabel_component(labels, row, column, first_label + index, queue)


@compile_kernel
def _select_tiles(
    labels: Array, sizes: Array, producers: Array, unit_id: int, tiles: Array, count: int
) -> Array:
    map_width = labels.shape[1] - 2 * PADDING
    width, height = WIDTHS[unit_id], HEIGHTS[unit_id]
    queue = np.empty(labels.size, np.int64)
    new_sizes = np.zeros(len(sizes) + 2 * (width + height) + 4, np.int64)
    for label in range(len(sizes)):
        new_sizes[label] = sizes[label]
    selected_indices = np.empty(count, np.int64)
    selected_count = 0
    for index in range(len(tiles)):
        x, y = tiles[index] % map_width + PADDING, tiles[index] // map_width + PADDING
        new_labels = labels.copy()
        new_labels[y : y + height, x : x + width] = 0
        _split_component(new_labels, new_sizes, x, y, unit_id, queue)
        is_trapping = False
        if TRAITS[unit_id] & tables.PRODUCES_GROUND_UNITS:
            required_size = max(_MIN_OPEN_TILE_COUNT, sizes[labels[y, x]] // 2)
            is_trapping = new_sizes[_find_exit_label(new_labels, x, y, unit_id)] < required_size
        for producer in producers:
            position = (producer[X] + PADDING, producer[Y] + PADDING, np.int64(producer[UNIT_ID]))
            old_size = sizes[_find_exit_label(labels, *position)]
            is_trapping |= 2 * new_sizes[_find_exit_label(new_labels, *position)] < old_size
        if not is_trapping:
            selected_indices[selected_count] = index
            selected_count += 1
            if selected_count == count:
                break
    return selected_indices[:selected_count]
