"""Turns the terrain's intensity into the density to sample from."""

from typing import NamedTuple, Self

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.placement.point_process.tiles import (
    TILE_SIZE,
    WINDOW_CENTER,
    apply_filter,
    create_gaussian_matrix,
)

# Calibration is done twice: for empty surroundings, and for finished ones.
WITHOUT_CONTEXT, WITH_CONTEXT = range(2)
CONTEXT_FEATURE_COUNT = 8

# Counts are calibrated in square blocks of this many cells.
BLOCK_SIZE = 4

_PRIOR_COUNT = 0.2
# On new ground, the total of the intensity's square root predicts the count better than its own total, which
# a few overconfident cells dominate. It is followed to within this factor, so that real differences remain.
_TOTAL_TOLERANCE = 1.15
# They keep the first tiles of a stream from swinging the correction of the totals.
_PRIOR_TOTAL, _MAX_CORRECTION, _SHORTFALL_SCALE = 80.0, 1.4, 300.0
_BLOCK_MATRIX = np.eye(TILE_SIZE // BLOCK_SIZE, dtype=np.float32).repeat(BLOCK_SIZE, axis=1)
_KERNELS = [create_gaussian_matrix(sigma, normalize=False)[WINDOW_CENTER] for sigma in (1.5, 3, 6, 16)]


def compute_context_features(windows: Array) -> Array:
    """Return how far the finished surroundings exceed the terrain's prediction, as log ratios.

    `windows` has the channels: each group's observed counts, then each group's intensity, both zero outside
    finished cells. The result has shape (tile, group, x, z, feature).
    """
    sums = np.stack([apply_filter(kernel, windows) for kernel in _KERNELS], axis=-1)
    own = sums.reshape(len(windows), 2, -1, *sums.shape[2:])
    others = np.maximum(own.sum(axis=2, keepdims=True) - own, 0)
    smoothed = np.concatenate([own, others], axis=-1) + _PRIOR_COUNT
    return np.log(smoothed[:, 0] / smoothed[:, 1])


def apply_context(intensity: Array, context_features: Array, weights: Array) -> Array:
    """`intensity` has shape (tile, group, x, z) and `weights` has shape (group, feature)."""
    return intensity * np.exp((context_features @ weights[:, None, :, None])[..., 0])


def sum_by_block(values: Array) -> Array:
    """Sum the last two axes of tiles over blocks."""
    return _BLOCK_MATRIX @ values @ _BLOCK_MATRIX.T


class DensityCalibration(NamedTuple):
    """Maps a block's intensity to the count that has the same rank among the designer's blocks.

    Intensity is smoother than real density, and this restores the contrast between groves and clearings.
    """

    # By feature set and group. It makes the total intensity equal the designer's count.
    intensity_scales: Array
    # Likewise, for the square root of the scaled intensity.
    root_scales: Array
    # With shape (feature set, group, feature).
    context_weights: Array
    # By feature set, context and group: the deviation of the noise that is added to log intensity.
    noise_levels: Array
    # Both have shape (feature set, context, group, knot).
    intensity_knots: Array
    count_knots: Array

    def draw_density(
        self, intensity: Array, feature_set: int, context: int, random: np.random.Generator
    ) -> Array:
        """Return expected counts per cell. Both they and `intensity` have shape (tile, group, x, z)."""
        index = (feature_set, context)
        sums = sum_by_block(intensity)
        noisy_sums = sums * random.lognormal(0, self.noise_levels[index][:, None, None], sums.shape)
        knots = zip(self.intensity_knots[index], self.count_knots[index], strict=True)
        counts = np.stack(
            [np.interp(noisy_sums[:, group], *pair) for group, pair in enumerate(knots)], axis=1
        )
        return intensity * (counts / (sums + 1e-20)).repeat(BLOCK_SIZE, axis=2).repeat(BLOCK_SIZE, axis=3)


class DensityTotals(NamedTuple):
    """By group, sums over the cells that a stream has decided.

    Context and quantile mapping amplify any shift from the training terrain, so they only distribute objects.
    The count follows the terrain's intensity.
    """

    root: Array | float = 0.0
    intensity: Array | float = 0.0
    mapped: Array | float = 0.0
    corrected: Array | float = 0.0

    def correct_density(self, density: Array, intensity: Array, root_scales: Array) -> tuple[Array, Self]:
        """Return a factor by group, and the new totals. The first two arguments have shape (group, cell)."""
        shortfall = self._compute_target() - self.corrected
        totals = self._replace(
            root=self.root + root_scales * np.sqrt(intensity).sum(axis=1),
            intensity=self.intensity + intensity.sum(axis=1),
            mapped=self.mapped + density.sum(axis=1),
        )
        factors = (totals._compute_target() + _PRIOR_TOTAL) / (totals.mapped + _PRIOR_TOTAL)
        factors = (factors * (1 + shortfall / _SHORTFALL_SCALE)).clip(1 / _MAX_CORRECTION, _MAX_CORRECTION)
        return factors, totals._replace(corrected=self.corrected + factors * density.sum(axis=1))

    def _compute_target(self) -> Array:
        return np.clip(self.root, self.intensity / _TOTAL_TOLERANCE, self.intensity * _TOTAL_TOLERANCE)
