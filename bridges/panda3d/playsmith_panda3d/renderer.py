"""Renders a scene graph offscreen with Panda3D's software rasteriser, which needs no display or GPU."""

import functools
import math

import numpy as np
from panda3d import core

from playsmith.images import Pixels
from playsmith.placement.camera import Camera
from playsmith_panda3d.geometry import PANDA_AXES


def apply_camera(node: core.NodePath, camera: Camera, aspect_ratio: float, near: float, far: float) -> None:
    """Give the Panda3D camera `node` the pose and projection of `camera`."""
    if camera.orthographic_height:
        lens = core.OrthographicLens()
        lens.set_film_size(camera.orthographic_height * aspect_ratio, camera.orthographic_height)
    else:
        lens = core.PerspectiveLens()
        film_height = 2 * math.tan((camera.vertical_field_of_view or 0) / 2)
        lens.set_film_size(film_height * aspect_ratio, film_height)
        lens.set_focal_length(1)
    lens.set_near_far(near, far)
    node.node().set_lens(lens)
    matrix = np.eye(4)
    matrix[:3, :3] = camera.compute_axes()[PANDA_AXES][:, PANDA_AXES]
    matrix[3, :3] = np.take(camera.position, PANDA_AXES)
    node.set_mat(core.LMatrix4f(*matrix.ravel()))


class OffscreenBuffer:
    def __init__(self, width: int, height: int) -> None:
        selection = core.GraphicsPipeSelection.get_global_ptr()
        self._pipe = selection.make_pipe("TinyOffscreenGraphicsPipe", "p3tinydisplay")
        self._engine = core.GraphicsEngine()
        properties = core.FrameBufferProperties()
        properties.set_rgba_bits(8, 8, 8, 8)
        properties.set_depth_bits(16)
        self._output = self._engine.make_output(
            self._pipe,
            "playsmith",
            0,
            properties,
            core.WindowProperties(size=(width, height)),
            core.GraphicsPipe.BF_refuse_window,
        )
        self._output.set_clear_color((0, 0, 0, 0))
        self._texture = core.Texture()
        self._output.add_render_texture(self._texture, core.GraphicsOutput.RTM_copy_ram)
        self._display_region = self._output.make_display_region()
        self._shape = (height, width)

    def render_pixels(self, camera_node: core.NodePath) -> Pixels:
        """Return RGBA pixels, top row first. Alpha is zero where nothing was drawn."""
        self._display_region.set_camera(camera_node)
        self._engine.render_frame()
        self._display_region.set_camera(core.NodePath())
        # Without ShowBase's loop, cached states would keep every camera pose and texture alive.
        core.TransformState.garbage_collect()
        core.RenderState.garbage_collect()
        pixels = np.frombuffer(self._texture.get_ram_image(), np.uint8)
        pixels = pixels.reshape(self._texture.get_y_size(), self._texture.get_x_size(), 4)
        return pixels[: self._shape[0], : self._shape[1]][::-1].take([2, 1, 0, 3], axis=2)


@functools.cache
def get_offscreen_buffer(width: int, height: int) -> OffscreenBuffer:
    return OffscreenBuffer(width, height)
