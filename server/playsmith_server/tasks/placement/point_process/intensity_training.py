"""Fits the intensity ensemble.

The networks are so small that importing torch takes longer than training them, so the gradients are explicit.
"""

import itertools
import math

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith_server.tasks.placement.point_process import features
from playsmith_server.tasks.placement.point_process.intensity import (
    CELL_FOLDS,
    FOLD_COUNT,
    INPUT_COUNT,
    IntensityEnsemble,
    encode_inputs,
)
from playsmith_server.tasks.placement.point_process.training_area import TrainingArea
from playsmith_server.training.context import TrainingContext

_HIDDEN_SIZE = 48
_STEP_COUNT = 700
_MIN_STEP_COUNT = 100
# The rows of a batch, by feature set.
_BATCH_SIZES = (176, 32, 48)
_INPUT_NOISE = 0.55
_LEARNING_RATE = 0.008
_WEIGHT_DECAY = 0.1
_PREDICTION_BATCH_SIZE = 512


def fit_intensity(
    area: TrainingArea, context: TrainingContext, random: np.random.Generator
) -> tuple[IntensityEnsemble, Array, Array]:
    """Return the ensemble, its scale by feature set and group, and its scaled out-of-fold intensity.

    That intensity has shape (feature set, tile, group, x, z). Later stages are calibrated on it, because
    in-sample predictions are overconfident.
    """
    counts = np.moveaxis(area.counts, 1, -1)[area.is_finished]
    folds = np.broadcast_to(CELL_FOLDS, area.is_finished.shape)[area.is_finished]
    if not np.ptp(folds):
        raise InvalidInputError("The finished region is too small to learn from. Finish a larger area.")
    ensemble = _train_ensemble(area.features, counts, folds, context, random)

    predictions = np.empty((len(_BATCH_SIZES), *counts.shape), np.float32)
    for fold in range(FOLD_COUNT):
        member = IntensityEnsemble(*(array[fold] for array in ensemble))
        rows = np.flatnonzero(folds == fold)
        for batch in np.array_split(rows, len(rows) // _PREDICTION_BATCH_SIZE + 1):
            for feature_set, set_predictions in enumerate(predictions):
                set_predictions[batch] = member.predict_intensity(area.features[batch], feature_set)
    scales = (counts.sum(axis=0, dtype=float) / predictions.sum(axis=1, dtype=float)).astype(np.float32)
    intensity = np.zeros((len(predictions), *area.counts.shape), np.float32)
    np.moveaxis(intensity, 2, -1)[:, area.is_finished] = predictions * scales[:, None]
    return ensemble, scales, intensity


def _train_ensemble(
    inputs: Array, counts: Array, folds: Array, context: TrainingContext, random: np.random.Generator
) -> IntensityEnsemble:
    """Minimise the Poisson loss with AdamW. Each member omits its own fold."""
    sizes = itertools.pairwise((INPUT_COUNT, _HIDDEN_SIZE, _HIDDEN_SIZE, counts.shape[1]))
    shapes = [(FOLD_COUNT, rows, columns) for fan_in, columns in sizes for rows in (fan_in, 1)]
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    parameters, gradient, first_moment, second_moment = np.zeros((4, ends[-1]), np.float32)
    ensemble, gradients = (
        IntensityEnsemble(*map(np.reshape, np.split(flat, ends[:-1]), shapes))
        for flat in (parameters, gradient)
    )
    for weights in ensemble[::2]:
        weights[:] = random.uniform(-1, 1, weights.shape) / weights.shape[1] ** 0.5
    ensemble.output_biases[:] = np.log(counts.mean(axis=0))
    initial_biases = parameters.copy()
    initial_biases[: ends[-2]] = 0

    # Most cells are empty, so occupied ones are oversampled and weighted down to match.
    totals = counts.sum(axis=1, dtype=float)
    priorities = 1 + totals / totals.mean()
    loss_weights = (priorities.mean() / priorities)[:, None].astype(np.float32)
    feature_sets = np.repeat(range(len(_BATCH_SIZES)), _BATCH_SIZES)
    fold_priorities = (priorities * (folds != fold) for fold in range(FOLD_COUNT))
    batch_shape = (_STEP_COUNT, len(feature_sets))
    batches = np.stack(
        [random.choice(len(folds), batch_shape, p=row / row.sum()) for row in fold_priorities], 1
    )
    # Slices of one pool are random enough, and far cheaper than new noise.
    noise = _INPUT_NOISE * random.standard_normal((FOLD_COUNT, 4096, features.FEATURE_COUNT), np.float32)

    for step, batch in enumerate(batches):
        context.report_progress("Learning the terrain", step / _STEP_COUNT)
        if step >= _MIN_STEP_COUNT and context.get_remaining_seconds(default_minutes=60) < 0:
            break
        start = random.integers(noise.shape[1] - len(feature_sets))
        batch_inputs = encode_inputs(
            inputs[batch] + noise[:, start : start + len(feature_sets)], feature_sets
        )
        *hidden_layers, outputs = ensemble.compute_layers(batch_inputs)
        errors = (np.exp(outputs) - counts[batch]) * loss_weights[batch]
        for layer, activations in reversed(list(enumerate([batch_inputs, *hidden_layers]))):
            gradients[2 * layer][:] = activations.swapaxes(1, 2) @ errors
            gradients[2 * layer + 1][:] = np.ones((1, len(feature_sets)), np.float32) @ errors
            if layer:
                errors = (errors @ ensemble[2 * layer].swapaxes(1, 2)) * (activations > 0)

        # The offset keeps the moments of inactive units from becoming denormal, which is slow.
        first_moment += 0.1 * (gradient - first_moment) + 1e-20
        second_moment += 0.01 * (gradient**2 - second_moment) + 1e-18
        rate = _LEARNING_RATE * min((step + 1) / 15, 1 - step / _STEP_COUNT)
        update = first_moment / np.sqrt(second_moment / (1 - 0.99 ** (step + 1)))
        parameters -= rate * (update + _WEIGHT_DECAY * (parameters - initial_biases))
    return ensemble
