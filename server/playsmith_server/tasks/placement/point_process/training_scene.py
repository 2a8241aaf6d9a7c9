"""What training keeps of a recording. Models store it, so that later training can add to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import PlaysmithError
from playsmith.placement.frame import Frame
from playsmith.placement.objects import SceneObject, get_ground_positions
from playsmith.placement.region import RegionUnion
from playsmith.v1.placement_pb2 import FRAME_KIND_TERRAIN
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.placement.dataset import UploadedRecording
from playsmith_server.tasks.placement.point_process import raster as channels
from playsmith_server.tasks.placement.point_process.projection import project_frame
from playsmith_server.tasks.placement.point_process.raster import Raster, find_visible_cells
from playsmith_server.tasks.placement.point_process.tiles import (
    TILE_SIZE,
    TileKey,
    compute_coverage,
    list_neighbors,
)
from playsmith_server.tasks.placement.scene_analysis import infer_finished_region
from playsmith_server.training.context import TrainingContext

# Ground that a designer never saw from this near was not left empty on purpose.
_INSPECTION_RANGE_CELLS = 10


@dataclass(frozen=True)
class TrainingScene:
    water_level: float | None
    raster: Raster
    # Sorted by key. Each mask has at least one cell.
    finished_cells: dict[TileKey, Array]
    # Those on finished cells.
    objects: list[SceneObject]

    def list_finished_colors(self) -> Array:
        tiles = self.raster.read_tiles(list(self.finished_cells))
        is_seen = tiles[:, channels.COLOR_WEIGHT.start] > 0
        return np.moveaxis(tiles[:, channels.COLOR], 1, -1)[is_seen & list(self.finished_cells.values())]


def read_training_scene(
    recording: UploadedRecording, cell_size: float, context: TrainingContext
) -> TrainingScene:
    positions = get_ground_positions(recording.objects)
    raster, inspected = _accumulate_frames(recording, cell_size, context)
    finished = RegionUnion(recording.finished_regions or [infer_finished_region(positions, cell_size)])
    finished_cells = {}
    for key in sorted(inspected.observed_cell_counts):
        cells = compute_coverage(key, finished.contains, cell_size) == 1
        # In a declared region, hidden cells count too: leaving out the emptier ground would inflate density.
        if cells.any() and not recording.finished_regions:
            cells &= find_visible_cells(inspected.read_windows([key]))[0]
        if cells.any():
            finished_cells[key] = cells
    keys, offsets = np.divmod(np.floor(positions / cell_size).astype(int), TILE_SIZE)
    objects = [
        item
        for item, key, (x, z) in zip(
            recording.objects, map(tuple, keys.tolist()), offsets.tolist(), strict=True
        )
        if key in finished_cells and finished_cells[key][x, z]
    ]
    return TrainingScene(recording.water_level, raster, finished_cells, objects)


def _accumulate_frames(
    recording: UploadedRecording, cell_size: float, context: TrainingContext
) -> tuple[Raster, Raster]:
    """Return all the ground that was seen, and the part of it that may count as finished."""
    raster, errors = Raster(), []
    inspected = raster if recording.finished_regions else Raster()
    for index, message in enumerate(recording.iterate_frames()):
        context.report_progress("Reading frames", index / recording.frame_count)
        if message.kind != FRAME_KIND_TERRAIN:
            continue
        try:
            frame = Frame.from_message(message)
            samples = project_frame(frame, cell_size)
            raster.add_samples(samples)
            if frame.camera and inspected is not raster:
                is_near = samples.find_near_samples(frame.camera, cell_size, _INSPECTION_RANGE_CELLS)
                inspected.add_samples(samples.select(is_near))
        except PlaysmithError as error:
            errors.append(f"frame {message.id}: {error}")
    if errors:
        context.report_warning(f"{recording.name}: skipped {len(errors)} frames. The first was {errors[0]}")
    return raster, inspected


def export_training_scenes(
    scenes: Sequence[TrainingScene], assets: Sequence[str]
) -> tuple[list[dict[str, Any]], dict[str, Array]]:
    """Return the config and the weights that `load_training_scenes` reads. `assets` covers all objects."""
    asset_indices = {asset: index for index, asset in enumerate(assets)}
    weights: dict[str, Array] = {}
    for index, scene in enumerate(scenes):
        windows = {neighbor for key in scene.finished_cells for neighbor in list_neighbors(key)}
        keys = sorted(windows & scene.raster.observed_cell_counts.keys())
        tiles = scene.raster.read_tiles(keys)
        no_cells = np.zeros((TILE_SIZE, TILE_SIZE), bool)
        arrays: dict[str, Array] = {
            "keys": np.array(keys, np.int32),
            "colors": tiles[:, channels.COLOR].round().astype(np.uint8),
            "heights": np.where(tiles[:, channels.HEIGHT_WEIGHT], tiles[:, channels.HEIGHT], np.nan),
            "is_seen": tiles[:, channels.COLOR_WEIGHT] > 0,
            "is_finished": np.array([scene.finished_cells.get(key, no_cells) for key in keys]),
            "assets": np.array([asset_indices[item.asset] for item in scene.objects], np.int32),
            "poses": np.array(
                [
                    (*item.position, item.yaw, item.scale, item.height_offset, *(item.up or (0, 1, 0)))
                    for item in scene.objects
                ],
                np.float32,
            ),
        }
        weights.update({f"scenes.{index}.{name}": array for name, array in arrays.items()})
    return [{"water_level": scene.water_level} for scene in scenes], weights


def load_training_scenes(stored_model: StoredModel) -> list[TrainingScene]:
    weights, vocabulary = stored_model.load_weights(), stored_model.config["vocabulary"]
    scenes = []
    for index, config in enumerate(stored_model.config["scenes"]):
        prefix = f"scenes.{index}."
        arrays: dict[str, Array] = {
            name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)
        }
        keys, heights, raster = [(x, z) for x, z in arrays["keys"].tolist()], arrays["heights"], Raster()
        layers = (arrays["colors"], arrays["is_seen"], np.nan_to_num(heights), np.isfinite(heights))
        raster.replace_tiles(keys, np.concatenate(layers, axis=1))
        objects = [
            SceneObject(
                vocabulary["assets"][asset],
                (x, y, z),
                yaw,
                scale,
                vocabulary["categories"][asset],
                offset,
                tuple(up),
            )
            for asset, (x, y, z, yaw, scale, offset, *up) in zip(
                arrays["assets"].tolist(), arrays["poses"].tolist(), strict=True
            )
        ]
        finished_cells = {
            key: cells for key, cells in zip(keys, arrays["is_finished"], strict=True) if cells.any()
        }
        scenes.append(TrainingScene(config["water_level"], raster, finished_cells, objects))
    return scenes
