"""Loads a buildings model for serving."""

from playsmith.buildings.building_types import BUILDING_TYPES, RACE_NAMES
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1.buildings_pb2 import PredictBuildTilesRequest, PredictBuildTilesResponse
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.buildings.architectures import get_architecture, load_network
from playsmith_server.tasks.buildings.legality import explain_empty_result
from playsmith_server.tasks.buildings.placer import Scorer, rank_tiles
from playsmith_server.tasks.buildings.query import decode_request
from playsmith_server.tasks.buildings.reference import ReferenceGames
from playsmith_server.tasks.buildings.terrain_cache import TerrainCache

DEFAULT_TILE_COUNT = 5
MAX_TILE_COUNT = 256

# Shared by all models. A 128x128 map takes about 0.4 MB.
_terrain_cache = TerrainCache(max_count=128)


class ServedPlacer:
    def __init__(self, scorer: Scorer, race_names: list[str]) -> None:
        self._scorer = scorer
        self._race_names = race_names

    def predict_build_tiles(self, request: PredictBuildTilesRequest) -> PredictBuildTilesResponse:
        check_limit("count", request.count, MAX_TILE_COUNT)
        map_hash, terrain = _terrain_cache.find_terrain(request.state)
        if terrain is None:
            return PredictBuildTilesResponse(needs_map=True, reason="The server does not hold the map.")
        query = decode_request(request, terrain)
        if RACE_NAMES[BUILDING_TYPES[query.unit_id].race] not in self._race_names:
            raise InvalidInputError(
                f"The model was trained on {' and '.join(self._race_names)} games only, so it cannot place "
                f"{BUILDING_TYPES[query.unit_id].name}."
            )
        ranking = rank_tiles(self._scorer, query, request.count or DEFAULT_TILE_COUNT)
        response = PredictBuildTilesResponse(map_hash=map_hash)
        for tile, probability in zip(ranking.tiles.tolist(), ranking.probabilities.tolist(), strict=True):
            response.tiles.add(x=tile % terrain.width, y=tile // terrain.width, probability=probability)
        if not response.tiles:
            response.reason = explain_empty_result(query)
        return response


def load_model(stored_model: StoredModel) -> ServedPlacer:
    architecture = get_architecture(stored_model)
    reference = ReferenceGames.from_weights(stored_model.load_weights())
    scorer = architecture.load_scorer(stored_model, load_network, reference)
    return ServedPlacer(scorer, stored_model.config["races"])
