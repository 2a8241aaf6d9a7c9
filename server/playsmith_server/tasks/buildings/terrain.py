"""Validates a map, and analyses what does not change during a game."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, spatial

from playsmith.arrays import Array
from playsmith.buildings.building_types import BUILDING_TYPES, GEYSER, HATCHERY, MINERAL_FIELDS
from playsmith.buildings.maps import MAX_MAP_SIZE
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1.buildings_pb2 import Map
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.areas import compute_altitudes, find_areas
from playsmith_server.tasks.buildings.grid import compute_footprint_flags, paint_grid
from playsmith_server.tasks.buildings.tables import HEIGHTS, PADDING, UNIT_ID, WIDTHS, X, Y, compile_kernel

MAX_START_LOCATION_COUNT = 12
MAX_NEUTRAL_UNIT_COUNT = 5000

# The channels of Terrain.tile_values. The last four are row indices into the arrays of the same name.
AREA, GROUND_HEIGHT, ALTITUDE, NEAREST_MINERAL, NEAREST_GEYSER, NEAREST_CHOKEPOINT, NEAREST_BASE = range(7)
# The columns of Terrain.bases: a depot's tile, the centre of its resources, and their numbers.
BASE_X, BASE_Y, RESOURCE_X, RESOURCE_Y, MINERAL_COUNT, GEYSER_COUNT = range(6)
# Terrain.start_distances has this many units per tile.
DISTANCE_SCALE = 10

_DEPOT_CENTER = (2, 1.5)
_MIN_WALKABLE_COUNT = 12
_MIN_BASE_RESOURCE_COUNT = 4
_MAX_BASE_COUNT = 64
_UNWALKABLE_COST = 5
_MAX_SWEEP_COUNT = 16


@dataclass(frozen=True, eq=False)
class Terrain:
    width: int
    height: int
    # Padded flags of the terrain alone.
    grid: Array
    neutral_units: Array
    start_locations: Array
    # (height, width, channel).
    tile_values: Array
    # The (x, y) centres of minerals, geysers and chokepoints. Each array has at least one row.
    minerals: Array
    geysers: Array
    chokepoints: Array
    bases: Array
    # (start location, height, width): the length of the path on the ground.
    start_distances: Array

    @property
    def areas(self) -> Array:
        return self.tile_values[:, :, AREA]

    def get_flags(self, flags: int) -> Array:
        """Return where the terrain has any of `flags`."""
        return self.grid[PADDING:-PADDING, PADDING:-PADDING] & flags != 0

    def check_tile(self, name: str, x: int, y: int) -> None:
        check_tile(name, x, y, self.width, self.height)


def check_tile(name: str, x: int, y: int, width: int, height: int) -> None:
    if not (0 <= x < width and 0 <= y < height):
        raise InvalidInputError(f"{name} ({x}, {y}) is outside the map of {width}x{height} build tiles.")


def decode_plane(name: str, data: bytes, width: int, height: int, dtype: str = "u1") -> Array:
    if len(data) != (expected_size := width * height * np.dtype(dtype).itemsize):
        raise InvalidInputError(
            f"{name} has {len(data)} bytes, but a {width}x{height} map needs {expected_size}."
        )
    return np.frombuffer(data, dtype).reshape(height, width)


def _check_map(game_map: Map) -> None:
    width, height = game_map.width, game_map.height
    if not (1 <= width <= MAX_MAP_SIZE and 1 <= height <= MAX_MAP_SIZE):
        raise InvalidInputError(f"The map is {width}x{height} build tiles, but each side must be 1 to 256.")
    if not game_map.start_locations:
        raise InvalidInputError("map.start_locations is empty.")
    check_limit("The number of start locations", len(game_map.start_locations), MAX_START_LOCATION_COUNT)
    check_limit("The number of neutral units", len(game_map.neutral_units), MAX_NEUTRAL_UNIT_COUNT)
    for tile in game_map.start_locations:
        check_tile("Start location", tile.x, tile.y, width, height)
    for unit in game_map.neutral_units:
        check_tile("Neutral unit", unit.x, unit.y, width, height)
        if unit.unit_id not in BUILDING_TYPES:
            raise InvalidInputError(f"Neutral unit id {unit.unit_id} is neither a resource nor a building.")


def analyze_map(game_map: Map) -> Terrain:
    _check_map(game_map)
    width, height = game_map.width, game_map.height
    buildable = decode_plane("map.buildable", game_map.buildable, width, height)
    ground_height = decode_plane("map.ground_height", game_map.ground_height, width, height)
    walk_masks = decode_plane("map.walkable", game_map.walkable, width, height, "<u2")
    creep = decode_plane(
        "map.permanent_creep", game_map.permanent_creep or bytes(width * height), width, height
    )
    starts = np.array([(tile.x, tile.y) for tile in game_map.start_locations], np.int32)
    units = np.array([(unit.unit_id, unit.x, unit.y) for unit in game_map.neutral_units], np.int32).reshape(
        -1, 3
    )

    walk_bits = np.unpackbits(walk_masks.view(np.uint8), bitorder="little").reshape(height, width, 4, 4)
    is_unwalkable = walk_bits.sum(axis=(2, 3)) < _MIN_WALKABLE_COUNT
    flags = (
        tables.UNBUILDABLE * (buildable == 0)
        + tables.UNWALKABLE * is_unwalkable
        + tables.CREEP * (creep != 0)
    )
    grid = np.pad(flags.astype(np.uint16), PADDING, constant_values=tables.UNBUILDABLE | tables.UNWALKABLE)

    walkable = walk_bits.transpose(0, 2, 1, 3).reshape(4 * height, 4 * width).astype(bool)
    altitudes = compute_altitudes(walkable)
    areas, chokepoints = find_areas(walkable, altitudes, starts)
    centers = units[:, [X, Y]] + np.stack([WIDTHS[units[:, UNIT_ID]], HEIGHTS[units[:, UNIT_ID]]], axis=1) / 2
    minerals, geysers = (
        centers[np.isin(units[:, UNIT_ID], MINERAL_FIELDS)],
        centers[units[:, UNIT_ID] == GEYSER],
    )
    bases = _find_bases(grid, units, minerals, geysers, starts)
    minerals, geysers, chokepoints = map(_ensure_row, (minerals, geysers, chokepoints))
    nearest_indices = [
        _find_nearest_points(points, width, height)
        for points in (minerals, geysers, chokepoints, bases[:, :2] + _DEPOT_CENTER)
    ]
    channels = [areas, np.minimum(ground_height, 5), altitudes[2::4, 2::4], *nearest_indices]
    costs = np.where(is_unwalkable, _UNWALKABLE_COST, 1).astype(np.int32)
    distances = np.stack([_compute_distances(costs, x, y) for x, y in starts]).astype(np.uint16)
    tile_values = np.stack(channels, axis=2).astype(np.int16)
    return Terrain(
        width, height, grid, units, starts, tile_values, minerals, geysers, chokepoints, bases, distances
    )


def _ensure_row(points: Array) -> Array:
    """Replace no points with one that is far outside the map."""
    return np.ascontiguousarray(points if len(points) else [(-256, -256)], np.float32)


def _find_nearest_points(points: Array, width: int, height: int) -> Array:
    indices = np.full((height, width), -1)
    columns, rows = np.clip(points, 0, (width - 1, height - 1)).astype(int).T
    indices[rows, columns] = np.arange(len(points))
    return indices[
        tuple(ndimage.distance_transform_edt(indices < 0, return_distances=False, return_indices=True))
    ]


def _find_bases(grid: Array, units: Array, minerals: Array, geysers: Array, starts: Array) -> Array:
    """Return the start locations, and the nearest legal depot tile to each other cluster of resources."""
    no_buildings = np.zeros((0, tables.BUILDING_COLUMN_COUNT), np.int32)
    flags = compute_footprint_flags(
        paint_grid(grid, units, no_buildings, False), units, no_buildings, HATCHERY
    )
    height, width = flags.shape
    is_legal = flags & (tables.UNBUILDABLE | tables.NEAR_RESOURCES) == 0
    resources = np.concatenate([minerals, geysers])
    is_geyser = np.arange(len(resources)) >= len(minerals)
    columns, rows = np.minimum(resources, (width - 1, height - 1)).astype(int).T
    has_resource = np.zeros((height, width), bool)
    has_resource[rows, columns] = True
    labels = ndimage.label(ndimage.maximum_filter(has_resource, 7))[0][rows, columns]

    bases = {(x, y): (x + 2, y + 1.5, 0, 0) for x, y in starts.tolist()}
    for label in np.flatnonzero(np.bincount(labels) >= _MIN_BASE_RESOURCE_COUNT)[:_MAX_BASE_COUNT]:
        members, center = resources[labels == label], resources[labels == label].mean(axis=0)
        geyser_count = is_geyser[labels == label].sum()
        tiles = starts[np.hypot(*(starts + _DEPOT_CENTER - center).T) < 12]
        if not len(tiles):
            corner = np.maximum(center.astype(int) - 12, 0)
            tiles = np.argwhere(is_legal.T[corner[0] : corner[0] + 24, corner[1] : corner[1] + 24]) + corner
        if len(tiles):
            # Gas is mined faster from close by, so players weigh it more.
            weights = 1 + 2 * is_geyser[labels == label]
            x, y = tiles[np.argmin(spatial.distance.cdist(tiles + _DEPOT_CENTER, members) @ weights)].tolist()
            bases[x, y] = (*center, len(members) - geyser_count, geyser_count)
    return np.array([(*tile, *values) for tile, values in bases.items()], np.float32)


@compile_kernel
def _compute_distances(costs: Array, start_x: int, start_y: int) -> Array:
    """Sweep in alternating directions. Unwalkable tiles cost more, so islands have finite distances too."""
    height, width = costs.shape
    distances = np.full((height + 2, width + 2), 60_000, np.int32)
    distances[start_y + 1, start_x + 1] = 0
    for sweep in range(_MAX_SWEEP_COUNT):
        step, has_changed = 1 - 2 * (sweep % 2), False
        for row in range(height):
            y = row + 1 if step > 0 else height - row
            for column in range(width):
                x = column + 1 if step > 0 else width - column
                cost = costs[y - 1, x - 1]
                straight = min(distances[y, x - step], distances[y - step, x]) + DISTANCE_SCALE * cost
                diagonal = min(distances[y - step, x - 1], distances[y - step, x + 1]) + 14 * cost
                if min(straight, diagonal) < distances[y, x]:
                    distances[y, x], has_changed = min(straight, diagonal), True
        if sweep > 0 and not has_changed:
            break
    return distances[1:-1, 1:-1]
