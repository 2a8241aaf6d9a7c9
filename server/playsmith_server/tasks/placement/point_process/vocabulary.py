"""A model's assets, and the groups of assets whose density it predicts."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from playsmith.arrays import Array
from playsmith.placement.objects import SceneObject
from playsmith_server.tasks.placement.point_process.clustering import cluster_rows


@dataclass(frozen=True)
class Vocabulary:
    assets: list[str]
    # By asset, as the designer wrote them.
    categories: list[str]
    # The group index of each asset.
    asset_groups: list[int]
    groups: list[str]
    # The group whose assets are only placed as whole structures, or -1.
    structure_group: int

    @cached_property
    def _asset_indices(self) -> dict[str, int]:
        return {asset: index for index, asset in enumerate(self.assets)}

    @cached_property
    def _category_groups(self) -> dict[str, int]:
        pairs = zip(self.categories, self.asset_groups, strict=True)
        return {name.casefold(): group for name, group in pairs if name and group != self.structure_group}

    def encode_objects(self, objects: Sequence[SceneObject]) -> tuple[Array, Array]:
        """Return asset and group indices. An unknown asset is -1, and an unknown group is `len(groups)`."""
        assets = [self._asset_indices.get(item.asset, -1) for item in objects]
        groups = [
            self.asset_groups[asset]
            if asset >= 0
            else self._category_groups.get(item.category.casefold(), len(self.groups))
            for item, asset in zip(objects, assets, strict=True)
        ]
        return np.array(assets, np.intp), np.array(groups, np.intp)


MAX_GROUP_COUNT = 32


def build_vocabulary(
    objects: Sequence[SceneObject],
    positions: Array,
    structural_assets: Collection[str],
    cluster_count: int,
    random: np.random.Generator,
) -> Vocabulary:
    """Make a group of each category. Assets with none are clustered by which assets they stand next to."""
    asset_counts = Counter(item.asset for item in objects)
    assets = [asset for asset, _ in asset_counts.most_common()]
    category_by_asset = {item.asset: item.category for item in reversed(objects) if item.category}
    category_counts: Counter[str] = Counter()
    for asset in filter(category_by_asset.__contains__, assets):
        if asset not in structural_assets:
            category_counts[category_by_asset[asset].casefold()] += asset_counts[asset]
    # Categories beyond the limit are clustered like assets that have none.
    groups = [name for name, _ in category_counts.most_common(MAX_GROUP_COUNT - cluster_count)]
    group_indices = {name: index for index, name in enumerate(groups)}
    categories = [category_by_asset.get(asset, "") for asset in assets]
    asset_groups = np.array([group_indices.get(category.casefold(), -1) for category in categories])

    structure_group = len(groups) if structural_assets else -1
    if structural_assets:
        asset_groups[[asset in structural_assets for asset in assets]] = structure_group
        groups.append("structures")
    if len(ungrouped := np.flatnonzero(asset_groups < 0)):
        asset_indices = {asset: index for index, asset in enumerate(assets)}
        object_assets = np.array([asset_indices[item.asset] for item in objects])
        profiles = _compute_neighbor_profiles(object_assets, positions)[ungrouped]
        clusters = cluster_rows(profiles, np.bincount(object_assets)[ungrouped], cluster_count, random)
        for cluster in np.unique(clusters):
            members = ungrouped[clusters == cluster]
            asset_groups[members] = len(groups)
            groups.append(assets[members[0]])
    return Vocabulary(assets, categories, asset_groups.tolist(), groups, structure_group)


def _compute_neighbor_profiles(object_assets: Array, positions: Array) -> Array:
    neighbors = KDTree(positions).query(positions, 5)[1][:, 1:]
    asset_count = object_assets.max() + 1
    # Assets are sorted by frequency. The rare ones share a column, so memory is linear in their count.
    columns = np.minimum(object_assets, 255)
    table = np.zeros((asset_count, columns.max() + 1))
    np.add.at(table, (object_assets[:, None], columns[neighbors]), 1)
    np.add.at(table, (object_assets[neighbors], columns[:, None]), 1)
    return np.sqrt(table / table.sum(axis=1, keepdims=True))
