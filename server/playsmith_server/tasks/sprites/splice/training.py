"""Calibrates how far splicing departs from the training sprites."""

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.sprites.splice.model import SpliceModel
from playsmith_server.training.context import TrainingContext

_DEFAULT_MINUTES = 2
_SAMPLE_COUNT = 120
_MAX_TOLERANCE = 0.12


def fit_weights(corpus_weights: dict[str, Array], context: TrainingContext) -> dict[str, Array]:
    """Find, by stochastic approximation, the tolerance at which the mean excess similarity is zero."""
    model = SpliceModel(corpus_weights | {"iou_tolerance": np.zeros(1)})
    random = np.random.default_rng(context.seed)
    for step in range(_SAMPLE_COUNT):
        context.report_progress("Calibrating novelty", step / _SAMPLE_COUNT)
        if context.get_remaining_seconds(_DEFAULT_MINUTES) <= 0:
            break
        tolerance = model.iou_tolerance - 2.5 / (step + 10) * model.measure_iou_excess(random)
        model.iou_tolerance = float(np.clip(tolerance, -_MAX_TOLERANCE, _MAX_TOLERANCE))
        context.record_values("Calibrating novelty", step, {"iou_tolerance": model.iou_tolerance})
    return {"iou_tolerance": np.array([model.iou_tolerance])}
