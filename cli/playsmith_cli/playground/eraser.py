"""The tab that erases the mobs of a screenshot."""

from pathlib import Path
from typing import Any

import gradio as gr

import playsmith
from playsmith.eraser import read_frame
from playsmith.images import write_png
from playsmith_cli.playground import widgets

_MASK_COLOR = (255, 0, 160)


def add_tab(client: playsmith.Client) -> None:
    @widgets.report_errors
    def erase_mobs(model: str, path: str | None) -> tuple[Any, ...]:
        source = Path(widgets.require_value(path, "Upload a screenshot first."))
        frame = read_frame(source)
        erasure = client.eraser.compute_erasure(model, frame)
        output = widgets.create_result_directory() / f"{source.stem}-erased.png"
        write_png(output, erasure.image)
        overlay = frame[..., :3].copy()
        overlay[erasure.mask] = (overlay[erasure.mask] + _MASK_COLOR) // 2
        text = f"Replaced {erasure.mask.mean():.1%} of the pixels." if erasure.mask.any() else "Found no mob."
        return widgets.format_summary(text), (frame, erasure.image), overlay, widgets.offer_download(output)

    introduction = "Remove the mobs from a screenshot. Every other pixel stays as it is."
    with widgets.open_task_tab(client, "eraser", introduction) as model, gr.Row():
        with widgets.create_controls_column():
            model.render()
            screenshot = gr.File(label="Screenshot", file_types=["image"], height=150)
            button = gr.Button("Erase", variant="primary")
            download = widgets.create_download_button()
            overlay = gr.Image(
                label="Replaced pixels", format="png", interactive=False, buttons=["fullscreen"]
            )
        with widgets.create_results_column():
            summary = gr.HTML()
            comparison = gr.ImageSlider(
                label="Before and after", format="png", interactive=False, max_height=640
            )
    outputs = [summary, comparison, overlay, download]
    gr.on(
        [screenshot.upload, button.click],
        erase_mobs,
        [model, screenshot],
        outputs,
        show_progress_on=comparison,
    )
