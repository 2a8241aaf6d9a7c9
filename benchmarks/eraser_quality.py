"""Trains an eraser on two Minetest worlds, and scores it on a third and on real Minecraft frames."""

import argparse
from pathlib import Path

import playsmith
from benchmarks.eraser_data import ERASER_DIRECTORY, split_backgrounds, split_pairs
from benchmarks.harness import use_temporary_home
from playsmith.eraser.dataset import list_pairs, pack_pairs
from playsmith.files import write_file
from playsmith.v1.eraser_pb2 import TrainingOptions
from playsmith_cli.reports import print_metrics


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch")
    parser.add_argument("--width", type=int)
    parser.add_argument("--max-minutes", type=float)
    parser.add_argument("--no-backgrounds", action="store_true", help="Train on the pairs alone.")
    parser.add_argument("--model", type=Path, help="Score this model directory instead of training.")
    parser.add_argument("--output", type=Path, help="A directory for the model and the image grids.")
    arguments = parser.parse_args()
    (training_pairs, test_pairs), (training_backgrounds, test_backgrounds) = (
        split_pairs(),
        split_backgrounds(),
    )
    test_sets = {
        "minetest": test_pairs,
        "minecraft": list_pairs(ERASER_DIRECTORY / "minecraft-pairs") + test_backgrounds,
    }
    with use_temporary_home(), playsmith.Client(start_server=True) as client:
        if arguments.model:
            client.models.push_model("eraser", arguments.model)
        else:
            client.eraser.train_model(
                "eraser",
                pack_pairs(training_pairs + ([] if arguments.no_backgrounds else training_backgrounds)),
                architecture=arguments.arch,
                options=TrainingOptions(width=arguments.width),
                max_minutes=arguments.max_minutes,
            )
            if arguments.output:
                client.models.pull_model("eraser", arguments.output / "model")
        for name, pairs in test_sets.items():
            job = client.eraser.evaluate_model("eraser", pack_pairs(pairs))
            print(f"\n{name}:")
            print_metrics(job.metrics)
            if arguments.output:
                write_file(arguments.output / f"{name}.png", job.images["samples.png"])


if __name__ == "__main__":
    run_benchmark()
