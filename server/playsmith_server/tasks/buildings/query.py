"""A question about one building, in the form that training, evaluation and serving share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from playsmith.arrays import Array
from playsmith.buildings.building_types import BUILDING_TYPES, get_building_type
from playsmith.buildings.samples import MAX_BUILDING_COUNT
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1.buildings_pb2 import Building, GameState, PlacementRules, PredictBuildTilesRequest, Race
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.grid import compute_footprint_flags, paint_grid
from playsmith_server.tasks.buildings.tables import PADDING, X, Y
from playsmith_server.tasks.buildings.terrain import Terrain, check_tile, decode_plane

MAX_RESERVED_TILE_COUNT = 256 * 256
NO_BUILDER = (0, 0, -1)

_MAX_FRAME = 2**30


@dataclass(frozen=True, eq=False)
class Query:
    terrain: Terrain
    unit_id: int
    frame: int
    start_location: tuple[int, int]
    enemy_race: int
    # Its destination in pixels, and the frame of that order.
    builder: tuple[int, int, int]
    buildings: Array
    neutral_units: Array
    # Boolean planes. Without `creep`, it is estimated from the buildings.
    creep: Array | None = None
    reserved_tiles: Array | None = None
    area: int | None = None
    rules: PlacementRules = field(default_factory=PlacementRules)
    # The game that a sample comes from, which statistics of the training games must leave out.
    game_key: int = -1

    @cached_property
    def grid(self) -> Array:
        grid = paint_grid(self.terrain.grid, self.neutral_units, self.buildings, self.creep is None)
        tiles = grid[PADDING:-PADDING, PADDING:-PADDING]
        if self.creep is not None:
            tiles &= ~np.uint16(tables.CREEP)
            tiles[self.creep] |= tables.CREEP
        if self.reserved_tiles is not None:
            tiles[self.reserved_tiles] |= tables.RESERVED
        return grid

    @cached_property
    def footprint_flags(self) -> Array:
        return compute_footprint_flags(self.grid, self.neutral_units, self.buildings, self.unit_id)


def encode_buildings(buildings: Iterable[Building], width: int, height: int) -> list[tuple[int, ...]]:
    """Validate `buildings` against a map's size, and return their array rows."""
    rows: list[tuple[int, ...]] = []
    for building in buildings:
        x, y, status = building.x, building.y, building.status
        building_type = get_building_type(building.unit_id)
        check_tile(building_type.name, x, y, width, height)
        if not 0 <= status <= tables.ABANDONED:
            raise InvalidInputError(
                f"The {building_type.name} at ({x}, {y}) has the unknown status {status}."
            )
        if building_type.base_unit_id != building_type.unit_id and status == Building.STATUS_INCOMPLETE:
            status = Building.STATUS_COMPLETED  # A morphing Lair is still a finished Hatchery.
        start_frame = min(building.start_frame, _MAX_FRAME)
        rows.append((building_type.base_unit_id, x, y, status, start_frame, building.is_foreign))
    return rows


def encode_scalars(state: GameState, unit_id: int) -> tuple[int, int, tuple[int, int, int]]:
    """Validate `unit_id`, and return the frame, the enemy's race and the builder."""
    if not get_building_type(unit_id).is_placeable:
        raise InvalidInputError(f"{BUILDING_TYPES[unit_id].name} is not a building that a worker places.")
    if state.enemy_race not in Race.values():
        raise InvalidInputError(f"enemy_race has the unknown value {state.enemy_race}.")
    builder = NO_BUILDER
    if state.HasField("builder"):
        builder = (state.builder.pixel_x, state.builder.pixel_y, min(state.builder.order_frame, _MAX_FRAME))
    return min(state.frame, _MAX_FRAME), state.enemy_race, builder


def decode_request(request: PredictBuildTilesRequest, terrain: Terrain) -> Query:
    state, width, height = request.state, terrain.width, terrain.height
    check_limit("The number of buildings", len(state.buildings), MAX_BUILDING_COUNT)
    check_limit("The number of reserved rectangles", len(request.reserved_tiles), MAX_RESERVED_TILE_COUNT)
    check_limit("The number of removed neutral units", len(state.removed_neutral_units), width * height)
    frame, enemy_race, builder = encode_scalars(state, request.unit_id)
    if not state.HasField("start_location"):
        raise InvalidInputError("state.start_location is not set.")
    terrain.check_tile("start_location", state.start_location.x, state.start_location.y)

    neutral_units = terrain.neutral_units
    if removed_tiles := {(tile.x, tile.y) for tile in state.removed_neutral_units}:
        is_removed = [(x, y) in removed_tiles for x, y in neutral_units[:, [X, Y]].tolist()]
        neutral_units = neutral_units[~np.array(is_removed, bool)]
    reserved_tiles = np.zeros((height, width), bool) if request.reserved_tiles else None
    for item in request.reserved_tiles:
        assert reserved_tiles is not None
        terrain.check_tile("Reserved tile", item.x, item.y)
        reserved_tiles[item.y : item.y + max(item.height, 1), item.x : item.x + max(item.width, 1)] = True
    area = None
    if request.HasField("area_tile"):
        terrain.check_tile("area_tile", request.area_tile.x, request.area_tile.y)
        area = int(terrain.areas[request.area_tile.y, request.area_tile.x])
    buildings = np.array(encode_buildings(state.buildings, width, height), np.int32)
    return Query(
        terrain,
        request.unit_id,
        frame,
        (state.start_location.x, state.start_location.y),
        enemy_race,
        builder,
        buildings.reshape(-1, tables.BUILDING_COLUMN_COUNT),
        neutral_units,
        creep=decode_plane("state.creep", state.creep, width, height) != 0 if state.creep else None,
        reserved_tiles=reserved_tiles,
        area=area,
        rules=request.rules,
    )
