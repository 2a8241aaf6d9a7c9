"""Scores a generated layout against the designer's, on the same ground."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from playsmith.arrays import Array
from playsmith.v1.common_pb2 import Metric

# A category with fewer real objects is too noisy to score on its own.
MIN_SCORED_COUNT = 30
# The side of the squares on which density is compared, in cells of the model.
SQUARE_CELLS = 4

_DESCRIPTIONS = {
    "spacing_ks": "Gap between the distributions of nearest-neighbour distance (lower is better)",
    "cooccurrence_tv": "Gap between the tables of which category is next to which (lower is better)",
    "density_correlation": "Rank correlation of generated and real counts on a grid (higher is better)",
    "count_ratio": "Generated objects per real object (1 is best)",
}


@dataclass(frozen=True)
class Layout:
    # Ground positions, with shape (count, 2).
    positions: Array
    # Category indices.
    categories: Array

    @classmethod
    def concatenate(cls, layouts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([np.empty((0, 2)), *(item.positions for item in layouts)]),
            np.concatenate([np.empty(0, np.intp), *(item.categories for item in layouts)]),
        )

    def __len__(self) -> int:
        return len(self.categories)

    def select(self, selection: Array) -> Self:
        return type(self)(self.positions[selection], self.categories[selection])

    def get_positions(self, category: int) -> Array:
        return self.positions[self.categories == category]


def find_nearest_neighbors(positions: Array) -> tuple[Array, Array]:
    """Return each point's distance to the nearest other point, and that point's index."""
    distances, indices = KDTree(positions).query(positions, 2)
    # Among coincident points, a point need not be its own first result.
    return distances[:, 1], np.where(indices[:, 1] == np.arange(len(positions)), indices[:, 0], indices[:, 1])


def select_scored_categories(real: Layout, known: Layout) -> Array:
    """Return the categories with enough objects in both layouts, or else all categories of `real`."""
    category_count = max(real.categories.max(initial=0), known.categories.max(initial=0)) + 1
    real_counts, known_counts = (
        np.bincount(item.categories, minlength=category_count) for item in (real, known)
    )
    is_scored = np.minimum(real_counts, known_counts) >= MIN_SCORED_COUNT
    return np.flatnonzero(is_scored if is_scored.any() else real_counts)


def score_layout(
    real: Layout, generated: Layout, scored_categories: Array, squares: Array, square_size: float
) -> dict[str, float]:
    """`squares` holds the integer (x, z) indices of the grid squares on which density is compared."""
    spacing_scores, density_scores, weights = [], [], []
    for category in scored_categories:
        positions = real.get_positions(category), generated.get_positions(category)
        spacing_scores.append(compute_spacing_ks(*positions))
        counts = [_count_by_square(item // square_size, squares) for item in positions]
        density_scores.append(_compute_rank_correlation(*counts))
        weights.append(len(positions[0]))
    return {
        "spacing_ks": float(np.average(spacing_scores, weights=weights)),
        "cooccurrence_tv": _compute_cooccurrence_tv(real, generated),
        "density_correlation": float(np.average(density_scores, weights=weights)),
        "count_ratio": len(generated) / len(real),
    }


def create_metrics(
    scores: Sequence[Mapping[str, float]], uniform_scores: Sequence[Mapping[str, float]]
) -> list[Metric]:
    """Average the results of `score_layout`, with uniform scatter as the baseline."""
    return [
        Metric(
            name=name,
            value=float(np.mean([score[name] for score in scores])),
            baselines={"uniform_scatter": float(np.mean([score[name] for score in uniform_scores]))},
            description=description,
        )
        for name, description in _DESCRIPTIONS.items()
    ]


def scatter_uniformly(
    real: Layout, cell_corners: Array, cell_size: float, random: np.random.Generator
) -> Layout:
    """Return the baseline: as many objects as `real` has, anywhere in the given cells."""
    positions = random.choice(cell_corners, len(real)) + cell_size * random.random((len(real), 2))
    return Layout(positions, real.categories)


def compute_spacing_ks(real_positions: Array, generated_positions: Array, neighbor_rank: int = 1) -> float:
    if min(len(real_positions), len(generated_positions)) <= neighbor_rank:
        return 1.0
    samples = [
        np.sort(KDTree(item).query(item, [neighbor_rank + 1])[0][:, 0])
        for item in (real_positions, generated_positions)
    ]
    distances = np.concatenate(samples)
    real_cdf, generated_cdf = (
        np.searchsorted(sample, distances, "right") / len(sample) for sample in samples
    )
    return float(np.abs(real_cdf - generated_cdf).max())


def _compute_cooccurrence_tv(real: Layout, generated: Layout) -> float:
    if min(len(real), len(generated)) < 2:
        return 1.0
    category_count = max(real.categories.max(), generated.categories.max()) + 1
    real_table, generated_table = (
        np.bincount(
            item.categories * category_count + item.categories[find_nearest_neighbors(item.positions)[1]],
            minlength=category_count**2,
        )
        / len(item)
        for item in (real, generated)
    )
    return float(np.abs(real_table - generated_table).sum() / 2)


def _count_by_square(object_squares: Array, squares: Array) -> Array:
    object_keys, keys = (item.astype(np.int64) @ (2**32, 1) for item in (object_squares, squares))
    object_keys.sort()
    return np.searchsorted(object_keys, keys, "right") - np.searchsorted(object_keys, keys, "left")


def _compute_rank_correlation(real_counts: Array, generated_counts: Array) -> float:
    if not (len(real_counts) and np.ptp(real_counts) and np.ptp(generated_counts)):
        return 0.0
    ranks = []
    for counts in (real_counts, generated_counts):
        frequencies = np.bincount(counts)
        ranks.append((frequencies.cumsum() - frequencies / 2)[counts])  # Ties share their mean rank.
    return float(np.corrcoef(ranks)[0, 1])
