"""Covers regions evenly on foot, in parallel lanes."""

import math
from collections.abc import Sequence

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import check_limit
from playsmith.placement.region import Region, RegionUnion
from playsmith.v1.placement_pb2 import FRAME_KIND_VIEW, FrameSpec
from playsmith_server.tasks.placement.paths.model import PathModel
from playsmith_server.tasks.placement.paths.tracks import SPEED, STEP_HEIGHT

_MAX_GRID_POINTS = 2**23
# For the default model, in cells.
_LANE_SPACING_CELLS, _STEP_CELLS, _EYE_HEIGHT_CELLS = 7, 3, 0.45
# For action models without recorded paths, in metres.
_LANE_SPACING, _STEP_LENGTH, _EYE_HEIGHT = 16.0, 4.0, 1.8
_GAZE_AMPLITUDE, _PITCH, _PITCH_AMPLITUDE = 0.9, 0.2, 0.08


def plan_lanes(regions: Sequence[Region], frame_spec: FrameSpec, model: PathModel | None) -> Array:
    """Return one track, which jumps across the gaps in the regions."""
    recorded_steps = model.list_steps() if model else None
    speed = float(recorded_steps[:, SPEED].mean()) if recorded_steps is not None else 0.0
    if frame_spec.kind != FRAME_KIND_VIEW:
        # The default model only needs to see the ground.
        spacing, length, height = frame_spec.cell_size * np.array(
            [_LANE_SPACING_CELLS, _STEP_CELLS, _EYE_HEIGHT_CELLS]
        )
        seconds = length / speed if speed else 1.0
    elif model and model.area_rate:
        # Action models place at a rate in time, so they spend as long on an area as the designer did.
        spacing, length, height, seconds = (
            model.area_rate / speed,
            speed * model.step_seconds,
            0,
            model.step_seconds,
        )
    else:
        spacing, length, height, seconds = (
            _LANE_SPACING,
            _STEP_LENGTH,
            _EYE_HEIGHT,
            frame_spec.interval or 1.0,
        )

    x, z, headings = _list_lane_points(regions, spacing, length, frame_spec.kind != FRAME_KIND_VIEW)
    indices = np.arange(len(x))
    if recorded_steps is not None and frame_spec.kind == FRAME_KIND_VIEW:
        _, _, gazes, pitches, heights = recorded_steps.take(indices, axis=0, mode="wrap").T
    else:
        # Irrational periods keep the aim points from forming a lattice.
        gazes = _GAZE_AMPLITUDE * np.sin(2.4 * indices)
        pitches = _PITCH + _PITCH_AMPLITUDE * np.sin(math.sqrt(2) * indices)
        heights = np.full(
            len(x), height if recorded_steps is None else np.median(recorded_steps[:, STEP_HEIGHT])
        )
    return np.column_stack([indices * seconds, x, heights, z, headings + gazes, pitches])


def _list_lane_points(regions: Sequence[Region], spacing: float, length: float, has_margin: bool) -> Array:
    """Return rows of x, z and heading, in serpentine order. A margin shows the border from outside too."""
    bounds = np.array([region.bounds for region in regions])
    margin = spacing if has_margin else 0
    low, high = bounds[:, :2].min(axis=0) - margin, bounds[:, 2:].max(axis=0) + margin
    counts = np.maximum(np.round((high - low) / (length, spacing)), 1)
    check_limit("The count of lane points in the regions' bounds", counts.prod(), _MAX_GRID_POINTS)
    x, z = np.meshgrid(
        *(
            low[axis] + (np.arange(count) + 0.5) * (high - low)[axis] / count
            for axis, count in enumerate(counts)
        )
    )
    x[1::2] = x[1::2, ::-1]
    headings = np.full(x.shape, math.pi / 2)
    headings[1::2] *= -1
    union = RegionUnion(regions)
    is_kept = np.zeros(x.shape, bool)
    for x_offset in {-margin / 2, 0, margin / 2}:
        for z_offset in {-margin / 2, -margin / 4, 0, margin / 4, margin / 2}:
            is_kept |= union.contains(x + x_offset, z + z_offset)
    return np.stack([x[is_kept], z[is_kept], headings[is_kept]])
