"""`playsmith placement`."""

from __future__ import annotations

import enum
import itertools
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import playsmith
from playsmith.errors import InvalidInputError
from playsmith_cli import options, placement_recordings
from playsmith_cli.job_commands import Evaluation, Training, expand_job_options
from playsmith_cli.options import check_outputs, connect_client
from playsmith_cli.terminal import escape_control_characters, show_progress

if TYPE_CHECKING:
    from playsmith.datasets import Dataset, ProgressCallback
    from playsmith.placement import Region, Scene, SceneObject
    from playsmith.placement.action_table import ActionFormat

app = typer.Typer(name="placement", help="Learn where a designer puts objects, and populate terrain.")
app.command("edit")(placement_recordings.edit_scene)
app.command("inspect")(placement_recordings.inspect_recording)
app.command("exclude")(placement_recordings.exclude_frames)

ActionColumn = Annotated[str, typer.Option(help="The column of an action table that holds the actions.")]
ActionThresholds = Annotated[
    str, typer.Option(metavar="A,B,...", help="Divide a numeric action column into classes at these values.")
]
ActionNames = Annotated[
    str,
    typer.Option(
        metavar="A,B,...", help="The names of the classes, or of actions 0, 1, ...; 'none' places nothing."
    ),
]


class CameraPath(enum.StrEnum):
    COVERAGE = "coverage"
    FIRST_PERSON = "first-person"
    RECORDED = "recorded"
    GENERATED = "generated"


@app.command("train")
@expand_job_options
def train_model(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SCENE_OR_RECORDING...",
            help="Scenes, recordings or, for action models, tables of images and actions.",
        ),
    ],
    training: Training,
    mask: Annotated[
        Path | None, typer.Option(help="An image that is white where a scene is finished. Default: inferred.")
    ] = None,
    action_column: ActionColumn = "action",
    action_thresholds: ActionThresholds = "",
    action_names: ActionNames = "",
) -> None:
    """Learn the style of finished scenes or of a designer's recordings.

    Architectures: point-process (default), and the action models cnn-gru and vgg16-rnn.
    """
    action_format = parse_action_format(action_column, action_thresholds, action_names)

    def build_dataset(client: playsmith.Client, on_progress: ProgressCallback) -> Dataset:
        architecture = training.architecture
        if training.base_model and not architecture:
            architecture = client.models.get_model(training.base_model).architecture
        return build_training_dataset(client, sources, mask, on_progress, architecture, action_format)

    training.run_job("placement", build_dataset)


@app.command("populate")
def populate_scene(
    model: options.Model,
    scene_directory: Annotated[Path, typer.Argument(metavar="SCENE", help="A scene directory.")],
    output: Annotated[Path, typer.Option(help="The CSV file for the new objects. Images go beside it.")],
    mask: Annotated[
        Path | None,
        typer.Option(help="An image that is white where to place. Default: the unfinished ground."),
    ] = None,
    exclusion_masks: Annotated[
        list[Path] | None,
        typer.Option("--exclude", help="An image that is white where nothing may be placed. Repeatable."),
    ] = None,
    path: Annotated[CameraPath, typer.Option(help="How the cameras move.")] = CameraPath.COVERAGE,
    frame_rate: Annotated[
        float,
        typer.Option(
            min=0, help="Frames per second of game time, on foot. Default: as recorded.", show_default=False
        ),
    ] = 0,
    agent_count: Annotated[int, typer.Option(min=1, help="How many cameras share the work.")] = 1,
    density: Annotated[float, typer.Option(min=0, help="Multiplies the number of objects.")] = 1.0,
    assets: Annotated[
        list[str] | None, typer.Option("--asset", help="Place only this asset or category. Repeatable.")
    ] = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Fill a scene's empty ground, and write the new objects with before and after images."""
    import playsmith_panda3d
    from playsmith.placement.scene import read_mask

    check_outputs(output, *get_preview_paths(output).values(), force=force)
    if output.resolve() == (scene_directory / "placements.csv").resolve():
        raise InvalidInputError(f"{output} holds the scene's own objects. Choose another --output.")
    scene, region = read_masked_scene(scene_directory, mask)
    excluded_regions = [read_mask(item, scene.terrain, allow_empty=True) for item in exclusion_masks or ()]
    with connect_client(connection_file) as client, show_progress() as on_progress:
        new_objects = playsmith_panda3d.populate_scene(
            client,
            model,
            scene,
            region,
            agent_count=agent_count,
            seed=seed,
            density=density,
            asset_filter=assets or (),
            excluded_regions=excluded_regions,
            path=path.value,
            frame_rate=frame_rate,
            on_progress=on_progress,
        )
        write_results(output, scene, new_objects, on_progress)
    print_results(output, new_objects)


@app.command("evaluate")
@expand_job_options
def evaluate_model(
    evaluation: Evaluation,
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...", help="Finished scenes or, for action models, recordings and tables."
        ),
    ],
    mask: Annotated[
        Path | None, typer.Option(help="An image that is white where to compare. Default: a checkerboard.")
    ] = None,
    action_column: ActionColumn = "action",
    action_thresholds: ActionThresholds = "",
    action_names: ActionNames = "",
) -> None:
    """Empty part of each scene, populate it, and compare the result with the designer's.

    Action models are scored on how well they predict the recorded actions.
    For a fair score, use data that the model was not trained on.
    """
    from playsmith.placement.dataset import ACTION_ARCHITECTURES

    action_format = parse_action_format(action_column, action_thresholds, action_names)

    def build_dataset(client: playsmith.Client, on_progress: ProgressCallback) -> Dataset:
        architecture = client.models.get_model(evaluation.model).architecture
        if architecture in ACTION_ARCHITECTURES:
            return build_training_dataset(client, sources, mask, on_progress, architecture, action_format)
        from playsmith_panda3d import build_evaluation_dataset

        scenes = (read_masked_scene(directory, mask) for directory in sources)
        return build_evaluation_dataset(
            client, evaluation.model, scenes, seed=evaluation.seed, on_progress=on_progress
        )

    evaluation.run_job("placement", build_dataset)


def read_masked_scene(directory: Path, mask_path: Path | None) -> tuple[Scene, Region | None]:
    from playsmith.placement.scene import read_mask, read_scene

    scene = read_scene(directory)
    return scene, read_mask(mask_path, scene.terrain) if mask_path else None


def parse_action_format(column: str, thresholds: str, names: str) -> ActionFormat:
    from playsmith.placement.action_table import ActionFormat

    try:
        numbers = [float(text) for text in thresholds.split(",") if text.strip()]
    except ValueError:
        raise InvalidInputError(
            f"--action-thresholds must be numbers such as -0.2,0.2, not {thresholds!r}."
        ) from None
    return ActionFormat(column, numbers, [name.strip() for name in names.split(",")] if names else ())


def build_training_dataset(
    client: playsmith.Client,
    sources: Sequence[Path],
    mask_path: Path | None,
    on_progress: ProgressCallback,
    architecture: str | None = None,
    action_format: ActionFormat | None = None,
) -> Dataset:
    """Render each scene into a temporary recording, and convert all recordings and action tables."""
    from playsmith.placement.action_table import is_action_table
    from playsmith.placement.dataset import ACTION_ARCHITECTURES, build_dataset, get_frame_kind
    from playsmith.placement.recording import is_recording

    is_scene = [not (is_recording(source) or is_action_table(source)) for source in sources]
    if mask_path and not any(is_scene):
        raise InvalidInputError("--mask applies to scenes, but every input is a recording.")
    with tempfile.TemporaryDirectory(prefix="playsmith-") as temporary_directory:
        recordings = list(sources)
        for index, source in itertools.compress(enumerate(sources), is_scene):
            from playsmith_panda3d import record_scene, record_walkthrough

            scene, region = read_masked_scene(source, mask_path)
            recordings[index] = Path(temporary_directory, str(index), source.resolve().name)
            try:
                if architecture in ACTION_ARCHITECTURES:
                    record_walkthrough(scene, recordings[index], region, on_progress=on_progress)
                else:
                    record_scene(client, scene, recordings[index], region, on_progress)
            except InvalidInputError as error:
                raise InvalidInputError(f"{source}: {error}") from None
        return build_dataset(
            recordings, on_progress, frame_kind=get_frame_kind(architecture), action_format=action_format
        )


def get_preview_paths(output: Path) -> dict[str, Path]:
    from playsmith_panda3d.previews import PREVIEW_NAMES

    return {name: output.parent / f"{output.stem}-{name}.png" for name in PREVIEW_NAMES}


def write_results(
    output: Path, scene: Scene, new_objects: list[SceneObject], on_progress: ProgressCallback
) -> None:
    from playsmith.images import write_png
    from playsmith.placement.scene import write_objects
    from playsmith_panda3d import render_previews

    on_progress("Rendering images", 0)
    images = render_previews(scene, new_objects)
    write_objects(output, new_objects)
    for name, path in get_preview_paths(output).items():
        write_png(path, images[name])


def print_results(output: Path, new_objects: list[SceneObject]) -> None:
    counts = Counter(item.category or item.asset for item in new_objects).most_common(8)
    summary = escape_control_characters(", ".join(f"{count:,} {name}" for name, count in counts))
    print(f"Wrote {len(new_objects):,} objects to {output}" + (f" ({summary})." if summary else "."))
    print("Images:", *get_preview_paths(output).values(), sep="\n  ")
