"""Compiled kernels that mark tiles and footprints with the flags of the placement rules."""

import numpy as np

from playsmith.arrays import Array
from playsmith.buildings.building_types import GEYSER, MINERAL_FIELDS, PYLON
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.tables import (
    ABANDONED,
    COMPLETED,
    HEIGHTS,
    IS_FOREIGN,
    PADDING,
    STATUS,
    TRAITS,
    UNIT_ID,
    WIDTHS,
    X,
    Y,
    compile_kernel,
)

# The half-axes of a source's creep, in tiles.
CREEP_RADIUS_X, CREEP_RADIUS_Y = 10.0, 6.25

# Half of the number of powered cells in each row of a Pylon's 16x10 field.
_PSI_HALF_WIDTHS = (3, 6, 7, 8, 8, 8, 8, 7, 6, 3)
# The largest distance, between centres and on either axis, at which a depot mines a resource.
_MINING_RANGE = 9
_ADDON_X, _ADDON_Y, _ADDON_SIZE = 4, 1, 2
_ADDON_OBSTACLES = tables.UNBUILDABLE | tables.NEUTRAL_UNIT | tables.BUILDING | tables.RESERVED | tables.CREEP


@compile_kernel
def _mark_rectangle(grid: Array, x: int, y: int, width: int, height: int, flags: int) -> None:
    for row in range(max(y, 0), min(y + height, grid.shape[0])):
        for column in range(max(x, 0), min(x + width, grid.shape[1])):
            grid[row, column] |= flags


@compile_kernel
def _has_nearer_depot(buildings: Array, x: float, y: float, distance: float) -> bool:
    for building in buildings:
        is_depot = TRAITS[building[UNIT_ID]] & tables.RESOURCE_DEPOT and building[STATUS] == COMPLETED
        # Workers return to the depot with the nearest edge, so centres within a tile of each other tie.
        if (
            is_depot
            and not building[IS_FOREIGN]
            and np.hypot(building[X] + 2 - x, building[Y] + 1.5 - y) < distance - 1
        ):
            return True
    return False


@compile_kernel
def _mark_mineral_line(grid: Array, depot: Array, neutral_units: Array, buildings: Array) -> None:
    """Mark the tiles on the straight paths between a depot and the resources that are returned to it."""
    depot_x, depot_y = depot[X] + 2.0, depot[Y] + 1.5
    for unit in neutral_units:
        unit_id = unit[UNIT_ID]
        dx, dy = unit[X] + WIDTHS[unit_id] / 2 - depot_x, unit[Y] + HEIGHTS[unit_id] / 2 - depot_y
        if (
            max(abs(dx), abs(dy)) <= _MINING_RANGE
            and (unit_id == GEYSER or unit_id in MINERAL_FIELDS)
            and not _has_nearer_depot(buildings, depot_x + dx, depot_y + dy, np.hypot(dx, dy))
        ):
            for step in range(16):
                row, column = int(depot_y + dy * step / 16), int(depot_x + dx * step / 16)
                grid[row + PADDING, column + PADDING] |= tables.MINERAL_LINE


@compile_kernel
def _mark_creep(grid: Array, center_x: float, center_y: float) -> None:
    for y in range(int(center_y) - 7, int(center_y) + 7):
        for x in range(int(center_x) - 10, int(center_x) + 10):
            if ((x + 0.5 - center_x) / CREEP_RADIUS_X) ** 2 + (
                (y + 0.5 - center_y) / CREEP_RADIUS_Y
            ) ** 2 <= 1:
                grid[y + PADDING, x + PADDING] |= tables.CREEP


@compile_kernel
def paint_grid(terrain_grid: Array, neutral_units: Array, buildings: Array, estimates_creep: bool) -> Array:
    """Return a copy of the padded `terrain_grid` with the flags of everything that stands on it."""
    grid = terrain_grid.copy()
    for unit in neutral_units:
        width, height = WIDTHS[unit[UNIT_ID]], HEIGHTS[unit[UNIT_ID]]
        _mark_rectangle(
            grid, unit[X] + PADDING, unit[Y] + PADDING, width, height, np.int64(tables.NEUTRAL_UNIT)
        )
    for building in buildings:
        x, y, unit_id = building[X] + PADDING, building[Y] + PADDING, building[UNIT_ID]
        width, height, traits = WIDTHS[unit_id], HEIGHTS[unit_id], TRAITS[unit_id]
        is_abandoned = building[STATUS] == ABANDONED
        _mark_rectangle(grid, x, y, width, height, tables.ABANDONED_SITE if is_abandoned else tables.BUILDING)
        if estimates_creep and traits & tables.SPREADS_CREEP and building[STATUS] == COMPLETED:
            _mark_creep(grid, building[X] + width / 2, building[Y] + height / 2)
        if is_abandoned or building[IS_FOREIGN]:
            continue
        if traits & tables.BUILDS_ADDON:
            size = np.int32(_ADDON_SIZE)
            _mark_rectangle(grid, x + _ADDON_X, y + _ADDON_Y, size, size, np.int64(tables.ADDON_SITE))
        if traits & tables.RESOURCE_DEPOT:
            _mark_mineral_line(grid, building, neutral_units, buildings)
    return grid


@compile_kernel
def _mark_psi(flags: Array, buildings: Array, width: int, height: int) -> None:
    for building in buildings:
        if building[UNIT_ID] != PYLON or building[STATUS] != COMPLETED or building[IS_FOREIGN]:
            continue
        for y in range(max(0, building[Y] - 7), min(flags.shape[0], building[Y] + 7)):
            for x in range(max(0, building[X] - 10), min(flags.shape[1], building[X] + 10)):
                # In pixels, between the centres.
                dx, dy = 32 * (x - building[X] - 1) + 16 * width, 32 * (y - building[Y] - 1) + 16 * height
                if abs(dx) < 256 and abs(dy) < 160:
                    half_width = _PSI_HALF_WIDTHS[(dy + 160) // 32]
                    if 8 - half_width <= (dx + 256) // 32 < 8 + half_width:
                        flags[y, x] &= ~tables.NO_PSI


@compile_kernel
def compute_footprint_flags(grid: Array, neutral_units: Array, buildings: Array, unit_id: int) -> Array:
    """Return, for each top-left tile of the map, the flags of a `unit_id` placed there."""
    map_height, map_width = grid.shape[0] - 2 * PADDING, grid.shape[1] - 2 * PADDING
    width, height, traits = WIDTHS[unit_id], HEIGHTS[unit_id], TRAITS[unit_id]
    initial_flags = tables.NO_PSI * (traits & tables.NEEDS_PSI != 0) + tables.NO_GEYSER * (
        traits & tables.NEEDS_GEYSER != 0
    )
    flags = np.full((map_height, map_width), initial_flags, np.uint16)
    for y in range(map_height):
        target = flags[y]
        for dy in range(height):
            for dx in range(width):
                source = grid[y + dy + PADDING, dx + PADDING :]
                for x in range(map_width):
                    target[x] |= source[x] | (~source[x] & tables.CREEP) << 1  # NO_CREEP is the next bit.
        if traits & tables.BUILDS_ADDON:
            for index in range(_ADDON_SIZE**2):
                source = grid[
                    y + _ADDON_Y + index // _ADDON_SIZE + PADDING, _ADDON_X + index % _ADDON_SIZE + PADDING :
                ]
                for x in range(map_width):
                    target[x] |= tables.NO_ADDON_ROOM * (
                        source[x] & (_ADDON_OBSTACLES | tables.ADDON_SITE) != 0
                    )
    if traits & tables.NEEDS_PSI:
        _mark_psi(flags, buildings, width, height)
    for unit in neutral_units:
        is_geyser = unit[UNIT_ID] == GEYSER
        if is_geyser and traits & tables.NEEDS_GEYSER:
            flags[unit[Y], unit[X]] &= ~tables.NO_GEYSER
        if traits & tables.RESOURCE_DEPOT and (is_geyser or unit[UNIT_ID] in MINERAL_FIELDS):
            # A depot keeps 3 tiles between its footprint and a resource's.
            size_x, size_y = WIDTHS[unit[UNIT_ID]] + 9, HEIGHTS[unit[UNIT_ID]] + 8
            near_flag = np.int64(tables.NEAR_RESOURCES)
            _mark_rectangle(flags, unit[X] - 6, unit[Y] - 5, np.int32(size_x), np.int32(size_y), near_flag)
    return flags
