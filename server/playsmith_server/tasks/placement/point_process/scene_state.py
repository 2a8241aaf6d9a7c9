"""What a stream knows about its scene: the objects, and where it may place."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import check_limit
from playsmith.placement.objects import MAX_OBJECT_COUNT, SceneObject, get_ground_positions
from playsmith.placement.region import Region, RegionUnion
from playsmith.placement.vectors import MAX_COORDINATE
from playsmith.v1.placement_pb2 import Acknowledgement, SceneChunk
from playsmith_server.tasks.placement.metrics import Layout
from playsmith_server.tasks.placement.point_process.sampler import Surroundings
from playsmith_server.tasks.placement.point_process.tiles import (
    TileCache,
    TileKey,
    compute_coverage,
    get_tile_key,
    list_neighbors,
)
from playsmith_server.tasks.placement.point_process.vocabulary import Vocabulary

# In cells. It allows for float32 rounding.
_MATCH_DISTANCE = 0.05
_MAX_CACHED_TILES = 512


class TileCoverage(NamedTuple):
    """The fractions of each cell of a tile."""

    open: Array
    finished: Array


class SceneState:
    def __init__(self, vocabulary: Vocabulary, cell_size: float) -> None:
        self._vocabulary = vocabulary
        self._cell_size = cell_size
        self._finished = RegionUnion()
        # Of the object that the designer placed last, or -1.
        self.latest_asset = -1
        self._populate = RegionUnion()
        self._blocked = RegionUnion()
        # Rows of x, z and radius, in metres.
        self._footprints = np.empty((0, 3))
        # (x, z, group, asset) by tile and by id. Objects that the stream did not place have negative ids.
        self._objects: dict[TileKey, dict[int, tuple[float, float, int, int]]] = defaultdict(dict)
        self._object_count = 0
        self._unacknowledged_tiles: dict[int, TileKey] = {}
        self._coverages: dict[TileKey, TileCoverage] = TileCache(_MAX_CACHED_TILES)

    def add_chunk(self, chunk: SceneChunk) -> None:
        finished_regions = list(map(Region.from_message, chunk.finished_regions))
        self._finished.add_regions(finished_regions)
        self._populate.add_regions(map(Region.from_message, chunk.populate_regions))
        self._blocked.add_regions(finished_regions)
        self._blocked.add_regions(map(Region.from_message, [*chunk.decided_regions, *chunk.excluded_regions]))
        self._coverages.clear()

        for message in chunk.removed_objects:
            self._remove_object(SceneObject.from_message(message))
        objects = list(map(SceneObject.from_message, chunk.objects))
        assets, groups = self._vocabulary.encode_objects(objects)
        if objects:
            # A list of existing objects says nothing about what the designer is doing now.
            self.latest_asset = int(assets[0]) if len(objects) == 1 else -1
        ids = range(-1 - self._object_count, -1 - self._object_count - len(objects), -1)
        self._add_objects(ids, Layout(get_ground_positions(objects) / self._cell_size, groups), assets)
        if footprints := [
            (*item.position[::2], item.footprint_radius) for item in objects if item.footprint_radius
        ]:
            self._footprints = np.vstack([self._footprints, footprints])

    def add_placements(self, ids: Sequence[int], layout: Layout, assets: Array) -> None:
        self._unacknowledged_tiles.update(zip(ids, self._add_objects(ids, layout, assets), strict=True))

    def apply_acknowledgements(self, acknowledgements: Iterable[Acknowledgement]) -> None:
        for acknowledgement in acknowledgements:
            self._apply_acknowledgement(acknowledgement)

    def _apply_acknowledgement(self, acknowledgement: Acknowledgement) -> None:
        key = self._unacknowledged_tiles.pop(acknowledgement.placement_id, None)
        if key is None:
            return
        x, z, group, asset = self._objects[key].pop(acknowledgement.placement_id)
        position = acknowledgement.position
        if acknowledgement.HasField("position") and abs(position.x) + abs(position.z) <= 2 * MAX_COORDINATE:
            x, z = position.x / self._cell_size, position.z / self._cell_size
        if acknowledgement.accepted:
            self._objects[get_tile_key(x, z)][acknowledgement.placement_id] = (x, z, group, asset)

    def list_objects(self, keys: Iterable[TileKey]) -> tuple[Layout, Array]:
        """Return the objects in some tiles, and their assets."""
        rows = np.array([row for key in keys for row in self._objects.get(key, {}).values()]).reshape(-1, 4)
        return Layout(rows[:, :2], rows[:, 2].astype(np.intp)), rows[:, 3].astype(np.intp)

    def list_surroundings(self, key: TileKey) -> tuple[Layout, Array, Surroundings]:
        """Return the objects in a tile's window, their assets, and the same objects for the sampler."""
        keys = list_neighbors(key)
        layout, assets = self.list_objects(keys)
        is_sampled = np.array([item >= 0 for key in keys for item in self._objects.get(key, ())], bool)
        return layout, assets, Surroundings(layout.select(is_sampled), layout.positions[~is_sampled])

    def compute_tile_coverage(self, key: TileKey) -> TileCoverage:
        if key not in self._coverages:
            areas = (self.is_open, self._finished.contains)
            self._coverages[key] = TileCoverage(
                *(compute_coverage(key, area, self._cell_size) for area in areas)
            )
        return self._coverages[key]

    def is_open(self, x: Array, z: Array) -> Array:
        """Return whether the regions allow placing at points in metres."""
        is_open = ~self._blocked.contains(x, z)
        return is_open & self._populate.contains(x, z) if len(self._populate) else is_open

    def is_clear_of_footprints(self, x: Array, z: Array) -> Array:
        is_clear = np.ones(x.shape, bool)
        if len(self._footprints) and x.size:
            centers, radii = self._footprints[:, :2], self._footprints[:, 2:]
            is_near = (centers + radii > (x.min(), z.min())) & (centers - radii < (x.max(), z.max()))
            for center_x, center_z, radius in self._footprints[is_near.all(axis=1)]:
                is_clear &= (x - center_x) ** 2 + (z - center_z) ** 2 >= radius**2
        return is_clear

    def _remove_object(self, removed: SceneObject) -> None:
        x, z = (value / self._cell_size for value in removed.position[::2])
        removed_asset = self._vocabulary.encode_objects([removed])[0][0]
        matches = [
            (math.hypot(row[0] - x, row[1] - z), key, object_id)
            for key in list_neighbors(get_tile_key(x, z))
            for object_id, row in self._objects.get(key, {}).items()
            if row[3] == removed_asset
        ]
        if matches and min(matches)[0] < _MATCH_DISTANCE:
            _, key, object_id = min(matches)
            del self._objects[key][object_id]
            self._unacknowledged_tiles.pop(object_id, None)
        distances = np.hypot(*(self._footprints[:, :2] - removed.position[::2]).T)
        self._footprints = self._footprints[distances >= _MATCH_DISTANCE * self._cell_size]

    def _add_objects(self, ids: Iterable[int], layout: Layout, assets: Array) -> list[TileKey]:
        self._object_count += len(layout)
        check_limit("The object count of the stream", self._object_count, MAX_OBJECT_COUNT)
        keys = []
        rows = zip(ids, layout.positions.tolist(), layout.categories.tolist(), assets.tolist(), strict=True)
        for object_id, (x, z), group, asset in rows:
            keys.append(get_tile_key(x, z))
            self._objects[keys[-1]][object_id] = (x, z, group, asset)
        return keys
