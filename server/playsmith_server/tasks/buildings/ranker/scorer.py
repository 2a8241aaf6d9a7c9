"""Scores tiles with a trained ranker."""

from collections.abc import Callable

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.ranker.features import CONTEXT_SIZE, FEATURE_COUNT, write_features
from playsmith_server.tasks.buildings.ranker.priorities import compute_priorities
from playsmith_server.tasks.buildings.reference import ReferenceGames

# It bounds the time of a query, whatever the size of the map.
SHORTLIST_SIZE = 384
# The network's input is padded to a multiple of this, so that a backend sees few shapes.
_ROW_MULTIPLE = 32


def create_inputs(batch_size: int, tile_count: int) -> tuple[Array, Array]:
    return np.zeros((batch_size, tile_count, FEATURE_COUNT), np.float32), np.zeros(
        (batch_size, CONTEXT_SIZE), np.float32
    )


class RankerScorer:
    def __init__(self, run_network: Callable[..., Array], reference: ReferenceGames) -> None:
        self._run_network = run_network
        self._reference = reference

    def select_shortlist(self, query: Query, tiles: Array) -> Array:
        if len(tiles) <= SHORTLIST_SIZE:
            return tiles
        priorities = compute_priorities(
            query, self._reference.find_games(query.terrain, query.unit_id).samples, tiles
        )
        # The tile index breaks ties, which argpartition would break differently on each platform.
        keys = priorities.view(np.int32).astype(np.int64) << 16 | tiles
        return tiles[keys >= np.partition(keys, -SHORTLIST_SIZE)[-SHORTLIST_SIZE]]

    def score_tiles(self, query: Query, tiles: Array) -> Array:
        features, context = create_inputs(1, len(tiles) + -len(tiles) % _ROW_MULTIPLE)
        reference_samples = self._reference.find_games(query.terrain, query.unit_id).samples
        write_features(query, reference_samples, tiles, features[0], context[0])
        return self._run_network(features, context)[0, : len(tiles)]
