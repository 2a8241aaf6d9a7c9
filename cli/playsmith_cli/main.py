"""Assembles the commands, and turns exceptions into messages and exit codes."""

import io
import os
import signal
import sys
from typing import Annotated

import typer

import playsmith
from playsmith_cli import buildings, cards, demo, eraser, jobs, levels, models, placement, serve, sprites
from playsmith_cli.options import ConnectionFile
from playsmith_cli.playground.command import run_playground
from playsmith_cli.terminal import print_error

TASK_APPS = [
    placement.app,
    buildings.app,
    eraser.app,
    levels.app,
    sprites.app,
    cards.app,
]

# The extra that installs each optional package.
_EXTRAS = {
    "cryptography": "server",
    "fastapi": "playground",
    "gradio": "playground",
    "grpc_health": "server",
    "grpc_reflection": "server",
    "malmoenv": "malmo",
    "panda3d": "panda3d",
    "prometheus_client": "server",
}

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command("demo")(demo.run_demo)
app.command("playground")(run_playground)
app.command("serve")(serve.run_server)
app.command("rotate-tokens")(serve.rotate_tokens)
for group in (*TASK_APPS, models.app, jobs.app):
    app.add_typer(group, no_args_is_help=True)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(playsmith.__version__)
        raise typer.Exit


@app.callback()
def apply_global_options(
    connection_file: ConnectionFile = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn a game's style from its own material, and serve the models to the running game."""
    if connection_file:
        os.environ["PLAYSMITH_CONNECTION_FILE"] = str(connection_file)


def run_command_line() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Cleans up as Ctrl-C does.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output on Windows has a legacy encoding, which lacks most of the users' characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="playsmith")
    except (playsmith.PlaysmithError, OSError) as error:
        print_error(str(error))
        sys.exit(1)
    except ModuleNotFoundError as error:
        if not (extra := _EXTRAS.get(str(error.name).partition(".")[0])):
            raise
        print_error(
            f'This needs the `{extra}` extra. Run `pip install ".[{extra}]"` in the Playsmith directory.'
        )
        sys.exit(1)
