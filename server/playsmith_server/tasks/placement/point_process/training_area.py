"""The finished ground of all training scenes, side by side in one coordinate system."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playsmith.arrays import Array
from playsmith.placement.objects import SceneObject, get_ground_positions
from playsmith.placement.terrain import interpolate_grid
from playsmith_server.tasks.placement.metrics import Layout
from playsmith_server.tasks.placement.point_process.features import FEATURE_COUNT, describe_terrain
from playsmith_server.tasks.placement.point_process.intensity import FeatureScaler
from playsmith_server.tasks.placement.point_process.materials import MaterialTable, fit_materials
from playsmith_server.tasks.placement.point_process.structures import StructureTable
from playsmith_server.tasks.placement.point_process.structures_training import (
    find_structural_assets,
    find_structures,
    tabulate_structures,
)
from playsmith_server.tasks.placement.point_process.tiles import TILE_SIZE, TileKey
from playsmith_server.tasks.placement.point_process.training_scene import TrainingScene
from playsmith_server.tasks.placement.point_process.vocabulary import Vocabulary, build_vocabulary
from playsmith_server.training.context import TrainingContext

# Keeps a feature that barely varies in training from amplifying noise in other scenes.
_MIN_FEATURE_DEVIATION = 0.01
_TILE_BATCH_SIZE = 8


@dataclass(frozen=True)
class TrainingArea:
    vocabulary: Vocabulary
    structures: StructureTable
    keys: list[TileKey]
    # With shape (tile, x, z).
    is_finished: Array
    # With shape (tile, group, x, z).
    counts: Array
    materials: MaterialTable
    scaler: FeatureScaler
    # Standardised, with one row per finished cell.
    features: Array

    # The remaining fields have one entry per object.
    objects: list[SceneObject]
    layout: Layout
    assets: Array
    # Indices (tile, x, z).
    object_cells: tuple[Array, Array, Array]
    # The ground's height above the water, or NaN.
    altitudes: Array
    gradients: Array

    def list_cells(self, mask: Array) -> Array:
        """Return the (x, z) of the cells in a mask that is shaped like `is_finished`."""
        tiles, x, z = np.nonzero(mask)
        return np.array(self.keys)[tiles] * TILE_SIZE + np.column_stack([x, z])

    def get_object_features(self) -> Array:
        rows = self.is_finished.cumsum().reshape(self.is_finished.shape) - 1
        return self.features[rows[self.object_cells]]


def build_training_area(
    scenes: Sequence[TrainingScene],
    cell_size: float,
    cluster_count: int,
    context: TrainingContext,
    random: np.random.Generator,
) -> TrainingArea:
    keys, positions = _arrange_scenes(scenes, cell_size)
    objects = [item for scene in scenes for item in scene.objects]
    is_finished = np.array([cells for scene in scenes for cells in scene.finished_cells.values()])
    object_keys, offsets = np.divmod(positions, TILE_SIZE)
    # The keys are sorted.
    tiles = np.searchsorted(np.array(keys) @ (2**32, 1), object_keys.astype(np.int64) @ (2**32, 1))
    materials = fit_materials(np.concatenate([scene.list_finished_colors() for scene in scenes]), random)
    features, ground = _describe_tiles(scenes, materials, cell_size, tiles, offsets, context)
    sample = np.ma.masked_invalid(features[:: len(features) // 2**14 + 1])
    # An infinite deviation disables a feature that no frame provided.
    scaler = FeatureScaler(
        sample.mean(axis=0).filled(0).astype(np.float32),
        np.maximum(sample.std(axis=0).filled(np.inf), _MIN_FEATURE_DEVIATION).astype(np.float32),
    )

    vocabulary = build_vocabulary(
        objects, positions, find_structural_assets(objects, positions), cluster_count, random
    )
    assets, groups = vocabulary.encode_objects(objects)
    structures = find_structures(np.flatnonzero(groups == vocabulary.structure_group), positions)
    x, z = offsets.astype(np.intp).T
    counts = np.zeros((len(keys), len(vocabulary.groups), TILE_SIZE, TILE_SIZE), np.float32)
    np.add.at(counts, (tiles, groups, x, z), 1)
    water_levels = np.array([scene.water_level for scene in scenes], float)
    water_heights = np.repeat(water_levels / cell_size, [len(scene.objects) for scene in scenes])
    return TrainingArea(
        vocabulary=vocabulary,
        structures=tabulate_structures(structures, objects, assets, positions, ground[:, 0]),
        keys=keys,
        is_finished=is_finished,
        counts=counts,
        materials=materials,
        scaler=scaler,
        features=scaler.standardize(features),
        objects=objects,
        layout=Layout(positions, groups),
        assets=assets,
        object_cells=(tiles, x, z),
        altitudes=ground[:, 0] - water_heights,
        gradients=ground[:, 1:],
    )


def _arrange_scenes(scenes: Sequence[TrainingScene], cell_size: float) -> tuple[list[TileKey], Array]:
    """Return all tile keys and object positions, with each scene shifted along x beyond the one before."""
    keys: list[TileKey] = []
    positions = []
    for scene in scenes:
        shift = keys[-1][0] + 3 - min(scene.finished_cells)[0] if keys else 0
        keys += [(x + shift, z) for x, z in scene.finished_cells]
        cells, fractions = np.divmod(get_ground_positions(scene.objects) / cell_size, 1)
        # The clamp keeps rounding from moving an object into the next cell.
        positions.append(cells + np.minimum(fractions, 1 - 1e-6) + (shift * TILE_SIZE, 0))
    return keys, np.concatenate(positions)


def _describe_tiles(
    scenes: Sequence[TrainingScene],
    materials: MaterialTable,
    cell_size: float,
    tiles: Array,
    offsets: Array,
    context: TrainingContext,
) -> tuple[Array, Array]:
    """Return the features of the finished cells, and the ground's height and gradient under each object."""
    tile_count = sum(len(scene.finished_cells) for scene in scenes)
    objects_by_tile = np.split(np.argsort(tiles), np.bincount(tiles, minlength=tile_count).cumsum()[:-1])
    features, ground = [np.empty((0, FEATURE_COUNT), np.float32)], np.empty((len(tiles), 3))
    for scene in scenes:
        water_height = None if scene.water_level is None else scene.water_level / cell_size
        keys = list(scene.finished_cells)
        for start in range(0, len(keys), _TILE_BATCH_SIZE):
            context.report_progress("Describing the terrain", len(features) / (tile_count + 1))
            batch = keys[start : start + _TILE_BATCH_SIZE]
            terrain = describe_terrain(scene.raster.read_windows(batch), materials, water_height)
            for key, tile_features, heights in zip(batch, terrain.features, terrain.heights, strict=True):
                members = objects_by_tile[len(features) - 1]
                features.append(tile_features[scene.finished_cells[key]])
                for column, grid in enumerate((heights, *np.gradient(heights)) if len(members) else ()):
                    ground[members, column] = interpolate_grid(grid, *(offsets[members].T + TILE_SIZE - 0.5))
    return np.concatenate(features), ground
