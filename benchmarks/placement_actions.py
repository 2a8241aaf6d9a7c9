"""Compares the action models and the default model on one first-person recording of a scripted designer.

The map is by the designers of 0 A.D. (Wildfire Games, CC BY-SA 3.0). The first run downloads VGG16,
and caches its features in your own PLAYSMITH_HOME.
"""

import argparse
import json
import shutil
from pathlib import Path

import psutil

import playsmith
from benchmarks.harness import SHARED_DIRECTORY, run_command, run_server, use_temporary_home
from playsmith.files import get_home_directory
from playsmith.placement import RecordingWriter, Scene, read_recording, read_scene
from playsmith.v1.placement_pb2 import FRAME_KIND_VIEW
from playsmith_panda3d import World, record_walkthrough

MAP_DIRECTORY = SHARED_DIRECTORY / "placement" / "maps" / "alpine_mountains_3p"
# Every fourth block of this many seconds is test data.
BLOCK_SECONDS = 50
# By architecture: enough frames for the CPU clock's resolution.
COST_FRAME_COUNTS = {"vgg16-rnn": 12, "cnn-gru": 600, "point-process": 600}


def split_recording(source: Path, destination: Path, keeps_test_blocks: bool) -> Path:
    shutil.copytree(source, destination, dirs_exist_ok=True)
    with RecordingWriter(destination) as writer:
        for frame in writer.previous_state.frames:
            if ((frame.time or 0) // BLOCK_SECONDS % 4 == 2) != keeps_test_blocks:
                writer.exclude_frames(frame.index, frame.index)
    return destination


def compare_log_losses(directory: Path) -> None:
    training = split_recording(directory / "walk", directory / "training", keeps_test_blocks=False)
    test = split_recording(directory / "walk", directory / "test", keeps_test_blocks=True)
    for architecture in ("cnn-gru", "vgg16-rnn"):
        run_command("placement", "train", training, "--name", architecture, "--arch", architecture)
        report = json.loads(run_command("placement", "evaluate", architecture, test, "--json").output)
        baseline = report["baselines"]["markov_chain"]
        print(f"{architecture}: log loss {report['log_loss']:.3f}, Markov {baseline['log_loss']:.3f}")


def measure_frame_cost(server: psutil.Process, model: str, scene: Scene, recording: Path) -> float:
    """Return the server's CPU seconds per frame of the recorded walk, with all that the frames place."""
    cameras = [frame.camera for frame in read_recording(recording).frames if frame.kind == FRAME_KIND_VIEW]
    world = World(scene)
    with (
        playsmith.Client() as client,
        client.placement.open_stream(model, water_level=scene.terrain.water_level) as stream,
    ):
        frames = [
            world.capture_frame(camera, stream.frame_spec)
            for camera in cameras[: COST_FRAME_COUNTS[model] + 1]
        ]
        stream.predict_placements(frames.pop(0))
        start_seconds = sum(server.cpu_times()[:2])
        for frame in frames:
            stream.predict_placements(frame)
        return (sum(server.cpu_times()[:2]) - start_seconds) / len(frames)


def compare_costs(server: psutil.Process, scene: Scene, recording: Path) -> None:
    costs = {model: measure_frame_cost(server, model, scene, recording) for model in COST_FRAME_COUNTS}
    for model, seconds in costs.items():
        ratio = costs["vgg16-rnn"] / seconds
        print(f"{model}: {1000 * seconds:.2f} ms of CPU a frame, 1/{ratio:.0f} of vgg16-rnn")


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frame-count", type=int, default=1000)
    frame_count = parser.parse_args().frame_count
    scene = read_scene(MAP_DIRECTORY)
    feature_directory = get_home_directory() / "features"
    feature_directory.mkdir(parents=True, exist_ok=True)
    with use_temporary_home() as directory, run_server() as server:
        (get_home_directory() / "features").symlink_to(feature_directory, target_is_directory=True)
        record_walkthrough(scene, directory / "walk", max_steps=frame_count)
        compare_log_losses(directory)
        run_command("placement", "train", directory / "walk", "--name", "point-process")
        compare_costs(server, scene, directory / "walk")


if __name__ == "__main__":
    run_benchmark()
