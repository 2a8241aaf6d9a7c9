"""Intersects rays with a height field. The software renderer's depth buffer cannot be read back."""

import math

import numpy as np

from playsmith.arrays import Array
from playsmith.placement.camera import Camera
from playsmith.placement.terrain import Terrain

# Steps grow with distance by this factor, as the ground that a pixel covers does.
_STEP_GROWTH = 1.1
_BLOCK_STEP_COUNT = 20
_REFINEMENT_COUNT = 3


def compute_depth_map(
    terrain: Terrain, camera: Camera, width: int, height: int, max_distance: float = math.inf
) -> Array:
    """Return the distance to the ground along the camera's axis, or infinity, for each pixel."""
    origins, directions = np.broadcast_arrays(*camera.compute_rays(width, height))
    if camera.is_top_down():
        depths = origins[1] - terrain.sample_heights(origins[0], origins[2])
    else:
        depths = cast_rays(terrain, origins.reshape(3, -1), directions.reshape(3, -1), max_distance).reshape(
            height, width
        )
    x, _, z = origins + directions * depths
    is_on_terrain = (np.minimum(x, z) >= 0) & (np.maximum(x, z) <= terrain.size)
    return np.where(is_on_terrain, depths, np.inf).astype(np.float32)


def cast_rays(terrain: Terrain, origins: Array, directions: Array, max_distance: float = math.inf) -> Array:
    """Return the multiple of each direction at which it meets the ground, or NaN. Shapes are (3, count)."""

    def compute_clearances(distances: Array) -> Array:
        x, y, z = _get_points(origins, directions, distances)
        return y - terrain.sample_heights(x, z)

    max_distance = min(max_distance, 1.5 * terrain.size + np.abs(origins[1]).max())
    step_count = math.ceil(math.log(max_distance / terrain.sample_spacing * 2, _STEP_GROWTH))
    steps = np.append(0, max_distance * _STEP_GROWTH ** np.arange(-max(step_count, 1), 1.0))
    first_hits, pending = np.zeros(origins.shape[1], np.intp), np.arange(origins.shape[1])
    # Most rays end early, so they are marched in blocks, and those that have ended are dropped.
    for start in range(0, len(steps), _BLOCK_STEP_COUNT):
        x, y, z = _get_points(
            origins[:, pending], directions[:, pending], steps[start:][:_BLOCK_STEP_COUNT, None]
        )
        is_below = y < terrain.sample_heights(x, z)
        has_hit = is_below.any(axis=0)
        first_hits[pending[has_hit]] = start + is_below.argmax(axis=0)[has_hit]
        is_escaping = (y[-1] > terrain.max_height) & (directions[1, pending] >= 0)
        if not len(pending := pending[~has_hit & ~is_escaping]):
            break
    near, far = steps[first_hits - 1], steps[first_hits]
    for _ in range(_REFINEMENT_COUNT):
        middle = (near + far) / 2
        is_above = compute_clearances(middle[None])[0] > 0
        near, far = np.where(is_above, middle, near), np.where(is_above, far, middle)
    near_clearance, far_clearance = compute_clearances(np.stack([near, far]))
    fractions = near_clearance / np.maximum(near_clearance - far_clearance, 1e-9)
    return np.where(first_hits > 0, near + (far - near) * fractions, np.nan)


def _get_points(origins: Array, directions: Array, distances: Array) -> Array:
    return origins[:, None] + directions[:, None] * distances
