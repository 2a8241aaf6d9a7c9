"""Plans the camera paths that bridges follow."""

import math

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.placement.camera import DEFAULT_FIELD_OF_VIEW, Camera
from playsmith.placement.region import Region
from playsmith.v1.placement_pb2 import (
    FRAME_KIND_VIEW,
    CameraPath,
    CameraPose,
    PlanCameraPathsRequest,
    PlanCameraPathsResponse,
)
from playsmith_server.tasks.placement.paths.generation import generate_tracks
from playsmith_server.tasks.placement.paths.lanes import plan_lanes
from playsmith_server.tasks.placement.paths.model import PathModel
from playsmith_server.tasks.placement.paths.tracks import TIME, encode_track, join_tracks, resample_track
from playsmith_server.tasks.placement.point_process.tiles import NEIGHBOR_OFFSETS, TILE_SIZE
from playsmith_server.tasks.placement.scene_analysis import MAX_CELL_SIZE, MIN_CELL_SIZE

MAX_AGENT_COUNT = 1024
MAX_COVERED_TILES = 2**20
MAX_POSE_COUNT = 500_000
MAX_FRAME_RATE = 1000

_TILES_PER_VIEW = 4
_CAMERA_HEIGHT = 1000.0


def plan_camera_paths(
    request: PlanCameraPathsRequest, model: PathModel | None = None
) -> PlanCameraPathsResponse:
    """`model` holds the paths of the model that the request names."""
    check_limit("agent_count", request.agent_count, MAX_AGENT_COUNT)
    kind, agent_count = request.WhichOneof("kind") or "coverage", request.agent_count or 1
    regions = [region for region in map(Region.from_message, request.regions) if region.cells.any()]
    if not regions and kind != "recorded":
        raise InvalidInputError("regions is empty, so there is nothing to cover.")
    if not 0 <= request.frame_rate <= MAX_FRAME_RATE:
        raise InvalidInputError(
            f"frame_rate must be between 0 and {MAX_FRAME_RATE}, not {request.frame_rate}."
        )
    interval = 1 / request.frame_rate if request.frame_rate else None

    if kind == "coverage":
        if request.frame_spec.kind != FRAME_KIND_VIEW:
            _check_cell_size(request.frame_spec.cell_size)
            if not request.coverage.first_person:
                return _plan_top_down_paths(regions, request.frame_spec.cell_size, agent_count)
        tracks = _share_track(plan_lanes(regions, request.frame_spec, model), agent_count, interval)
    elif not model:
        raise InvalidInputError(
            f"A {kind} path needs a model that was trained on recordings with a moving perspective camera, "
            f"which {request.model!r} was not."
        )
    elif kind == "recorded":
        tracks = _share_track(join_tracks(model.list_tracks(), model.step_seconds), agent_count, interval)
    else:
        duration = request.generated.duration or _estimate_duration(regions, model)
        if not duration > 0:
            raise InvalidInputError(f"duration must be positive, not {duration}.")
        interval = interval or model.step_seconds
        check_limit(
            "The pose count of the paths", duration / min(interval, model.step_seconds), MAX_POSE_COUNT
        )
        tracks = generate_tracks(
            model, regions, agent_count, duration / agent_count, interval, request.generated.seed
        )
    field_of_view = model.field_of_view if model else DEFAULT_FIELD_OF_VIEW
    return PlanCameraPathsResponse(paths=[encode_track(track, field_of_view) for track in tracks])


def _check_cell_size(cell_size: float) -> None:
    if not MIN_CELL_SIZE <= cell_size <= MAX_CELL_SIZE:
        raise InvalidInputError(
            f"frame_spec.cell_size must be between {MIN_CELL_SIZE} and {MAX_CELL_SIZE}, not {cell_size}."
        )


def _estimate_duration(regions: list[Region], model: PathModel) -> float:
    if not model.area_rate:
        return len(model.poses) * model.step_seconds
    return sum(region.area for region in regions) / model.area_rate


def _share_track(track: Array, agent_count: int, interval: float | None) -> list[Array]:
    """Split a track between agents. With an `interval`, its poses are interpolated at that spacing."""
    pose_count = np.ptp(track[:, TIME]) / interval if interval and len(track) else len(track)
    check_limit("The pose count of the paths", pose_count, MAX_POSE_COUNT)
    return np.array_split(resample_track(track, interval) if interval else track, agent_count)


def _plan_top_down_paths(
    regions: list[Region], cell_size: float, agent_count: int
) -> PlanCameraPathsResponse:
    view_size = _TILES_PER_VIEW * TILE_SIZE * cell_size
    centers = _plan_view_centers(regions, TILE_SIZE * cell_size)
    paths = [
        CameraPath(
            poses=[
                CameraPose(
                    time=index, camera=Camera.create_top_down((x, _CAMERA_HEIGHT, z), view_size).to_message()
                )
                for index, (x, z) in enumerate(agent_centers)
            ]
        )
        for agent_centers in np.array_split(centers, agent_count)
    ]
    return PlanCameraPathsResponse(paths=paths)


def _plan_view_centers(regions: list[Region], tile_width: float) -> Array:
    """Return the centres of views that show the regions' tiles and their neighbours, in serpentine order."""
    bounds = np.array([region.bounds for region in regions]) / tile_width
    tile_count = (np.ceil(bounds[:, 2:]) - np.floor(bounds[:, :2])).prod(axis=1).sum()
    check_limit(f"The count of {tile_width:g} m tiles in the regions", tile_count, MAX_COVERED_TILES)
    tiles = np.concatenate([_find_overlapped_tiles(region, tile_width) for region in regions])
    views = np.concatenate(
        [np.unique((tiles + step) // _TILES_PER_VIEW, axis=0) for step in NEIGHBOR_OFFSETS]
    )
    views = np.unique(views, axis=0)
    columns, rows = views.T
    order = np.lexsort((np.where(rows % 2, -columns, columns), rows))
    return (views[order] + 0.5) * _TILES_PER_VIEW * tile_width


def _find_overlapped_tiles(region: Region, tile_width: float) -> Array:
    min_x, min_z, max_x, max_z = region.bounds
    cells, first_tiles = region.cells.T, []
    for axis, (low, high) in enumerate(((min_x, max_x), (min_z, max_z))):
        tiles = np.arange(math.floor(low / tile_width), math.ceil(high / tile_width))
        starts = ((tiles * tile_width - low) // region.cell_size).clip(0, cells.shape[axis] - 1)
        cells = np.logical_or.reduceat(cells, starts.astype(int), axis)
        first_tiles.append(tiles[0])
    return np.argwhere(cells) + first_tiles
