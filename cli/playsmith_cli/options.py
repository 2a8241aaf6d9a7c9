"""Arguments and options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import playsmith
from playsmith.errors import InvalidInputError

ConnectionFile = Annotated[
    Path | None,
    typer.Option(help="Use the server that this file describes. Default: the local one, or a private one."),
]
Model = Annotated[str, typer.Argument(help="A model's name, or NAME@VERSION.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Force = Annotated[bool, typer.Option("--force", help="Replace existing output files.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ImageDirectory = Annotated[Path | None, typer.Option("--output", help="A directory to write the images to.")]

OptionalSeed = Annotated[
    int | None, typer.Option(min=0, help="The same seed gives the same result. Default: random.")
]
Temperature = Annotated[
    float, typer.Option(help="Below 1 gives more typical results, above 1 more varied ones.")
]
Greedy = Annotated[bool, typer.Option("--greedy", help="Choose the likeliest values; do not sample.")]

ModelName = Annotated[str, typer.Option("--name", help="The model to create, or to add a version to.")]
Architecture = Annotated[str | None, typer.Option("--arch", help="The architecture, if not the default.")]
MaxMinutes = Annotated[
    float | None, typer.Option(help="Stop optimising after this long, and keep the result.")
]
BaseModel = Annotated[str | None, typer.Option(help="A model to continue training from.")]


def connect_client(connection_file: Path | None) -> playsmith.Client:
    return playsmith.Client(connection_file, start_server=True)


def check_outputs(*paths: Path, force: bool) -> None:
    """Refuse, before any work is done, output files that exist or that cannot be created."""
    for path in paths:
        if path.is_dir():
            raise InvalidInputError(f"{path} is a directory, but the output is a file.")
        if path.exists() and not force:
            raise InvalidInputError(f"{path} already exists. Pass --force to replace it.")
        if parent_file := next((parent for parent in path.parents if parent.is_file()), None):
            raise InvalidInputError(f"Cannot write {path}, because {parent_file} is a file.")
