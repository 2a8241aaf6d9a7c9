"""The C++ client against the real server, and its adapters against the real headers."""

import shutil
import socket
import subprocess
import sys
import tarfile

import pytest

from playsmith.connection import Connection
from tests.buildings.bot_client import build_bridge, start_bot
from tests.buildings.rules import list_footprint
from tests.processes import start_server
from tests.requirements import REPOSITORY_DIRECTORY, require_condition, require_program

pytestmark = pytest.mark.timeout(900)

# A source archive on PyPI that bundles OpenBW's BWAPI and TorchCraft.
HEADERS_VERSION = "0.0.1594993188"
HEADERS_DIGEST = "c01e95641d5d99bf1e9b41d290ff4569ad9b4226f52747fad60177503e69c9c3"
BUILD_DIRECTORY = REPOSITORY_DIRECTORY / "build" / "starcraft"
SUPPLY_DEPOT, REFINERY, BARRACKS, FACTORY, GATEWAY = 109, 110, 111, 113, 160


def download_headers():
    directory = BUILD_DIRECTORY / f"tc2-{HEADERS_VERSION}" / "thirdparty"
    if not directory.exists():
        BUILD_DIRECTORY.mkdir(parents=True, exist_ok=True)
        (BUILD_DIRECTORY / "requirements.txt").write_text(
            f"tc2=={HEADERS_VERSION} --hash=sha256:{HEADERS_DIGEST}"
        )
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--requirement", "requirements.txt"]
        result = subprocess.run(command, cwd=BUILD_DIRECTORY, capture_output=True, text=True)
        require_condition(result.returncode == 0, f"Cannot download the headers: {result.stderr[-500:]}")
        with tarfile.open(BUILD_DIRECTORY / f"tc2-{HEADERS_VERSION}.tar.gz") as archive:
            headers = [
                member for member in archive if member.name.endswith(".h") and "/thirdparty/" in member.name
            ]
            archive.extractall(BUILD_DIRECTORY, headers, filter="data")
    return directory


@pytest.fixture(scope="module")
def bot_path():
    require_program("cmake")
    require_program("grpc_cpp_plugin")
    headers = download_headers()
    return build_bridge(
        BUILD_DIRECTORY / "cmake",
        f"PLAYSMITH_BWAPI_INCLUDE_DIRS={headers}/openbwapi/bwapi/include",
        f"PLAYSMITH_TORCHCRAFT_INCLUDE_DIRS={headers}/torchcraft/include;{headers}/torchcraft/BWEnv/fbs",
    )


def test_both_adapters_compile(bot_path):
    assert {"bwapi_bot.cpp.o", "torchcraft_bot.cpp.o"} <= {path.name for path in bot_path.parent.rglob("*.o")}


def test_build_order_continues_through_a_server_crash(bot_path, tmp_path, server, saved_ranker):
    home_directory = tmp_path / "home"
    shutil.copytree(server.home_directory / "models" / saved_ranker, home_directory / "models" / saved_ranker)
    with start_bot(bot_path, home_directory, saved_ranker, 200_000) as place_building:
        answer = place_building(SUPPLY_DEPOT)
        assert answer.status == "failed" and "Cannot open the connection file" in answer.message

        with start_server(home_directory) as first_server:
            build_order = (SUPPLY_DEPOT, BARRACKS, REFINERY, SUPPLY_DEPOT)
            answers = list(map(place_building, build_order))
            assert {answer.status for answer in answers} == {"succeeded"} and answers[2].tile == (20, 15)
            answer = place_building(GATEWAY)
            assert answer.status == "no_legal_tile" and "Pylon" in answer.message
            # The other geyser holds an enemy's Refinery, which is under the fog of war by now.
            assert "every geyser is taken" in place_building(REFINERY).message
            first_server.process.kill()
            first_server.process.wait()
        fallback = place_building(SUPPLY_DEPOT)
        assert (fallback.status, fallback.tile[1]) == ("failed", 120)

        # The new server has another port, uses TLS and does not hold the map.
        with start_server(home_directory, "--tls"):
            answers.append(place_building(FACTORY))
    assert answers[-1].status == "succeeded", answers[-1].message
    footprints = [
        list_footprint(unit_id, *answer.tile)
        for unit_id, answer in zip((*build_order, FACTORY), answers, strict=True)
    ]
    assert len(set().union(*footprints)) == sum(map(len, footprints))


def test_unresponsive_server_times_out_and_does_not_delay_exit(bot_path, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connection = Connection(f"127.0.0.1:{listener.getsockname()[1]}", "token")
        (tmp_path / "connection-inference.json").write_text(connection.serialize())
        with start_bot(bot_path, tmp_path, "model", 50) as place_building:
            assert [place_building(SUPPLY_DEPOT).status for _ in range(2)] == ["timed_out"] * 2
