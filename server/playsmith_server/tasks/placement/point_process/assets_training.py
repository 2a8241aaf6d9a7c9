"""Collects which assets the designer uses where, and how they are posed."""

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.placement.metrics import find_nearest_neighbors
from playsmith_server.tasks.placement.point_process.assets import COPY_RADIUS, AssetTable, find_similar_rows
from playsmith_server.tasks.placement.point_process.training_area import TrainingArea

_MAX_EXEMPLARS_PER_GROUP = 1000
_POSE_SAMPLE_COUNT = 64
# Objects this far apart share an asset because of the terrain, not because they are neighbours.
_INDEPENDENCE_DISTANCE = 8


def fit_assets(area: TrainingArea, random: np.random.Generator) -> AssetTable:
    features = area.get_object_features()
    members = _list_members(area.layout.categories, len(area.vocabulary.groups))
    exemplars = [random.permutation(indices)[:_MAX_EXEMPLARS_PER_GROUP] for indices in members]
    poses = np.array([(item.yaw, item.scale, item.height_offset) for item in area.objects], np.float32)
    return AssetTable(
        exemplar_features=features[np.concatenate(exemplars)],
        exemplar_assets=area.assets[np.concatenate(exemplars)],
        exemplar_starts=np.cumsum([0, *map(len, exemplars)]),
        copy_probabilities=np.array(
            [
                _estimate_copy_probability(area, features, *indices)
                for indices in zip(members, exemplars, strict=True)
            ]
        ),
        min_altitudes=np.array([_estimate_min_altitude(area.altitudes[indices]) for indices in members]),
        poses=poses[
            [
                np.resize(random.permutation(indices), _POSE_SAMPLE_COUNT)
                for indices in _list_members(area.assets, len(area.vocabulary.assets))
            ]
        ],
        ground_alignments=_estimate_ground_alignments(area),
    )


def _list_members(labels: Array, label_count: int) -> list[Array]:
    return np.split(
        np.argsort(labels, kind="stable"), np.bincount(labels, minlength=label_count).cumsum()[:-1]
    )


def _estimate_copy_probability(
    area: TrainingArea, features: Array, members: Array, exemplars: Array
) -> float:
    """Return the share of agreement between neighbours' assets that similar ground does not explain."""
    positions, assets = area.layout.positions, area.assets
    distances, nearest = find_nearest_neighbors(positions[members])
    is_close = distances < COPY_RADIUS
    similar = exemplars[find_similar_rows(features[exemplars], features[exemplars], 32)]
    is_independent = (
        np.linalg.norm(positions[similar] - positions[exemplars, None], axis=-1) > _INDEPENDENCE_DISTANCE
    )
    if not is_close.any() or not is_independent.any():
        return 0.0
    neighbor_agreement = np.mean(assets[members[is_close]] == assets[members[nearest[is_close]]])
    terrain_agreement = np.mean((assets[similar] == assets[exemplars, None])[is_independent])
    return float(np.clip((neighbor_agreement - terrain_agreement) / max(1 - terrain_agreement, 1e-6), 0, 1))


def _estimate_min_altitude(altitudes: Array) -> float:
    """A group goes under water only as deep as the designer took it, apart from a few strays."""
    return min(0.0, float(np.quantile(np.nan_to_num(altitudes), 0.01)))


def _estimate_ground_alignments(area: TrainingArea) -> Array:
    """Regress each asset's tilt on the ground's."""
    up_axes = np.array([item.up or (0, 1, 0) for item in area.objects], float)
    tilts = up_axes[:, ::2] / np.maximum(up_axes[:, 1:2], 0.1)
    ground_tilts = -np.nan_to_num(area.gradients)
    covariances, variances = (
        np.bincount(area.assets, (values * ground_tilts).sum(axis=1), len(area.vocabulary.assets))
        for values in (tilts, ground_tilts)
    )
    return (covariances / (variances + 1e-6)).clip(0, 1)
