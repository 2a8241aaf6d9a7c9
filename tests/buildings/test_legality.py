"""The rules, checked with a scorer that prefers the tiles near a chosen point, however bad they are."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playsmith.buildings import Building, Map, Tile, get_building_type
from playsmith.buildings.building_types import BUILDING_TYPES, Trait
from playsmith.v1.buildings_pb2 import PlacementRules, PredictBuildTilesRequest, TileRectangle
from playsmith_server.tasks.buildings.legality import explain_empty_result
from playsmith_server.tasks.buildings.placer import rank_tiles
from playsmith_server.tasks.buildings.query import decode_request
from playsmith_server.tasks.buildings.terrain import analyze_map
from tests.buildings.games import GEYSERS, MAP_SIZE, START_LOCATIONS, create_building, create_state
from tests.buildings.rules import Rules, has_trait, list_footprint
from tests.requirements import require_shared_path

ALL_TILES = MAP_SIZE**2
PLACEABLE_NAMES = [item.name for item in BUILDING_TYPES.values() if item.is_placeable]
COORDINATES = st.integers(0, 28)
BUILDINGS = st.builds(
    create_building,
    st.sampled_from(["Pylon", "Pylon", "Factory", "Gateway", "Hatchery", "Supply_Depot", "Barracks"]),
    COORDINATES,
    COORDINATES,
    status=st.sampled_from([Building.STATUS_COMPLETED, *Building.Status.values()]),
    is_foreign=st.sampled_from([False, False, True]),
)


class DistanceScorer:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def select_shortlist(self, query, tiles):
        return tiles[np.argsort(-self.score_tiles(query, tiles))[:500]]

    def score_tiles(self, query, tiles):
        return -np.hypot(tiles % MAP_SIZE - self.x, tiles // MAP_SIZE - self.y)


@pytest.fixture(scope="module")
def terrain(game_map):
    return analyze_map(game_map)


def create_query(terrain, state, name, **fields):
    return decode_request(
        PredictBuildTilesRequest(state=state, unit_id=get_building_type(name).unit_id, **fields), terrain
    )


def list_tiles(terrain, state, name, near=(0, 0), count=ALL_TILES, **fields):
    ranking = rank_tiles(DistanceScorer(*near), create_query(terrain, state, name, **fields), count)
    return [(tile % MAP_SIZE, tile // MAP_SIZE) for tile in ranking.tiles.tolist()]


def encode_creep(x, y, size):
    creep = np.zeros((MAP_SIZE, MAP_SIZE), np.uint8)
    creep[y : y + size, x : x + size] = 1
    return creep.tobytes()


def test_building_table_matches_bwapi():
    header, *rows = (
        line.split("\t") for line in require_shared_path("starcraft/buildings.tsv").read_text().splitlines()
    )
    traits = {
        "needs_creep": Trait.NEEDS_CREEP,
        "needs_psi": Trait.NEEDS_PSI,
        "needs_geyser": Trait.NEEDS_GEYSER,
    }
    for row in (dict(zip(header, values, strict=True)) for values in rows[:-1]):
        item = get_building_type(int(row["unit_id"]))
        assert (item.width, item.height) == (int(row["tile_w"]), int(row["tile_h"])), row["name"]
        assert item.is_placeable == (row["made_by"] == "worker"), row["name"]
        if item.is_placeable:
            assert (item.name, item.build_frames) == (row["name"], int(row["build_frames"]))
            assert all(has_trait(item.unit_id, trait) == (row[key] == "1") for key, trait in traits.items())


@given(
    name=st.sampled_from(PLACEABLE_NAMES),
    buildings=st.lists(BUILDINGS, max_size=12),
    creep=st.builds(encode_creep, COORDINATES, COORDINATES, st.integers(0, 16)),
    reserved_tiles=st.lists(st.tuples(COORDINATES, COORDINATES), max_size=5),
)
def test_result_is_exactly_the_legal_tiles(terrain, game_map, name, buildings, creep, reserved_tiles):
    state = create_state(game_map, *buildings, creep=creep)
    rectangles = [TileRectangle(x=x, y=y) for x, y in reserved_tiles]
    tiles = list_tiles(terrain, state, name, reserved_tiles=rectangles, rules=PlacementRules(allow_wall=True))
    rules, unit_id = Rules(state, reserved_tiles), get_building_type(name).unit_id
    checked_tiles = {(x, y) for x in range(36) for y in (*range(32), 59, 60, 61, 62, 63)}
    assert checked_tiles.intersection(tiles) == {
        tile for tile in checked_tiles if rules.is_legal(unit_id, *tile)
    }


@given(
    name=st.sampled_from(["Supply_Depot", "Barracks", "Pylon"]),
    buildings=st.lists(BUILDINGS, min_size=20, max_size=45),
)
def test_no_tile_traps_a_production_building(terrain, game_map, name, buildings):
    state = create_state(game_map, *buildings, creep=bytes(ALL_TILES))
    rules, unit_id = Rules(state), get_building_type(name).unit_id
    producers = [
        item for item in rules.own_buildings if has_trait(item.unit_id, Trait.PRODUCES_GROUND_UNITS)
    ][:3]
    query_tiles = list_tiles(terrain, state, name, near=(14, 14), count=6)
    for producer in producers:
        tile_count = rules.count_reachable_tiles(producer)
        for tile in query_tiles:
            footprint = list_footprint(unit_id, *tile)
            assert rules.count_reachable_tiles(producer, footprint) >= tile_count / 2 - len(footprint)


def test_closing_the_last_gap_needs_allow_wall(terrain, game_map):
    # A Barracks in the corner of the map, in a yard whose only opening is at (3..5, 6..7).
    yard = [create_building("Supply_Depot", x, y) for x, y in ((0, 6), (6, 6), (6, 4), (6, 2), (6, 0))]
    state = create_state(game_map, create_building("Barracks", 0, 0), *yard)
    state.removed_neutral_units.extend(Tile(x=unit.x, y=unit.y) for unit in game_map.neutral_units)
    assert (3, 6) not in list_tiles(terrain, state, "Supply_Depot", near=(3, 6), count=20)
    assert list_tiles(
        terrain, state, "Supply_Depot", near=(3, 6), count=1, rules=PlacementRules(allow_wall=True)
    ) == [(3, 6)]
    del state.buildings[0]
    assert list_tiles(terrain, state, "Supply_Depot", near=(3, 6), count=1) == [(3, 6)]


def test_passage_and_mineral_line_stay_open(terrain, game_map):
    state = create_state(game_map, create_building("Command_Center", *START_LOCATIONS[0]))
    wall_tiles = set(list_tiles(terrain, state, "Supply_Depot", rules=PlacementRules(allow_wall=True)))
    refused_tiles = wall_tiles - set(list_tiles(terrain, state, "Supply_Depot"))
    assert {(4, 10), (5, 12), (9, 7)} <= refused_tiles
    assert not {(14, 10), (9, 15)} & refused_tiles
    # Covering the passage leaves this side under half of the map.
    assert (26, 30) not in list_tiles(terrain, state, "Engineering_Bay", near=(26, 30), count=5)


def test_depot_behind_a_nearer_one_has_no_mineral_line(terrain, game_map):
    def is_tile_refused(status):
        nearer = create_building("Command_Center", 8, 10, status=status)
        state = create_state(game_map, nearer, create_building("Command_Center", 10, 17))
        return (8, 16) not in list_tiles(terrain, state, "Missile_Turret")

    assert is_tile_refused(Building.STATUS_INCOMPLETE) and not is_tile_refused(Building.STATUS_COMPLETED)


def test_estimated_creep_needs_a_completed_source(terrain, game_map):
    lair = create_building("Lair", 14, 20, status=Building.STATUS_INCOMPLETE)
    tiles = list_tiles(
        terrain, create_state(game_map, lair), "Creep_Colony", rules=PlacementRules(allow_wall=True)
    )
    assert (min(tiles)[0], max(tiles)[0]) == (6, 24)
    hatchery = create_building("Hatchery", 14, 20, status=Building.STATUS_INCOMPLETE)
    assert list_tiles(terrain, create_state(game_map, hatchery), "Creep_Colony") == []


def test_area_ends_at_the_chokepoint(terrain, game_map):
    columns = [x for x, _ in list_tiles(terrain, create_state(game_map), "Pylon", area_tile=Tile(x=60, y=2))]
    assert (min(columns), max(columns)) == (34, 62)
    assert np.abs(terrain.chokepoints - (32, 31.5)).max() < 2.5


@pytest.mark.parametrize(
    ("name", "buildings", "fields", "reason"),
    [
        ("Gateway", [], {}, "no completed Pylon"),
        ("Spire", [], {}, "not enough creep"),
        (
            "Refinery",
            [create_building("Extractor", *GEYSERS[0])],
            {"area_tile": Tile()},
            "every geyser is taken",
        ),
        ("Pylon", [], {"reserved_tiles": [TileRectangle(width=64, height=64)]}, "reserved"),
    ],
)
def test_empty_result_has_a_reason(terrain, game_map, name, buildings, fields, reason):
    state = create_state(game_map, *buildings)
    assert list_tiles(terrain, state, name, **fields) == []
    assert reason in explain_empty_result(create_query(terrain, state, name, **fields))


@given(width=st.integers(1, 12), height=st.integers(1, 12), data=st.data())
def test_any_valid_map_can_be_analyzed(width, height, data):
    tile_count = width * height
    game_map = Map(
        width=width,
        height=height,
        buildable=data.draw(st.binary(min_size=tile_count, max_size=tile_count)),
        ground_height=data.draw(st.binary(min_size=tile_count, max_size=tile_count)),
        walkable=data.draw(st.sampled_from([b"\0\0", b"\xff\xff", b"\x0f\xf0"])) * tile_count,
        start_locations=[Tile(x=width - 1, y=height - 1)],
    )
    for unit_id in data.draw(st.lists(st.sampled_from([176, 188, 174]), max_size=6)):
        game_map.neutral_units.add(unit_id=unit_id, x=data.draw(st.integers(0, width - 1)), y=height - 1)
    areas = analyze_map(game_map).areas
    assert areas.shape == (height, width) and 0 <= areas.min() <= areas.max() < tile_count
