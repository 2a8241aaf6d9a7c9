"""`playsmith jobs`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from playsmith_cli.options import ConnectionFile, connect_client
from playsmith_cli.reports import print_metrics
from playsmith_cli.terminal import print_table, print_warnings, show_progress

if TYPE_CHECKING:
    from playsmith.v1.jobs_pb2 import Job

app = typer.Typer(name="jobs", help="Follow and cancel training and evaluation jobs.")

JobId = Annotated[str, typer.Argument(help="An id from `playsmith jobs list`.")]


@app.command("list")
def list_jobs(connection_file: ConnectionFile = None) -> None:
    """List jobs, oldest first."""
    with connect_client(connection_file) as client:
        jobs = client.jobs.list_jobs()
    rows = ((job.id, job.task, describe_kind(job), job.model, describe_state(job)) for job in jobs)
    print_table(("id", "task", "kind", "model", "state"), rows)


@app.command("watch")
def watch_job(job_id: JobId, connection_file: ConnectionFile = None) -> None:
    """Show a job's progress and then its result. Ctrl-C leaves the job running."""
    with connect_client(connection_file) as client, show_progress() as on_progress:
        job = client.jobs.wait_for_job(job_id, on_progress)
    print_warnings(job.warnings)
    print(f"Job {job.id} succeeded: {job.model}")
    print_metrics(job.metrics)


@app.command("cancel")
def cancel_job(job_id: JobId, connection_file: ConnectionFile = None) -> None:
    """Stop a job. It stores no model."""
    with connect_client(connection_file) as client:
        print(f"Job {job_id}: {describe_state(client.jobs.cancel_job(job_id))}")


@app.command("join")
def join_jobs() -> None:
    """Add this machine to the training jobs of a `serve --nodes` whose PLAYSMITH_HOME it shares."""
    from playsmith.files import get_home_directory
    from playsmith_server.training import launcher

    launcher.join_jobs(
        get_home_directory().resolve(), lambda job_id: print(f"Joined job {job_id}", flush=True)
    )


def describe_kind(job: Job) -> str:
    from playsmith.v1.jobs_pb2 import JobKind

    return JobKind.Name(job.kind).removeprefix("JOB_KIND_").lower()


def describe_state(job: Job) -> str:
    from playsmith.v1.jobs_pb2 import JOB_STATE_RUNNING, JobState

    state = JobState.Name(job.state).removeprefix("JOB_STATE_").lower()
    if job.state == JOB_STATE_RUNNING:
        return f"{state}: {job.progress.stage} {job.progress.fraction:.0%}"
    return f"{state}: {job.error.message}" if job.HasField("error") else state
