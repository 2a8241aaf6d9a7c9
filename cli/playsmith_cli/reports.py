"""Prints the results of training and evaluation."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from playsmith_cli.options import check_outputs
from playsmith_cli.terminal import print_table, print_warnings

if TYPE_CHECKING:
    from playsmith.v1.common_pb2 import Metric
    from playsmith.v1.jobs_pb2 import Job


def tabulate_metrics(metrics: Sequence[Metric]) -> tuple[Sequence[str], Iterator[Sequence[str]]]:
    """Return a header, and a row for each metric."""
    baselines = sorted({name for metric in metrics for name in metric.baselines})
    rows = (
        (
            metric.name,
            f"{metric.value:.3f}",
            *(f"{metric.baselines[name]:.3f}" if name in metric.baselines else "" for name in baselines),
            metric.description,
        )
        for metric in metrics
    )
    return ("metric", "model", *baselines, "meaning"), rows


def print_metrics(metrics: Sequence[Metric]) -> None:
    print_table(*tabulate_metrics(metrics))


def report_training(job: Job) -> None:
    print_warnings(job.warnings)
    print(f"Trained {job.model}. On data held out from training:")
    print_metrics(job.metrics)


def report_evaluation(job: Job, as_json: bool, image_directory: Path | None, force: bool) -> None:
    """The JSON form has a key per metric, and `baselines` with the same keys for each baseline."""
    from playsmith.files import write_file

    print_warnings(job.warnings)
    if as_json:
        baselines: dict[str, dict[str, float | None]] = {}
        for metric in job.metrics:
            for name, value in metric.baselines.items():
                baselines.setdefault(name, {})[metric.name] = _encode_number(value)
        values = {metric.name: _encode_number(metric.value) for metric in job.metrics}
        print(json.dumps({"model": job.model, **values, "baselines": baselines}))
    else:
        # Metrics named KIND/GROUP/METRIC are breakdowns, which their task prints in a table of its own.
        print_metrics([metric for metric in job.metrics if "/" not in metric.name])
    if image_directory:
        contents = {image_directory / Path(name).name: content for name, content in job.images.items()}
        check_outputs(*contents, force=force)
        for path, content in contents.items():
            write_file(path, content)


def _encode_number(value: float) -> float | None:
    return value if math.isfinite(value) else None
