"""Finds a donor sprite that continues another one across a cut, and the least visible seam between them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from playsmith.arrays import Array
from playsmith_server.tasks.sprites.silhouettes import compute_silhouettes
from playsmith_server.tasks.sprites.splice.colors import convert_to_oklab

# Sizes are in units of a 16th of the square root of the sprite's area, so that they suit any resolution.
_SHIFT_RADIUS = 2
_BAND_WIDTH = 1.5
_SEAM_SLACK = 2.0
_LIGHTNESS_WEIGHT = 2.5
# A donor whose other side resembles the kept side has the same anatomy.
_KEPT_SIDE_WEIGHT = 0.05
_MAX_REPLACED_IOU = 0.7
_DONOR_CANDIDATE_COUNT = 10


class Cut(NamedTuple):
    # Each pixel's signed distance from the cut. The positive side is replaced.
    distances: Array
    # The axis along which the distances change most.
    axis: int
    unit: float


def compute_features(sprites: Array) -> Array:
    """Return two channels: the silhouette, and lightness relative to the sprite's interior."""
    silhouettes = compute_silhouettes(sprites)
    lightness = np.zeros(silhouettes.shape, np.float32)
    lightness[silhouettes] = convert_to_oklab(sprites[silhouettes])[:, 0]
    means = lightness.sum(axis=(-2, -1), keepdims=True) / np.maximum(
        silhouettes.sum(axis=(-2, -1), keepdims=True), 1
    )
    return np.stack(
        [silhouettes, _LIGHTNESS_WEIGHT * (lightness - means) * silhouettes], axis=-3, dtype=np.float32
    )


def locate_focus(features: Array) -> Array:
    """Return the (y, x) of the densest interior detail, favouring the top: usually a creature's face."""
    silhouette, lightness = features
    unit = np.sqrt(silhouette.sum()) / 16
    interior = ndimage.binary_erosion(silhouette > 0, iterations=2)
    rows = np.flatnonzero(silhouette.any(axis=1))
    heights = (rows[-1] - np.arange(len(silhouette))[:, None]) / (rows[-1] - rows[0] + 1)
    detail = (np.square(ndimage.laplace(lightness)) * interior + 1e-3 * silhouette) * np.square(heights + 0.1)
    return np.array(np.unravel_index(ndimage.gaussian_filter(detail, 2 * unit).argmax(), silhouette.shape))


def draw_cut(
    silhouette: Array, focus: Array, replaced_share: float, angle_spread: float, random: np.random.Generator
) -> Cut:
    """Draw a straight cut that separates `replaced_share` of the pixels from the focus."""
    pixels = np.argwhere(silhouette)
    unit = max(float(np.sqrt(len(pixels))) / 16, 0.5)
    dy, dx = pixels.mean(axis=0) - focus + (unit, 0)
    angle = np.arctan2(dy, dx) + random.uniform(-angle_spread, angle_spread)
    normal = np.array([np.sin(angle), np.cos(angle)])
    projections = np.tensordot(normal, np.indices(silhouette.shape), 1)
    threshold = np.quantile(projections[silhouette], 1 - replaced_share)
    return Cut((projections - threshold).astype(np.float32), int(np.abs(normal).argmax()), unit)


def shift_image(image: Array, dy: int, dx: int) -> Array:
    """Move the content of the first two axes, and fill with zeros."""
    result = np.zeros_like(image)
    height, width = image.shape[:2]
    result[max(dy, 0) : height + min(dy, 0), max(dx, 0) : width + min(dx, 0)] = image[
        max(-dy, 0) : height - max(dy, 0), max(-dx, 0) : width - max(dx, 0)
    ]
    return result


class DonorIndex:
    def __init__(self, sprites: Array) -> None:
        """`sprites` are sorted by area, so that those of a similar size are a slice."""
        self._sprites = sprites
        features = compute_features(sprites)
        self._focuses = np.array(list(map(locate_focus, features)))
        flat_features = features.reshape(len(sprites), 2, -1)
        # Pixels that no sprite of a pool covers cost the same for every donor. Sorted by the first sprite
        # that covers them, the others are a prefix.
        pixels = np.flatnonzero(flat_features[:, 0].any(axis=0))
        first_indices = flat_features[:, 0, pixels].argmax(axis=0)
        self._pixels = pixels[np.argsort(first_indices, kind="stable")]
        self._pixel_counts = np.bincount(first_indices, minlength=len(sprites)).cumsum()
        silhouettes, lightness = flat_features[:, :, self._pixels].transpose(1, 0, 2)
        self._terms = np.ascontiguousarray([silhouettes, lightness, np.square(lightness)])
        is_solid = features[:, 0] > 0
        extents = (np.asarray(is_solid.any(axis=axis)) for axis in (2, 1))
        self._margins = np.stack([extent[:, ::step].argmax(axis=1) for extent in extents for step in (1, -1)])

    def _sample_shifted(self, maps: Array, shifts: Array, pixel_count: int) -> Array:
        """Return the [map, shift, pixel] values that a donor's pixels cover after each shift."""
        margin = shifts.max()
        padded = np.pad(maps, ((0, 0), (margin, margin), (margin, margin)))
        strides = np.array([padded.shape[2], 1])
        pixels = np.stack(np.divmod(self._pixels[:pixel_count], maps.shape[2]), axis=1) + margin
        return padded.reshape(len(maps), -1).take((shifts @ strides)[:, None] + pixels @ strides, axis=1)

    def find_donors(
        self, features: Array, cut: Cut, pool: slice, excluded: list[int]
    ) -> tuple[list[int], Array]:
        """Return the best donors' indices and shifted images, by weighted squared difference near the cut."""
        silhouette, lightness = features
        weights = np.exp(-np.square(cut.distances / (_BAND_WIDTH * cut.unit))) + _KEPT_SIDE_WEIGHT * (
            cut.distances < 0
        )
        is_replaced = cut.distances > 0
        # The terms of weights * (features - donor)**2 that depend on the donor; then those of the overlap.
        maps = np.stack(
            [
                weights * (1 - 2 * silhouette),
                -2 * weights * lightness,
                weights,
                is_replaced * silhouette,
                is_replaced,
            ],
            dtype=np.float32,
        )
        radius = min(_SHIFT_RADIUS, (min(silhouette.shape) - 1) // max(round(cut.unit), 1))
        shifts = (np.argwhere(np.ones((2 * radius + 1,) * 2)) - radius) * max(round(cut.unit), 1)
        pixel_count = self._pixel_counts[pool][-1]
        queries = self._sample_shifted(maps, shifts, pixel_count)
        terms = self._terms[:, pool, :pixel_count].swapaxes(1, 2)
        costs = (queries[:3] @ terms).sum(axis=0)
        intersections, areas = (np.vstack(list(queries[3:])) @ terms[0]).reshape(2, len(shifts), -1)
        own_area = (is_replaced * silhouette).sum()
        ious = intersections / np.maximum(areas + own_area - intersections, 1)
        focuses = np.clip(self._focuses[pool] + shifts[:, None], 0, np.subtract(silhouette.shape, 1))
        indices = np.arange(len(self._sprites))[pool]
        dy, dx = shifts.T[..., None]
        top, bottom, left, right = self._margins[:, pool]
        # Each fault outweighs any difference, but leaves a choice when every donor has one.
        fault_counts = (
            1 * (ious > _MAX_REPLACED_IOU)
            + ((areas < 0.6 * own_area) | (areas > 1.7 * own_area))
            + (cut.distances[focuses[..., 0], focuses[..., 1]] > 0)
            + ((dy < -top) | (dy > bottom) | (dx < -left) | (dx > right))
            + 8 * np.isin(indices, excluded)
        )
        costs += fault_counts * 4 * weights.sum()
        best_shifts = costs.argmin(axis=0)
        donors = np.argsort(costs.min(axis=0), kind="stable")[:_DONOR_CANDIDATE_COUNT]
        images = [shift_image(self._sprites[indices[donor]], *shifts[best_shifts[donor]]) for donor in donors]
        return indices[donors].tolist(), np.array(images)


def find_seams(features: Array, donor_features: Array, cut: Cut) -> tuple[Array, Array]:
    """Return, for each donor, the pixels that it replaces and the cost of the cheapest seam near the cut."""
    differences = np.square(donor_features - features).sum(axis=1)
    costs = differences + 0.05 * np.square(cut.distances / (_SEAM_SLACK * cut.unit)) * (0.1 + features[0])
    distances = cut.distances
    if cut.axis == 0:
        costs, distances = costs.swapaxes(1, 2), distances.T
    # A seam crosses each row once, between two pixels, and moves by at most one column per row.
    totals = np.pad(costs[..., 1:] + costs[..., :-1], ((0, 0), (0, 0), (1, 1)), constant_values=np.inf)
    for row in range(1, len(distances)):
        above = totals[:, row - 1]
        totals[:, row, 1:-1] += np.minimum(np.minimum(above[:, :-2], above[:, 1:-1]), above[:, 2:])
    donors, steps = np.arange(len(costs))[:, None], np.array([0, -1, 1])
    columns = np.empty(costs.shape[:2], int)
    columns[:, -1] = totals[:, -1].argmin(axis=1)
    for row in range(len(distances) - 2, -1, -1):
        below = columns[:, row + 1]
        columns[:, row] = below + steps[totals[donors, row, below[:, None] + steps].argmin(axis=1)]
    is_replaced = (np.arange(distances.shape[1]) >= columns[..., None]) == (
        distances[0, -1] > distances[0, 0]
    )
    return is_replaced.swapaxes(1, 2) if cut.axis == 0 else is_replaced, totals[:, -1].min(axis=1)
