"""The calls that every task's client has."""

from typing import ClassVar

from google.protobuf.message import Message

from playsmith.channel import Channel
from playsmith.datasets import Dataset, ProgressCallback, ignore_progress
from playsmith.errors import InvalidInputError
from playsmith.jobs import JobsClient
from playsmith.v1 import jobs_pb2
from playsmith.v1.jobs_pb2 import Job, JobRequest


def check_seed(seed: int) -> int:
    if not 0 <= seed < 2**63:
        raise InvalidInputError(f"seed must be between 0 and 2**63 - 1, not {seed}.")
    return seed


def check_count(name: str, count: int, minimum: int = 1) -> int:
    """Refuse what a uint32 field cannot hold. The server applies the call's own limit."""
    if not minimum <= count < 2**32:
        raise InvalidInputError(f"{name} must be between {minimum} and 2**32 - 1, not {count}.")
    return count


class TaskClient:
    task: ClassVar[str]

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._jobs = JobsClient(channel)

    def train_model(
        self,
        name: str,
        dataset: Dataset,
        *,
        architecture: str | None = None,
        options: Message | None = None,
        max_minutes: float | None = None,
        base_model: str | None = None,
        seed: int = 0,
        on_progress: ProgressCallback = ignore_progress,
    ) -> Job:
        """Train a new version of `name` on the result of the task's `build_dataset`.

        The returned job holds the version's reference in `model` and its validation `metrics`.
        """
        request = JobRequest(
            kind=jobs_pb2.JOB_KIND_TRAINING,
            model=name,
            architecture=architecture or "",
            max_minutes=max_minutes or 0,
            base_model=base_model or "",
            seed=check_seed(seed),
        )
        return self._run_job(request, dataset, options, on_progress)

    def evaluate_model(
        self,
        model: str,
        dataset: Dataset,
        *,
        options: Message | None = None,
        seed: int = 0,
        on_progress: ProgressCallback = ignore_progress,
    ) -> Job:
        """Score `model` on `dataset`. The returned job holds `metrics` and `images`."""
        request = JobRequest(kind=jobs_pb2.JOB_KIND_EVALUATION, model=model, seed=check_seed(seed))
        return self._run_job(request, dataset, options, on_progress)

    def _run_job(
        self, request: JobRequest, dataset: Dataset, options: Message | None, on_progress: ProgressCallback
    ) -> Job:
        request.task = self.task
        if options is not None:
            request.options.Pack(options)
        return self._jobs.run_job(request, dataset, on_progress)
