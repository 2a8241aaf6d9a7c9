"""Scores sets of silhouettes. Each metric is best when it is near the value of real sprites."""

from collections.abc import Mapping

import numpy as np

from playsmith.arrays import Array
from playsmith.v1.common_pb2 import Metric
from playsmith_server.tasks.sprites.silhouettes import NEAR_COPY_IOU, compute_ious, label_pieces

_DESCRIPTIONS = {
    "nearest_iou": "Mean overlap (IoU) with the most similar training silhouette",
    "nearest_iou_p10": "Its 10th percentile",
    "nearest_iou_p90": "Its 90th percentile",
    "near_copies": f"Share whose nearest IoU is at least {NEAR_COPY_IOU}",
    "one_piece": "Share whose silhouette is one connected region",
    "mutual_iou": "Mean IoU between two sprites; high means little variety",
    "coverage": "Mean share of the canvas that is filled",
}


def score_silhouettes(silhouettes: Array, training_silhouettes: Array) -> dict[str, float]:
    """`silhouettes` is (count, height, width). `training_silhouettes` is from `flatten_silhouettes`."""
    rows = silhouettes.reshape(len(silhouettes), -1).astype(np.float32)
    nearest_ious = compute_ious(rows, training_silhouettes).max(axis=1)
    values = (
        nearest_ious.mean(),
        *np.percentile(nearest_ious, (10, 90)),
        np.mean(nearest_ious >= NEAR_COPY_IOU),
        np.mean([label_pieces(silhouette)[1] == 1 for silhouette in silhouettes]),
        compute_ious(rows, rows)[np.triu_indices(len(rows), 1)].mean(),
        rows.mean(),
    )
    return dict(zip(_DESCRIPTIONS, map(float, values), strict=True))


def create_metrics(
    generated: Array, real: Array, training_silhouettes: Array, random: np.random.Generator
) -> list[Metric]:
    fill_rates = training_silhouettes.mean(axis=0).reshape(real.shape[1:])
    baselines: Mapping[str, Array] = {
        "real": real,
        "independent_pixels": random.random(real.shape) < fill_rates,
        "mean_blob": np.broadcast_to(fill_rates >= 0.5, real.shape),
    }
    scores = {
        method: score_silhouettes(silhouettes, training_silhouettes)
        for method, silhouettes in baselines.items()
    }
    return [
        Metric(
            name=name,
            value=value,
            baselines={method: score[name] for method, score in scores.items()},
            description=_DESCRIPTIONS[name],
        )
        for name, value in score_silhouettes(generated, training_silhouettes).items()
    ]
