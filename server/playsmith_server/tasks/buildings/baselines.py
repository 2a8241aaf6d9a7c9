"""TorchCraftAI's nearest-neighbour baselines.

Each retrieves the training samples with the same map, area and building type, and proposes their tiles in the
order of a distance to the query. Illegal tiles are dropped, as they are for the model.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.dataset import SampleSet
from playsmith_server.tasks.buildings.exits import ExitChecker
from playsmith_server.tasks.buildings.games import MAP_INDEX
from playsmith_server.tasks.buildings.legality import find_legal_tiles
from playsmith_server.tasks.buildings.metrics import TOP_COUNT, compute_errors
from playsmith_server.tasks.buildings.placer import Scorer, compute_softmax
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.reference import ReferenceGames
from playsmith_server.tasks.buildings.tables import UNIT_ID, X, Y, compile_kernel

# Each neighbour costs a forward pass, so the network baselines compare a random subset of this size.
_MAX_NETWORK_NEIGHBOR_COUNT = 64
# Larger than any distance on a map, so that neighbours with the same composition of buildings come first.
_UNMATCHED_BUILDING_DISTANCE = 1000.0


@compile_kernel
def _sum_building_distances(buildings: Array, other_buildings: Array) -> float:
    """Match each building with the nearest unmatched one of its type."""
    is_matched = np.zeros(len(other_buildings), np.bool_)
    total = _UNMATCHED_BUILDING_DISTANCE * (len(buildings) + len(other_buildings))
    for building in buildings:
        best_index, best_distance = -1, _UNMATCHED_BUILDING_DISTANCE
        for index, other in enumerate(other_buildings):
            distance = np.sqrt((building[X] - other[X]) ** 2 + (building[Y] - other[Y]) ** 2)
            if other[UNIT_ID] == building[UNIT_ID] and not is_matched[index] and distance < best_distance:
                best_index, best_distance = index, distance
        if best_index >= 0:
            is_matched[best_index] = True
            total += best_distance - 2 * _UNMATCHED_BUILDING_DISTANCE
    return total


class _Neighbors:
    """The training samples for one map, area and building type."""

    def __init__(
        self,
        reference: ReferenceGames,
        query: Query,
        scorers: Mapping[str, Scorer],
        overrides: dict[str, Any],
    ) -> None:
        terrain = query.terrain
        games = reference.find_games(terrain, query.unit_id)
        is_in_area = terrain.areas[games.samples[:, Y], games.samples[:, X]] == query.area
        indices = np.random.default_rng(0).permutation(
            np.flatnonzero(is_in_area & (games.samples[:, UNIT_ID] == query.unit_id))
        )
        queries = [games.create_query(index, terrain, area=query.area, **overrides) for index in indices]
        self.tiles = (games.samples[indices, Y] * terrain.width + games.samples[indices, X]).astype(np.int64)
        self._buildings = list(map(self._select_buildings, queries))
        self._scorers = scorers
        # Outputs are compared over the tiles that the neighbours chose.
        self._output_tiles = np.unique(self.tiles[:_MAX_NETWORK_NEIGHBOR_COUNT])
        self._outputs = {
            name: np.array(
                [self._compute_output(scorer, query) for query in queries[:_MAX_NETWORK_NEIGHBOR_COUNT]]
            )
            for name, scorer in scorers.items()
        }

    @staticmethod
    def _select_buildings(query: Query) -> Array:
        buildings = query.buildings
        is_in_area = query.terrain.areas[buildings[:, Y], buildings[:, X]] == query.area
        return buildings[is_in_area & (buildings[:, tables.STATUS] != tables.ABANDONED)]

    def _compute_output(self, scorer: Scorer, query: Query) -> Array:
        return compute_softmax(scorer.score_tiles(query, self._output_tiles))

    def compute_distances(self, query: Query, target_tile: int) -> dict[str, Array]:
        """Return each baseline's distances to the first of `tiles`."""
        buildings = self._select_buildings(query)
        distances = {
            "building_distance": np.array(
                [_sum_building_distances(buildings, other) for other in self._buildings]
            )
        }
        for name, scorer in self._scorers.items():
            distances[name] = np.linalg.norm(
                self._outputs[name] - self._compute_output(scorer, query), axis=1
            )
        (rows, columns), (row, column) = (
            divmod(tiles, query.terrain.width) for tiles in (self.tiles, np.array(target_tile))
        )
        return distances | {"oracle": np.hypot(rows - row, columns - column)}


def score_baselines(
    reference: ReferenceGames,
    samples: SampleSet,
    scorers: Mapping[str, Scorer],
    report_progress: Callable[[float], None],
    **overrides: Any,
) -> dict[str, Array]:
    """Return the errors of the building-distance baseline, of one per scorer, and of the oracle."""
    errors = {name: np.ones((len(samples), 4)) for name in ("building_distance", *scorers, "oracle")}
    groups = defaultdict(list)
    for index, (map_index, unit_id) in enumerate(samples.games.samples[:, [MAP_INDEX, UNIT_ID]].tolist()):
        groups[map_index, unit_id, samples.get_target(index)[1]].append(index)
    for group_index, ((_, _, area), indices) in enumerate(groups.items()):
        report_progress(group_index / len(groups))
        neighbors = _Neighbors(reference, samples.create_query(indices[0], area=area), scorers, overrides)
        for index in indices if len(neighbors.tiles) else ():
            query, target_tile = (
                samples.create_query(index, area=area, **overrides),
                samples.get_target(index)[0],
            )
            is_legal = np.isin(neighbors.tiles, find_legal_tiles(query))
            exit_checker = ExitChecker(query)
            for name, distances in neighbors.compute_distances(query, target_tile).items():
                order = np.argsort(distances, kind="stable")
                tiles = np.array(
                    list(dict.fromkeys(neighbors.tiles[order[is_legal[order]]].tolist())), np.int64
                )
                tiles = tiles[exit_checker.select_tiles(tiles, TOP_COUNT)]
                errors[name][index] = compute_errors(tiles, target_tile, query.terrain.width)
    return errors
