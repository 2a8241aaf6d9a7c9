"""Scores generated levels and restored holes."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playsmith.arrays import Array
from playsmith.v1.common_pb2 import Metric
from playsmith.v1.levels_pb2 import Constraints
from playsmith_server.tasks.levels.draft import Draft
from playsmith_server.tasks.levels.generation import solve_draft
from playsmith_server.tasks.levels.geometry import Box
from playsmith_server.tasks.levels.model import LevelModel

if TYPE_CHECKING:
    from playsmith_server.tasks.levels.vae import VaeModel

MODEL = "model"
_PSEUDO_COUNT = 1e-5


def create_metric(name: str, description: str, values: Mapping[str, float]) -> Metric:
    """`values` holds the model's under MODEL, and one for each baseline."""
    baselines = {method: value for method, value in values.items() if method != MODEL}
    return Metric(name=name, description=description, value=values[MODEL], baselines=baselines)


def count_patterns(levels: Sequence[Array], side: int) -> tuple[Array, Array]:
    """Return a 64-bit hash of each distinct `side` x `side` window, and how often it occurs."""
    multipliers = np.random.default_rng(0).integers(2**64, size=(side, side), dtype=np.uint64)
    hashes = [
        np.einsum(
            "yxij,ij->yx", sliding_window_view(level.astype(np.uint64), (side, side)), multipliers
        ).ravel()
        for level in levels
        if min(level.shape) >= side
    ]
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *hashes]), return_counts=True)


def compute_pattern_kl(first: tuple[Array, Array], second: tuple[Array, Array]) -> float:
    """Return the mean of both KL divergences between two results of `count_patterns`."""
    patterns = np.union1d(first[0], second[0])
    counts = np.full((2, len(patterns)), _PSEUDO_COUNT)
    for row, (hashes, hash_counts) in zip(counts, (first, second), strict=True):
        row[np.searchsorted(patterns, hashes)] += hash_counts
    p, q = counts / counts.sum(axis=1, keepdims=True)
    return float((p - q) @ np.log(p / q) / 2)


def restore_hole(model: LevelModel, draft: Draft, box: Box) -> Array:
    """Mask `box` and return its greedy completion, as `CompleteGrid` gives it."""
    return solve_draft(model, draft.mask_cells(box), Constraints(), 0, np.random.default_rng(0))[box]


def create_hole_metrics(truth: Array, predictions: Mapping[str, Array], majority: int) -> list[Metric]:
    predictions = {**predictions, "majority": np.full_like(truth, majority)}

    def measure_accuracy(is_scored: Array) -> dict[str, float]:
        return {
            method: float(np.count_nonzero((prediction == truth) & is_scored) / max(is_scored.sum(), 1))
            for method, prediction in predictions.items()
        }

    return [
        create_metric(
            "hole_accuracy",
            "Share of the cells of 4x4 holes that are restored; higher is better",
            measure_accuracy(np.ones(truth.shape, bool)),
        ),
        create_metric(
            "hole_minority_accuracy",
            "The same, where the true tile is not the commonest one",
            measure_accuracy(truth != majority),
        ),
    ]


def create_reconstruction_metric(model: "VaeModel", drafts: Sequence[Draft]) -> Metric:
    truth = np.array([draft.tiles for draft in drafts])
    decoded = np.array([model.decode_latent(model.encode_draft(draft)).argmax(axis=-1) for draft in drafts])
    return create_metric(
        "reconstruction_accuracy",
        "Share of cells that survive encoding and decoding; higher is better",
        {MODEL: np.mean(decoded == truth), "majority": np.mean(truth == model.corpus.background)},
    )


def measure_sets(
    sets: Mapping[str, Sequence[Sequence[Array]]], measure: Callable[[Sequence[Array]], float]
) -> dict[str, float]:
    """Return, for each method, the mean of `measure` over its sets of levels."""
    return {method: float(np.mean(list(map(measure, level_sets)))) for method, level_sets in sets.items()}
