"""Divides ground colours into materials, since designers paint with a few meaningful textures."""

from typing import NamedTuple

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.placement.point_process.clustering import cluster_rows, compute_centers
from playsmith_server.tasks.placement.point_process.paint import find_dominant_hue

MATERIAL_COUNT = 16

# From log RGB to brightness and two colour opponents.
_OPPONENT_MATRIX = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0, 1, -1]], np.float32)
_MAX_SAMPLED_CELLS = 4096
# Smaller differences between opponent colours are noise.
_MIN_BANDWIDTH = 0.02


def convert_to_opponents(colors: Array) -> Array:
    """`colors` has shape (tile, RGB, ...), with values from 0 to 255."""
    log_colors = np.log(colors / 255 + 0.03)
    return (_OPPONENT_MATRIX @ log_colors.reshape(len(colors), 3, -1)).reshape(colors.shape)


class MaterialTable(NamedTuple):
    """A Gaussian mixture over opponent colours, as the coefficients of its softmax."""

    # With shapes (material, 3) and (material, 1).
    weights: Array
    biases: Array
    # Of the training terrain, or NaN.
    dominant_hue: Array

    def compute_shares(self, opponents: Array) -> Array:
        """Map (tile, 3, x, z) to each material's share of each cell, with shape (tile, material, x, z)."""
        logits = self.weights @ opponents.reshape(len(opponents), 3, -1) + self.biases
        # The floor avoids denormal shares, which are slow.
        shares = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -15))
        return (shares / shares.sum(axis=1, keepdims=True)).reshape(len(shares), -1, *opponents.shape[2:])


def fit_materials(colors: Array, random: np.random.Generator) -> MaterialTable:
    """`colors` has one RGB row per cell."""
    colors = random.choice(colors, min(len(colors), _MAX_SAMPLED_CELLS), replace=False)
    dominant_hue = find_dominant_hue(colors)
    colors, counts = np.unique(colors.round(), axis=0, return_counts=True)
    # The square root keeps one dominant texture from claiming most of the clusters.
    rows, weights = convert_to_opponents(colors), np.sqrt(counts)
    labels = cluster_rows(rows, weights, MATERIAL_COUNT, random)
    centers = compute_centers(rows, weights, labels, MATERIAL_COUNT)
    variance = max(np.average(((rows - centers[labels]) ** 2).sum(axis=1), weights=counts), _MIN_BANDWIDTH**2)
    centers = centers.astype(np.float32)
    biases = -0.5 * (centers**2).sum(axis=1, keepdims=True)
    return MaterialTable(centers / float(variance), biases / float(variance), dominant_hue)
