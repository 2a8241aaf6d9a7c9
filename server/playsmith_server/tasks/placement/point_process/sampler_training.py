"""Measures the designer's spacing, and simulates sampling on the training area."""

import numpy as np
from scipy.spatial import KDTree

from playsmith.arrays import Array
from playsmith_server.tasks.placement.metrics import Layout, find_nearest_neighbors
from playsmith_server.tasks.placement.point_process.sampler import Surroundings, sample_layout
from playsmith_server.tasks.placement.point_process.spacing import (
    BIN_COUNT,
    BIN_QUANTILES,
    GROUP_COLUMN,
    GROUP_RANKS,
    INTERACTION_RADIUS,
    SpacingTable,
)
from playsmith_server.tasks.placement.point_process.tiles import TileKey, list_neighbors
from playsmith_server.tasks.placement.point_process.training_area import TrainingArea

_MAX_SIMULATED_OBJECTS = 6000


def fit_spacing(area: TrainingArea, density: Array, random: np.random.Generator) -> SpacingTable:
    layout, group_count = area.layout, density.shape[1]
    any_distances, nearest = find_nearest_neighbors(layout.positions)
    nearest_groups = np.where(any_distances < INTERACTION_RADIUS, layout.categories[nearest], group_count)
    bin_edges, shares = [], np.zeros((group_count, GROUP_COLUMN + group_count + 1))
    for group in range(group_count):
        is_member, positions = layout.categories == group, layout.get_positions(group)
        distances = np.vstack(
            [any_distances[is_member], KDTree(positions).query(positions, np.add(GROUP_RANKS, 1))[0].T]
        )
        distances = np.minimum(distances, INTERACTION_RADIUS)
        # The cap gives objects with no neighbour in range a bin of their own.
        edges = np.minimum(np.quantile(distances, BIN_QUANTILES, axis=1).T, 0.99 * INTERACTION_RADIUS)
        bins = (distances[..., None] > edges[:, None]).sum(axis=-1) + BIN_COUNT * np.arange(len(edges))[
            :, None
        ]
        np.add.at(
            shares[group], np.append(bins, GROUP_COLUMN + nearest_groups[is_member]), 1 / len(positions)
        )
        bin_edges.append(edges**2)
    spacing = SpacingTable(np.array(bin_edges), shares, np.zeros_like(shares))

    # A prefix of the tiles suffices, so the cost does not grow with a large scene.
    expected_counts = density.sum(axis=(1, 2, 3))
    mask = (
        area.is_finished
        & (expected_counts.cumsum() - expected_counts < _MAX_SIMULATED_OBJECTS)[:, None, None]
    )
    return spacing._replace(surplus=simulate_layout(area, mask, density, spacing, random)[1])


def simulate_layout(
    area: TrainingArea, mask: Array, density: Array, spacing: SpacingTable, random: np.random.Generator
) -> tuple[Layout, Array]:
    """Populate the cells of the training area that are in `mask`, and return the mean surplus too."""
    layouts: dict[TileKey, Layout] = {}
    surpluses = []
    for index in np.flatnonzero(mask.any(axis=(1, 2))):

        def is_allowed(groups: Array, x: Array, z: Array, cells: Array = mask[index]) -> Array:
            return cells[x.astype(np.intp), z.astype(np.intp)]

        key = area.keys[index]
        sampled = Layout.concatenate([layouts[item] for item in list_neighbors(key) if item in layouts])
        surroundings = Surroundings(sampled, obstacles=np.empty((0, 2)))
        layouts[key], spacing = sample_layout(key, density[index], spacing, surroundings, is_allowed, random)
        surpluses.append(spacing.surplus)
    return Layout.concatenate(list(layouts.values())), np.mean(surpluses, axis=0)
