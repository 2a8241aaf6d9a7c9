"""Predicts a tile's intensity from the terrain and the finished objects that a stream has seen."""

from dataclasses import dataclass, field

import numpy as np

from playsmith.arrays import Array
from playsmith.placement.terrain import interpolate_grid
from playsmith_server.tasks.placement.point_process import features
from playsmith_server.tasks.placement.point_process.density import apply_context, compute_context_features
from playsmith_server.tasks.placement.point_process.intensity import CELL_FOLDS
from playsmith_server.tasks.placement.point_process.model import PointProcess
from playsmith_server.tasks.placement.point_process.paint import PaintDetector
from playsmith_server.tasks.placement.point_process.raster import Raster, find_visible_cells
from playsmith_server.tasks.placement.point_process.scene_state import SceneState
from playsmith_server.tasks.placement.point_process.tiles import (
    TILE_SIZE,
    WINDOW_SIZE,
    TileCache,
    TileGrid,
    TileKey,
    list_neighbors,
)

# The finished share of a window at which the calibration with context applies in full.
_FULL_CONTEXT_FRACTION = 0.4
_MAX_CACHED_TILES = 128


@dataclass(frozen=True)
class TileDescription:
    key: TileKey
    # Standardised, with shape (x, z, feature).
    features: Array
    # Of the window. NaN without depth.
    heights: Array
    is_visible: Array
    # By feature set, with shape (fold, group, x, z).
    intensities: dict[int, Array] = field(default_factory=dict)

    def sample_heights(self, x: Array, z: Array) -> Array:
        return interpolate_grid(
            self.heights, x - (self.key[0] - 1) * TILE_SIZE - 0.5, z - (self.key[1] - 1) * TILE_SIZE - 0.5
        )


@dataclass(frozen=True)
class TilePrediction:
    terrain: TileDescription
    feature_set: int
    # Both have shape (1, group, x, z). The second includes the context.
    terrain_intensity: Array
    intensity: Array
    # From 0 for empty surroundings to 1 for finished ones.
    context_weight: float


class TilePredictor:
    def __init__(
        self, model: PointProcess, raster: Raster, scene: SceneState, water_height: float | None
    ) -> None:
        self._model = model
        self._raster = raster
        self._scene = scene
        self._water_height = water_height
        self._paint_detector = PaintDetector(water_height, model.materials.dominant_hue)
        self._inspected_cell_counts: dict[TileKey, int] = {}
        # A finished tile is the context of up to eight others. The key includes how much of it was seen.
        self._descriptions: dict[tuple[TileKey, int], TileDescription] = TileCache(_MAX_CACHED_TILES)

    def describe_tile(self, key: TileKey) -> TileDescription:
        cache_key = (key, self._raster.count_window_cells(key))
        if cache_key not in self._descriptions:
            window = self._raster.read_windows([key])
            terrain = features.describe_terrain(window, self._model.materials, self._water_height)
            if self._model.has_water != (self._water_height is not None):
                terrain.features[..., features.ALTITUDE_FEATURE] = np.nan
            self._descriptions[cache_key] = TileDescription(
                key,
                self._model.scaler.standardize(terrain.features[0]),
                terrain.heights[0],
                find_visible_cells(window)[0],
            )
        return self._descriptions[cache_key]

    def predict_tile(self, key: TileKey) -> TilePrediction:
        terrain, group_count = self.describe_tile(key), len(self._model.vocabulary.groups)
        seen_keys = list(filter(self._raster.observed_cell_counts.__contains__, list_neighbors(key)))
        feature_set = self._choose_feature_set(terrain, seen_keys)

        context, finished_cell_count = TileGrid(2 * group_count), 0
        for neighbor in seen_keys:
            coverage = self._scene.compute_tile_coverage(neighbor).finished
            if coverage.max() == 1:
                description = self.describe_tile(neighbor)
                is_finished = (coverage == 1) & description.is_visible
                finished_cell_count += int(is_finished.sum())
                layout = self._scene.list_objects([neighbor])[0]
                counts = np.zeros((1, group_count + 1, TILE_SIZE, TILE_SIZE), np.float32)
                np.add.at(
                    counts[0],
                    (layout.categories, *(np.floor(layout.positions).astype(np.intp).T % TILE_SIZE)),
                    1,
                )
                # This may be the training area, where only the out-of-fold member is unbiased.
                expected = np.choose(CELL_FOLDS, self._predict_members(description, feature_set))
                channels = np.concatenate([counts[:, :-1], expected[None]], axis=1)
                context.write_tiles([neighbor], channels * is_finished)

        intensity = terrain_intensity = self._predict_members(terrain, feature_set).mean(
            axis=0, keepdims=True
        )
        if finished_cell_count:
            context_features = compute_context_features(context.read_windows([key]))
            intensity = apply_context(
                intensity, context_features, self._model.density.context_weights[feature_set]
            )
        context_weight = min(1.0, finished_cell_count / WINDOW_SIZE**2 / _FULL_CONTEXT_FRACTION)
        return TilePrediction(terrain, feature_set, terrain_intensity, intensity, context_weight)

    def _choose_feature_set(self, terrain: TileDescription, seen_keys: list[TileKey]) -> int:
        if np.isnan(terrain.heights[0, 0]):
            return features.COLOR_FEATURES
        for key in seen_keys:
            if self._inspected_cell_counts.get(key) != self._raster.observed_cell_counts[key]:
                self._inspected_cell_counts[key] = self._raster.observed_cell_counts[key]
                is_open = self._scene.compute_tile_coverage(key).open == 1
                self._paint_detector.add_tile(key, self._raster.read_tiles([key])[0], is_open)
        return features.GEOMETRY_FEATURES if self._paint_detector.is_unpainted() else features.ALL_FEATURES

    def _predict_members(self, terrain: TileDescription, feature_set: int) -> Array:
        if feature_set not in terrain.intensities:
            members = self._model.intensity.predict_intensity(
                terrain.features.reshape(TILE_SIZE**2, -1), feature_set
            )
            members *= self._model.density.intensity_scales[feature_set]
            terrain.intensities[feature_set] = members.swapaxes(1, 2).reshape(
                len(members), -1, TILE_SIZE, TILE_SIZE
            )
        return terrain.intensities[feature_set]
