"""The tab that generates sprites, and variations of one."""

from pathlib import Path
from typing import Any

import gradio as gr

import playsmith
from playsmith.images import read_image, write_png
from playsmith.sprites import create_sheet
from playsmith_cli.playground import widgets


def add_tab(client: playsmith.Client) -> None:
    @widgets.report_errors
    def generate(
        model: str, count: int, seed_text: str, source_path: str | None, strength: float
    ) -> tuple[Any, ...]:
        seed = widgets.choose_seed(seed_text)
        source = read_image(Path(source_path)) if source_path else None
        sprites = client.sprites.generate_images(model, count, source=source, strength=strength, seed=seed)
        directory = widgets.create_result_directory() / "sprites"
        paths = [directory / f"sprite-{index + 1:03}.png" for index in range(count)]
        for path, sprite in zip(paths, sprites, strict=True):
            write_png(path, sprite)
        write_png(directory / "sheet.png", create_sheet(sprites))
        text = f"Generated {count} sprites with seed {seed}. Click one to vary it."
        return widgets.format_summary(text), paths, paths, widgets.offer_download(directory)

    def select_sprite(paths: list[Path], event: gr.SelectData) -> Path:
        return paths[event.index]

    introduction = "Generate sprites in the style of a game, or variations of one sprite."
    with widgets.open_task_tab(client, "sprites", introduction) as model, gr.Row():
        paths = gr.State()
        with widgets.create_controls_column():
            model.render()
            count = gr.Slider(1, 96, 24, step=1, label="Count")
            seed = widgets.create_seed_input()
            button = gr.Button("Generate", variant="primary")
            download = widgets.create_download_button()
            with gr.Group():
                source = gr.Image(
                    label="Vary this sprite",
                    type="filepath",
                    image_mode=None,
                    format="png",
                    sources=["upload"],
                    buttons=[],
                    height=170,
                    elem_classes="pixel-art",
                )
                strength = gr.Slider(0.1, 1, 0.5, step=0.05, label="Strength of the variations")
        with widgets.create_results_column():
            summary = gr.HTML()
            gallery = gr.Gallery(
                show_label=False,
                columns=6,
                height="auto",
                object_fit="contain",
                allow_preview=False,
                buttons=[],
                interactive=False,
                elem_classes=["pixel-art", "sprites"],
            )
    inputs, outputs = [model, count, seed, source, strength], [summary, gallery, paths, download]
    button.click(generate, inputs, outputs, show_progress_on=gallery)
    gallery.select(select_sprite, paths, source, show_progress="hidden").success(
        generate, inputs, outputs, show_progress_on=gallery
    )
