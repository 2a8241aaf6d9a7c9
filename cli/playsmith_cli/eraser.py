"""`playsmith eraser`."""

import contextlib
import itertools
from pathlib import Path
from typing import Annotated

import typer

import playsmith
from playsmith.errors import InvalidInputError, LimitExceededError
from playsmith_cli import options
from playsmith_cli.job_commands import Evaluation, Training, expand_job_options
from playsmith_cli.option_values import parse_numbers, split_names
from playsmith_cli.options import check_outputs, connect_client
from playsmith_cli.terminal import print_error, show_progress

app = typer.Typer(name="eraser", help="Remove mobs from screenshots and from live Minecraft frames.")

PairDirectories = Annotated[
    list[Path], typer.Argument(metavar="DIRECTORY...", help="Directories that hold with/ and without/.")
]
Backgrounds = Annotated[
    list[Path] | None, typer.Option(metavar="DIRECTORY", help="Screenshots that have no mobs. Repeatable.")
]
Mobs = Annotated[str, typer.Option(metavar="LIST", help="The mobs to summon, such as villager,cow.")]
FrameSize = Annotated[str, typer.Option("--size", metavar="WxH", help="The size of the game's frames.")]
WorldSeed = Annotated[int, typer.Option("--seed", help="The seed of the Minecraft world.")]
MalmoHost = Annotated[str, typer.Option(help="The machine that runs Minecraft.")]
MalmoPort = Annotated[int, typer.Option(min=1, max=65535, help="The port given to `launchClient.sh -env`.")]
Timeout = Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds to wait for a frame from the game.")]


@app.command("collect")
def collect_pairs(
    output: Annotated[Path, typer.Option(help="The directory to write to, or to resume in.")],
    count: Annotated[int, typer.Option(min=1, help="How many pairs the directory should hold.")],
    mobs: Mobs = "villager",
    size: FrameSize = "256x256",
    seed: WorldSeed = 0,
    malmo_host: MalmoHost = "127.0.0.1",
    malmo_port: MalmoPort = 9000,
    timeout: Timeout = 30,
) -> None:
    """Capture views with and without mobs from Minecraft, through Malmo."""
    import playsmith_malmo

    with show_progress() as on_progress:
        report = playsmith_malmo.collect_pairs(
            output,
            count,
            mobs=split_names(mobs),
            size=_parse_frame_size(size),
            seed=seed,
            settings=playsmith_malmo.GameSettings(malmo_host, malmo_port, timeout),
            on_progress=on_progress,
        )
    print(f"{output} holds {report.pair_count:,} pairs, {report.added_count:,} of them new.")
    print(f"Dropped: {report.format_drops()}.")


@app.command("train")
@expand_job_options
def train_model(
    directories: PairDirectories,
    training: Training,
    backgrounds: Backgrounds = None,
    resolution: Annotated[
        int | None,
        typer.Option(min=32, max=512, help="The networks' resolution. Default: the pairs', up to 256."),
    ] = None,
    width: Annotated[
        int | None,
        typer.Option(min=2, max=128, help="The channel count of the first layer. Default: 24 or 64."),
    ] = None,
) -> None:
    """Learn from frames with and without mobs. Architectures: inpaint (default), cae, pix2pix, sagan."""
    from playsmith.v1.eraser_pb2 import TrainingOptions

    training.run_job(
        "eraser",
        lambda _, on_progress: playsmith.eraser.build_dataset(directories, backgrounds or (), on_progress),
        TrainingOptions(resolution=resolution or 0, width=width or 0),
    )


@app.command("evaluate")
@expand_job_options
def evaluate_model(
    evaluation: Evaluation, directories: PairDirectories, backgrounds: Backgrounds = None
) -> None:
    """Score a model beside Telea inpainting, which is given the true mask. --output writes an image grid."""
    evaluation.run_job(
        "eraser",
        lambda _, on_progress: playsmith.eraser.build_dataset(directories, backgrounds or (), on_progress),
    )


@app.command("erase")
def erase_mobs(
    model: options.Model,
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, or a directory of images.")],
    output: Annotated[Path, typer.Option(help="A directory, or a .png file for a single image.")],
    mask: Annotated[
        Path | None, typer.Option(help="Erase this image's white pixels instead of detecting.")
    ] = None,
    save_masks: Annotated[bool, typer.Option("--save-masks", help="Also write NAME.mask.png.")] = False,
    force: options.Force = False,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Write images without their mobs, as PNG files."""
    import PIL.Image

    from playsmith.images import write_png

    output_paths = _map_output_paths(source, output)
    mask_paths = {path: path.with_suffix(".mask.png") for path in output_paths.values() if save_masks}
    written_paths = [*output_paths.values(), *mask_paths.values()]
    _check_distinct_paths([*output_paths, *([mask] if mask else [])], written_paths)
    check_outputs(*written_paths, force=force)
    mask_image = PIL.Image.fromarray(playsmith.eraser.read_frame(mask)) if mask else None
    changed_count = failure_count = 0
    with connect_client(connection_file) as client, show_progress() as on_progress:
        info = client.models.get_model(model)
        model = f"{info.name}@{info.version}"
        for index, (input_path, output_path) in enumerate(output_paths.items()):
            on_progress("Erasing", index / len(output_paths))
            try:
                erasure = client.eraser.compute_erasure(
                    model, playsmith.eraser.read_frame(input_path), mask=mask_image
                )
            except (InvalidInputError, LimitExceededError) as error:
                print_error(str(error) if str(input_path) in str(error) else f"{input_path}: {error}")
                failure_count += 1
                continue
            write_png(output_path, erasure.image)
            if save_masks:
                write_png(mask_paths[output_path], PIL.Image.fromarray(erasure.mask))
            changed_count += bool(erasure.mask.any())
    image_count = len(output_paths) - failure_count
    print(f"Wrote {image_count:,} of {len(output_paths):,} images to {output}; {changed_count:,} changed.")
    if failure_count:
        raise typer.Exit(1)


@app.command("watch")
def watch_game(
    model: options.Model,
    mobs: Mobs = "villager",
    size: FrameSize = "256x256",
    seed: WorldSeed = 0,
    max_frames: Annotated[int | None, typer.Option(min=1, help="Stop after this many frames.")] = None,
    malmo_host: MalmoHost = "127.0.0.1",
    malmo_port: MalmoPort = 9000,
    timeout: Timeout = 30,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Show Minecraft's frames beside the erased ones, until the window is closed."""
    import playsmith_malmo
    from playsmith_malmo.window import show_frames

    frame_size = _parse_frame_size(size)
    settings = playsmith_malmo.GameSettings(malmo_host, malmo_port, timeout)
    with connect_client(connection_file) as client:
        frames = playsmith_malmo.iterate_erased_frames(
            client, model, mobs=split_names(mobs), size=frame_size, seed=seed, settings=settings
        )
        with contextlib.closing(frames):
            show_frames(itertools.islice(frames, max_frames))


def _parse_frame_size(text: str) -> tuple[int, int]:
    width, height = parse_numbers("--size", text, "WxH")
    return width, height


def _map_output_paths(source: Path, output: Path) -> dict[Path, Path]:
    from playsmith.eraser.frames import list_image_paths
    from playsmith.files import check_file_exists

    if not source.is_dir():
        check_file_exists(source)
        if output.suffix.lower() in (".jpg", ".jpeg"):
            raise InvalidInputError(
                f"--output is {output}, but results are PNG files, which keep every pixel."
            )
        return {source: output if output.suffix.lower() == ".png" else output / f"{source.stem}.png"}
    # Earlier results in a subdirectory of the input are not input.
    is_nested = source.resolve() in output.resolve().parents
    return {
        path: output / path.relative_to(source).with_suffix(".png")
        for path in list_image_paths(source)
        if not (is_nested and output.resolve() in path.resolve().parents)
    }


def _check_distinct_paths(input_paths: list[Path], output_paths: list[Path]) -> None:
    """Refuse, even with --force, to replace an input or to write two results to one file."""

    def identify_file(path: Path) -> object:
        # The inode sees through links, and through letter case on Windows and macOS.
        return (path.stat().st_dev, path.stat().st_ino) if path.exists() else str(path).casefold()

    inputs, outputs = set(map(identify_file, input_paths)), set()
    for path in output_paths:
        if (identity := identify_file(path)) in inputs:
            raise InvalidInputError(f"{path} is an input, which is never replaced. Choose another --output.")
        if identity in outputs:
            raise InvalidInputError(
                f"Two inputs differ only in suffix or case, and would both be written to {path}."
            )
        outputs.add(identity)
