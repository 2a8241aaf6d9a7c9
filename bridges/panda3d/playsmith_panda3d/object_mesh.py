"""Merges many objects into one mesh, which costs the renderer far less than a node for each."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from panda3d.core import NodePath, TransparencyAttrib

from playsmith.arrays import Array
from playsmith.placement.objects import SceneObject
from playsmith.placement.terrain import Terrain
from playsmith_panda3d.asset_meshes import get_asset_mesh
from playsmith_panda3d.geometry import SUN_DIRECTION, compute_shading, create_geom_node, create_vertices
from playsmith_panda3d.terrain_mesh import get_surface_heights

_SHADOW_ANGLES = np.linspace(0, 2 * np.pi, 6, endpoint=False)
_SHADOW_TRIANGLES = np.array([[0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 4, 5]])
_MIN_SHADOW_RADIUS = 1.1
_MAX_SHADOW_SLOPE = 0.4


def create_objects_node(objects: Iterable[SceneObject], terrain: Terrain) -> NodePath:
    instances_by_asset = defaultdict(list)
    for item in objects:
        instances_by_asset[item.asset, item.category].append(item)
    triangles, colors, shadows = [], [], []
    for names, instances in instances_by_asset.items():
        mesh = get_asset_mesh(*names)
        positions = np.array([item.position for item in instances])
        scales = np.array([item.scale for item in instances])[:, None, None]
        corners = mesh.triangles.reshape(-1, 3) @ (_compute_axes(instances) * scales) + positions[:, None]
        triangles.append(corners.reshape(-1, 3, 3))
        # A variation in brightness separates adjacent objects.
        brightness = 1.1 + 0.1 * np.sin(positions @ (12.9898, 0, 78.233))
        colors.append((mesh.colors * brightness[:, None, None]).reshape(-1, 3))
        radius, height, _ = np.abs(mesh.triangles).max(axis=(0, 1))
        if radius >= _MIN_SHADOW_RADIUS:
            outline = radius * np.column_stack([np.cos(_SHADOW_ANGLES), np.sin(_SHADOW_ANGLES)])
            outline = (outline - 0.4 * height * SUN_DIRECTION[::2]) * scales + positions[:, None, ::2]
            heights = get_surface_heights(terrain, terrain.sample_heights(outline[..., 0], outline[..., 1]))
            # A flat polygon would cut through steep ground.
            is_level = np.ptp(heights, axis=1) < _MAX_SHADOW_SLOPE * 2 * radius * scales[:, 0, 0]
            polygons = np.insert(outline, 1, heights + 0.2 * scales[:, 0], axis=2)
            shadows += list(polygons[is_level][:, _SHADOW_TRIANGLES])

    root = NodePath("objects")
    if triangles:
        all_triangles = np.concatenate(triangles)
        normals = np.cross(
            all_triangles[:, 1] - all_triangles[:, 0], all_triangles[:, 2] - all_triangles[:, 0]
        )
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        shaded_colors = np.concatenate(colors) * compute_shading(normals)[:, None]
        root.attach_new_node(create_geom_node(create_vertices(all_triangles, shaded_colors[:, None])))
    if shadows:
        node = root.attach_new_node(
            create_geom_node(create_vertices(np.concatenate(shadows), np.array([8, 20, 24])))
        )
        node.set_transparency(TransparencyAttrib.M_alpha)
        node.set_alpha_scale(0.28)
        node.set_depth_write(False)
    return root


def _compute_axes(instances: list[SceneObject]) -> Array:
    """Return each object's right, up and forward directions, as rows."""
    yaws = np.array([item.yaw for item in instances])
    up = np.array([item.up or (0, 1, 0) for item in instances], float)
    right = np.cross(up, np.column_stack([np.sin(yaws), np.zeros(len(yaws)), np.cos(yaws)]))
    axes = np.stack([right, up, np.cross(right, up)], axis=1)
    return axes / (np.linalg.norm(axes, axis=2, keepdims=True) + 1e-12)
