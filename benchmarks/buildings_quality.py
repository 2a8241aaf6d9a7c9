"""Trains on nine tenths of the shared replays, and evaluates on the rest, without and with the builder.

python -m benchmarks.buildings_quality [--arch torchcraft] [--max-minutes M] [--save-model DIRECTORY]

Other options go to `playsmith buildings evaluate`.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.buildings_data import unpack_replays
from benchmarks.harness import run_command, use_temporary_home


def print_report(report: dict[str, Any]) -> None:
    print("group: samples; errors with / without the area; illegal share; baselines' top-1 with the area")
    for group in (key.removesuffix("/sample_count") for key in report if key.endswith("/sample_count")):
        errors = ", ".join(
            f"{name} {report[f'{group}/{name}']:.3f} / {report[f'{group}/{name}_without_area']:.3f}"
            for name in ("top1_error", "top5_error", "d1_error", "d3_error")
        )
        baselines = ", ".join(
            f"{name} {values[f'{group}/top1_error']:.3f}"
            for name, values in report.get("baselines", {}).items()
        )
        count, illegal_share = report[f"{group}/sample_count"], report[f"{group}/illegal_fraction"]
        print(f"{group}: {count:.0f}; {errors}; {illegal_share:.3f}; {baselines}", flush=True)


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="ranker")
    parser.add_argument("--max-minutes", default=13)
    parser.add_argument("--save-model", type=Path, help="A directory for the model, for buildings_latency.")
    arguments, evaluation_options = parser.parse_known_args()
    directory = unpack_replays()
    with use_temporary_home():
        options = ("--name", "model", "--arch", arguments.arch, "--max-minutes", arguments.max_minutes)
        result = run_command("buildings", "train", directory / "train", *options)
        print(result.output)
        print(f"Trained in {result.seconds:.0f} s, with at most {result.peak_megabytes:.0f} MB", flush=True)
        if arguments.save_model:
            run_command("models", "pull", "model", "--output", arguments.save_model)
        command = ("buildings", "evaluate", "model", directory / "test", "--json", *evaluation_options)
        for variant in (("--no-builder",), ("--builder", "--no-baselines")):
            print(f"\n{variant[0]}")
            print_report(json.loads(run_command(*command, *variant).output))


if __name__ == "__main__":
    run_benchmark()
