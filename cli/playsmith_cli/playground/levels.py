"""The tab that generates a level or completes an uploaded one, and regenerates its parts on a click."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gradio as gr
import PIL.Image

import playsmith
from playsmith.errors import NotFoundError
from playsmith.files import read_text
from playsmith.images import write_png
from playsmith.levels import Grid, LevelFile, read_level
from playsmith.levels.previews import render_grid
from playsmith.levels.tiled.documents import parse_document
from playsmith.levels.tiled.tiled_map import TiledMap
from playsmith_cli.levels import DEFAULT_MASK_TOKEN
from playsmith_cli.option_values import parse_size
from playsmith_cli.playground import widgets

_MIN_PREVIEW_SIDE = 1200


@dataclass(frozen=True)
class _Draft:
    """The level on the page."""

    file: LevelFile
    grid: Grid
    name: str = "level"
    previous: "_Draft | None" = None
    preview_size: tuple[int, int] = (1, 1)


def add_tab(client: playsmith.Client) -> None:
    def create_sampling_options(
        constraints: str | None, temperature: float, seed_text: str
    ) -> dict[str, Any]:
        return {
            "constraints": constraints,
            "temperature": temperature,
            "seed": widgets.choose_seed(seed_text),
        }

    @widgets.report_errors
    def generate(model: str, size_text: str, previous: _Draft | None, *sampling: Any) -> tuple[Any, ...]:
        size = parse_size("The size", size_text.strip() or None)
        [grid] = client.levels.generate_grids(model, size=size, **create_sampling_options(*sampling))
        draft = _Draft(client.levels.get_template(model), grid, f"level-{grid.seed}", previous)
        return _show_draft(draft, f"Generated {grid.width}x{grid.height} cells with seed {grid.seed}.")

    @widgets.report_errors
    def open_level(model: str, path: str, previous: _Draft | None, *sampling: Any) -> tuple[Any, ...]:
        level = _read_upload(Path(path), client.levels.get_template(model))
        grid, text = level.grid, f"Opened {Path(path).name}."
        if DEFAULT_MASK_TOKEN in grid.cells and DEFAULT_MASK_TOKEN not in client.levels.list_tiles(model):
            masked_grid = grid.mask_tile(DEFAULT_MASK_TOKEN)
            grid = client.levels.complete_grid(model, masked_grid, **create_sampling_options(*sampling))
            text = f"Completed {Path(path).name} with seed {grid.seed}."
        return _show_draft(_Draft(level, grid, Path(path).stem, previous), text)

    @widgets.report_errors
    def regenerate_region(
        event: gr.SelectData, model: str, side: int, draft: _Draft, *sampling: Any
    ) -> tuple[Any, ...]:
        grid = draft.grid
        width, height = min(side, grid.width), min(side, grid.height)
        x = round(event.index[0] / draft.preview_size[0] * grid.width - width / 2)
        y = round(event.index[1] / draft.preview_size[1] * grid.height - height / 2)
        x, y = min(max(x, 0), grid.width - width), min(max(y, 0), grid.height - height)
        masked_grid = grid.mask_region(x, y, width, height)
        grid = client.levels.complete_grid(model, masked_grid, **create_sampling_options(*sampling))
        text = f"Regenerated {width}x{height} cells at ({x}, {y}) with seed {grid.seed}."
        return _show_draft(replace(draft, grid=grid, previous=draft), text)

    @widgets.report_errors
    def undo_change(draft: _Draft) -> tuple[Any, ...]:
        return _show_draft(widgets.require_value(draft.previous, "There is nothing to undo."), "Undone.")

    introduction = "Generate a level or open one of yours. Click any part of it to regenerate that part."
    with widgets.open_task_tab(client, "levels", introduction) as model, gr.Row():
        draft = gr.State()
        with widgets.create_controls_column():
            model.render()
            size = gr.Textbox(label="Size", placeholder="WxH. Default: a typical level's", max_lines=1)
            temperature = widgets.create_temperature_slider()
            seed = widgets.create_seed_input()
            button = gr.Button("Generate", variant="primary")
            download = widgets.create_download_button()
            with gr.Accordion("Your own level and constraints", open=False):
                upload = gr.File(label=f"Level. Cells that hold {DEFAULT_MASK_TOKEN} are filled", height=130)
                constraints = gr.File(label="Constraints", file_types=[".toml", ".json"], height=130)
        with widgets.create_results_column():
            summary = gr.HTML()
            preview = gr.Image(show_label=False, interactive=False, buttons=[], elem_classes="level")
            with gr.Row(equal_height=True):
                side = gr.Slider(2, 32, 8, step=1, label="Cells per side that a click regenerates", scale=4)
                undo = gr.Button("Undo", interactive=False)
    sampling, outputs = [constraints, temperature, seed], [draft, summary, preview, undo, download]
    button.click(generate, [model, size, draft, *sampling], outputs, show_progress_on=preview)
    upload.upload(open_level, [model, upload, draft, *sampling], outputs, show_progress_on=preview)
    preview.select(regenerate_region, [model, side, draft, *sampling], outputs, show_progress="hidden")
    undo.click(undo_change, draft, outputs, show_progress="hidden")


def _read_upload(path: Path, template: LevelFile) -> LevelFile:
    """A Tiled map arrives without its tilesets, so its paths are resolved like those of the training maps."""
    if not isinstance(template, TiledMap):
        return read_level(path)
    return TiledMap(
        parse_document(read_text(path), Path(template.export_template()["path"]).with_name(path.name))
    )


def _show_draft(draft: _Draft, text: str) -> tuple[Any, ...]:
    directory = widgets.create_result_directory()
    path, preview_path = directory / f"{draft.name}{draft.file.suffix}", directory / "preview.png"
    draft.file.write_grid(path, draft.grid, keep_paths=True)
    try:
        # A click is mapped to a cell by proportion, which needs an orthogonal image.
        image = draft.file.render_grid(draft.grid) if draft.file.is_orthogonal else render_grid(draft.grid)
    except NotFoundError as error:
        widgets.show_warnings([f"{error} The preview shows colours instead."])
        image = render_grid(draft.grid)
    # Gradio reports wrong click positions on an image that the browser has enlarged.
    scale = math.ceil(_MIN_PREVIEW_SIDE / max(image.size))
    image = image.resize((image.width * scale, image.height * scale), PIL.Image.Resampling.NEAREST)
    write_png(preview_path, image)
    return (
        replace(draft, preview_size=image.size),
        widgets.format_summary(text),
        preview_path,
        gr.update(interactive=draft.previous is not None),
        widgets.offer_download(path),
    )
