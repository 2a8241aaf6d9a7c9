"""Calibrates density by hiding squares of the training area and predicting them from the rest."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.optimize

from playsmith.arrays import Array
from playsmith_server.tasks.placement.point_process.density import (
    BLOCK_SIZE,
    CONTEXT_FEATURE_COUNT,
    DensityCalibration,
    apply_context,
    compute_context_features,
    sum_by_block,
)
from playsmith_server.tasks.placement.point_process.tiles import TileGrid
from playsmith_server.tasks.placement.point_process.training_area import TrainingArea

_SQUARE_SIZES = (8, 16)
_MAX_FITTING_CELLS = 100_000
# A larger area is calibrated on an even sample of its tiles, each with its whole context.
_MAX_CALIBRATION_TILES = 1000
_SHARED_PENALTY, _GROUP_PENALTY = 3, 30
_KNOT_COUNT = 64
# Noise breaks the ties between ranks. Where the terrain explains little, it provides the variation itself.
_NOISE_LEVEL_RANGE, _MIN_LOG_DEVIATION = (0.08, 0.4), 0.6
_MIN_NOISY_SAMPLES = 16_000
_TILE_BATCH_SIZE = 8


def fit_density(
    area: TrainingArea, intensity: Array, intensity_scales: Array, random: np.random.Generator
) -> DensityCalibration:
    """`intensity` is out-of-fold, with shape (feature set, tile, group, x, z)."""
    stride = math.ceil(len(area.keys) / _MAX_CALIBRATION_TILES)
    # The less a feature set explains, the more it leaves to the context.
    weights = np.array([_fit_context_weights(area, item, stride, random) for item in intensity])
    finished_shares = sum_by_block(area.is_finished) / BLOCK_SIZE**2
    counts = _select_cells(sum_by_block(area.counts), finished_shares > 0)
    finished_shares = finished_shares[::stride]
    blocks = finished_shares > 0
    mappings = []
    for terrain_intensity, set_weights in zip(intensity, weights, strict=True):
        held_out = [
            predict_held_out(
                area, terrain_intensity, set_weights, draw_checkerboard(area, size, random), stride
            )
            for size in _SQUARE_SIZES
        ]
        for predictions in ([terrain_intensity[::stride]], held_out):
            sums = np.stack([_select_cells(sum_by_block(item), blocks) for item in predictions], axis=1)
            mappings += [
                _fit_mapping(*rows, finished_shares[blocks], random)
                for rows in zip(sums, counts, strict=True)
            ]
    shape = (len(intensity), 2, len(counts))
    noise_levels, intensity_knots, count_knots = (
        np.reshape(items, (*shape, -1)) for items in zip(*mappings, strict=True)
    )
    root_scales = area.counts.sum(axis=(0, 2, 3)) / np.sqrt(intensity).sum(axis=(1, 3, 4))
    return DensityCalibration(
        intensity_scales, root_scales, weights, noise_levels[..., 0], intensity_knots, count_knots
    )


def _fit_mapping(
    sums: Array, counts: Array, finished_shares: Array, random: np.random.Generator
) -> tuple[float, Array, Array]:
    """Return one group's noise level and knots. `sums` has a row of block intensities per prediction."""
    variance = np.log(sums / finished_shares + 1e-12).var()
    # With few examples, the ranking is uncertain.
    min_noise_level = np.clip(2.5 / counts.sum() ** 0.5, *_NOISE_LEVEL_RANGE)
    noise_level = max(min_noise_level**2, _MIN_LOG_DEVIATION**2 - variance) ** 0.5
    samples = np.tile(sums.ravel(), _MIN_NOISY_SAMPLES // sums.size + 1)
    samples = np.sort(samples * random.lognormal(0, noise_level, len(samples)))
    # Denser towards the top, where the objects are.
    quantiles = 1 - np.geomspace(1, 0.5 / len(counts), _KNOT_COUNT)
    intensity_knots, count_knots = (
        item[(quantiles * len(item)).astype(int)] for item in (samples, np.sort(counts))
    )
    return (
        noise_level,
        intensity_knots,
        count_knots * counts.mean() / np.interp(samples, intensity_knots, count_knots).mean(),
    )


def draw_checkerboard(area: TrainingArea, square_size: int, random: np.random.Generator) -> Array:
    """Return the finished cells on one colour of a randomly offset checkerboard."""
    is_selected = np.zeros_like(area.is_finished)
    cells = area.list_cells(area.is_finished) + random.integers(2 * square_size, size=2)
    is_selected[area.is_finished] = (cells // square_size).sum(axis=1) % 2
    return is_selected


def predict_held_out(
    area: TrainingArea, intensity: Array, weights: Array, checkerboard: Array, stride: int = 1
) -> Array:
    """Predict each colour of the checkerboard with the other as its context, on every `stride`th tile."""
    result = np.zeros_like(intensity)
    for is_hidden in (checkerboard, ~checkerboard):
        for batch, features in _iterate_context_features(area, intensity, is_hidden, stride):
            result[batch] += apply_context(intensity[batch], features, weights) * is_hidden[batch, None]
    return result[::stride]


def _fit_context_weights(
    area: TrainingArea, intensity: Array, stride: int, random: np.random.Generator
) -> Array:
    """Poisson regression, with weights that are the sum of a shared and a per-group part."""
    keep_probability = _MAX_FITTING_CELLS / (len(_SQUARE_SIZES) * area.is_finished[::stride].sum())
    samples = []
    checkerboards = [draw_checkerboard(area, size, random) for size in _SQUARE_SIZES]
    for is_hidden in (*checkerboards, *(area.is_finished & ~item for item in checkerboards)):
        is_sampled = is_hidden & (random.random(is_hidden.shape) < keep_probability)
        for batch, batch_features in _iterate_context_features(area, intensity, is_hidden, stride):
            arrays = (batch_features, intensity[batch], area.counts[batch])
            samples.append([_select_cells(array, is_sampled[batch]) for array in arrays])
    features, offsets, counts = (np.concatenate(arrays, axis=1) for arrays in zip(*samples, strict=True))
    # The intercept absorbs a bias of the totals, which quantile mapping corrects later.
    features = np.concatenate([features, np.ones_like(features[..., :1])], axis=-1)
    shape = (1 + len(counts), CONTEXT_FEATURE_COUNT + 1)
    penalties = np.array([_SHARED_PENALTY] + [_GROUP_PENALTY] * len(counts))[:, None]
    repetition_count = len(_SQUARE_SIZES)

    def compute_loss(flat_parameters: Array) -> tuple[float, Array]:
        parameters = flat_parameters.reshape(shape)
        weights = (parameters[0] + parameters[1:]).astype(np.float32)
        exponents = np.minimum((features @ weights[..., None])[..., 0], 20)
        rates = offsets * np.exp(exponents)
        loss = (rates - counts * exponents).sum(dtype=float) / repetition_count
        gradients = ((rates - counts)[:, None] @ features)[:, 0] / repetition_count
        gradients = np.vstack([gradients.sum(axis=0), gradients]) + 2 * penalties * parameters
        return loss + (penalties * parameters**2).sum(), gradients.ravel()

    result = scipy.optimize.minimize(
        compute_loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 20}
    )
    parameters = result.x.reshape(shape)[:, :-1]
    return (parameters[0] + parameters[1:]).astype(np.float32)


def _iterate_context_features(
    area: TrainingArea, intensity: Array, is_hidden: Array, stride: int
) -> Iterator[tuple[slice, Array]]:
    channels = np.concatenate([area.counts, intensity], axis=1) * ~is_hidden[:, None]
    grid = TileGrid(channels.shape[1])
    grid.write_tiles(area.keys, channels)
    for start in range(0, len(area.keys), _TILE_BATCH_SIZE * stride):
        batch = slice(start, start + _TILE_BATCH_SIZE * stride, stride)
        yield batch, compute_context_features(grid.read_windows(area.keys[batch]))


def _select_cells(values: Array, mask: Array) -> Array:
    """Map (tile, group, x, z, ...) to (group, cell, ...)."""
    return values.swapaxes(0, 1)[:, mask]
