"""The tab that lists the models, with their metrics and images."""

import base64
import html
from typing import Any

import gradio as gr

import playsmith
from playsmith.v1.models_pb2 import ModelInfo
from playsmith_cli.playground import widgets
from playsmith_cli.reports import tabulate_metrics

_NO_MODELS = (
    '<p class="hint">There is no model yet. <code>playsmith demo</code> trains one in a minute, and '
    "<code>playsmith TASK train</code> learns from your own files.</p>"
)


def add_tab(client: playsmith.Client) -> None:
    @widgets.report_errors
    def list_models(selected_name: str | None) -> Any:
        models = sorted(client.models.list_models(), key=lambda model: (model.task, model.name))
        names = [model.name for model in models]
        return gr.update(
            choices=[(f"{model.name} ({model.task})", model.name) for model in models],
            value=selected_name if selected_name in names else next(iter(names), None),
            visible=bool(names),
        )

    @widgets.report_errors
    def show_model(name: str | None) -> str:
        if not name:
            return _NO_MODELS
        model = client.models.get_model(name)
        figures = (
            _format_figure(
                file_name, b"".join(client.models.download_file(f"{name}@{model.version}", file_name))
            )
            for file_name in model.file_names
            if file_name.endswith(".png")
        )
        return _describe_model(model) + "".join(figures)

    with gr.Tab("Models") as tab, gr.Row():
        with widgets.create_controls_column():
            selection = gr.Radio([], label="Models", interactive=True, elem_classes="vertical-list")
        with widgets.create_results_column():
            description = gr.HTML()

    gr.on(
        [gr.context.Context.root_block.load, tab.select],
        list_models,
        selection,
        selection,
        show_progress="hidden",
    ).success(show_model, selection, description, show_progress="hidden")
    selection.input(show_model, selection, description, show_progress="hidden")


def _format_figure(file_name: str, png: bytes) -> str:
    image = f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}" alt="">'
    return f"<figure><figcaption>{html.escape(file_name)}</figcaption>{image}</figure>"


def _describe_model(model: ModelInfo) -> str:
    created = model.creation_time.ToDatetime().strftime("%Y-%m-%d %H:%M UTC")
    summary = widgets.format_summary(
        f"{model.name}@{model.version}: {model.task}, {model.architecture}, {created}"
    )
    summary += "<p>On data held out from training, beside simpler methods:</p>"
    return summary + widgets.format_table(*tabulate_metrics(model.metrics))
