"""The terrain and its water as shaded, textured chunks."""

import functools
import itertools
import math
from collections import defaultdict

import numpy as np
import PIL.Image
from panda3d.core import NodePath, SamplerState, Texture

from playsmith.arrays import Array
from playsmith.placement.terrain import Terrain
from playsmith_panda3d.geometry import compute_shading, create_geom_node, create_vertices

_SHALLOW_WATER, _DEEP_WATER = (96, 184, 198), (44, 112, 164)
# In samples of the height field, so that the look is the same at any scale.
_OPAQUE_WATER_DEPTH = 1.5
_CHUNK_QUADS, _BLOCK_QUADS = 16, 128
_MIN_TEXTURE_SIZE, _MAX_TEXTURE_SIZE = 2048, 4096
# The shading of level ground, by which textures are brightened to keep their own colour there.
_LEVEL_SHADING = float(compute_shading(np.array([0, 1, 0])))


def get_surface_heights(terrain: Terrain, heights: Array) -> Array:
    """Raise ground heights to the water's surface."""
    return heights if terrain.water_level is None else np.maximum(heights, terrain.water_level)


def create_surface_node(terrain: Terrain) -> NodePath:
    """Return the ground and the surface of its water, shaded and smooth, as people see them."""
    heights = get_surface_heights(terrain, terrain.heights)
    z_gradient, x_gradient = np.gradient(heights, terrain.sample_spacing)
    normals = np.stack([-x_gradient, np.ones_like(heights), -z_gradient], axis=-1)
    brightness = 255 * compute_shading(normals / np.linalg.norm(normals, axis=-1, keepdims=True))
    image = _paint_ground(terrain, _choose_texture_size(terrain))
    image = image.point(lambda value: min(255, round(value / _LEVEL_SHADING)))
    return _create_terrain_node(terrain, heights, brightness, image)


def create_albedo_node(terrain: Terrain) -> NodePath:
    """Return the ground unlit and unblended, which tells its materials apart best.

    Water only tints it, so that each pixel's colour belongs to the point that its depth locates.
    """
    size = _choose_texture_size(terrain)
    image = _paint_ground(terrain, min(len(terrain.colors), size))
    image = image.resize((size, size), PIL.Image.Resampling.NEAREST)
    return _create_terrain_node(terrain, terrain.heights, np.full(terrain.heights.shape, 255), image)


def _create_terrain_node(
    terrain: Terrain, heights: Array, brightness: Array, image: PIL.Image.Image
) -> NodePath:
    z, x = np.indices(heights.shape, np.float32) * terrain.sample_spacing
    positions = np.dstack([x, heights, z])
    vertices = create_vertices(positions, brightness[..., None], positions[..., ::2] / terrain.size)
    root = NodePath("terrain")
    # Culling rejects a whole block at once, so a frame's cost does not grow with the terrain.
    blocks: dict[tuple[int, int], NodePath] = defaultdict(lambda: root.attach_new_node("block"))
    for row, column in itertools.product(range(0, len(heights) - 1, _CHUNK_QUADS), repeat=2):
        chunk = vertices[row : row + _CHUNK_QUADS + 1, column : column + _CHUNK_QUADS + 1]
        node = create_geom_node(chunk, _triangulate_grid(*chunk.shape))
        blocks[row // _BLOCK_QUADS, column // _BLOCK_QUADS].attach_new_node(node)
    root.set_texture(_create_texture(image))
    return root


@functools.cache
def _triangulate_grid(row_count: int, column_count: int) -> Array:
    first_corners = np.arange(row_count * column_count).reshape(row_count, -1)[:-1, :-1].reshape(-1, 1)
    return first_corners + np.array([0, 1, column_count, 1, column_count + 1, column_count])


def create_sea_node(terrain: Terrain) -> NodePath:
    """Return water that extends to the horizon if the terrain is an island, and otherwise nothing."""
    heights = terrain.heights
    border = np.concatenate([heights[0], heights[-1], heights[:, 0], heights[:, -1]])
    if terrain.water_level is None or np.mean(border < terrain.water_level) < 0.9:
        return NodePath("no sea")
    inner = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * terrain.size
    ground = np.vstack([inner, inner * 21 - 10 * terrain.size])
    sides, next_sides = np.arange(4), np.arange(1, 5) % 4
    triangles = np.column_stack([sides, sides + 4, next_sides, next_sides, sides + 4, next_sides + 4])
    positions = np.insert(ground.astype(float), 1, terrain.water_level, axis=1)
    return NodePath(create_geom_node(create_vertices(positions, np.array(_DEEP_WATER)), triangles))


def _choose_texture_size(terrain: Terrain) -> int:
    # The software renderer needs a power of two.
    return min(max(2 ** math.ceil(math.log2(len(terrain.colors))), _MIN_TEXTURE_SIZE), _MAX_TEXTURE_SIZE)


def _paint_ground(terrain: Terrain, size: int) -> PIL.Image.Image:
    image = PIL.Image.fromarray(terrain.colors).resize((size, size), PIL.Image.Resampling.BILINEAR)
    if terrain.water_level is not None:
        depths = PIL.Image.fromarray((terrain.water_level - terrain.heights).astype(np.float32))
        box = (0.5, 0.5, depths.width - 0.5, depths.height - 0.5)  # The outer samples lie on the edges.
        depths = depths.resize((size, size), PIL.Image.Resampling.BILINEAR, box)
        # Conversion to 8 bits clips, which leaves 0 on land.
        levels = depths.point(
            lambda depth: depth * (255 / _OPAQUE_WATER_DEPTH / terrain.sample_spacing) + 0.99
        )
        levels = levels.convert("L")
        image.paste(_SHALLOW_WATER, mask=levels.point(lambda level: min(255, level and 120 + 2 * level)))
        image.paste(_DEEP_WATER, mask=levels)
    return image


def _create_texture(image: PIL.Image.Image) -> Texture:
    texture = Texture("ground")
    texture.setup_2d_texture(*image.size, Texture.T_unsigned_byte, Texture.F_rgb)
    texture.set_ram_image(image.tobytes("raw", "BGR"))
    texture.wrap_u = texture.wrap_v = SamplerState.WM_clamp
    texture.minfilter = texture.magfilter = SamplerState.FT_nearest
    return texture
