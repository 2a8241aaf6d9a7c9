"""The aim point, where an action model's placements go."""

import numpy as np

from playsmith.arrays import Array
from playsmith.placement.camera import Camera
from playsmith.placement.vectors import MAX_COORDINATE, Vector


def compute_aim_point(camera: Camera, depth: Array) -> Vector | None:
    """Return the ground at the centre of the view, or None if the centre shows none."""
    height, width = depth.shape
    samples = depth[(height - 1) // 2 : height // 2 + 1, (width - 1) // 2 : width // 2 + 1]
    if not samples.size or not ((samples > 0) & (samples < MAX_COORDINATE)).all():
        return None
    # Inverse depth is linear across a plane.
    x, y, z = (camera.position + camera.compute_axes()[2] / np.mean(1 / samples)).tolist()
    return x, y, z
