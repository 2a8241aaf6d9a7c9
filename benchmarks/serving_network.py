"""A realtime stream over a slow, lossy link between two network namespaces, beside one on loopback.

    unshare --net --map-root-user python -m benchmarks.serving_network

Linux only. It needs Debian's iproute2, vdeplug and vde-wirefilter.
"""

import argparse
import contextlib
import dataclasses
import math
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from scipy.spatial import KDTree

import playsmith
from benchmarks.harness import PLAYSMITH, use_temporary_home
from playsmith.connection import CONNECTION_FILE_NAME, read_connection_file
from playsmith.placement import Camera, Frame, Scene
from playsmith_panda3d.world import World
from tests.placement.scenes import EAST, ISLAND_SIZE, WEST, create_island_scene, train_on_scene

CLIENT_HOST, SERVER_HOST = "10.200.0.1", "10.200.0.2"
FRAME_RATE = 30
# In metres. Ground that was populated twice would have many pairs of objects this close.
CLOSE_PAIR_DISTANCE = 0.5


@contextlib.contextmanager
def run_process(*command: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.terminate()
            process.terminate()


def run_ip(*commands: str, pid: int | None = None) -> None:
    prefix = ["nsenter", f"--net=/proc/{pid}/ns/net"] if pid else []
    subprocess.run([*prefix, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextlib.contextmanager
def connect_namespaces(server_pid: int, delay_milliseconds: float, loss_percent: float) -> Iterator[None]:
    """Join this namespace to the server's, with the delay and the loss in each direction."""
    wire = ("wirefilter", "-d", delay_milliseconds, "-l", loss_percent)
    with run_process("dpipe", "vde_plug", "tap://client", "=", *wire, "=", "vde_plug", "tap://server"):
        while not {"client", "server"} <= {name for _, name in socket.if_nameindex()}:
            time.sleep(0.1)
        run_ip(
            f"link set server netns {server_pid}",
            f"addr add {CLIENT_HOST}/24 dev client",
            "link set client up",
        )
        run_ip(f"addr add {SERVER_HOST}/24 dev server", "link set server up", pid=server_pid)
        yield


def render_flight(client: playsmith.Client, scene: Scene, seconds: float) -> list[Frame]:
    """Fly half a circle over the unfinished half of the island."""
    with client.placement.open_stream("island") as stream:
        frame_spec = stream.frame_spec
    world, frames = World(scene), []
    for angle in np.linspace(0, math.pi, int(seconds * FRAME_RATE)):
        x, z = ISLAND_SIZE * (0.5 + 0.25 * np.array([math.sin(angle), math.cos(angle)]))
        camera = Camera.create_perspective((x, 30, z), yaw=angle + math.pi / 2, pitch=0.8)
        frames.append(world.capture_frame(world.lift_camera(camera), frame_spec))
    return frames


def break_connections() -> None:
    for connection in psutil.Process().net_connections("tcp"):
        with contextlib.suppress(OSError), socket.socket(fileno=os.dup(connection.fd)) as duplicate:
            duplicate.shutdown(socket.SHUT_RDWR)


@dataclasses.dataclass(frozen=True)
class Flight:
    placement_count: int
    close_pair_count: int
    reconnect_count: int
    # Of the answered frames, in milliseconds.
    latencies: list[float]


def fly_agent(path: Path, scene: Scene, frames: list[Frame], seed: int, breaks_connection: bool) -> Flight:
    latencies, positions = [], []

    def record_result(future, start_time: float) -> None:
        if not (result := future.result()).is_skipped:
            latencies.append(1000 * (time.perf_counter() - start_time))
        for placement in result.placements:
            stream.accept_placement(placement.id)
            positions.append(placement.position[::2])

    options = {"objects": scene.objects, "populate_regions": [EAST], "water_level": scene.terrain.water_level}
    with (
        playsmith.Client(path) as client,
        client.placement.open_stream("island", seed=seed, realtime=True, **options) as stream,
    ):
        start_time = time.perf_counter()
        for index, frame in enumerate(frames):
            time.sleep(max(0, start_time + index / FRAME_RATE - time.perf_counter()))
            if breaks_connection and index % FRAME_RATE == FRAME_RATE - 1:
                break_connections()
            now = time.perf_counter()
            future = stream.submit_frame(frame)
            future.add_done_callback(lambda future, now=now: record_result(future, now))
        future.result()
    close_pair_count = len(KDTree(positions).query_pairs(CLOSE_PAIR_DISTANCE))
    return Flight(len(positions), close_pair_count, stream.reconnect_count, latencies)


def print_flights(name: str, flights: list[Flight]) -> None:
    counts = [flight.placement_count for flight in flights]
    halves = zip(*(np.array_split(flight.latencies, 2) for flight in flights), strict=True)
    first_half, second_half = map(np.concatenate, halves)
    cells = (
        name,
        f"{sum(counts)} ({', '.join(map(str, counts))})",
        sum(flight.close_pair_count for flight in flights),
        len(first_half) + len(second_half),
        sum(flight.reconnect_count for flight in flights),
        f"{np.median(first_half):.0f} / {np.median(second_half):.0f}",
        f"{np.percentile([*first_half, *second_half], 99):.0f}",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--delay", type=float, default=40, help="In milliseconds, in each direction.")
    parser.add_argument("--loss", type=float, default=1, help="In percent, in each direction.")
    parser.add_argument("--seed-count", type=int, default=4, help="One flight for each seed and link.")
    arguments = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run this in a network namespace: see --help.")
    run_ip("link set lo up")

    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(use_temporary_home())
        remote_path, local_path = directory / "home" / CONNECTION_FILE_NAME, directory / "local.json"
        serve = (*PLAYSMITH, "serve", "--host", "0.0.0.0", "--public-address", SERVER_HOST)
        server = stack.enter_context(run_process("unshare", "--net", *serve))
        server.stdout.readline()
        stack.enter_context(connect_namespaces(server.pid, arguments.delay, arguments.loss))
        replica = stack.enter_context(run_process(*PLAYSMITH, "serve", "--replica"))
        address = replica.stdout.readline().split()[2]
        local_path.write_text(
            dataclasses.replace(read_connection_file(remote_path), address=address).serialize()
        )

        scene = create_island_scene()
        with playsmith.Client(remote_path) as client:
            train_on_scene(client, "island", scene, WEST)
            frames = render_flight(client, scene, arguments.seconds)
        print(f"{len(frames)} frames at {FRAME_RATE} a second")
        print("| link | placements | close pairs | answered | reconnects | p50 ms by half | p99 ms |")
        print("|---|---|---|---|---|---|---|")
        for breaks_connection in (False, True):
            for name, path in (("loopback", local_path), ("lossy", remote_path)):
                name += ", cut every second" if breaks_connection else ""
                seeds = range(arguments.seed_count)
                print_flights(
                    name, [fly_agent(path, scene, frames, seed, breaks_connection) for seed in seeds]
                )
        names, values = (
            line.split() for line in Path("/proc/net/snmp").read_text().splitlines() if "Tcp:" in line
        )
        print(f"The client retransmitted {values[names.index('RetransSegs')]} TCP segments.")


if __name__ == "__main__":
    run_benchmark()
