"""Compares a model with Telea inpainting, and counts its false erasures."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from google.protobuf.message import Message

from playsmith.errors import InvalidInputError
from playsmith.images import Pixels
from playsmith.v1.common_pb2 import Metric
from playsmith_server.tasks.eraser.dataset import Sample, iterate_samples
from playsmith_server.tasks.eraser.loading import load_model
from playsmith_server.tasks.eraser.metrics import (
    MethodScores,
    create_metrics,
    find_true_mask,
    inpaint_with_telea,
)
from playsmith_server.tasks.eraser.model import EraserModel
from playsmith_server.tasks.eraser.plots import fit_cell, render_grid
from playsmith_server.training.context import Evaluation, EvaluationContext
from playsmith_server.training.dataset import UploadedDataset

_GRID_COLUMN_COUNT = 7
_FALSE_ERASURE_DESCRIPTIONS = {
    "altered_mob_free_percent": "Frames in without/ of which any pixel changes. Lower is better.",
    "altered_background_percent": "Backgrounds of which any pixel changes. Lower is better.",
}


def evaluate_model(dataset: UploadedDataset, options: Message, context: EvaluationContext) -> Evaluation:
    return score_model(
        load_model(context.model), iterate_samples(dataset, context, "Evaluating"), context.seed
    )


def score_model(model: EraserModel, samples: Iterable[Sample], seed: int) -> Evaluation:
    model_scores = MethodScores(lambda image, _: model.erase_mobs(image)[0])
    baselines = {"unchanged": MethodScores(lambda image, _: image), "telea": MethodScores(inpaint_with_telea)}
    alterations: dict[str, list[bool]] = defaultdict(list)
    random = np.random.default_rng(seed)
    # A uniform sample of the pairs: those with the lowest random keys.
    columns: list[tuple[float, list[Pixels]]] = []
    for sample in samples:
        is_altered = not np.array_equal(model.erase_mobs(sample.without_mobs)[0], sample.without_mobs)
        alterations["altered_mob_free_percent" if sample.is_pair else "altered_background_percent"].append(
            is_altered
        )
        if sample.mask.any():
            mask = find_true_mask(sample)
            output, _, telea_output = (
                scores.score_pair(sample, mask) for scores in (model_scores, *baselines.values())
            )
            images = (sample.with_mobs, output, telea_output, sample.without_mobs)
            columns.append((random.random(), list(map(fit_cell, images))))
            columns = sorted(columns, key=lambda column: column[0])[:_GRID_COLUMN_COUNT]
    if not columns:
        raise InvalidInputError(
            "No pair shows a mob. Check that the frames in with/ differ from those in without/."
        )
    metrics = create_metrics(model_scores, baselines) + [
        Metric(name=name, value=100 * np.mean(flags), description=_FALSE_ERASURE_DESCRIPTIONS[name])
        for name, flags in alterations.items()
    ]
    grid = render_grid(("input", "model", "Telea", "truth"), [images for _, images in columns])
    return Evaluation(metrics, {"samples.png": grid})
