"""`playsmith sprites`."""

from pathlib import Path
from typing import Annotated

import typer

import playsmith
from playsmith_cli import options
from playsmith_cli.job_commands import Evaluation, Training, expand_job_options
from playsmith_cli.option_values import parse_size
from playsmith_cli.options import check_outputs, connect_client
from playsmith_cli.terminal import print_warnings, show_progress

app = typer.Typer(name="sprites", help="Learn from a game's sprites, and generate new ones.")

Sources = Annotated[
    list[Path], typer.Argument(metavar="IMAGE...", help="Sprites, sheets, or directories of them.")
]
CellSize = Annotated[
    str | None, typer.Option(metavar="WxH", help="The cell size of sheets. Default: detected.")
]


@app.command("inspect")
def inspect_sprites(
    sources: Sources,
    output: Annotated[Path, typer.Option(help="The PNG file to write.")],
    cell_size: CellSize = None,
    force: options.Force = False,
) -> None:
    """Show the sprites as training would see them: cut, padded, and with their transparency."""
    from playsmith.images import write_png

    check_outputs(output, force=force)
    with show_progress() as on_progress:
        sprite_set = playsmith.sprites.read_sprites(
            sources, parse_size("--cell-size", cell_size), on_progress
        )
    print_warnings(sprite_set.warnings)
    write_png(output, playsmith.sprites.render_preview(sprite_set.sprites))
    print(f"Wrote {len(sprite_set.sprites):,} sprites to {output}.")


@app.command("train")
@expand_job_options
def train_model(sources: Sources, training: Training, cell_size: CellSize = None) -> None:
    """Learn a set of sprites; 200 or more work well. Architectures: splice (default), gan."""
    size = parse_size("--cell-size", cell_size)
    training.run_job(
        "sprites", lambda _, on_progress: playsmith.sprites.build_dataset(sources, size, on_progress)
    )


@app.command("generate")
def generate_sprites(
    model: options.Model,
    output: Annotated[Path, typer.Option(help="A directory, or a .png file for the sheet alone.")],
    count: Annotated[int, typer.Option(min=1, max=1000, help="How many sprites.")] = 16,
    source: Annotated[Path | None, typer.Option(help="Make variations of this sprite.")] = None,
    strength: Annotated[float, typer.Option(help="How much variations differ, above 0 and up to 1.")] = 0.5,
    seed: options.OptionalSeed = None,
    force: options.Force = False,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Write new sprites as PNG files, with a sprite sheet and an enlarged preview."""
    from playsmith.images import read_image, write_png

    paths = [output]
    if output.suffix.lower() != ".png":
        names = ["sheet", "preview", *(f"sprite-{index + 1:03}" for index in range(count))]
        paths = [output / f"{name}.png" for name in names]
    check_outputs(*paths, force=force)
    source_image = read_image(source) if source else None
    with connect_client(connection_file) as client, show_progress() as on_progress:
        on_progress("Generating", 0)
        sprites = client.sprites.generate_images(
            model, count, source=source_image, strength=strength, seed=seed
        )
    images = [playsmith.sprites.create_sheet(sprites), playsmith.sprites.render_preview(sprites), *sprites]
    for path, image in zip(paths, images, strict=False):
        write_png(path, image)
    first, noun = sprites[0], "sprite" if count == 1 else "sprites"
    print(f"Wrote {count} {noun} of {first.width}x{first.height} to {output} (seed {first.info['seed']}).")


@app.command("evaluate")
@expand_job_options
def evaluate_model(evaluation: Evaluation, sources: Sources, cell_size: CellSize = None) -> None:
    """Compare generated silhouettes with those of sprites that the model was not trained on."""
    size = parse_size("--cell-size", cell_size)
    evaluation.run_job(
        "sprites", lambda _, on_progress: playsmith.sprites.build_dataset(sources, size, on_progress)
    )
