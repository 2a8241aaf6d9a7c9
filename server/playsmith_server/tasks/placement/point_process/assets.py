"""Chooses the asset and the pose of each sampled position."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from playsmith.arrays import Array
from playsmith_server.tasks.placement.metrics import Layout

# An object may copy the asset of a neighbour within this distance.
COPY_RADIUS = 4
_EXEMPLAR_CHOICE_COUNT = 8


class AssetTable(NamedTuple):
    # Training objects, sorted by group: their standardised features and their assets.
    exemplar_features: Array
    exemplar_assets: Array
    # By group: the index of its first exemplar, with the total count at the end.
    exemplar_starts: Array
    # By group: the probability of copying a neighbour's asset.
    copy_probabilities: Array
    # By group: the lowest ground, relative to the water, on which it is placed.
    min_altitudes: Array
    # With shape (asset, sample, 3): yaw, scale and height offset of training objects.
    poses: Array
    # By asset.
    ground_alignments: Array

    def choose_assets(
        self,
        layout: Layout,
        features: Array,
        feature_mask: Array,
        neighbors: Layout,
        neighbor_assets: Array,
        random: np.random.Generator,
    ) -> Array:
        """Take each asset from a neighbour, or else from a training object on similar ground."""
        assets = np.concatenate([np.empty(len(layout), np.intp), neighbor_assets])
        for group in np.unique(layout.categories):
            members = np.flatnonzero(layout.categories == group)
            exemplars = slice(*self.exemplar_starts[group : group + 2])
            similar = find_similar_rows(
                features[members], self.exemplar_features[exemplars] * feature_mask, _EXEMPLAR_CHOICE_COUNT
            )
            choices = similar[np.arange(len(members)), random.integers(similar.shape[1], size=len(members))]
            assets[members] = self.exemplar_assets[exemplars][choices]

            known_neighbors = np.flatnonzero((neighbors.categories == group) & (neighbor_assets >= 0))
            sources = np.concatenate([len(layout) + known_neighbors, members])
            positions = np.concatenate([neighbors.positions[known_neighbors], layout.positions[members]])
            nearest = KDTree(positions).query(
                layout.positions[members], 16, distance_upper_bound=COPY_RADIUS
            )[1]
            # Only an object earlier in `sources` has its final asset.
            is_earlier = nearest < len(known_neighbors) + np.arange(len(members))[:, None]
            is_copied = is_earlier.any(axis=1) & (
                random.random(len(members)) < self.copy_probabilities[group]
            )
            for row in np.flatnonzero(is_copied):
                assets[members[row]] = assets[sources[nearest[row, is_earlier[row].argmax()]]]
        return assets[: len(layout)]

    def predict_shares(self, features: Array, feature_mask: Array, group: int) -> Array:
        """Return each asset's share of a group on ground with the given features."""
        exemplars = slice(*self.exemplar_starts[group : group + 2])
        assets = self.exemplar_assets[exemplars]
        similar = find_similar_rows(features[None], self.exemplar_features[exemplars] * feature_mask, 32)[0]
        local, overall = (
            np.bincount(item, minlength=len(self.poses)) / len(item) for item in (assets[similar], assets)
        )
        return 0.9 * local + 0.1 * overall

    def draw_poses(self, assets: Array, random: np.random.Generator) -> Array:
        return self.poses[assets, random.integers(self.poses.shape[1], size=len(assets))]


def find_similar_rows(queries: Array, rows: Array, count: int) -> Array:
    """Return the indices of the `count` nearest rows for each query, in no order."""
    count = min(count, len(rows))
    distances = np.einsum("ij,ij->i", rows, rows) - 2 * queries @ rows.T
    return np.argpartition(distances, count - 1, axis=1)[:, :count]
