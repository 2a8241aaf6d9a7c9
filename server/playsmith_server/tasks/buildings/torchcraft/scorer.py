"""The pyramid's input planes, and its scores."""

from collections.abc import Callable

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.tables import HEIGHTS, PADDING, WIDTHS
from playsmith_server.tasks.buildings.terrain import GROUND_HEIGHT, Terrain

MAP_PLANE_COUNT = 8
# The original's number of unit types. The embedding has a row for each as own, foreign and neutral.
TYPE_COUNT = 233
# No own unit of this type is a building, so its row stands for an empty tile.
EMPTY_TYPE = 0

_SIGHT_RANGE = 9


def get_input_size(terrain: Terrain) -> int:
    return 128 if max(terrain.width, terrain.height) <= 128 else 256


def create_inputs(batch_size: int, size: int) -> tuple[Array, Array, Array]:
    """Return the map planes, the type planes of neutral units and of buildings, and the requested type."""
    return (
        np.zeros((batch_size, MAP_PLANE_COUNT, size, size), np.float32),
        np.zeros((batch_size, 2, size, size), np.int64),
        np.zeros(batch_size, np.int64),
    )


def get_output_indices(terrain: Terrain, size: int, tiles: Array) -> Array:
    """Return where the tiles of a centred map are in the flattened output."""
    rows, columns = np.divmod(tiles, terrain.width)
    return (rows + (size - terrain.height) // 2) * size + columns + (size - terrain.width) // 2


def write_inputs(query: Query, inputs: tuple[Array, Array, Array], row: int) -> None:
    terrain, size = query.terrain, inputs[0].shape[-1]
    top, left = (size - terrain.height) // 2, (size - terrain.width) // 2
    planes, unit_types = (
        array[row, :, top : top + terrain.height, left : left + terrain.width] for array in inputs[:2]
    )
    inputs[2][row] = query.unit_id
    area, ground_height, doodads, walkable, buildable, fog, creep, enemy_starts = planes
    area[:] = 1 if query.area is None else terrain.areas == query.area
    ground_height[:], doodads[:] = np.divmod(terrain.tile_values[:, :, GROUND_HEIGHT], 2)
    walkable[:], buildable[:] = ~terrain.get_flags(tables.UNWALKABLE), ~terrain.get_flags(tables.UNBUILDABLE)
    creep[:] = query.grid[PADDING:-PADDING, PADDING:-PADDING] & tables.CREEP != 0
    for x, y in terrain.start_locations.tolist():
        enemy_starts[y, x] = (x, y) != query.start_location

    def mark_unit(layer: int, owner: int, unit_id: int, x: int, y: int) -> None:
        center = (
            min(y + HEIGHTS[unit_id] // 2, terrain.height - 1),
            min(x + WIDTHS[unit_id] // 2, terrain.width - 1),
        )
        unit_types[layer][center] = owner * TYPE_COUNT + unit_id

    for unit_id, x, y in query.neutral_units.tolist():
        mark_unit(0, 2, unit_id, x, y)
    # A state has no mobile units, so only buildings lift the fog.
    fog[:] = 1
    for unit_id, x, y, status, _, is_foreign in query.buildings.tolist():
        if status != tables.ABANDONED:
            mark_unit(1, is_foreign, unit_id, x, y)
            if not is_foreign:
                fog[
                    max(0, y - _SIGHT_RANGE) : y + _SIGHT_RANGE, max(0, x - _SIGHT_RANGE) : x + _SIGHT_RANGE
                ] = 0


class PyramidScorer:
    def __init__(self, run_network: Callable[..., Array]) -> None:
        self._run_network = run_network

    def select_shortlist(self, query: Query, tiles: Array) -> Array:
        return tiles

    def score_tiles(self, query: Query, tiles: Array) -> Array:
        size = get_input_size(query.terrain)
        inputs = create_inputs(1, size)
        write_inputs(query, inputs, 0)
        return self._run_network(*inputs)[0, get_output_indices(query.terrain, size, tiles)]
