"""The controls and result displays that the tabs share."""

import contextlib
import functools
import html
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import gradio as gr

import playsmith
from playsmith.datasets import ProgressCallback
from playsmith.errors import InvalidInputError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_MAX_RANDOM_SEED = 1_000_000


def report_errors(handler: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Show the SDK's errors on the page, as text: Gradio would render them as HTML."""

    @functools.wraps(handler)
    def run_handler(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            return handler(*arguments, **keywords)
        except (playsmith.PlaysmithError, OSError) as error:
            raise gr.Error(_format_message(str(error)), duration=20, print_exception=False) from None

    return run_handler


def show_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        gr.Warning(_format_message(message))


def _format_message(message: str) -> str:
    """Escape `message`, and reduce the paths of uploads to the names that the user knows."""
    for directory in Path(os.environ["GRADIO_TEMP_DIR"]).iterdir():
        message = message.replace(f"{directory}{os.sep}", "")
    return html.escape(message)


def require_value(value: Result | None, instruction: str) -> Result:
    if not value:
        raise InvalidInputError(instruction)
    return value


def create_progress_callback() -> ProgressCallback:
    progress = gr.Progress()

    def report_progress(stage: str, fraction: float) -> None:
        progress(fraction, stage)

    return report_progress


@contextlib.contextmanager
def open_task_tab(client: playsmith.Client, task: str, introduction: str) -> Iterator[gr.Dropdown]:
    """Yield a dropdown of the task's models, to `render()` in the tab. With none, the tab shows a hint."""
    with gr.Tab(task.capitalize()) as tab:
        gr.HTML(f"<p>{introduction}</p>", elem_classes="introduction")
        hint = gr.HTML(
            f'<p class="hint">There is no {task} model yet. Train one with '
            f"<code>playsmith {task} train DATA --name MODEL</code>, then open this tab again.</p>",
            visible=False,
        )
        dropdown = gr.Dropdown([], label="Model", filterable=False, interactive=True, render=False)
        with gr.Column() as content:
            yield dropdown

    @report_errors
    def list_models(selected_name: str | None) -> tuple[Any, ...]:
        names = [model.name for model in client.models.list_models() if model.task == task]
        value = selected_name if selected_name in names else next(iter(names), None)
        return (
            gr.update(choices=names, value=value),
            gr.update(visible=not names),
            gr.update(visible=bool(names)),
        )

    tab.select(list_models, dropdown, [dropdown, hint, content], show_progress="hidden")


def create_controls_column() -> gr.Column:
    return gr.Column(scale=1, min_width=280)


def create_results_column() -> gr.Column:
    return gr.Column(scale=3)


def create_seed_input() -> gr.Textbox:
    return gr.Textbox(label="Seed", placeholder="Random", max_lines=1)


def choose_seed(text: str) -> int:
    """Return the typed seed, or a random one that is short enough to retype."""
    if not (digits := text.strip()):
        return secrets.randbelow(_MAX_RANDOM_SEED)
    if not digits.isdecimal() or len(digits) > 18:
        raise InvalidInputError(f"The seed must be a whole number of at most 18 digits, not {text[:40]!r}.")
    return int(digits)


def create_temperature_slider() -> gr.Slider:
    return gr.Slider(0.2, 2, 1, step=0.05, label="Temperature", info="Lower is more typical.")


def create_download_button() -> gr.DownloadButton:
    return gr.DownloadButton(interactive=False)


def create_result_directory() -> Path:
    return Path(tempfile.mkdtemp(dir=os.environ["GRADIO_TEMP_DIR"]))


def offer_download(path: Path) -> gr.DownloadButton:
    """Return the update of a download button. A directory is offered as a zip archive."""
    if path.is_dir():
        path = Path(shutil.make_archive(str(path), "zip", path))
    return gr.DownloadButton(f"Download {path.name}", str(path), interactive=True)


def gather_uploads(paths: Iterable[str]) -> Path:
    """Copy uploaded files, which each have a directory of their own, into one directory."""
    directory = create_result_directory()
    for path in paths:
        shutil.copy(path, directory)
    return directory


def format_summary(text: str) -> str:
    return f'<p class="summary">{html.escape(text)}</p>'


def format_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    def format_row(tag: str, cells: Iterable[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    body = "".join(format_row("td", row) for row in rows)
    return f'<table class="listing"><thead>{format_row("th", header)}</thead><tbody>{body}</tbody></table>'
