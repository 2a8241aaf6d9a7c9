"""Projects a frame's pixels onto the ground."""

from dataclasses import dataclass

import numpy as np
import PIL.Image

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.images import convert_to_pixels
from playsmith.placement.camera import Camera
from playsmith.placement.frame import Frame

# Further away, a perspective pixel spans too many cells to describe any of them.
_MAX_RANGE_CELLS = 32
_MAX_PERSPECTIVE_PIXELS = 128 * 128
_ORTHOGRAPHIC_PIXELS_PER_CELL = 2
MAX_VIEW_CELLS = 1024


@dataclass(frozen=True)
class GroundSamples:
    """One entry per pixel, with lengths in cells."""

    x: Array
    z: Array
    # None for a frame without depth.
    heights: Array | None
    # With shape (3, count), from 0 to 255.
    colors: Array

    def select(self, is_selected: Array) -> "GroundSamples":
        heights = None if self.heights is None else self.heights[is_selected]
        return GroundSamples(self.x[is_selected], self.z[is_selected], heights, self.colors[:, is_selected])

    def find_near_samples(self, camera: Camera, cell_size: float, min_range: float) -> Array:
        """Return which samples are within `min_range` cells of the camera, or further if it is elevated."""
        x, y, z = np.divide(camera.position, cell_size)
        is_valid = np.isfinite(self.x)
        if camera.orthographic_height or self.heights is None:
            return is_valid & (np.maximum(np.abs(self.x - x), np.abs(self.z - z)) < MAX_VIEW_CELLS)
        ranges = np.clip(2 * (y - self.heights), min_range, MAX_VIEW_CELLS / 4)
        return is_valid & ((self.x - x) ** 2 + (self.z - z) ** 2 < ranges**2)


def project_frame(frame: Frame, cell_size: float) -> GroundSamples:
    camera, pixels = frame.camera, convert_to_pixels(frame.image)[..., :3]
    assert camera  # Only view frames may lack one.
    if frame.depth is None and not camera.is_top_down():
        raise InvalidInputError(
            "The frame has no depth. Only an orthographic camera that looks straight down may omit it."
        )
    height, width = pixels.shape[:2]
    if camera.orthographic_height:
        view_cells = camera.orthographic_height / cell_size * max(1, width / height)
        if view_cells > MAX_VIEW_CELLS:
            raise InvalidInputError(
                f"The frame spans {view_cells * cell_size:,.0f} m, but this model reads views of at most "
                f"{MAX_VIEW_CELLS * cell_size:,.0f} m. Reduce orthographic_height."
            )
        scale = _ORTHOGRAPHIC_PIXELS_PER_CELL * camera.orthographic_height / cell_size / height
    else:
        scale = min(1, (_MAX_PERSPECTIVE_PIXELS / (width * height)) ** 0.5)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    if size != (width, height):
        pixels = np.asarray(PIL.Image.fromarray(pixels).resize(size, PIL.Image.Resampling.BOX))
    colors = pixels.reshape(-1, 3).T

    origins, directions = camera.compute_rays(*size)
    if frame.depth is None:
        x, _, z = origins.reshape(3, -1) / cell_size
        return GroundSamples(x, z, None, colors)
    points = (origins + directions * _resize_depth(frame.depth, size)).reshape(3, -1) / cell_size
    samples = GroundSamples(points[0], points[2], points[1], colors)
    is_near = samples.find_near_samples(camera, cell_size, _MAX_RANGE_CELLS)
    return samples if is_near.all() else samples.select(is_near)


def _resize_depth(depth: Array, size: tuple[int, int]) -> Array:
    """Return depths with NaN where there is no terrain."""
    depth = np.where((depth > 1e-6) & (depth < 1e7), depth, np.float32(np.nan))
    if depth.shape == size[::-1]:
        return depth
    # Inverse depth is linear across a plane, so it interpolates exactly, and its curvature marks silhouettes.
    inverse = 1 / depth.astype(np.float32)
    for rows in (inverse, inverse.T):
        rows[1:-1][np.abs(np.diff(rows, 2, axis=0)) > 0.25 * rows[1:-1]] = np.nan
    return 1 / np.asarray(PIL.Image.fromarray(inverse).resize(size, PIL.Image.Resampling.BILINEAR))
