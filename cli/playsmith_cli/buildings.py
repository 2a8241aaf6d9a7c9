"""`playsmith buildings`."""

from __future__ import annotations

import enum
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import playsmith
from playsmith.errors import InvalidInputError, LimitExceededError, NotFoundError
from playsmith_cli import options
from playsmith_cli.job_commands import Evaluation, Training, expand_job_options
from playsmith_cli.options import check_outputs
from playsmith_cli.terminal import escape_control_characters, print_table

if TYPE_CHECKING:
    from playsmith.buildings._replay_parser import Replay
    from playsmith.datasets import Dataset, ProgressCallback
    from playsmith.v1.common_pb2 import Metric

app = typer.Typer(
    name="buildings", help="Learn from StarCraft replays where to build, for BWAPI and TorchCraft bots."
)

_IMAGE_NAMES = ("comparison.png", "heat-maps.png")
_SECONDS_PER_FRAME = 0.042


class Race(enum.StrEnum):
    ZERG = "zerg"
    TERRAN = "terran"
    PROTOSS = "protoss"


Replays = Annotated[
    list[Path], typer.Argument(metavar="REPLAYS...", help="Replays, directories of replays, or .list files.")
]
RaceOption = Annotated[Race | None, typer.Option(case_sensitive=False, help="Use only this race's players.")]
Tilesets = Annotated[
    Path | None,
    typer.Option(
        help="A directory of the game's cv5 and vf4 files, or a packed table. Default: PLAYSMITH_TILESETS."
    ),
]


@app.command("inspect")
def inspect_replays(sources: Replays, as_json: options.Json = False) -> None:
    """Verify replays and print a line for each. The exit status is 1 if any cannot be read."""
    from playsmith.buildings.replay import read_replay, summarize_replay
    from playsmith.buildings.replay_files import find_replays

    has_failed = False
    for path in find_replays(sources):
        try:
            replay = read_replay(path)
            line = (
                json.dumps({"file": path.name, **summarize_replay(replay)})
                if as_json
                else f"{path}: {_describe_replay(replay)}"
            )
        except (InvalidInputError, LimitExceededError, NotFoundError, OSError) as error:
            has_failed = True
            line = json.dumps({"file": path.name, "error": str(error)}) if as_json else f"{path}: {error}"
        print(line if as_json else escape_control_characters(line))
    raise typer.Exit(int(has_failed))


@app.command("train")
@expand_job_options
def train_model(
    sources: Replays,
    training: Training,
    tilesets: Tilesets = None,
    race: RaceOption = None,
    epochs: Annotated[float | None, typer.Option(min=0, help="The most passes over the samples.")] = None,
) -> None:
    """Learn where players put their buildings.

    A directory with train.list and valid.list is split by them. Otherwise 5% of the games are held out for
    validation, and 5% for `evaluate`. Architectures: ranker (default), torchcraft.
    """
    from playsmith.v1.buildings_pb2 import TrainingOptions

    training.run_job(
        "buildings",
        lambda _, on_progress: _build_dataset(sources, tilesets, on_progress, for_evaluation=False),
        TrainingOptions(race=_encode_race(race), epochs=epochs or 0),
    )


@app.command("evaluate")
@expand_job_options
def evaluate_model(
    evaluation: Evaluation,
    sources: Replays,
    tilesets: Tilesets = None,
    race: RaceOption = None,
    max_samples: Annotated[int | None, typer.Option(min=1, max=10**9, help="Score a random subset.")] = None,
    baselines: Annotated[bool, typer.Option(help="Run the nearest-neighbour baselines.")] = True,
    builder: Annotated[bool, typer.Option(help="Tell the model where the worker was last sent.")] = True,
    allow_wall: Annotated[
        bool, typer.Option("--allow-wall", help="Allow tiles that block mining or units.")
    ] = False,
) -> None:
    """Compare the model's tiles with the players', on the games that it was not trained on.

    A directory with test.list stands for that list.
    """
    from playsmith.v1.buildings_pb2 import EvaluationOptions, PlacementRules

    if directory := evaluation.image_directory:
        check_outputs(*(directory / name for name in _IMAGE_NAMES), force=evaluation.force)
    evaluation_options = EvaluationOptions(
        race=_encode_race(race),
        max_samples=max_samples or 0,
        skip_baselines=not baselines,
        rules=PlacementRules(allow_wall=allow_wall),
        ignore_builder=not builder,
    )
    job = evaluation.run_job(
        "buildings",
        lambda _, on_progress: _build_dataset(sources, tilesets, on_progress, for_evaluation=True),
        evaluation_options,
    )
    if not evaluation.as_json:
        _print_groups([metric for metric in job.metrics if "/" in metric.name])


def _encode_race(race: Race | None) -> Any:
    return f"RACE_{race.name if race else 'UNSPECIFIED'}"


def _build_dataset(
    sources: list[Path], tilesets: Path | None, on_progress: ProgressCallback, for_evaluation: bool
) -> Dataset:
    worker_count = min(os.cpu_count() or 1, 32)
    return playsmith.buildings.build_dataset(
        sources, on_progress, tilesets=tilesets, for_evaluation=for_evaluation, worker_count=worker_count
    )


def _describe_replay(replay: Replay) -> str:
    from playsmith.buildings.replay import decode_text

    header, scenario = replay.header, replay.scenario
    race_letters = dict(enumerate("ZTP"))
    players = ", ".join(
        f"{decode_text(replay, item.name)} ({race_letters.get(item.race, '?')})" for item in header.players
    )
    # The header's frame count is unreliable.
    minutes, seconds = divmod(round(replay.commands["frame"].max(initial=0) * _SECONDS_PER_FRAME), 60)
    return (
        f"{decode_text(replay, header.map_name)} ({scenario.width}x{scenario.height}), "
        f"{minutes}:{seconds:02}, {players}; {len(replay.commands):,} commands, "
        f"{len(replay.builds):,} build orders, {replay.format} format"
    )


def _print_groups(metrics: list[Metric]) -> None:
    groups: dict[str, dict[str, float]] = {}
    for metric in metrics:
        _, group, name = metric.name.split("/")
        groups.setdefault(group, {})[name] = metric.value
    columns = {
        "top-1": "top1_error",
        "top-5": "top5_error",
        "D-1": "d1_error",
        "D-3": "d3_error",
        "loss": "loss",
    }
    rows = []
    for group, values in groups.items():
        cells = (f"{values[key]:.3f} / {values[f'{key}_without_area']:.3f}" for key in columns.values())
        rows.append((group, f"{values['sample_count']:,.0f}", *cells))
    print("\nWith the area / without it:")
    print_table(("group", "samples", *columns), rows)
