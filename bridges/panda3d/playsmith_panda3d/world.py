"""A scene in Panda3D: its terrain, its objects, and the frames that cameras capture of them."""

import dataclasses
import functools
import math
from collections.abc import Iterable

import numpy as np
from panda3d import core

from playsmith.images import Pixels
from playsmith.placement.camera import Camera
from playsmith.placement.frame import Frame
from playsmith.placement.objects import Placement, SceneObject
from playsmith.placement.scene import Scene
from playsmith.v1.placement_pb2 import FRAME_KIND_VIEW, FrameSpec
from playsmith_panda3d.object_mesh import create_objects_node
from playsmith_panda3d.raycast import compute_depth_map
from playsmith_panda3d.renderer import apply_camera, get_offscreen_buffer
from playsmith_panda3d.terrain_mesh import (
    create_albedo_node,
    create_sea_node,
    create_surface_node,
    get_surface_heights,
)

# Objects are merged into meshes by square chunks of this many terrain samples.
_CHUNK_SAMPLES = 32
_MAX_MESHES_PER_CHUNK = 12
# Perspective frames end where no model reads them, which makes them several times cheaper.
_MIN_VIEW_DISTANCE, _VIEW_DISTANCE_CELLS, _VIEW_DISTANCE_HEIGHTS = 160, 40, 4
_PERSPECTIVE_DEPTH_DIVISOR = 4
SKY_COLOR = (200, 224, 240)


@dataclasses.dataclass
class _Chunk:
    node: core.NodePath
    objects: list[SceneObject] = dataclasses.field(default_factory=list)
    # The meshes below `node` hold this many of the objects.
    meshed_count: int = 0


class World:
    """Not thread-safe, like the scene graph that it wraps."""

    def __init__(self, scene: Scene) -> None:
        self.terrain = scene.terrain
        self.objects: list[SceneObject] = []
        self.root = core.NodePath("world")
        self.root.set_two_sided(True)
        self.root.set_attrib(core.ColorAttrib.make_vertex())
        self._scenery = self.root.attach_new_node("scenery")
        create_sea_node(self.terrain).reparent_to(self._scenery)
        self._camera_node = self.root.attach_new_node(core.Camera("capture"))
        # Frames show nothing that an application attaches beside the root, such as cursors.
        self._camera_node.node().set_scene(self.root)
        self._surface_node: core.NodePath | None = None
        self._min_height = float(self.terrain.heights.min())
        self._chunks: dict[tuple[int, int], _Chunk] = {}
        self._stale_keys: set[tuple[int, int]] = set()
        self.add_objects(scene.objects)

    def add_objects(self, objects: Iterable[SceneObject]) -> None:
        for item in objects:
            self.objects.append(item)
            self._open_chunk(item).objects.append(item)

    def remove_objects(self, objects: Iterable[SceneObject]) -> None:
        for item in objects:
            self.objects.remove(item)
            chunk = self._open_chunk(item)
            chunk.objects.remove(item)
            chunk.meshed_count = 0

    def enable_texture_filtering(self) -> None:
        """Smooth the ground and its shoreline for people, at some cost in speed."""
        texture = self._load_surface().get_texture()
        texture.minfilter = texture.magfilter = core.SamplerState.FT_linear
        texture.quality_level = core.Texture.QL_best  # The software renderer ignores filters otherwise.

    def spawn_objects(self, placements: list[Placement]) -> list[SceneObject | None]:
        """Snap placements to the ground and add them. The result is None for one that is off the terrain."""
        objects = self.snap_placements(placements)
        self.add_objects(filter(None, objects))
        return objects

    def snap_placements(self, placements: list[Placement]) -> list[SceneObject | None]:
        x, _, z = np.array([placement.position or (-1, 0, -1) for placement in placements]).reshape(-1, 3).T
        step = self.terrain.sample_spacing / 2
        heights, east, west, north, south = self.terrain.sample_heights(
            x + np.array([[0], [step], [-step], [0], [0]]), z + np.array([[0], [0], [0], [step], [-step]])
        )
        rows = np.column_stack([x, heights, z, (west - east) / (2 * step), (south - north) / (2 * step)])
        return [
            _create_object(placement, *row) if is_playable else None
            for placement, row, is_playable in zip(
                placements, rows.tolist(), self.terrain.is_playable(x, z), strict=True
            )
        ]

    def lift_camera(self, camera: Camera) -> Camera:
        """Convert a camera whose y is its height above the ground, as in a planned path."""
        x, height, z = camera.position
        return dataclasses.replace(camera, position=(x, height + self.get_surface_height(x, z), z))

    def get_surface_height(self, x: float, z: float) -> float:
        """Return the y of the ground, or of the water above it."""
        return float(get_surface_heights(self.terrain, self.terrain.sample_heights(x, z)))

    def capture_frame(
        self,
        camera: Camera,
        frame_spec: FrameSpec,
        *,
        time: float | None = None,
        agent_id: int = 0,
        with_depth: bool = True,
    ) -> Frame:
        """A view frame's depth is one sample, which gives the aim point."""
        width, height, is_view = frame_spec.width, frame_spec.height, frame_spec.kind == FRAME_KIND_VIEW
        x, y, z = camera.position
        distance = _VIEW_DISTANCE_HEIGHTS * max(0, y - self.get_surface_height(x, z)) + max(
            _MIN_VIEW_DISTANCE, _VIEW_DISTANCE_CELLS * max(frame_spec.cell_size, self.terrain.sample_spacing)
        )
        # The rasteriser samples the corners of pixels. At twice the size, every other corner is a centre.
        step = 2 if camera.is_top_down() else 1
        pixels = self.render_pixels(
            camera, step * width, step * height, show_objects=is_view, max_distance=distance
        )[::step, ::step]
        image = np.where(pixels[..., 3:], pixels[..., :3], np.array(SKY_COLOR, np.uint8))
        divisor = 1 if camera.is_top_down() else _PERSPECTIVE_DEPTH_DIVISOR
        depth_size = (1, 1) if is_view else (max(1, width // divisor), max(1, height // divisor))
        depth = compute_depth_map(self.terrain, camera, *depth_size, distance) if with_depth else None
        return Frame(image, camera, depth, time=time, agent_id=agent_id, kind=frame_spec.kind)

    def render_pixels(
        self,
        camera: Camera,
        width: int,
        height: int,
        *,
        show_objects: bool = True,
        max_distance: float = math.inf,
    ) -> Pixels:
        """Return RGBA pixels in which the sky is transparent. Without objects, the ground is unlit."""
        if show_objects:
            self.update_meshes()
        else:
            self._scenery.hide()
            self._albedo_node.show()
        altitude = abs(camera.position[1] - self._min_height)
        if camera.is_top_down():
            near, far = 0.0, altitude + 1
        else:
            near, far = (
                self.terrain.sample_spacing / 4,
                min(max_distance, altitude + 10 * self.terrain.size),
            )
        apply_camera(self._camera_node, camera, width / height, near, far)
        pixels = get_offscreen_buffer(width, height).render_pixels(self._camera_node)
        if not show_objects:
            self._scenery.show()
            self._albedo_node.hide()
        return pixels

    def update_meshes(self) -> None:
        """Give new objects a mesh of their own, until a chunk has enough of those to be worth merging."""
        self._load_surface()
        for key in sorted(self._stale_keys):
            chunk = self._chunks[key]
            if not chunk.meshed_count or chunk.node.get_num_children() >= _MAX_MESHES_PER_CHUNK:
                chunk.node.node().remove_all_children()
                chunk.meshed_count = 0
            create_objects_node(chunk.objects[chunk.meshed_count :], self.terrain).reparent_to(chunk.node)
            chunk.meshed_count = len(chunk.objects)
        self._stale_keys.clear()

    def _load_surface(self) -> core.NodePath:
        """Build the shaded ground on first use. Terrain frames do not need it."""
        if self._surface_node is None:
            self._surface_node = create_surface_node(self.terrain).instance_to(self._scenery)
        return self._surface_node

    @functools.cached_property
    def _albedo_node(self) -> core.NodePath:
        return create_albedo_node(self.terrain).instance_to(self.root)

    def _open_chunk(self, item: SceneObject) -> _Chunk:
        """Return the object's chunk, marked as changed."""
        chunk_size = _CHUNK_SAMPLES * self.terrain.sample_spacing
        key = int(item.position[0] // chunk_size), int(item.position[2] // chunk_size)
        if key not in self._chunks:
            self._chunks[key] = _Chunk(self._scenery.attach_new_node("chunk"))
        self._stale_keys.add(key)
        return self._chunks[key]


def _create_object(
    placement: Placement, x: float, y: float, z: float, tilt_x: float, tilt_z: float
) -> SceneObject:
    alignment = placement.ground_alignment
    return SceneObject(
        placement.asset,
        (x, y + placement.height_offset, z),
        placement.yaw,
        placement.scale,
        placement.category,
        placement.height_offset,
        up=(alignment * tilt_x, 1, alignment * tilt_z) if alignment else None,
    )
