"""The expected number of objects in a cell, given the terrain alone."""

from typing import NamedTuple

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.placement.point_process.features import FEATURE_COUNT, FEATURE_MASKS
from playsmith_server.tasks.placement.point_process.tiles import TILE_SIZE

INPUT_COUNT = FEATURE_COUNT + len(FEATURE_MASKS)
FOLD_COUNT = 4
# The fold of each cell is the quadrant of its tile, since adjacent cells are correlated.
CELL_FOLDS = np.arange(FOLD_COUNT).reshape(2, 2).repeat(TILE_SIZE // 2, axis=0).repeat(TILE_SIZE // 2, axis=1)


class FeatureScaler(NamedTuple):
    mean: Array
    deviation: Array

    def standardize(self, features: Array) -> Array:
        """Missing features become the mean."""
        standardized = ((features - self.mean) / self.deviation).clip(-5, 5)
        standardized[np.isnan(standardized)] = 0
        return standardized


class IntensityEnsemble(NamedTuple):
    """One multilayer perceptron per fold. Each array starts with the fold axis."""

    input_weights: Array
    input_biases: Array
    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    output_biases: Array

    def compute_layers(self, inputs: Array) -> tuple[Array, Array, Array]:
        """Return both hidden layers and the log intensity."""
        first = np.maximum(inputs @ self.input_weights + self.input_biases, 0)
        second = np.maximum(first @ self.hidden_weights + self.hidden_biases, 0)
        return first, second, (second @ self.output_weights + self.output_biases).clip(-30, 6)

    def predict_intensity(self, features: Array, feature_set: int) -> Array:
        """Map standardised features (cell, feature) to each member's intensity (fold, cell, group)."""
        return np.exp(self.compute_layers(encode_inputs(features, feature_set))[-1])


def encode_inputs(features: Array, feature_sets: Array | int) -> Array:
    """Zero the features outside each row's set, and append which set that is."""
    inputs = np.empty((*features.shape[:-1], INPUT_COUNT), np.float32)
    inputs[..., :FEATURE_COUNT] = features * FEATURE_MASKS[feature_sets]
    inputs[..., FEATURE_COUNT:] = np.eye(len(FEATURE_MASKS))[feature_sets]
    return inputs
