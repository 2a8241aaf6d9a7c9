"""`playsmith eraser`."""

from pathlib import Path
from typing import Annotated

import typer

import playsmith
from playsmith_cli import options
from playsmith_cli.options import connect_client
from playsmith_cli.reports import report_evaluation, report_training
from playsmith_cli.terminal import show_progress

app = typer.Typer(name="eraser", help="Remove mobs from screenshots and from live Minecraft frames.")

PairDirectories = Annotated[
    list[Path], typer.Argument(metavar="DIRECTORY...", help="Directories that hold with/ and without/.")
]
Backgrounds = Annotated[
    list[Path] | None, typer.Option(metavar="DIRECTORY", help="Screenshots that have no mobs. Repeatable.")
]


@app.command("train")
def train_model(
    directories: PairDirectories,
    name: options.ModelName,
    backgrounds: Backgrounds = None,
    architecture: options.Architecture = None,
    max_minutes: options.MaxMinutes = None,
    base_model: options.BaseModel = None,
    seed: options.Seed = 0,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Learn from frames with and without mobs. Architectures: inpaint (default), cae, pix2pix, sagan."""
    with show_progress() as on_progress:
        dataset = playsmith.eraser.build_dataset(directories, backgrounds or (), on_progress)
        with connect_client(connection_file) as client:
            job = client.eraser.train_model(
                name,
                dataset,
                architecture=architecture,
                max_minutes=max_minutes,
                base_model=base_model,
                seed=seed,
                on_progress=on_progress,
            )
    report_training(job)


@app.command("evaluate")
def evaluate_model(
    model: options.Model,
    directories: PairDirectories,
    backgrounds: Backgrounds = None,
    as_json: options.Json = False,
    image_directory: options.ImageDirectory = None,
    force: options.Force = False,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Score a model beside Telea inpainting, which is given the true mask. --output writes an image grid."""
    with show_progress() as on_progress:
        dataset = playsmith.eraser.build_dataset(directories, backgrounds or (), on_progress)
        with connect_client(connection_file) as client:
            job = client.eraser.evaluate_model(model, dataset, on_progress=on_progress)
    report_evaluation(job, as_json, image_directory, force)
