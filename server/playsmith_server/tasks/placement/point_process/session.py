"""Serves the point process: accumulates frames, and decides when each tile is populated."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, PlaysmithError
from playsmith.placement.frame import Frame
from playsmith.v1 import placement_pb2
from playsmith.v1.placement_pb2 import Acknowledgement, Asset, FrameResult, OpenRequest, SceneChunk
from playsmith_server.inference.scheduling import run_in_thread
from playsmith_server.tasks.placement.point_process.assistant import answer_query
from playsmith_server.tasks.placement.point_process.model import PointProcess
from playsmith_server.tasks.placement.point_process.projection import GroundSamples, project_frame
from playsmith_server.tasks.placement.point_process.raster import Raster
from playsmith_server.tasks.placement.point_process.scene_state import SceneState
from playsmith_server.tasks.placement.point_process.tile_populator import TilePopulator
from playsmith_server.tasks.placement.point_process.tile_predictor import TilePrediction
from playsmith_server.tasks.placement.point_process.tiles import (
    TILE_SIZE,
    WINDOW_SIZE,
    TileKey,
    get_tile_key,
    list_neighbors,
)
from playsmith_server.tasks.placement.scene_analysis import create_frame_spec
from playsmith_server.tasks.placement.session import apply_asset_filter, create_error_result

Result = TypeVar("Result")

# A tile is ready once this much of its window has been seen, or this much of itself if the camera is near.
_READY_WINDOW_CELLS = 0.9 * WINDOW_SIZE**2
_READY_TILE_CELLS = 0.6 * TILE_SIZE**2
_MAX_TILES_PER_RESULT = 64
_MAX_PLACEMENTS_PER_RESULT = 10_000
# In realtime mode, populating follows a response for this share of the frame interval, and at least one step.
_REALTIME_DUTY_CYCLE = 0.2
_MAX_REALTIME_SECONDS = 0.1
# Lets the event loop send the response before populating competes for the interpreter.
_SEND_SECONDS = 0.001


class PointProcessSession:
    def __init__(self, model: PointProcess, request: OpenRequest, is_asset_enabled: Array) -> None:
        self._cell_size = model.cell_size
        self._is_realtime = request.mode == placement_pb2.STREAM_MODE_REALTIME
        self._places_objects = not request.suggestions_only
        self._raster = Raster()
        self._scene = SceneState(model.vocabulary, model.cell_size)
        self._populator = TilePopulator(model, request, is_asset_enabled, self._raster, self._scene)
        # Tiles with undecided cells that have been seen. The dictionary is an ordered set.
        self._waiting_tiles: set[TileKey] = set()
        self._ready_tiles: dict[TileKey, None] = {}
        self._prepared_tile: TilePrediction | None = None
        # What has been decided since the last response.
        self._result = FrameResult()
        # Those that arrived while the background task was using the scene.
        self._acknowledgements: list[Acknowledgement] = []
        self._background_task: asyncio.Task[None] | None = None
        self._last_frame_time = time.monotonic()

    async def add_scene(self, chunk: SceneChunk) -> None:
        await self._run_exclusively(self._scene.add_chunk, chunk)
        if chunk.populate_regions and self._places_objects:
            self._waiting_tiles.update(self._raster.observed_cell_counts)

    def apply_acknowledgements(self, acknowledgements: Sequence[Acknowledgement]) -> None:
        if self._background_task and not self._background_task.done():
            self._acknowledgements += acknowledgements
        else:
            self._scene.apply_acknowledgements(acknowledgements)

    async def process_frames(self, frames: Sequence[placement_pb2.Frame]) -> list[FrameResult]:
        interval = time.monotonic() - self._last_frame_time
        self._last_frame_time += interval
        results = await self._run_exclusively(lambda: list(map(self._process_frame, frames)))
        if self._is_realtime and self._has_ready_tiles():
            budget = min(_REALTIME_DUTY_CYCLE * interval, _MAX_REALTIME_SECONDS)
            self._background_task = asyncio.create_task(self._populate_between_frames(budget))
        return results

    async def flush_placements(self, flush_id: int) -> FrameResult:
        return await self._run_exclusively(self._flush_tiles, flush_id)

    async def suggest_placements(self, query: placement_pb2.SuggestionQuery) -> FrameResult:
        try:
            return await self._run_exclusively(answer_query, self._populator, query)
        except PlaysmithError as error:
            return create_error_result(query.id, error)

    def load_kernels(self) -> None:
        """Populate a synthetic tile, so that no frame waits for imports and compiled code to load."""
        x, z = np.indices((TILE_SIZE, TILE_SIZE), float).reshape(2, -1)
        self._raster.add_samples(GroundSamples(x, z, 0 * x, np.zeros((3, len(x)), np.uint8)))
        self._populator.populate_tile(self._populator.predictor.predict_tile((0, 0)), FrameResult())

    async def _run_exclusively(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Run `function` in a thread, once populating has paused."""
        if self._background_task:
            await self._background_task
            self._background_task = None
        return await run_in_thread(function, *arguments)

    async def _populate_between_frames(self, seconds: float) -> None:
        await asyncio.sleep(_SEND_SECONDS)
        await run_in_thread(self._populate_ready_tiles, time.monotonic() + seconds)
        self._scene.apply_acknowledgements(self._acknowledgements)
        self._acknowledgements.clear()

    def _flush_tiles(self, flush_id: int) -> FrameResult:
        self._ready_tiles.update(dict.fromkeys(sorted(self._waiting_tiles)))
        self._waiting_tiles.clear()
        self._populate_ready_tiles()
        return self._take_result(flush_id)

    def _process_frame(self, message: placement_pb2.Frame) -> FrameResult:
        raster = self._raster
        try:
            if message.kind != placement_pb2.FRAME_KIND_TERRAIN:
                raise InvalidInputError(
                    "This model needs FRAME_KIND_TERRAIN frames, with the objects culled."
                )
            frame = Frame.from_message(message)
            changed_tiles = raster.add_samples(project_frame(frame, self._cell_size))
        except PlaysmithError as error:
            return create_error_result(message.id, error)

        if self._places_objects:
            self._waiting_tiles.update(changed_tiles)
        assert frame.camera
        camera_x, _, camera_z = frame.camera.position
        near_tiles = list_neighbors(get_tile_key(camera_x / self._cell_size, camera_z / self._cell_size))
        affected_tiles = {neighbor for key in changed_tiles for neighbor in list_neighbors(key)}
        for key in sorted(affected_tiles.union(near_tiles) & self._waiting_tiles):
            is_near = key in near_tiles and raster.observed_cell_counts[key] >= _READY_TILE_CELLS
            if is_near or raster.count_window_cells(key) >= _READY_WINDOW_CELLS:
                self._waiting_tiles.remove(key)
                self._ready_tiles[key] = None

        if not self._is_realtime:
            self._populate_ready_tiles()
        return self._take_result(message.id)

    def _has_ready_tiles(self) -> bool:
        return bool(self._prepared_tile or self._ready_tiles)

    def _populate_ready_tiles(self, deadline: float = math.inf) -> None:
        result = self._result
        while (
            self._has_ready_tiles()
            and len(result.decided_regions) < _MAX_TILES_PER_RESULT
            and len(result.placements) < _MAX_PLACEMENTS_PER_RESULT
        ):
            # With two steps per tile, each fits between two frames.
            if self._prepared_tile:
                prediction, self._prepared_tile = self._prepared_tile, None
                self._populator.populate_tile(prediction, result)
            else:
                key = next(iter(self._ready_tiles))
                del self._ready_tiles[key]
                self._prepared_tile = self._populator.prepare_tile(key)
            if time.monotonic() > deadline:
                break

    def _take_result(self, frame_id: int) -> FrameResult:
        result, self._result = self._result, FrameResult()
        result.frame_id, result.has_more = frame_id, self._has_ready_tiles()
        return result


class ServedPointProcess:
    def __init__(self, model: PointProcess) -> None:
        self._model = model
        self.frame_spec = create_frame_spec(model.cell_size)
        names = zip(model.vocabulary.assets, model.vocabulary.categories, strict=True)
        self.assets = [Asset(name=name, category=category) for name, category in names]
        self.open_session(OpenRequest()).load_kernels()

    def open_session(self, request: OpenRequest) -> PointProcessSession:
        return PointProcessSession(
            self._model, request, np.array(apply_asset_filter(self.assets, request.asset_filter))
        )
