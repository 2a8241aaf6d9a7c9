"""Images of a scene for people: from above, and from the ground."""

import math
from collections.abc import Sequence

import numpy as np
import PIL.Image
import PIL.ImageOps

from playsmith.arrays import Array
from playsmith.placement.camera import Camera
from playsmith.placement.objects import SceneObject, get_ground_positions, select_objects
from playsmith.placement.region import Region
from playsmith.placement.scene import Scene
from playsmith.placement.terrain import Terrain
from playsmith_panda3d.terrain_mesh import get_surface_heights
from playsmith_panda3d.world import World

PREVIEW_NAMES = ("before-above", "after-above", "before-ground", "after-ground")

_ABOVE_SIZE, _GROUND_SIZE = (1024, 1024), (1280, 720)
_SUPERSAMPLING = 2
_ZENITH_COLOR, _HORIZON_COLOR = (96, 156, 222), (255, 255, 250)
_MAX_VIEW_DISTANCE = 70
# In samples of the height field. Across more, objects would be smaller than a pixel.
_MAX_SHOWN_SAMPLES = 512


def render_previews(scene: Scene, new_objects: Sequence[SceneObject]) -> dict[str, PIL.Image.Image]:
    """Return images of `scene` without and with `new_objects`, under the keys PREVIEW_NAMES.

    Of a large terrain, they show the square around the ground camera.
    """
    terrain = scene.terrain
    ground_camera = _choose_ground_camera(terrain, new_objects or scene.objects)
    size = min(terrain.size, _MAX_SHOWN_SAMPLES * terrain.sample_spacing)
    x, z = np.clip(ground_camera.position[::2], size / 2, terrain.size - size / 2)
    square = Region.create_square(x - size / 2, z - size / 2, size)
    world = World(Scene(terrain, select_objects(scene.objects, square)))
    world.enable_texture_filtering()
    views = {
        "above": (Camera.create_top_down((x, terrain.max_height + 100, z), size), _ABOVE_SIZE),
        "ground": (ground_camera, _GROUND_SIZE),
    }
    images = {f"before-{name}": render_image(world, *view) for name, view in views.items()}
    world.add_objects(select_objects(new_objects, square))
    return images | {f"after-{name}": render_image(world, *view) for name, view in views.items()}


def render_image(world: World, camera: Camera, size: tuple[int, int]) -> PIL.Image.Image:
    """Render with antialiasing, in front of a sky."""
    pixels = world.render_pixels(camera, size[0] * _SUPERSAMPLING, size[1] * _SUPERSAMPLING)
    foreground = PIL.Image.fromarray(pixels).reduce(_SUPERSAMPLING)
    image = PIL.ImageOps.colorize(
        PIL.Image.linear_gradient("L"), _ZENITH_COLOR, _HORIZON_COLOR, whitepoint=140
    )
    image = image.resize(size)
    image.paste(foreground, mask=foreground)
    return image


def _choose_ground_camera(terrain: Terrain, objects: Sequence[SceneObject]) -> Camera:
    """Look at the most varied group of `objects`, from the side that is least obstructed."""
    distance = min(_MAX_VIEW_DISTANCE, terrain.size / 4)
    positions = get_ground_positions(objects)
    target = _find_varied_position(objects, positions, distance) if objects else np.full(2, terrain.size / 2)
    yaws = np.linspace(0, math.tau, 16, endpoint=False)
    directions = np.column_stack([np.sin(yaws), np.cos(yaws)])
    # Lines of sight, from the target to each viewpoint.
    lines = target - directions[:, None] * np.linspace(0, distance, 12)[:, None]
    heights = get_surface_heights(terrain, terrain.sample_heights(lines[..., 0], lines[..., 1]))
    viewpoints = lines[:, -1]
    near_counts = [np.count_nonzero(np.hypot(*(positions - point).T) < distance / 2) for point in viewpoints]
    is_outside = ~terrain.is_playable(*viewpoints.T) | ~terrain.is_playable(
        *(target + 2 * distance * directions).T
    )
    index = np.argmin(
        np.sqrt(near_counts) + 10 * (heights.max(axis=1) - heights[:, 0]) / distance + 20 * is_outside
    )
    camera_height = heights[index].max() + distance / 5
    pitch = 0.8 * math.atan2(camera_height - heights[index, 0], distance)
    return Camera.create_perspective(
        (viewpoints[index, 0], camera_height, viewpoints[index, 1]), yaws[index], pitch, math.radians(45)
    )


def _find_varied_position(objects: Sequence[SceneObject], positions: Array, square_size: float) -> Array:
    labels = np.unique([item.category or item.asset for item in objects], return_inverse=True)[1]
    squares = np.unique((positions // square_size) @ (2**24, 1), return_inverse=True)[1]
    pairs, counts = np.unique(squares * (labels.max() + 1) + labels, return_counts=True)
    best_square = np.bincount(pairs // (labels.max() + 1), np.log1p(counts)).argmax()
    return positions[squares == best_square].mean(axis=0)
