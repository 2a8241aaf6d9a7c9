"""Draws the objects of one tile, and commits them to a stream."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from playsmith.arrays import Array
from playsmith.placement.region import Region
from playsmith.v1.placement_pb2 import FrameResult, OpenRequest, Vector3
from playsmith_server.tasks.placement.metrics import Layout
from playsmith_server.tasks.placement.point_process.density import (
    WITH_CONTEXT,
    WITHOUT_CONTEXT,
    DensityTotals,
)
from playsmith_server.tasks.placement.point_process.features import FEATURE_MASKS
from playsmith_server.tasks.placement.point_process.model import PointProcess
from playsmith_server.tasks.placement.point_process.raster import Raster
from playsmith_server.tasks.placement.point_process.sampler import sample_layout
from playsmith_server.tasks.placement.point_process.scene_state import SceneState
from playsmith_server.tasks.placement.point_process.spacing import SpacingTable
from playsmith_server.tasks.placement.point_process.tile_predictor import (
    TileDescription,
    TilePrediction,
    TilePredictor,
)
from playsmith_server.tasks.placement.point_process.tiles import TILE_SIZE, TileKey
from playsmith_server.tasks.placement.session import generate_placement_ids

# The parts of different structures stay at least this far apart.
_STRUCTURE_CLEARANCE = 2


class DrawnObjects(NamedTuple):
    assets: Array
    positions: Array
    # With shape (object, 3): yaw, scale and height offset.
    poses: Array
    heights: Array
    confidences: Array

    def select(self, selection: Array | int) -> Self:
        return type(self)(*(array[selection] for array in self))


class _Feedback(NamedTuple):
    """What the decided tiles ask of the next one."""

    totals: DensityTotals
    spacing: SpacingTable


class TilePopulator:
    def __init__(
        self,
        model: PointProcess,
        request: OpenRequest,
        is_asset_enabled: Array,
        raster: Raster,
        scene: SceneState,
    ) -> None:
        self.model = model
        self.raster = raster
        self.scene = scene
        self.is_asset_enabled = is_asset_enabled
        self.asset_groups = np.array(model.vocabulary.asset_groups)
        self.placement_ids = generate_placement_ids()
        self._water_height = (
            request.water_level / model.cell_size if request.HasField("water_level") else None
        )
        self.predictor = TilePredictor(model, raster, scene, self._water_height)
        self._seed = request.seed
        self._density_factor = request.density if request.HasField("density") else 1.0
        self._feedback = _Feedback(DensityTotals(), model.spacing)
        self._decided_cells: dict[TileKey, Array] = {}
        self._pass_counts: Counter[TileKey] = Counter()

    def prepare_tile(self, key: TileKey) -> TilePrediction | None:
        """Return the prediction for a tile, unless there is nothing to decide on it."""
        return self.predictor.predict_tile(key) if self._find_open_cells(key).any() else None

    def populate_tile(self, prediction: TilePrediction, result: FrameResult) -> None:
        """Decide the visible, undecided cells of a tile, and append the outcome to `result`."""
        key = prediction.terrain.key
        cells = self._find_open_cells(key) & prediction.terrain.is_visible
        if not cells.any():
            return
        objects, self._feedback = self._draw_objects(prediction, cells)
        self._decided_cells[key] = cells | self._decided_cells.get(key, np.False_)
        self._pass_counts[key] += 1
        ids = list(itertools.islice(self.placement_ids, len(objects.assets)))
        self.scene.add_placements(
            ids, Layout(objects.positions, self.asset_groups[objects.assets]), objects.assets
        )
        self.append_placements(objects, ids, result)
        tile_width = TILE_SIZE * self.model.cell_size
        region = Region(key[0] * tile_width, key[1] * tile_width, self.model.cell_size, cells.T)
        result.decided_regions.append(region.to_message())

    def preview_tile(self, prediction: TilePrediction) -> DrawnObjects:
        cells = self._find_open_cells(prediction.terrain.key) & prediction.terrain.is_visible
        return self._draw_objects(prediction, cells)[0]

    def _find_open_cells(self, key: TileKey) -> Array:
        cells = self.scene.compute_tile_coverage(key).open > 0
        return cells & ~self._decided_cells.get(key, np.False_)

    def _draw_objects(self, prediction: TilePrediction, cells: Array) -> tuple[DrawnObjects, _Feedback]:
        """Sample cells of a tile, and return the new feedback too. It changes no state."""
        terrain, key = prediction.terrain, prediction.terrain.key
        model, origin = self.model, np.multiply(key, TILE_SIZE)
        random = np.random.default_rng([self._seed, key[0] % 2**32, key[1] % 2**32, self._pass_counts[key]])
        context = WITH_CONTEXT if random.random() < prediction.context_weight else WITHOUT_CONTEXT
        density = model.density.draw_density(prediction.intensity, prediction.feature_set, context, random)
        factors, totals = self._feedback.totals.correct_density(
            density[0][:, cells],
            prediction.terrain_intensity[0][:, cells],
            model.density.root_scales[prediction.feature_set],
        )
        density *= self._density_factor * factors[:, None, None]

        def is_allowed(groups: Array, x: Array, z: Array) -> Array:
            is_usable = self._is_usable(terrain, groups, origin[0] + x, origin[1] + z)
            return is_usable & cells[x.astype(np.intp), z.astype(np.intp)]

        neighbors, neighbor_assets, surroundings = self.scene.list_surroundings(key)
        layout, spacing = sample_layout(
            key, density[0], self._feedback.spacing, surroundings, is_allowed, random
        )
        x, z = (layout.positions - origin).T.astype(np.intp)
        assets = model.assets.choose_assets(
            layout,
            terrain.features[x, z],
            FEATURE_MASKS[prediction.feature_set],
            neighbors,
            neighbor_assets,
            random,
        )
        # The probability that the designer would use this group in this cell.
        confidences = -np.expm1(-prediction.intensity[0, layout.categories, x, z])
        heights = terrain.sample_heights(*layout.positions.T)
        objects = DrawnObjects(
            assets, layout.positions, model.assets.draw_poses(assets, random), heights, confidences
        )
        is_anchor = layout.categories == model.vocabulary.structure_group
        if is_anchor.any():
            other_parts = neighbors.get_positions(model.vocabulary.structure_group)
            structures = self._draw_structures(objects.select(is_anchor), other_parts, terrain, random)
            objects = DrawnObjects(
                *map(np.concatenate, zip(objects.select(~is_anchor), *structures, strict=True))
            )
        return objects.select(self.is_asset_enabled[objects.assets]), _Feedback(totals, spacing)

    def append_placements(self, objects: DrawnObjects, ids: Iterable[int], result: FrameResult) -> None:
        positions = (
            np.insert(objects.positions, 1, np.nan_to_num(objects.heights), axis=1) * self.model.cell_size
        )
        alignments = self.model.assets.ground_alignments[objects.assets]
        rows = np.column_stack([positions, objects.poses, objects.confidences, alignments]).tolist()
        for asset, row, placement_id in zip(objects.assets.tolist(), rows, ids, strict=False):
            x, y, z, yaw, scale, height_offset, confidence, alignment = row
            result.placements.add(
                id=placement_id,
                asset=self.model.vocabulary.assets[asset],
                position=Vector3(x=x, y=y, z=z),
                yaw=yaw,
                scale=scale,
                confidence=confidence,
                height_offset=height_offset,
                ground_alignment=alignment,
            )

    def _is_usable(self, terrain: TileDescription, groups: Array | int, x: Array, z: Array) -> Array:
        world_x, world_z = x * self.model.cell_size, z * self.model.cell_size
        is_usable = self.scene.is_open(world_x, world_z) & self.scene.is_clear_of_footprints(world_x, world_z)
        if self._water_height is not None:
            altitudes = terrain.sample_heights(x, z) - self._water_height
            is_usable &= ~(altitudes < self.model.assets.min_altitudes[groups])  # NaN passes.
        return is_usable

    def _draw_structures(
        self, anchors: DrawnObjects, other_parts: Array, terrain: TileDescription, random: np.random.Generator
    ) -> list[DrawnObjects]:
        """Replace a tile's scattered parts with whole structures that have as many."""

        def sample_ground(x: Array, z: Array) -> Array:
            distances = np.hypot(x[..., None] - other_parts[:, 0], z[..., None] - other_parts[:, 1])
            is_usable = self._is_usable(terrain, self.model.vocabulary.structure_group, x, z)
            is_usable &= (distances > _STRUCTURE_CLEARANCE).all(axis=-1)
            return np.where(is_usable, np.nan_to_num(terrain.sample_heights(x, z)), np.nan)

        structures, remaining_count = [], len(anchors.assets)
        while remaining_count > 0:
            anchor = anchors.select(remaining_count - 1)
            parts = self.model.structures.draw_structure(
                anchor.positions, remaining_count, sample_ground, random
            )
            if parts is None:
                break
            heights = terrain.sample_heights(*parts.positions.T)
            structures.append(DrawnObjects(*parts, heights, np.full(len(heights), anchor.confidences)))
            other_parts = np.vstack([other_parts, parts.positions])
            remaining_count -= len(heights)
        return structures
