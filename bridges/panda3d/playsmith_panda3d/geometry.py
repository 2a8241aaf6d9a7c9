"""Builds Panda3D geometry from arrays.

Playsmith's world is left-handed with y up, and Panda3D's is right-handed with z up. Exchanging y and z
converts between them.
"""

import numpy as np
from panda3d.core import Geom, GeomNode, GeomTriangles, GeomVertexData, GeomVertexFormat

from playsmith.arrays import Array

PANDA_AXES = [0, 2, 1]
# Towards the sun.
SUN_DIRECTION = np.array([-0.5, 0.72, -0.48]) / np.linalg.norm([-0.5, 0.72, -0.48])

_VERTEX_TYPE = np.dtype([("position", "f4", 3), ("color", "u1", 4), ("texture_coordinates", "f4", 2)])


def compute_shading(normals: Array) -> Array:
    """Return a brightness for each unit normal. Baked lighting is faster in the software renderer."""
    return 0.52 + 0.48 * np.maximum(normals @ SUN_DIRECTION, 0)


def create_vertices(positions: Array, colors: Array, texture_coordinates: Array | float = 0) -> Array:
    """`colors` are RGB from 0 to 255. The result has the shape of `positions` without its last axis."""
    vertices = np.empty(positions.shape[:-1], _VERTEX_TYPE)
    vertices["position"] = positions[..., PANDA_AXES]
    vertices["color"][..., :3] = np.clip(colors, 0, 255)
    vertices["color"][..., 3] = 255
    vertices["texture_coordinates"] = texture_coordinates
    return vertices


def create_geom_node(vertices: Array, triangles: Array | None = None) -> GeomNode:
    """Without `triangles`, every three vertices form one."""
    vertex_data = GeomVertexData("vertices", GeomVertexFormat.get_v3c4t2(), Geom.UH_static)
    vertex_data.modify_array_handle(0).copy_data_from(vertices.tobytes())

    primitive = GeomTriangles(Geom.UH_static)
    if triangles is None:
        primitive.set_nonindexed_vertices(0, vertices.size)
    else:
        primitive.set_index_type(Geom.NT_uint32)
        primitive.modify_vertices().modify_handle().copy_data_from(triangles.astype(np.uint32).ravel())
    geom = Geom(vertex_data)
    geom.add_primitive(primitive)
    node = GeomNode("mesh")
    node.add_geom(geom)
    return node
