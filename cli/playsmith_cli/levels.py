"""`playsmith levels`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import playsmith
from playsmith.errors import InvalidInputError, NotFoundError
from playsmith_cli import options
from playsmith_cli.job_commands import Evaluation, Training, expand_job_options
from playsmith_cli.option_values import parse_numbers, parse_size
from playsmith_cli.options import check_outputs, connect_client
from playsmith_cli.terminal import print_warnings, show_progress

if TYPE_CHECKING:
    from playsmith.levels import Grid, LevelFile

app = typer.Typer(name="levels", help="Learn from tile maps, and generate or complete levels.")

DEFAULT_MASK_TOKEN = "?"

Sources = Annotated[
    list[Path], typer.Argument(metavar="LEVEL...", help="Text grids, Tiled maps, or directories of them.")
]
ConstraintsFile = Annotated[
    Path | None, typer.Option("--constraints", help="A TOML or JSON file of rules that each level satisfies.")
]


@app.command("train")
@expand_job_options
def train_model(sources: Sources, training: Training) -> None:
    """Learn a game's levels. One large map is enough. Architectures: autoregressive (default), vae."""
    training.run_job("levels", lambda _, on_progress: playsmith.levels.build_dataset(sources, on_progress))


@app.command("generate")
def generate_levels(
    model: options.Model,
    output: Annotated[Path, typer.Option(help="A directory, or with --count 1, a file. Previews go beside.")],
    count: Annotated[int, typer.Option(min=1, max=1000, help="How many levels.")] = 1,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="Default: a typical training level's.")
    ] = None,
    constraints_file: ConstraintsFile = None,
    template: Annotated[
        Path | None,
        typer.Option(help="A level whose format and tilesets to use. Default: the training levels'."),
    ] = None,
    temperature: options.Temperature = 1.0,
    seed: options.OptionalSeed = None,
    force: options.Force = False,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Write new levels in the format of the training levels, each with a preview image."""
    from playsmith.levels.level_files import LEVEL_SUFFIXES, format_template, parse_template

    dimensions = parse_size("--size", size)
    constraints = playsmith.levels.read_constraints(constraints_file or {})
    with connect_client(connection_file) as client, show_progress() as on_progress:
        if template:
            level = parse_template(format_template([playsmith.levels.read_level(template)]))
        else:
            level = client.levels.get_template(model)
        paths = [output / f"level-{index + 1:03}{level.suffix}" for index in range(count)]
        if output.suffix.lower() in (*LEVEL_SUFFIXES, level.suffix or None) and not output.is_dir():
            if count > 1:
                raise InvalidInputError(
                    f"--output must be a directory for --count {count}, not the file {output}."
                )
            paths = [output]
        _check_level_outputs(level, paths, force)
        on_progress("Generating", 0)
        grids = client.levels.generate_grids(
            model,
            count,
            size=dimensions,
            constraints=constraints,
            temperature=temperature,
            seed=seed,
        )
        warnings: set[str] = set()
        for index, (path, grid) in enumerate(zip(paths, grids, strict=True)):
            on_progress("Writing", index / count)
            warnings.update(_write_level(level, path, grid))
    if names := getattr(level, "object_layer_names", None):
        warnings.add(f"Objects are not generated, so these layers are empty: {', '.join(names)}.")
    print_warnings(sorted(warnings))
    first, noun = grids[0], "level" if count == 1 else "levels"
    print(f"Wrote {count} {noun} of {first.width}x{first.height} cells to {output} (seed {first.seed}).")


@app.command("complete")
def complete_level(
    model: options.Model,
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A level with cells to fill.")],
    output: Annotated[Path, typer.Option(help="The completed level. Its preview goes beside it.")],
    regions: Annotated[
        list[str] | None,
        typer.Option("--region", metavar="X,Y,W,H", help="Fill this rectangle; 0,0 is top left. Repeatable."),
    ] = None,
    mask_token: Annotated[
        str | None, typer.Option(help="Fill the cells that hold this tile. Default without --region: '?'.")
    ] = None,
    greedy: options.Greedy = False,
    constraints_file: ConstraintsFile = None,
    temperature: options.Temperature = 1.0,
    seed: options.OptionalSeed = None,
    force: options.Force = False,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Fill the marked cells of a level. Its other cells and its objects stay as they are."""
    level = playsmith.levels.read_level(path)
    _check_level_outputs(level, [output], force)
    constraints = playsmith.levels.read_constraints(constraints_file or {})
    uses_default_token = mask_token is None and not regions
    grid = _mask_level(level, regions or [], DEFAULT_MASK_TOKEN if uses_default_token else mask_token)
    with connect_client(connection_file) as client:
        if uses_default_token and DEFAULT_MASK_TOKEN in client.levels.list_tiles(model):
            raise InvalidInputError(
                f"{DEFAULT_MASK_TOKEN!r} is a tile in this game. Mark the cells to fill with another "
                "--mask-token, or pass --region."
            )
        result = client.levels.complete_grid(
            model, grid, greedy=greedy, constraints=constraints, temperature=temperature, seed=seed
        )
    print_warnings(_write_level(level, output, result))
    cell_count = grid.cells[0].ravel().tolist().count(None)
    print(f"Filled {cell_count:,} cells and wrote {output} (seed {result.seed}).")


@app.command("evaluate")
@expand_job_options
def evaluate_model(
    evaluation: Evaluation,
    sources: Sources,
    constraints_file: ConstraintsFile = None,
    game: Annotated[
        str, typer.Option(help="Add the validity metrics of angry-birds, lode-runner, mario or zelda.")
    ] = "",
) -> None:
    """Restore holes in levels that the model was not trained on, and compare generated levels with them."""
    from playsmith.v1.levels_pb2 import EvaluationOptions

    constraints = playsmith.levels.read_constraints(constraints_file or {})
    evaluation.run_job(
        "levels",
        lambda _, on_progress: playsmith.levels.build_dataset(sources, on_progress),
        EvaluationOptions(constraints=constraints, game=game),
    )


def _mask_level(level: LevelFile, regions: list[str], mask_token: str | None) -> Grid:
    grid = level.grid
    if mask_token is not None:
        if mask_token not in grid.cells:
            raise InvalidInputError(
                f"{grid.source} has no cell {mask_token!r}. Pass --mask-token or --region."
            )
        grid = grid.mask_tile(mask_token)
    left, top = getattr(level, "origin", (0, 0))
    for region in regions:
        x, y, width, height = parse_numbers("--region", region, "X,Y,W,H")
        grid = grid.mask_region(x - left, y - top, width, height)
    return grid


def _get_preview_path(path: Path) -> Path:
    # Not just the stem, which is often the name of the map's tileset image.
    return path.with_name(f"{path.stem}-preview.png")


def _check_level_outputs(level: LevelFile, paths: list[Path], force: bool) -> None:
    from playsmith.levels.level_files import check_suffix

    check_suffix(level, paths[0])
    check_outputs(*paths, *map(_get_preview_path, paths), force=force)


def _write_level(level: LevelFile, path: Path, grid: Grid) -> list[str]:
    """Write a level and its preview, and return any warnings."""
    from playsmith.images import write_png
    from playsmith.levels.previews import render_grid

    level.write_grid(path, grid)
    try:
        write_png(_get_preview_path(path), level.render_grid(grid))
    except NotFoundError as error:
        write_png(_get_preview_path(path), render_grid(grid))
        return [f"{error} The preview shows colours instead."]
    return []
