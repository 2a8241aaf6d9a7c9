"""Measures generated paths, many agents and frame rates, after training on a scripted designer's walk."""

import math
import time
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import ks_2samp

import playsmith
from benchmarks.harness import run_command, run_server, use_temporary_home
from benchmarks.placement_actions import MAP_DIRECTORY
from playsmith.arrays import Array
from playsmith.placement import Region, Scene, read_scene
from playsmith.placement.client import CameraPose
from playsmith.placement.objects import get_ground_positions
from playsmith.placement.vectors import wrap_angle
from playsmith_panda3d import populate_scene, record_walkthrough

MODELS = ("point-process", "cnn-gru")
AGENT_COUNT = 16


def create_central_square(scene: Scene, size: float) -> Region:
    region = scene.terrain.compute_playable_region()
    return region.intersect(Region.create_square(*[(scene.terrain.size - size) / 2] * 2, size))


def measure_motion(paths: Sequence[Sequence[CameraPose]]) -> Array:
    """Return rows of speed, change of heading and change of the camera's yaw."""
    rows = []
    for path in paths:
        x, _, z = np.diff([pose.camera.position for pose in path], axis=0).T
        yaws = [math.atan2(*pose.camera.compute_axes()[2, ::2]) for pose in path]
        speeds = np.hypot(x, z) / np.diff([pose.time for pose in path])
        rows.append((speeds[1:], wrap_angle(np.diff(np.arctan2(x, z))), wrap_angle(np.diff(yaws[1:]))))
    return np.hstack(rows).T


def compare_paths(client: playsmith.Client, scene: Scene) -> None:
    recorded = measure_motion(client.placement.plan_camera_paths([], None, kind="recorded", model="cnn-gru"))
    for size in (64, 256, 512):
        region = create_central_square(scene, size)
        paths = client.placement.plan_camera_paths(
            [region], None, AGENT_COUNT, kind="generated", model="cnn-gru", duration=8000
        )
        x, _, z = np.array([pose.camera.position for path in paths for pose in path]).T
        speed, heading, yaw = ks_2samp(measure_motion(paths), recorded).statistic
        print(
            f"generated in {size} m: {region.contains(x, z).mean():.1%} inside,",
            f"KS of speed {speed:.3f}, of turning {heading:.3f}, of the camera's turning {yaw:.3f}",
            flush=True,
        )


def compare_agent_counts(client: playsmith.Client, model: str, scene: Scene, size: float) -> None:
    """The time includes rendering, at one frame per agent and second of game time."""
    region = create_central_square(scene, size)
    for agent_count in (1, AGENT_COUNT):
        round_times: list[float] = []
        objects = populate_scene(
            client,
            model,
            scene,
            region,
            agent_count=agent_count,
            path="first-person",
            frame_rate=1,
            on_progress=lambda stage, fraction, times=round_times: times.append(time.perf_counter()),
        )
        speedup = len(round_times) / (time.perf_counter() - round_times[0])
        positions = get_ground_positions(objects)
        print(
            f"{model}, {agent_count} agents: {speedup:.1f} times real time, {len(objects)} objects,",
            f"{len(KDTree(positions).query_pairs(0.1))} pairs within 0.1 m",
            flush=True,
        )


def compare_frame_rates(client: playsmith.Client, model: str, scene: Scene, size: float) -> None:
    region = create_central_square(scene, size)
    # More objects make the counts comparable. An action model cannot exceed one object a frame.
    density = 10 if model == "point-process" else 1
    slow_count, fast_count = (
        len(
            populate_scene(
                client, model, scene, region, density=density, path="first-person", frame_rate=rate
            )
        )
        for rate in (2, 90)
    )
    print(f"{model}: {slow_count} objects at 2 frames a second, {fast_count} at 90", flush=True)


def run_benchmark() -> None:
    scene = read_scene(MAP_DIRECTORY)
    empty_scene = Scene(scene.terrain, [])
    with use_temporary_home() as directory, run_server(), playsmith.Client() as client:
        record_walkthrough(scene, directory / "walk", max_steps=1000)
        for model in MODELS:
            run_command("placement", "train", directory / "walk", "--name", model, "--arch", model)
        compare_paths(client, scene)
        for model in MODELS:
            compare_agent_counts(client, model, empty_scene, 320)
            compare_frame_rates(client, model, empty_scene, 64)


if __name__ == "__main__":
    run_benchmark()
