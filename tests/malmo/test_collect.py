import csv
import functools
import socket

import numpy as np
import pytest
from lxml import etree

from playsmith import InvalidInputError
from playsmith.eraser import read_frame
from playsmith.eraser.dataset import list_pairs
from playsmith_malmo import GameError, GameSettings, collect_pairs
from playsmith_malmo.frame_checks import has_changed, has_moved, is_blank
from playsmith_malmo.mission import Pose, create_mission_xml
from playsmith_malmo.pair_store import open_pair_store
from playsmith_malmo.simulator import World, run_simulator
from tests.malmo.worlds import FaultyWorld, LaggingWorld, NudgedWorld, UnevenWorld
from tests.processes import run_command
from tests.requirements import require_shared_path

SIZE = (64, 64)


def run_collection(directory, count, create_world=World, timeout_seconds=30):
    with run_simulator(create_world) as port:
        return collect_pairs(
            directory, count, size=SIZE, settings=GameSettings(port=port, timeout_seconds=timeout_seconds)
        )


def read_manifest(directory):
    with (directory / "manifest.csv").open() as file:
        return list(csv.DictReader(file))


def check_pairs(directory, count):
    """Each pair must show the recorded view, upright, and differ from it only by a moderate area of mobs."""
    pairs, rows = list_pairs(directory), {row["id"]: row for row in read_manifest(directory)}
    assert len(pairs) == count
    world = World(etree.fromstring(create_mission_xml(SIZE, 0, is_collecting=True)))
    for pair in pairs:
        row = rows[pair.with_path.stem]
        world.pose = Pose(*(float(row[key]) for key in ("x", "y", "z", "yaw", "pitch")))
        ground, with_mobs, without_mobs = (
            np.asarray(image)[16:]
            for image in (world.render_image(), read_frame(pair.with_path), read_frame(pair.without_path))
        )
        assert np.array_equal(without_mobs, ground)
        assert 0.01 < (with_mobs != ground).any(axis=2).mean() < 0.5


@pytest.mark.parametrize("is_collecting", [True, False])
def test_mission_is_valid_against_malmos_schema(is_collecting):
    schema = etree.XMLSchema(file=require_shared_path("eraser/malmo-schemas/Mission.xsd"))
    schema.assertValid(etree.fromstring(create_mission_xml((640, 360), -5, is_collecting=is_collecting)))


def test_command_collects_reports_drops_and_resumes(tmp_path):
    directory, missions = tmp_path / "pairs", []
    faults = ["stale frame", None, "blank frame", "disconnect"]

    def create_world(mission):
        missions.append(mission)
        return FaultyWorld(mission, faults)

    with run_simulator(create_world) as port:
        arguments = ("eraser", "collect", "--output", directory, "--malmo-port", port, "--size", "64x64")
        result = run_command(tmp_path, *arguments, "--count", 3, "--mobs", "Cow, polar bear")
        assert "Dropped: stale frame (1), blank frame (1), disconnect (1)." in result.stdout
        assert "Collecting pairs" in result.stderr and "Gym" not in result.stderr
        first_frame = (directory / "with/0000.png").read_bytes()
        assert "5 pairs, 2 of them new" in run_command(tmp_path, *arguments, "--count", 5).stdout
    check_pairs(directory, 5)
    rows = read_manifest(directory)
    assert (directory / "with/0000.png").read_bytes() == first_frame
    assert {mob for row in rows[:3] for mob in row["mobs"].split()} == {"cow", "polar_bear"}
    assert rows[3]["site"] == rows[4]["site"] not in [row["site"] for row in rows[:3]]
    etree.XMLSchema(file=require_shared_path("eraser/malmo-schemas/MissionInit.xsd")).assertValid(missions[0])


@pytest.mark.parametrize("fault", ["moved frame", "moved camera", "changed scenery"])
def test_bad_pair_is_dropped(tmp_path, fault):
    report = run_collection(tmp_path, 2, functools.partial(FaultyWorld, faults=[fault]))
    assert report.drop_counts == {fault: 1}
    check_pairs(tmp_path, 2)


@pytest.mark.parametrize("world_class", [LaggingWorld, NudgedWorld])
def test_passing_stale_and_blank_frames_are_waited_out(tmp_path, world_class):
    run_collection(tmp_path, 5, world_class)
    check_pairs(tmp_path, 5)


def test_bad_sites_are_rejected(tmp_path):
    defects = ["water", "tree", "unloaded chunk", "wall", "cliff"]
    report = run_collection(tmp_path, 1, functools.partial(UnevenWorld, defects=defects))
    assert report.drop_counts == {"water": 1, "tree": 1, "unloaded chunk": 1, "wall": 4, "cliff": 4}
    check_pairs(tmp_path, 1)


@pytest.mark.parametrize(
    ("faults", "message"),
    [([None, "no frames"], r"sent no frame for 1 s"), ([None, *["disconnect"] * 4], "keeps disconnecting")],
)
def test_failing_game_is_reported_and_pairs_are_kept(tmp_path, faults, message):
    with pytest.raises(GameError, match=f"{message}.*1 of 3 pairs are saved"):
        run_collection(tmp_path, 3, functools.partial(FaultyWorld, faults=list(faults)), timeout_seconds=1)
    check_pairs(tmp_path, 1)


def test_silent_and_absent_games_are_reported(tmp_path):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        settings = GameSettings(port=listener.getsockname()[1], timeout_seconds=0.05)
        with pytest.raises(GameError, match=r"Cannot connect.*launchClient"):
            collect_pairs(tmp_path, 1, settings=settings)
        listener.listen()
        with pytest.raises(GameError, match=r"sent no frame for 0\.3 s"):
            collect_pairs(tmp_path, 1, settings=settings)


def test_collection_resumes_after_edits_and_an_interrupted_write(tmp_path):
    run_collection(tmp_path, 3)
    for name in ("with/0000.png", "without/0000.png", "with/0002.png"):
        (tmp_path / name).unlink()
    manifest_path = tmp_path / "manifest.csv"
    manifest_path.write_text(manifest_path.read_text().replace(",", ";").replace(".5;", ",5;").strip())
    assert run_collection(tmp_path, 3).added_count == 2
    assert [pair.with_path.stem for pair in list_pairs(tmp_path)] == ["0001", "0003", "0004"]
    check_pairs(tmp_path, 3)


def test_bad_arguments_are_refused_before_connecting(tmp_path):
    with run_simulator() as port:
        collect = functools.partial(collect_pairs, tmp_path, 1, settings=GameSettings(port=port))
        with pytest.raises(InvalidInputError, match="'vilager' is unknown"):
            collect(mobs=["vilager"])
        with pytest.raises(InvalidInputError, match="multiple of 4"):
            collect(size=(65, 64))
        with open_pair_store(tmp_path), pytest.raises(InvalidInputError, match="Another collection"):
            collect()


def test_checks_accept_real_minecraft_pairs_and_notice_a_shift():
    for pair in list_pairs(require_shared_path("eraser/minecraft-pairs")):
        without_mobs, with_mobs = (read_frame(path)[..., :3] for path in (pair.without_path, pair.with_path))
        assert not is_blank(without_mobs) and has_changed(without_mobs, with_mobs)
        assert not has_moved(without_mobs, with_mobs) and has_moved(
            without_mobs, np.roll(with_mobs, 1, axis=1)
        )
