"""Converts a replay's orders into samples.

A replay holds orders and not their outcomes, so each player's buildings are inferred from the orders before
the sample. An order counts as a building until a later one shows that it failed or that the building is gone.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playsmith.buildings.building_types import BUILDING_TYPES, DEPOTS, HATCHERY, BuildingType
from playsmith.buildings.maps import TILE_PIXELS, compute_map_hash, convert_map, find_start_locations
from playsmith.buildings.replay import LAND_ORDER, read_replay
from playsmith.files import PathLike
from playsmith.v1 import buildings_pb2
from playsmith.v1.buildings_pb2 import Building, GameState, Map, PlayerGame, Race, Sample, SampleChunk

if TYPE_CHECKING:
    from playsmith.buildings._replay_parser import Replay
    from playsmith.buildings.tilesets import Tilesets

MAX_BUILDING_COUNT = 2000

_HUMAN_PLAYER = 2
_RACES = {0: buildings_pb2.RACE_ZERG, 1: buildings_pb2.RACE_TERRAN, 2: buildings_pb2.RACE_PROTOSS}
_WORKER_ORDERS = (25, 30, 31)
_BUILDING_ORDERS = (*_WORKER_ORDERS, 36, 46, LAND_ORDER)  # 36 builds an add-on, and 46 a Nydus exit.
# A worker that gets another build order within this many frames has usually not carried out the previous one.
# A Drone that does becomes the building, so for Zerg there is no limit.
_REORDER_FRAMES = {
    buildings_pb2.RACE_ZERG: 2**32,
    buildings_pb2.RACE_TERRAN: 400,
    buildings_pb2.RACE_PROTOSS: 20,
}
# A Probe that was also moved in between has failed more often, so its limit is longer.
_MOVED_PROBE_REORDER_FRAMES = 90
# After this, a right click is more likely to set the rally point of a Hatchery than to move its Drone.
_HATCHERY_MOVE_FRAMES = 96


class _OrderKind(IntEnum):
    BUILD = 0
    MOVE = 1
    CANCEL = 2
    LIFT_OFF = 3


class _Order(NamedTuple):
    frame: int
    player_id: int
    kind: int
    build_order: int
    is_queued: bool
    unit_tag: int
    x: int
    y: int
    unit_id: int


@dataclass(eq=False, slots=True)
class _TrackedBuilding:
    index: int
    type: BuildingType
    x: int
    y: int
    start_frame: int = 0
    status: Building.Status.ValueType = Building.STATUS_ABANDONED

    def list_tiles(self) -> list[tuple[int, int]]:
        return [(self.x + dx, self.y + dy) for dx in range(self.type.width) for dy in range(self.type.height)]


class _PlayerTracker:
    """Follows one player's orders, and appends a sample for each new combination of type and tile."""

    def __init__(self, game: PlayerGame, game_map: Map, race: Race.ValueType, start: tuple[int, int]) -> None:
        self.race = race
        self._game = game
        self._map = game_map
        self._start_location = buildings_pb2.Tile(x=start[0], y=start[1])
        self._buildings: dict[tuple[int, int, int], _TrackedBuilding] = {}
        self._sampled_keys: set[tuple[int, int, int]] = set()
        self._occupants: dict[tuple[int, int], _TrackedBuilding] = {}
        self._incomplete_buildings: set[_TrackedBuilding] = set()
        self._changed_buildings: set[_TrackedBuilding] = set()
        # By the worker's tag.
        self._ordered_buildings: dict[int, _TrackedBuilding] = {}
        self._destinations: dict[int, tuple[int, int, int]] = {}
        self._set_status(self._add_building(DEPOTS[race], *start, frame=0), Building.STATUS_COMPLETED)

    def apply_build_order(self, order: _Order, enemy_race: Race.ValueType) -> None:
        building_type = BUILDING_TYPES.get(order.unit_id)
        if (
            building_type is None
            or order.build_order not in _BUILDING_ORDERS
            or order.x + building_type.width > self._map.width
            or order.y + building_type.height > self._map.height
            or len(self._buildings) == MAX_BUILDING_COUNT
        ):
            return
        is_worker_order = order.build_order in _WORKER_ORDERS
        previous = self._ordered_buildings.pop(order.unit_tag, None) if is_worker_order else None
        if previous and order.frame - previous.start_frame < self._get_reorder_limit(
            order.unit_tag, previous
        ):
            previous_status = previous.status
            self._set_status(previous, Building.STATUS_ABANDONED)
            if self.race == buildings_pb2.RACE_PROTOSS:
                # A Probe can start buildings this fast. Only an overlap with the new one proves a failure.
                self._append_sample(order, building_type, enemy_race)
                self._set_status(previous, previous_status)
        if is_worker_order:
            self._append_sample(order, building_type, enemy_race)

        building = self._add_building(order.unit_id, order.x, order.y, order.frame)
        if order.build_order == LAND_ORDER:
            if previous := self._ordered_buildings.get(order.unit_tag):
                self._set_status(previous, Building.STATUS_ABANDONED)
            self._set_status(building, Building.STATUS_COMPLETED)
        if order.unit_tag and (is_worker_order or order.build_order == LAND_ORDER):
            self._ordered_buildings[order.unit_tag] = building
            pixel_x = order.x * TILE_PIXELS + building_type.width * TILE_PIXELS // 2
            pixel_y = order.y * TILE_PIXELS + building_type.height * TILE_PIXELS // 2
            self._destinations[order.unit_tag] = (pixel_x, pixel_y, order.frame)

    def apply_unit_order(self, order: _Order) -> None:
        if order.kind == _OrderKind.LIFT_OFF:
            # The order holds the position of the building.
            building = self._occupants.get((order.x // TILE_PIXELS, order.y // TILE_PIXELS))
            if building and (building.type.width, building.type.height) == (4, 3):
                self._set_status(building, Building.STATUS_ABANDONED)
            return
        if order.kind == _OrderKind.MOVE:
            self._destinations[order.unit_tag] = (order.x, order.y, order.frame)
        building = self._ordered_buildings.get(order.unit_tag)
        if building and self.race == buildings_pb2.RACE_ZERG:
            # A Drone keeps its tag as a building, which cannot move and can be cancelled only while
            # incomplete.
            is_hatchery_move = order.kind == _OrderKind.MOVE and building.type.unit_id == HATCHERY
            frame_limit = _HATCHERY_MOVE_FRAMES if is_hatchery_move else building.type.build_frames
            if order.frame - building.start_frame < frame_limit:
                self._set_status(self._ordered_buildings.pop(order.unit_tag), Building.STATUS_ABANDONED)

    def _get_reorder_limit(self, unit_tag: int, previous: _TrackedBuilding) -> int:
        was_moved = self._destinations[unit_tag][2] > previous.start_frame
        is_moved_probe = was_moved and self.race == buildings_pb2.RACE_PROTOSS
        return _MOVED_PROBE_REORDER_FRAMES if is_moved_probe else _REORDER_FRAMES[self.race]

    def _set_status(self, building: _TrackedBuilding, status: Building.Status.ValueType) -> None:
        building.status = status
        self._changed_buildings.add(building)
        if status == Building.STATUS_INCOMPLETE:
            self._incomplete_buildings.add(building)
        else:
            self._incomplete_buildings.discard(building)

    def _add_building(self, unit_id: int, x: int, y: int, frame: int) -> _TrackedBuilding:
        new_building = _TrackedBuilding(len(self._buildings), BUILDING_TYPES[unit_id], x, y)
        building = self._buildings.setdefault((unit_id, x, y), new_building)
        # The game accepts no order for occupied tiles, so whatever was here is gone.
        for tile in building.list_tiles():
            if (occupant := self._occupants.get(tile)) and occupant.status != Building.STATUS_ABANDONED:
                self._set_status(occupant, Building.STATUS_ABANDONED)
            self._occupants[tile] = building
        building.start_frame = frame
        self._set_status(building, Building.STATUS_INCOMPLETE)
        return building

    def _append_sample(self, order: _Order, building_type: BuildingType, enemy_race: Race.ValueType) -> None:
        key = (order.unit_id, order.x, order.y)
        if building_type.race != self.race or not building_type.is_placeable or key in self._sampled_keys:
            return
        self._sampled_keys.add(key)
        for building in list(self._incomplete_buildings):
            if order.frame - building.start_frame >= building.type.build_frames:
                self._set_status(building, Building.STATUS_COMPLETED)

        sample = self._game.samples.add(unit_id=order.unit_id)
        sample.tile.x, sample.tile.y = order.x, order.y
        state = sample.state
        state.frame, state.enemy_race = order.frame, enemy_race
        state.start_location.CopyFrom(self._start_location)
        if destination := self._destinations.get(order.unit_tag):
            state.builder.pixel_x, state.builder.pixel_y, state.builder.order_frame = destination
        for building in sorted(self._changed_buildings, key=lambda building: building.index):
            sample.building_indices.append(building.index)
            state.buildings.add(
                unit_id=building.type.unit_id,
                x=building.x,
                y=building.y,
                status=building.status,
                start_frame=building.start_frame,
            )
        self._changed_buildings.clear()


def _compute_game_id(replay: Replay) -> int:
    """Each player's recording of a game has the same start time, map and first orders."""
    first_builds = replay.builds[["frame", "player_id", "unit_id", "x", "y"]][:4].tolist()
    digest = hashlib.sha256(repr((replay.header.start_time, first_builds)).encode())
    digest.update(replay.scenario.tiles.tobytes())
    return int.from_bytes(digest.digest()[:8])


def _infer_enemy_race(
    player_id: int, races: dict[int, Race.ValueType], counts: Counter[int]
) -> Race.ValueType:
    """Return the race of the other players who have built most so far. Spectators hold player slots too."""
    max_count = max((counts[other_id] for other_id in races if other_id != player_id), default=0)
    candidates = {
        race for other_id, race in races.items() if other_id != player_id and counts[other_id] == max_count
    }
    return candidates.pop() if len(candidates) == 1 else buildings_pb2.RACE_UNSPECIFIED


def _read_orders(replay: Replay) -> Iterator[_Order]:
    """Omit queued moves, and all but the first and the last of a unit's consecutive moves."""
    orders = replay.resolve_builder_orders()
    orders = orders[~orders["is_queued"]]
    by_unit = np.lexsort((orders["unit_tag"], orders["player_id"]))
    units = (orders["player_id"].astype(int) << 16 | orders["unit_tag"])[by_unit]
    is_move = orders["kind"][by_unit] == _OrderKind.MOVE
    is_inner_move = is_move[:-2] & is_move[1:-1] & is_move[2:] & (units[:-2] == units[2:])
    return map(_Order._make, np.delete(orders, by_unit[1:-1][is_inner_move]).tolist())


def extract_samples(replay: Replay, tilesets: Tilesets) -> SampleChunk:
    """Return the map, and a game for each human player who built something."""
    game_map = convert_map(replay, tilesets)
    map_hash, game_id = compute_map_hash(game_map), _compute_game_id(replay)
    start_locations = find_start_locations(replay)
    players = [item for item in replay.header.players if item.race in _RACES and item.slot in start_locations]
    races = {player.id: _RACES[player.race] for player in players}
    games = {player.id: PlayerGame(game_id=game_id, map_hash=map_hash) for player in players}
    trackers = {
        player.id: _PlayerTracker(games[player.id], game_map, races[player.id], start_locations[player.slot])
        for player in players
        if player.type == _HUMAN_PLAYER
    }
    build_counts: Counter[int] = Counter()
    for order in _read_orders(replay):
        if not (tracker := trackers.get(order.player_id)):
            continue
        if order.kind == _OrderKind.BUILD:
            tracker.apply_build_order(order, _infer_enemy_race(order.player_id, races, build_counts))
            build_counts[order.player_id] += 1
        else:
            tracker.apply_unit_order(order)
    return SampleChunk(maps={map_hash: game_map}, games=[game for game in games.values() if game.samples])


def iterate_full_samples(game: PlayerGame, game_map: Map) -> Iterator[Sample]:
    """Yield each sample with the complete state that a bot would send."""
    buildings: dict[int, Building] = {}
    for sample in game.samples:
        buildings.update(zip(sample.building_indices, sample.state.buildings, strict=True))
        state = GameState(map=game_map)
        state.MergeFrom(sample.state)
        del state.buildings[:]
        state.buildings.extend(buildings.values())
        yield Sample(state=state, unit_id=sample.unit_id, tile=sample.tile)


def read_samples(path: PathLike, tilesets: Tilesets) -> Iterator[Sample]:
    """Yield each player's samples in turn, with complete states."""
    chunk = extract_samples(read_replay(path), tilesets)
    for game in chunk.games:
        yield from iterate_full_samples(game, chunk.maps[game.map_hash])
