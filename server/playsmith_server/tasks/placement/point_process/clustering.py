"""Weighted k-means."""

import numpy as np

from playsmith.arrays import Array

_RESTART_COUNT = 8
_ITERATION_COUNT = 20


def cluster_rows(rows: Array, weights: Array, cluster_count: int, random: np.random.Generator) -> Array:
    """Return each row's cluster index."""
    if len(rows) <= cluster_count:
        return np.arange(len(rows))
    results = []
    for _ in range(_RESTART_COUNT):
        centers = random.choice(rows, cluster_count, replace=False, p=weights / weights.sum())
        for _ in range(_ITERATION_COUNT):
            distances = (centers**2).sum(axis=1) - 2 * rows @ centers.T
            labels = distances.argmin(axis=1)
            centers = compute_centers(rows, weights, labels, cluster_count)
        results.append((weights @ distances.min(axis=1), labels))
    return min(results, key=lambda result: result[0])[1]


def compute_centers(rows: Array, weights: Array, labels: Array, cluster_count: int) -> Array:
    """An empty cluster's centre is the origin."""
    memberships = (labels == np.arange(cluster_count)[:, None]) * weights
    return memberships @ rows / np.maximum(memberships.sum(axis=1, keepdims=True), 1)
