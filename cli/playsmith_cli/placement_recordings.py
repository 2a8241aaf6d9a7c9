"""The `playsmith placement` commands that make and amend recordings."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from playsmith_cli import options
from playsmith_cli.terminal import print_table

RecordingDirectory = Annotated[Path, typer.Argument(metavar="RECORDING", help="A recording directory.")]


def edit_scene(
    scene_directory: Annotated[Path, typer.Argument(metavar="SCENE", help="A scene directory.")],
    recording: Annotated[Path, typer.Option(help="The recording directory to create or to append to.")],
    model: Annotated[str | None, typer.Option(help="A model that suggests assets and placements.")] = None,
    name: Annotated[
        str | None,
        typer.Option(
            help="The model that learns from this recording while you work. Default: MODEL-assistant. "
            "Without --model, it starts from nothing."
        ),
    ] = None,
    assets: Annotated[
        list[str] | None,
        typer.Option("--asset", metavar="NAME[:CATEGORY]", help="Add an asset to the palette. Repeatable."),
    ] = None,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Place objects by hand in a window, and record the work for training."""
    from playsmith_panda3d.editor import run_editor

    palette = {asset: category for asset, _, category in (text.partition(":") for text in assets or ())}
    with options.connect_client(connection_file) if model or name else contextlib.nullcontext() as client:
        run_editor(scene_directory, recording, palette, client, model, name)
    print(f"To learn from the recording, run:\n  playsmith placement train {recording} --name MODEL")


def inspect_recording(directory: RecordingDirectory) -> None:
    """List a recording's sessions with their frame numbers, for `exclude`."""
    from collections import Counter

    from playsmith.placement.recording import read_recording

    recording = read_recording(directory)
    placement_counts = Counter(recording.placement_frames[object_id] for object_id in recording.objects)
    rows = []
    for number, frames in enumerate(recording.split_frames(), 1):
        times = [frame.time for frame in frames if frame.time is not None] or [0]
        rows.append(
            (
                number,
                f"{frames[0].index}-{frames[-1].index}",
                f"{times[-1] - times[0]:.0f}",
                sum(placement_counts[frame.index] for frame in frames),
                "excluded" if frames[0].index in recording.excluded_frames else "used",
            )
        )
    print_table(("segment", "frames", "seconds", "placements", "status"), rows)
    print(
        f"{len(recording.objects):,} objects in all, and {len(recording.rejections):,} rejected suggestions."
    )


def exclude_frames(
    directory: RecordingDirectory,
    first_frame: Annotated[
        int, typer.Argument(metavar="FIRST", help="The number that starts an image's name.")
    ],
    last_frame: Annotated[int, typer.Argument(metavar="LAST", help="The last frame to exclude.")],
) -> None:
    """Keep a range of frames, and the objects placed at them, out of training. No file is deleted."""
    from playsmith.placement.recording import RecordingWriter, read_recording

    recording = read_recording(directory)
    recording.check_frame_range(first_frame, last_frame)
    with RecordingWriter(directory) as writer:
        writer.exclude_frames(first_frame, last_frame)
    frames = range(first_frame, last_frame + 1)
    object_count = sum(recording.placement_frames[object_id] in frames for object_id in recording.objects)
    print(f"Excluded {len(frames):,} frames and {object_count:,} placements of {directory}.")
