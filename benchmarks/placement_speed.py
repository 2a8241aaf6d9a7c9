"""Times the placement commands on a 1 km map, and one stream at 90 frames a second."""

import argparse
import math
import time

import numpy as np

import playsmith
from benchmarks.harness import run_command, run_server, use_temporary_home
from benchmarks.placement_quality import MAPS_DIRECTORY
from playsmith.placement import Camera, Frame, Scene, read_scene, write_scene
from playsmith.v1.placement_pb2 import FrameSpec
from playsmith_panda3d import World

FRAME_RATE = 90
FRAME_COUNT = 900
CAMERA_SPEED = 30  # Metres per second.


def capture_flight(scene: Scene, is_top_down: bool, frame_spec: FrameSpec) -> list[Frame]:
    world, frames = World(scene), []
    for index in range(FRAME_COUNT):
        x, z = scene.terrain.size / 4 + CAMERA_SPEED * index / FRAME_RATE, scene.terrain.size / 2
        if is_top_down:
            camera = Camera.create_top_down((x, 500, z), 64 * frame_spec.cell_size)
        else:
            camera = Camera.create_perspective((x, 10, z), math.pi / 2, 0.3)
        frames.append(world.capture_frame(world.lift_camera(camera), frame_spec))
    return frames


def measure_stream(client: playsmith.Client, scene: Scene, frames: list[Frame], realtime: bool) -> str:
    round_trips, placement_count = [], 0
    with client.placement.open_stream(
        "map", water_level=scene.terrain.water_level, realtime=realtime
    ) as stream:
        start_time = time.perf_counter()
        for index, frame in enumerate(frames):
            time.sleep(max(0, start_time + index / FRAME_RATE - time.perf_counter()))
            send_time = time.perf_counter()
            placements = stream.predict_placements(frame)
            round_trips.append(1000 * (time.perf_counter() - send_time))
            placement_count += len(placements)
            for placement in placements:
                stream.accept_placement(placement.id)
        rate = len(frames) / (time.perf_counter() - start_time)
    median, p99 = np.percentile(round_trips, (50, 99))
    return f"{rate:.1f} frames/s, p50 {median:.2f} ms, p99 {p99:.2f} ms, {placement_count} placements"


def count_placements(client: playsmith.Client, scene: Scene, frames: list[Frame]) -> int:
    with client.placement.open_stream("map", water_level=scene.terrain.water_level) as stream:
        count = sum(len(stream.predict_placements(frame)) for frame in frames)
        return count + len(list(stream.flush_placements()))


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--map", default="gallic_highlands_2p")
    name = parser.parse_args().map
    scene = read_scene(MAPS_DIRECTORY / name)
    print(f"{name}: {scene.terrain.size:g} m, {len(scene.objects)} objects")
    with use_temporary_home() as directory:
        write_scene(directory / "empty", Scene(scene.terrain, []))
        for arguments in (
            ("demo", "--output", directory / "demo"),
            ("placement", "train", MAPS_DIRECTORY / name, "--name", "map"),
            ("placement", "populate", "map", directory / "empty", "--output", directory / "new.csv"),
        ):
            result = run_command(*arguments)
            print(*arguments[:2], f"{result.seconds:.1f} s, {result.peak_megabytes:.0f} MB", flush=True)
        with run_server(), playsmith.Client() as client:
            with client.placement.open_stream("map") as stream:
                frame_spec = stream.frame_spec
            for view in ("top-down", "first-person"):
                frames = capture_flight(scene, view == "top-down", frame_spec)
                counts = [count_placements(client, scene, frames[::step]) for step in (FRAME_RATE // 2, 1)]
                print(f"{view}: {counts[0]} placements at 2 frames a second, {counts[1]} at {FRAME_RATE}")
                for mode in ("lockstep", "realtime"):
                    print(
                        f"{view}, {mode}:",
                        measure_stream(client, scene, frames, mode == "realtime"),
                        flush=True,
                    )


if __name__ == "__main__":
    run_benchmark()
