import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playsmith import InvalidInputError, NotFoundError
from playsmith.buildings import Building, build_dataset, parse_replay, read_tilesets
from playsmith.buildings import dataset as dataset_module
from playsmith.buildings.samples import extract_samples, iterate_full_samples
from playsmith.v1.buildings_pb2 import RACE_TERRAN, RACE_ZERG
from playsmith_server.storage.file_store import FileStore
from playsmith_server.tasks.buildings import dataset as server_dataset
from playsmith_server.tasks.buildings.games import GAME_KEY
from playsmith_server.tasks.buildings.query import encode_buildings
from playsmith_server.training.dataset import UploadedDataset
from tests.buildings import games
from tests.buildings.replay_writer import (
    BUILD_ORDERS,
    PROTOSS,
    TERRAN,
    ZERG,
    encode_build,
    encode_group,
    encode_right_click,
    encode_selection,
)

PLAYER = 1
COMPLETED, INCOMPLETE, ABANDONED = Building.Status.values()
TYPES_BY_RACE = {ZERG: (131, 142, 143), TERRAN: (109, 111, 124), PROTOSS: (156, 160, 162)}


@pytest.fixture(scope="module")
def tilesets(tilesets_path):
    return read_tilesets(tilesets_path)


def extract_full_samples(tilesets, race, groups):
    replay = parse_replay(games.encode_game(b"".join(groups), (race, TERRAN)))
    chunk = extract_samples(replay, tilesets)
    return [
        sample for game in chunk.games for sample in iterate_full_samples(game, chunk.maps[game.map_hash])
    ]


def encode_order(frame, race, tag, unit_id, x, y):
    return encode_group(
        frame, encode_selection(PLAYER, tag), encode_build(PLAYER, BUILD_ORDERS[race], unit_id, x, y)
    )


def get_statuses(sample):
    return {(building.x, building.y): building.status for building in sample.state.buildings}


def read_on_server(dataset, directory, race=0):
    store = FileStore(directory)
    for file in dataset.files:
        with store.open_upload(file.digest) as upload:
            upload.write_chunk(b"".join(dataset.iterate_chunks(file.digest)))
    return server_dataset.read_samples(UploadedDataset(dataset.files, store), race)


@st.composite
def create_random_games(draw):
    race, groups, frame = draw(st.sampled_from(list(TYPES_BY_RACE))), [], 0
    for _ in range(draw(st.integers(1, 25))):
        frame += draw(st.sampled_from([0, 5, 100, 700]))
        tag, x, y = draw(st.integers(1, 3)), draw(st.integers(14, 22)), draw(st.integers(8, 12))
        other_commands = [
            encode_right_click(PLAYER, 32 * x, 32 * y),
            bytes([PLAYER, 0x18]),
            struct.pack("<BBHH", PLAYER, 0x2F, 32 * x, 32 * y),
            encode_build(PLAYER, 71, 111, x, y),
        ]
        if groups and draw(st.booleans()):
            groups.append(
                encode_group(frame, encode_selection(PLAYER, tag), draw(st.sampled_from(other_commands)))
            )
        else:
            groups.append(encode_order(frame, race, tag, draw(st.sampled_from(TYPES_BY_RACE[race])), x, y))
    return race, groups


@given(game=create_random_games(), data=st.data())
def test_state_depends_on_neither_later_orders_nor_the_chosen_tile(tilesets, game, data):
    race, groups = game
    prefix = groups[: data.draw(st.integers(1, len(groups)))]
    prefix_samples = extract_full_samples(tilesets, race, prefix)
    assert extract_full_samples(tilesets, race, groups)[: len(prefix_samples)] == prefix_samples

    frame = struct.unpack_from("<I", groups[-1])[0] + 1
    first, second = (
        extract_full_samples(
            tilesets, race, [*groups, encode_order(frame, race, 1, TYPES_BY_RACE[race][0], x, 13)]
        )[-1]
        for x in (15, 40)
    )
    assert first.state == second.state


@given(game=create_random_games())
def test_standing_buildings_never_overlap(tilesets, game):
    for sample in extract_full_samples(tilesets, *game):
        occupancy = np.zeros((64, 64), int)
        for building in sample.state.buildings:
            size = games.get_building_type(building.unit_id)
            occupancy[building.y :, building.x :][: size.height, : size.width] += building.status != ABANDONED
        assert occupancy.max() == 1


def test_sample_holds_the_state_that_a_bot_would_send(tilesets, game_map):
    groups = [
        encode_order(100, TERRAN, 1, 109, 14, 10),
        encode_order(110, TERRAN, 1, 109, 14, 10),
        encode_order(500, TERRAN, 2, 111, 14, 14),
        encode_group(
            700,
            encode_selection(PLAYER, 3),
            bytes([PLAYER, 0x13, 0, 4]),
            encode_right_click(PLAYER, 640, 320),
        ),
        encode_order(750, ZERG, 2, 142, 40, 40),
        encode_group(800, bytes([PLAYER, 0x13, 1, 4]), encode_build(PLAYER, 30, 124, 20, 10)),
    ]
    samples = extract_full_samples(tilesets, TERRAN, groups[:4] + groups[5:])
    assert [sample.unit_id for sample in extract_full_samples(tilesets, TERRAN, groups)] == [109, 111, 124]
    state = samples[-1].state
    assert get_statuses(samples[-1]) == {(8, 10): COMPLETED, (14, 10): COMPLETED, (14, 14): INCOMPLETE}
    assert (state.frame, state.enemy_race, state.start_location.x, state.map) == (
        800,
        RACE_TERRAN,
        8,
        game_map,
    )
    assert (state.builder.pixel_x, state.builder.pixel_y, state.builder.order_frame) == (640, 320, 700)


@pytest.mark.parametrize(
    ("race", "later_group"),
    [
        (ZERG, encode_order(3000, ZERG, 1, 143, 14, 20)),
        (ZERG, encode_group(150, encode_right_click(PLAYER, 0, 0))),
        (ZERG, encode_group(900, bytes([PLAYER, 0x19]))),
        (TERRAN, encode_order(200, TERRAN, 1, 109, 14, 20)),
        (
            TERRAN,
            encode_group(2000, encode_selection(PLAYER, 9), struct.pack("<BBHH", PLAYER, 0x2F, 512, 368)),
        ),
        (PROTOSS, encode_order(3000, PROTOSS, 2, 156, 15, 11)),
    ],
    ids=["Drone reused", "Drone moved", "cancelled", "SCV redirected", "lifted off", "overlapped"],
)
def test_later_order_frees_the_tiles(tilesets, race, later_group):
    first_group = encode_order(100, race, 1, TYPES_BY_RACE[race][1], 14, 10)
    last_group = encode_order(5000, race, 3, TYPES_BY_RACE[race][2], 20, 20)
    assert (
        get_statuses(extract_full_samples(tilesets, race, [first_group, last_group])[-1])[14, 10] == COMPLETED
    )
    samples = extract_full_samples(tilesets, race, [first_group, later_group, last_group])
    assert get_statuses(samples[-1])[14, 10] == ABANDONED


@pytest.mark.parametrize(("is_moved", "expected"), [(False, INCOMPLETE), (True, ABANDONED)])
def test_probe_that_is_moved_and_reordered_has_not_built(tilesets, is_moved, expected):
    move = encode_group(120, encode_right_click(PLAYER, 0, 0)) * is_moved
    groups = [encode_order(100, PROTOSS, 1, 156, 14, 10), move, encode_order(160, PROTOSS, 1, 156, 20, 10)]
    assert get_statuses(extract_full_samples(tilesets, PROTOSS, groups)[-1])[14, 10] == expected


def test_server_rebuilds_the_sdk_states(tmp_path, tilesets, tilesets_path):
    groups = [encode_order(300 * index, TERRAN, index % 3 + 1, 109, 14 + 2 * index, 10) for index in range(8)]
    (tmp_path / "game.rep").write_bytes(games.encode_game(b"".join(groups), (TERRAN, TERRAN)))
    samples, _ = read_on_server(build_dataset([tmp_path], tilesets=tilesets_path), tmp_path)
    for index, sample in enumerate(extract_full_samples(tilesets, TERRAN, groups)):
        expected = sorted(map(list, encode_buildings(sample.state.buildings, 64, 64)))
        assert sorted(samples.games.get_buildings(index).tolist()) == expected
    assert len(samples) == 8


def test_recordings_of_one_game_stay_on_one_side(tmp_path, tilesets_path):
    directory = games.write_scripted_games(tmp_path / "games", range(60))
    for seed in range(60):
        (directory / f"copy-{seed}.REP").write_bytes(games.encode_scripted_game(seed, "1.18"))
    sides = server_dataset.split_samples(
        *read_on_server(build_dataset([directory], tilesets=tilesets_path), tmp_path)
    )
    training_keys, validation_keys = (set(side.games.samples[:, GAME_KEY]) for side in sides)
    assert validation_keys and not training_keys & validation_keys
    assert [len(side) for side in sides] == [20 * len(training_keys), 20 * len(validation_keys)]


def test_lists_select_the_split(tmp_path, tilesets_path):
    directory = tmp_path / "stardata"
    games.write_scripted_games(directory / "0", range(9))
    (directory / "train.list").write_bytes(b"\xef\xbb\xbf0/0.rep\r\n\r\n0\\1.rep\r\n./0/2.rep\r\n0/3.rep")
    (directory / "valid.list").write_text("0/3.rep\n")
    (directory / "test.list").write_text("0/4.rep\n0/5.rep\n")
    sides = server_dataset.split_samples(
        *read_on_server(build_dataset([directory], tilesets=tilesets_path), tmp_path)
    )
    assert list(map(len, sides)) == [30, 10]
    test_dataset = build_dataset([directory], tilesets=tilesets_path, for_evaluation=True)
    assert len(read_on_server(test_dataset, tmp_path)[0]) == 20
    with pytest.raises(InvalidInputError, match="no buildings of a Zerg player"):
        read_on_server(test_dataset, tmp_path, RACE_ZERG)


def test_parallel_and_cached_extraction_give_the_same_dataset(tmp_path, tilesets_path, monkeypatch):
    directory = games.write_scripted_games(tmp_path / "games", range(110))
    dataset = build_dataset([directory], tilesets=tilesets_path, worker_count=2)
    damaged_entry = min((tmp_path / "client-home").rglob("*.zst"), key=lambda path: path.stat().st_size)
    damaged_entry.write_bytes(damaged_entry.read_bytes()[:-3])
    assert build_dataset([directory], tilesets=tilesets_path).files == dataset.files
    monkeypatch.setattr(dataset_module, "extract_samples", None)
    assert build_dataset([directory], tilesets=tilesets_path).files == dataset.files


def test_game_files_give_terrain_flags(tmp_path):
    cv5 = struct.pack("<HH16x16H", 0, 0x80, *[0] * 16) + struct.pack("<HH16x16H", 0, 0x40, 1, *[9] * 15)
    vf4 = struct.pack("<16H", *[8] * 16) + struct.pack("<16H", 0, *[1 | 4] * 15)
    (tmp_path / "TileSet").mkdir()
    (tmp_path / "TileSet" / "Jungle.CV5").write_bytes(cv5)
    (tmp_path / "TileSet" / "jungle.vf4").write_bytes(vf4)
    tilesets = read_tilesets(tmp_path)
    tile_ids = np.array([0, 16, 17, 5000], np.uint16)
    assert tilesets.look_up_tiles(4, tile_ids).tolist() == [(8, 0, 0), (5, 2, 0xFFFE), (5, 0, 0), (0, 0, 0)]
    with pytest.raises(NotFoundError, match=r"badlands\.cv5"):
        tilesets.look_up_tiles(0, tile_ids)


def test_missing_or_damaged_tilesets_say_how_to_get_them(tmp_path, tilesets_path):
    (tmp_path / "cut.gz").write_bytes(tilesets_path.read_bytes()[:20])
    for path in (None, tmp_path, tmp_path / "absent", tmp_path / "cut.gz"):
        with pytest.raises((InvalidInputError, NotFoundError), match="from your copy of StarCraft"):
            read_tilesets(path)
