"""Writes the saved models of a new architecture revision: `python -m tests.eraser.create_saved_models`."""

from pathlib import Path

import playsmith
from benchmarks.harness import use_temporary_home
from examples.eraser import draw_frame, write_pairs
from playsmith.v1.eraser_pb2 import TrainingOptions

TRAINING_OPTIONS = {
    "inpaint": TrainingOptions(width=8, max_steps=400),
    **dict.fromkeys(("cae", "pix2pix", "sagan"), TrainingOptions(resolution=32, width=2, max_steps=100)),
}


def get_model_directory(architecture):
    return Path(__file__).parent / "saved_models" / f"{architecture}-1"


if __name__ == "__main__":
    with use_temporary_home() as directory, playsmith.Client(start_server=True) as client:
        write_pairs(directory, range(60))
        dataset = playsmith.eraser.build_dataset(directory)
        for architecture, options in TRAINING_OPTIONS.items():
            model = client.eraser.train_model(
                architecture, dataset, architecture=architecture, options=options
            ).model
            model_directory = get_model_directory(architecture)
            client.models.pull_model(model, model_directory)
            for path in model_directory.glob("*.png"):
                path.unlink()
            client.eraser.erase_mobs(model, draw_frame(1000)).save(model_directory.with_suffix(".png"))
