"""Answers a designer's cursor with likely assets and previews."""

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.placement.vectors import check_vector, decode_vector
from playsmith.v1.placement_pb2 import FrameResult, SuggestionQuery
from playsmith_server.tasks.placement.point_process.assets import COPY_RADIUS
from playsmith_server.tasks.placement.point_process.features import FEATURE_MASKS
from playsmith_server.tasks.placement.point_process.tile_populator import DrawnObjects, TilePopulator
from playsmith_server.tasks.placement.point_process.tile_predictor import TilePrediction
from playsmith_server.tasks.placement.point_process.tiles import (
    TILE_SIZE,
    TileKey,
    get_tile_key,
    list_neighbors,
)

_MAX_RANKED_ASSETS = 32
# Designers place long runs of one asset, and continue the patches around the cursor.
_LATEST_ASSET_WEIGHT, _NEIGHBOR_WEIGHT = 0.3, 0.3
# An existing object stands in for one preview of its group within this distance.
_REPLACEMENT_DISTANCE = 2


def answer_query(populator: TilePopulator, query: SuggestionQuery) -> FrameResult:
    cell_size = populator.model.cell_size
    cursor = np.array(check_vector("The query's position", decode_vector(query.position))[::2]) / cell_size
    if not query.radius >= 0:
        raise InvalidInputError(f"The query's radius must not be negative, but is {query.radius}.")
    result, key = FrameResult(frame_id=query.id), get_tile_key(*cursor)
    if key not in populator.raster.observed_cell_counts:
        return result

    predictions = {key: populator.predictor.predict_tile(key)}
    probabilities = _predict_assets(populator, predictions[key], cursor)
    for asset in np.argsort(-probabilities)[:_MAX_RANKED_ASSETS]:
        if probabilities[asset]:
            result.ranked_assets.add(
                asset=populator.model.vocabulary.assets[asset], probability=probabilities[asset]
            )

    radius = min(query.radius / cell_size, TILE_SIZE)
    for tile in filter(populator.raster.observed_cell_counts.__contains__, list_neighbors(key)):
        corner = np.multiply(tile, TILE_SIZE)
        is_in_range = np.hypot(*(cursor.clip(corner, corner + TILE_SIZE) - cursor)) < radius
        if is_in_range and (prediction := predictions.get(tile) or populator.prepare_tile(tile)):
            previews = _drop_replaced_previews(populator, tile, populator.preview_tile(prediction))
            previews = previews.select(np.hypot(*(previews.positions - cursor).T) <= radius)
            populator.append_placements(previews, populator.placement_ids, result)
    return result


def _predict_assets(populator: TilePopulator, prediction: TilePrediction, cursor: Array) -> Array:
    x, z = np.floor(cursor).astype(int) % TILE_SIZE
    features, mask = prediction.terrain.features[x, z], FEATURE_MASKS[prediction.feature_set]
    intensities = prediction.intensity[0, :, x, z]
    shares = [
        populator.model.assets.predict_shares(features, mask, group) for group in range(len(intensities))
    ]
    probabilities = (1 - _LATEST_ASSET_WEIGHT - _NEIGHBOR_WEIGHT) * (intensities / intensities.sum()) @ shares

    neighbors, assets = populator.scene.list_objects(list_neighbors(prediction.terrain.key))
    weights = np.exp(-2 * ((neighbors.positions - cursor) ** 2).sum(axis=1) / COPY_RADIUS**2) * (assets >= 0)
    np.add.at(probabilities, assets, _NEIGHBOR_WEIGHT * weights / max(weights.sum(), 1))
    if populator.scene.latest_asset >= 0:
        probabilities[populator.scene.latest_asset] += _LATEST_ASSET_WEIGHT
    probabilities *= populator.is_asset_enabled
    return probabilities / max(probabilities.sum(), 1e-30)


def _drop_replaced_previews(populator: TilePopulator, key: TileKey, previews: DrawnObjects) -> DrawnObjects:
    """Without this, ground that the designer has filled would keep getting previews."""
    existing = populator.scene.list_objects([key])[0]
    groups, is_kept = populator.asset_groups[previews.assets], np.ones(len(previews.assets), bool)
    for position, group in zip(existing.positions, existing.categories, strict=True):
        distances = np.where(
            is_kept & (groups == group), np.hypot(*(previews.positions - position).T), np.inf
        )
        if distances.min(initial=np.inf) < _REPLACEMENT_DISTANCE:
            is_kept[distances.argmin()] = False
    return previews.select(is_kept)
