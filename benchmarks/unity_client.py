"""Times the Unity package's C# core at 90 frames a second, against a server on loopback.

It needs the toolchain of `.ci/install-dotnet`. The core runs on .NET, and not on Unity's Mono or IL2CPP.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import run_server, use_temporary_home
from benchmarks.serving_comparison import SAVED_MODEL_DIRECTORY
from playsmith.placement import Region, Scene
from playsmith.placement.island import design_island, generate_island
from tests.unity.scenarios import run_scenario, write_engine_scene

SIZE = 1024
# The west quarter is finished. The camera flies north over the rest at 30 metres a second.
FINISHED_AREA = [SIZE / 8, SIZE / 2, SIZE / 4, SIZE, 0]
FLIGHT = [0.6 * SIZE, 10, SIZE / 4, 0, 0.3, 30 / 90]


def describe_cost(cost: dict[str, Any]) -> str:
    milliseconds, byte_counts = cost["milliseconds"], cost["byte_counts"]
    return (
        f"  {cost['frame_rate']:.1f} frames/s, calling thread: mean {np.mean(milliseconds):.3f} ms "
        f"(p50 {np.median(milliseconds):.3f}, p99 {np.percentile(milliseconds, 99):.3f}), "
        f"mean {np.mean(byte_counts):.0f} bytes (p50 {np.median(byte_counts):.0f})"
    )


def install_action_model(directory: Path) -> None:
    """Make the saved `cnn-gru` model ask for frames of the usual size, and decide on every one."""
    path = shutil.copytree(SAVED_MODEL_DIRECTORY, directory) / "model.json"
    manifest = json.loads(path.read_text())
    manifest["config"]["actions"] |= {"frame_size": [128, 96], "interval": 1 / 90}
    path.write_text(json.dumps(manifest))


def print_result(result: dict[str, Any], frame_count: int) -> None:
    stream, agent = result["stream"], result["agent"]
    round_trips = [value for value in stream["round_trips"] if value >= 0]
    median, p99 = np.percentile(round_trips, (50, 99))
    print(
        f"Stream: {len(round_trips)} of {frame_count} answered, round trip p50 {median:.2f}, p99 {p99:.2f} ms"
    )
    print(describe_cost(stream["cost"]))
    print(
        f"Agent: {agent['answered_count']} of {frame_count} answered, {agent['placement_count']} placements"
    )
    print(describe_cost(agent["cost"]))


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frame-count", type=int, default=900)
    frame_count = parser.parse_args().frame_count
    terrain = generate_island(SIZE)
    finished = Region(0, 0, SIZE / 4, np.ones((4, 1), bool))
    with use_temporary_home() as directory, run_server():
        scene = write_engine_scene(directory / "scene", Scene(terrain, design_island(terrain, finished)))
        arguments = {"scene": scene, "flight": FLIGHT, "frame_count": frame_count}
        run_scenario(
            "Train", model="point-process", area=FINISHED_AREA, recording=directory / "recording", **arguments
        )
        install_action_model(directory / "home/models/cnn-gru/1")
        for model in ("point-process", "cnn-gru"):
            print(model)
            print_result(run_scenario("MeasureSpeed", model=model, **arguments).result, frame_count)


if __name__ == "__main__":
    run_benchmark()
