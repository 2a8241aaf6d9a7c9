"""Times a trained default eraser through gRPC, beside pix2pix at its default size."""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image

import playsmith
from benchmarks.eraser_data import split_pairs
from benchmarks.harness import use_temporary_home
from playsmith.eraser import read_frame
from playsmith.eraser.dataset import pack_pairs
from playsmith.images import Pixels
from playsmith.v1.eraser_pb2 import TrainingOptions


def create_screenshot(frames: list[Pixels], size: tuple[int, int]) -> Pixels:
    """Enlarge two frames side by side, so that mobs cover their usual share of a wide screen."""
    return np.asarray(PIL.Image.fromarray(np.hstack(frames)).resize(size, PIL.Image.Resampling.BICUBIC))


def report_speed(client: playsmith.Client, model: str, frames: list[Pixels], caller_count: int = 1) -> None:
    def time_call(frame: Pixels) -> float:
        start_time = time.perf_counter()
        client.eraser.erase_mobs(model, frame)
        return time.perf_counter() - start_time

    time_call(frames[0])
    start_time = time.perf_counter()
    with ThreadPoolExecutor(caller_count) as executor:
        durations = list(executor.map(time_call, frames))
    rate = len(frames) / (time.perf_counter() - start_time)
    print(
        f"{model}, {frames[0].shape[1]}x{frames[0].shape[0]}, {caller_count} in flight: {rate:.1f} frames/s, "
        f"median {1000 * statistics.median(durations):.0f} ms, longest {1000 * max(durations):.0f} ms",
        flush=True,
    )


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="The model directory that eraser_quality writes.")
    parser.add_argument("--skip-pix2pix", action="store_true")
    arguments = parser.parse_args()
    training_pairs, test_pairs = split_pairs()
    frames = [read_frame(pair.with_path) for pair in test_pairs if pair.with_path]
    with use_temporary_home(), playsmith.Client(start_server=True) as client:
        client.models.push_model("inpaint", arguments.model)
        for caller_count in (1, 2):
            report_speed(client, "inpaint", frames, caller_count)
        for size in ((1920, 1080), (3840, 2160)):
            screenshots = [
                create_screenshot(frames[index : index + 2], size) for index in range(0, len(frames), 14)
            ]
            report_speed(client, "inpaint", screenshots)
        if not arguments.skip_pix2pix:
            # Its speed does not depend on its weights.
            dataset, options = pack_pairs(training_pairs[:40:10]), TrainingOptions(max_steps=1)
            client.eraser.train_model("pix2pix", dataset, architecture="pix2pix", options=options)
            report_speed(client, "pix2pix", frames[:20])


if __name__ == "__main__":
    run_benchmark()
