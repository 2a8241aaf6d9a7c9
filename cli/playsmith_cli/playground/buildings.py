"""The tab that steps through a replay's build orders, and shows where the model would have built."""

from typing import Any

import gradio as gr

import playsmith
from playsmith.buildings import get_building_type, read_samples, read_tilesets
from playsmith.v1.buildings_pb2 import Sample
from playsmith_cli.playground import heat_map, widgets

_TILE_COUNT = 256
_LISTED_TILE_COUNT = 5


def add_tab(client: playsmith.Client) -> None:
    @widgets.report_errors
    def read_replay(path: str | None, tileset_paths: list[str] | None) -> tuple[list[Sample], Any]:
        tilesets = read_tilesets(widgets.gather_uploads(tileset_paths) if tileset_paths else None)
        samples = list(read_samples(widgets.require_value(path, "Upload a replay first."), tilesets))
        widgets.require_value(samples, "The replay has no build order of a human player.")
        return samples, gr.update(maximum=max(len(samples), 2), value=1, interactive=True)

    @widgets.report_errors
    def show_order(model: str, samples: list[Sample] | None, number: int) -> tuple[Any, ...]:
        if not samples:
            return (gr.skip(),) * 5
        sample = samples[min(number, len(samples)) - 1]
        tiles = client.buildings.predict_build_tiles(model, sample.state, sample.unit_id, count=_TILE_COUNT)
        name, target = (
            get_building_type(sample.unit_id).name.replace("_", " "),
            (sample.tile.x, sample.tile.y),
        )
        rank = next((rank for rank, tile in enumerate(tiles, 1) if tile[:2] == target), None)
        outcome = f"the model's choice {rank}" if rank else f"not among the model's {len(tiles)} choices"
        summary = (
            f"{name} at frame {sample.state.frame:,}. The player chose {target}: {outcome}. {tiles.reason}"
        )
        rows = [(f"({x}, {y})", f"{probability:.1%}") for x, y, probability in tiles[:_LISTED_TILE_COUNT]]
        image = heat_map.draw_heat_map(sample, tiles)
        path = widgets.create_result_directory() / f"order-{number}.png"
        image.save(path, compress_level=2)
        return (
            widgets.format_summary(summary),
            heat_map.crop_to_tile(image, sample.tile),
            path,
            widgets.format_table(("tile", "probability"), rows),
            widgets.offer_download(path),
        )

    introduction = "Step through a replay's build orders, and compare the model's tiles with the player's."
    with widgets.open_task_tab(client, "buildings", introduction) as model, gr.Row():
        samples = gr.State()
        with widgets.create_controls_column():
            model.render()
            replay = gr.File(label="Replay", file_types=[".rep"], height=130)
            with gr.Accordion("Tilesets", open=False):
                tilesets = gr.File(
                    label="cv5 and vf4 files. Default: PLAYSMITH_TILESETS", file_count="multiple", height=130
                )
            order = gr.Slider(1, 2, 1, step=1, label="Build order", interactive=False)
            listing = gr.HTML()
            download = widgets.create_download_button()
        with widgets.create_results_column():
            summary = gr.HTML()
            with gr.Row():
                detail, overview = (
                    gr.Image(
                        label=label, format="png", interactive=False, buttons=["fullscreen"], scale=scale
                    )
                    for label, scale in (("Around the order", 3), ("The whole map", 2))
                )
            gr.HTML(heat_map.LEGEND)
    inputs, outputs = [model, samples, order], [summary, detail, overview, listing, download]
    gr.on([replay.upload, tilesets.upload], read_replay, [replay, tilesets], [samples, order]).success(
        show_order, inputs, outputs, show_progress_on=detail
    )
    gr.on(
        [order.input, model.input],
        show_order,
        inputs,
        outputs,
        trigger_mode="always_last",
        show_progress="hidden",
    )
