"""Assembles the tabs into an application, and serves it."""

import socket
from pathlib import Path

import fastapi
import gradio as gr
import uvicorn
from starlette.types import ASGIApp

import playsmith
from playsmith_cli.playground import buildings, cards, eraser, jobs, levels, models, placement, sprites

_TAB_BUILDERS = (
    models.add_tab,
    placement.add_tab,
    buildings.add_tab,
    eraser.add_tab,
    levels.add_tab,
    sprites.add_tab,
    cards.add_tab,
    jobs.add_tab,
)
_MAX_UPLOAD_SIZE = "256mb"


def create_app(client: playsmith.Client) -> ASGIApp:
    with gr.Blocks(analytics_enabled=False, title="Playsmith") as blocks:
        gr.HTML("<h1>Playsmith</h1>", elem_id="title")
        with gr.Tabs():
            for add_tab in _TAB_BUILDERS:
                add_tab(client)
    theme = gr.themes.Default(
        primary_hue="emerald",
        neutral_hue="slate",
        font=[gr.themes.Font(name) for name in ("system-ui", "sans-serif")],
    ).set(body_text_color_subdued="*neutral_500")
    return gr.mount_gradio_app(
        fastapi.FastAPI(openapi_url=None),
        blocks,
        "/",
        server_name="127.0.0.1",
        theme=theme,
        css=Path(__file__).with_name("style.css").read_text(encoding="utf-8"),
        footer_links=[],
        max_file_size=_MAX_UPLOAD_SIZE,
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
    )


def serve_app(app: ASGIApp, listener: socket.socket) -> None:
    # An open page keeps its event streams open, so waiting for them would delay every exit.
    config = uvicorn.Config(app, log_level="critical", ws="none", timeout_graceful_shutdown=0)
    uvicorn.Server(config).run([listener])
