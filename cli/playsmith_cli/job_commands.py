"""What the `train` and `evaluate` commands of every task share: their options, and running the job.

A task's command declares only its own options, and a parameter of one of these classes:

    @app.command("train")
    @expand_job_options
    def train_model(sources: Sources, training: Training) -> None:
        training.run_job("sprites", lambda client, on_progress: build_dataset(sources, on_progress))
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import playsmith
from playsmith_cli import options
from playsmith_cli.reports import report_evaluation, report_training
from playsmith_cli.terminal import print_warnings, show_progress

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from playsmith.datasets import Dataset, ProgressCallback
    from playsmith.v1.jobs_pb2 import Job

    DatasetBuilder: TypeAlias = Callable[[playsmith.Client, ProgressCallback], Dataset]


@dataclass(frozen=True)
class Training:
    """The options of every `train` command."""

    name: options.ModelName
    architecture: options.Architecture = None
    max_minutes: options.MaxMinutes = None
    base_model: options.BaseModel = None
    seed: options.Seed = 0
    connection_file: options.ConnectionFile = None

    def run_job(self, task: str, build_dataset: DatasetBuilder, task_options: Message | None = None) -> None:
        """Train on the result of `build_dataset`, and print the metrics."""
        from playsmith.model_reference import check_model_name

        # Wrong names fail before the data is read.
        check_model_name(self.name)
        with options.connect_client(self.connection_file) as client, show_progress() as on_progress:
            if self.base_model:
                client.models.get_model(self.base_model)
            job = getattr(client, task).train_model(
                self.name,
                _print_dataset_warnings(build_dataset(client, on_progress)),
                architecture=self.architecture,
                options=task_options,
                max_minutes=self.max_minutes,
                base_model=self.base_model,
                seed=self.seed,
                on_progress=on_progress,
            )
        report_training(job)


@dataclass(frozen=True)
class Evaluation:
    """The options of every `evaluate` command."""

    model: options.Model
    as_json: options.Json = False
    image_directory: options.ImageDirectory = None
    seed: options.Seed = 0
    force: options.Force = False
    connection_file: options.ConnectionFile = None

    def run_job(self, task: str, build_dataset: DatasetBuilder, task_options: Message | None = None) -> Job:
        """Score the model on the result of `build_dataset`, print the metrics and write the images."""
        with options.connect_client(self.connection_file) as client, show_progress() as on_progress:
            info = client.models.get_model(self.model)
            if info.task != task:
                raise playsmith.InvalidInputError(
                    f"{self.model!r} is a {info.task} model, not a {task} model."
                )
            job = getattr(client, task).evaluate_model(
                self.model,
                _print_dataset_warnings(build_dataset(client, on_progress)),
                options=task_options,
                seed=self.seed,
                on_progress=on_progress,
            )
        report_evaluation(job, self.as_json, self.image_directory, self.force)
        return job


def expand_job_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of the command's `Training` or `Evaluation` parameter, in place of it."""
    parameters = list(inspect.signature(command, eval_str=True).parameters.values())
    index, group = next(
        item for item in enumerate(parameters) if item[1].annotation in (Training, Evaluation)
    )
    fields = _get_fields(group.annotation)

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        values = {field.name: arguments.pop(field.name) for field in fields}
        command(**arguments, **{group.name: group.annotation(**values)})

    # The required field keeps the parameter's position, which orders the arguments.
    expanded = [*parameters[:index], fields[0], *parameters[index + 1 :], *fields[1:]]
    run_command.__dict__["__signature__"] = inspect.Signature(expanded)
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return run_command


@functools.cache
def _get_fields(group: type) -> list[inspect.Parameter]:
    return list(inspect.signature(group, eval_str=True).parameters.values())


def _print_dataset_warnings(dataset: Dataset) -> Dataset:
    # Before the job starts, because what was skipped may be why it fails.
    print_warnings(dataset.warnings)
    dataset.warnings.clear()
    return dataset
