"""The tab that follows training and evaluation jobs."""

import html

import gradio as gr

import playsmith
from playsmith.v1.jobs_pb2 import JOB_STATE_RUNNING, Job
from playsmith_cli.jobs import describe_kind, describe_state
from playsmith_cli.playground import widgets

_REFRESH_SECONDS = 1.5
_MAX_JOB_COUNT = 50


def add_tab(client: playsmith.Client) -> None:
    def describe_jobs() -> str:
        try:
            jobs = client.jobs.list_jobs()[::-1][:_MAX_JOB_COUNT]
        except playsmith.PlaysmithError as error:  # A notification would repeat with each refresh.
            return widgets.format_summary(str(error))
        if not jobs:
            return (
                '<p class="hint">There is no job yet. While <code>playsmith serve</code> runs, every '
                "<code>train</code> and <code>evaluate</code> command appears here.</p>"
            )
        rows = (
            (
                f"{job.creation_time.ToDatetime():%Y-%m-%d %H:%M}",
                job.id,
                job.task,
                describe_kind(job),
                job.model,
                describe_state(job),
            )
            for job in jobs
        )
        progress_bars = "".join(_format_progress(job) for job in jobs if job.state == JOB_STATE_RUNNING)
        return progress_bars + widgets.format_table(
            ("created (UTC)", "id", "task", "kind", "model", "state"), rows
        )

    def toggle_timer(event: gr.SelectData) -> gr.Timer:
        return gr.Timer(_REFRESH_SECONDS, active=event.value == tab.label)

    with gr.Tab("Jobs") as tab:
        listing = gr.HTML()
    timer = gr.Timer(_REFRESH_SECONDS, active=False)
    tab.parent.select(toggle_timer, outputs=timer, show_progress="hidden")
    gr.on([tab.select, timer.tick], describe_jobs, outputs=listing, show_progress="hidden")


def _format_progress(job: Job) -> str:
    losses = (f"{name} {value:.3f}" for name, value in sorted(job.progress.values.items()))
    label = html.escape(", ".join((f"{job.model}: {job.progress.stage}", *losses)))
    return f'<label class="job">{label}<progress value="{job.progress.fraction:.3f}"></progress></label>'
