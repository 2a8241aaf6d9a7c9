"""The tab that populates a scene."""

from collections import Counter
from typing import Any

import gradio as gr

import playsmith
from playsmith.placement import Scene, read_scene, write_scene
from playsmith.placement.island import generate_island
from playsmith.placement.scene import read_mask
from playsmith_cli.placement import get_preview_paths, write_results
from playsmith_cli.playground import widgets
from playsmith_panda3d import populate_scene

# Not the demo's island, so that the demo's model is shown terrain that it has not seen.
_ISLAND_SIZE, _ISLAND_SEED = 384, 7


def add_tab(client: playsmith.Client) -> None:
    @widgets.report_errors
    def populate(
        model: str, scene_paths: list[str] | None, mask_path: str | None, density: float, seed_text: str
    ) -> tuple[Any, ...]:
        seed, on_progress = widgets.choose_seed(seed_text), widgets.create_progress_callback()
        output = widgets.create_result_directory() / "placements" / "new.csv"
        if scene_paths:
            scene = read_scene(widgets.gather_uploads(scene_paths))
        else:
            scene = Scene(generate_island(_ISLAND_SIZE, _ISLAND_SEED), [])
            write_scene(output.with_name("island"), scene)
        mask = read_mask(mask_path, scene.terrain) if mask_path else None
        objects = populate_scene(
            client, model, scene, mask, seed=seed, density=density, on_progress=on_progress
        )
        write_results(output, scene, objects, on_progress)
        images = get_preview_paths(output)
        counts = Counter(item.category or item.asset for item in objects).most_common(8)
        details = ", ".join(f"{count:,} {name}" for name, count in counts) or "none fit this terrain"
        return (
            widgets.format_summary(f"Placed {len(objects):,} objects with seed {seed}: {details}."),
            (images["before-ground"], images["after-ground"]),
            (images["before-above"], images["after-above"]),
            widgets.offer_download(output.parent),
        )

    introduction = (
        "Populate terrain in the style that a model has learnt. With no scene, it populates an island."
    )
    with widgets.open_task_tab(client, "placement", introduction) as model, gr.Row():
        with widgets.create_controls_column():
            model.render()
            density = gr.Slider(
                0.1, 4, 1, step=0.1, label="Density", info="Multiplies the number of objects."
            )
            seed = widgets.create_seed_input()
            button = gr.Button("Populate", variant="primary")
            download = widgets.create_download_button()
            with gr.Accordion("Your own scene", open=False):
                scene = gr.File(
                    label="map.json, height.png, ground.png and placements.csv",
                    file_count="multiple",
                    height=170,
                )
                mask = gr.File(
                    label="Mask: white where to place (optional)", file_types=["image"], height=120
                )
        with widgets.create_results_column():
            summary = gr.HTML()
            views = [
                gr.ImageSlider(
                    label=label, type="filepath", interactive=False, slider_position=20, max_height=640
                )
                for label in ("Before and after, from the ground", "Before and after, from above")
            ]
    button.click(
        populate, [model, scene, mask, density, seed], [summary, *views, download], show_progress_on=views[0]
    )
