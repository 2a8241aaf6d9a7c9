"""The training games that a model keeps, grouped by map.

The default architecture counts placements in them, and the nearest-neighbour baselines retrieve from them.
One map circulates in many versions, so maps whose buildable tiles mostly coincide form one cluster.
"""

import weakref
from collections.abc import Mapping
from typing import Self

import numpy as np

from playsmith.arrays import Array
from playsmith.buildings.maps import MAX_MAP_SIZE
from playsmith.errors import InvalidInputError
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.dataset import SampleSet
from playsmith_server.tasks.buildings.games import END_STEP, MAP_INDEX, SAMPLE_COLUMN_COUNT, STEP, Games
from playsmith_server.tasks.buildings.terrain import Terrain, decode_plane

# The entry of a model's weights that lists the keys of all its training and validation games.
SEEN_GAMES_KEY = "seen_games"

_MIN_INTERSECTION_OVER_UNION = 0.7
# Per cluster and race. It bounds the size of a model and the time of a query.
_MAX_PLAYER_COUNT = 300
_RACE_COUNT = 4
_PREFIX = "reference."


def _pack_layout(buildable: Array) -> Array:
    height, width = buildable.shape
    return np.packbits(np.pad(buildable, ((0, MAX_MAP_SIZE - height), (0, MAX_MAP_SIZE - width))))


class _MapClusters:
    def __init__(self, sizes: Array, layouts: Array) -> None:
        # The (height, width) and the packed buildable tiles of each cluster's first map.
        self.sizes = sizes
        self.layouts = layouts

    def find_cluster(self, buildable: Array) -> int:
        """Return the most similar cluster, or -1."""
        layout = int.from_bytes(_pack_layout(buildable).tobytes())
        best_overlap, best_index = _MIN_INTERSECTION_OVER_UNION, -1
        for index in np.flatnonzero((self.sizes == buildable.shape).all(axis=1)).tolist():
            other = int.from_bytes(self.layouts[index].tobytes())
            if (
                overlap := (layout & other).bit_count() / max((layout | other).bit_count(), 1)
            ) >= best_overlap:
                best_overlap, best_index = overlap, index
        return best_index

    def assign_cluster(self, buildable: Array) -> int:
        if (index := self.find_cluster(buildable)) >= 0:
            return index
        self.sizes = np.vstack([self.sizes, buildable.shape])
        self.layouts = np.vstack([self.layouts, _pack_layout(buildable)])
        return len(self.sizes) - 1


class ReferenceGames:
    def __init__(self, games: Games, clusters: _MapClusters) -> None:
        """`games` has cluster numbers in MAP_INDEX, and is sorted by cluster and race."""
        self._games = games
        self._clusters = clusters
        groups = games.samples[:, MAP_INDEX] * _RACE_COUNT + games.races
        self._offsets = np.searchsorted(groups, np.arange(len(clusters.sizes) * _RACE_COUNT + 1)).tolist()
        self._terrain_clusters: weakref.WeakKeyDictionary[Terrain, int] = weakref.WeakKeyDictionary()

    @classmethod
    def from_samples(cls, samples: SampleSet) -> Self:
        maps, games = samples.map_set.maps, samples.games
        clusters = _MapClusters(np.zeros((0, 2), np.int64), np.zeros((0, MAX_MAP_SIZE**2 // 8), np.uint8))
        map_clusters = np.zeros(len(maps), np.int32)
        sample_counts = np.bincount(games.samples[:, MAP_INDEX])
        for index in np.argsort(-sample_counts, kind="stable")[: np.count_nonzero(sample_counts)]:
            buildable = decode_plane(
                "map.buildable", maps[index].buildable, maps[index].width, maps[index].height
            )
            map_clusters[index] = clusters.assign_cluster(buildable != 0)

        groups = map_clusters[games.samples[:, MAP_INDEX]] * _RACE_COUNT + games.races
        order = np.argsort(groups, kind="stable")
        player_indices = np.cumsum(games.samples[order, STEP] == 0)
        ranks = player_indices - player_indices[np.searchsorted(groups[order], groups[order])]
        kept_games = games.select_samples(order[ranks < _MAX_PLAYER_COUNT]).remove_unused_versions()
        kept_games.samples[:, MAP_INDEX] = map_clusters[kept_games.samples[:, MAP_INDEX]]
        return cls(kept_games, clusters)

    @classmethod
    def from_weights(cls, weights: Mapping[str, Array]) -> Self:
        samples, versions, sizes, layouts = (
            weights[_PREFIX + name] for name in ("samples", "building_versions", "map_sizes", "map_layouts")
        )
        # Compiled kernels index with these values unchecked, and a model may come from elsewhere.
        for rows, column_count in ((samples, SAMPLE_COLUMN_COUNT), (versions, END_STEP + 1)):
            if (
                rows.dtype != np.int32
                or rows.shape[1:] != (column_count,)
                or not (
                    (rows[:, :3] >= 0) & (rows[:, :3] < (len(tables.WIDTHS), MAX_MAP_SIZE, MAX_MAP_SIZE))
                ).all()
            ):
                raise InvalidInputError("The model is damaged: its reference games are invalid.")
        return cls(Games(samples, versions), _MapClusters(sizes, layouts))

    def to_weights(self) -> dict[str, Array]:
        return {
            _PREFIX + "samples": self._games.samples,
            _PREFIX + "building_versions": self._games.building_versions,
            _PREFIX + "map_sizes": self._clusters.sizes,
            _PREFIX + "map_layouts": self._clusters.layouts,
        }

    def find_games(self, terrain: Terrain, unit_id: int) -> Games:
        """Return the games on this map of the race that builds `unit_id`."""
        if (cluster := self._terrain_clusters.get(terrain)) is None:
            cluster = self._clusters.find_cluster(~terrain.get_flags(tables.UNBUILDABLE))
            self._terrain_clusters[terrain] = cluster
        group = cluster * _RACE_COUNT + tables.RACES[unit_id]
        start, end = self._offsets[group : group + 2] if cluster >= 0 else (0, 0)
        return Games(self._games.samples[start:end], self._games.building_versions)
