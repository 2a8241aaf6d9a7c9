"""Map messages: their hash, and their conversion from a replay."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING

from playsmith.buildings.building_types import BUILDING_TYPES, START_LOCATION
from playsmith.v1.buildings_pb2 import Map

if TYPE_CHECKING:
    from playsmith.buildings._replay_parser import Replay
    from playsmith.buildings.tilesets import Tilesets

MAX_MAP_SIZE = 256
TILE_PIXELS = 32

_NEUTRAL_OWNER = 11
_USE_MAP_SETTINGS_GAME = 10


def compute_map_hash(game_map: Map) -> str:
    return hashlib.sha256(game_map.SerializeToString(deterministic=True)).hexdigest()


def _get_top_left_tile(pixel_x: int, pixel_y: int, width: int, height: int) -> tuple[int, int]:
    return max(0, pixel_x - 16 * width) // TILE_PIXELS, max(0, pixel_y - 16 * height) // TILE_PIXELS


def find_start_locations(replay: Replay) -> dict[int, tuple[int, int]]:
    """Return the top-left tile of each slot's start location."""
    scenario = replay.scenario
    units = scenario.units[(scenario.units["unit_id"] == START_LOCATION) & ~scenario.units["is_sprite"]]
    tiles = {owner: _get_top_left_tile(x, y, 4, 3) for owner, x, y in units[["owner", "x", "y"]].tolist()}
    return {
        owner: (x, y)
        for owner, (x, y) in tiles.items()
        if owner < 8 and x < scenario.width and y < scenario.height
    }


def convert_map(replay: Replay, tilesets: Tilesets) -> Map:
    import numpy as np

    from playsmith.buildings.tilesets import BLOCKS_SIGHT_FLAG, BUILDABLE_FLAG, CREEP_FLAG

    scenario = replay.scenario
    records = tilesets.look_up_tiles(scenario.tileset, scenario.tiles).reshape(
        scenario.height, scenario.width
    )
    flags = records["flags"]
    # BWAPI reports the tiles behind the game's console as unbuildable and unwalkable.
    is_usable = np.ones(records.shape, bool)
    is_usable[-1:] = is_usable[-2:, :5] = is_usable[-2:, -5:] = False
    buildable = is_usable & (flags & BUILDABLE_FLAG != 0)
    permanent_creep = flags & CREEP_FLAG != 0
    game_map = Map(
        width=scenario.width,
        height=scenario.height,
        buildable=buildable.tobytes(),
        ground_height=(2 * records["height"] + (flags & BLOCKS_SIGHT_FLAG != 0)).tobytes(),
        walkable=(records["walkable"] * is_usable).tobytes(),
        permanent_creep=permanent_creep.tobytes() if permanent_creep.any() else b"",
    )
    for x, y in sorted(set(find_start_locations(replay).values())):
        game_map.start_locations.add(x=x, y=y)

    keeps_owned_units = replay.header.game_type == _USE_MAP_SETTINGS_GAME
    neutral_units = set()
    for unit_id, x, y, owner, is_sprite, _ in scenario.units.tolist():
        unit_type = BUILDING_TYPES.get(unit_id)
        if unit_type and (owner == _NEUTRAL_OWNER or is_sprite or (keeps_owned_units and not unit_type.race)):
            neutral_units.add((unit_id, *_get_top_left_tile(x, y, unit_type.width, unit_type.height)))
    for unit_id, x, y in sorted(neutral_units):
        if x < scenario.width and y < scenario.height:
            game_map.neutral_units.add(unit_id=unit_id, x=x, y=y)
    return game_map
