"""Makes frames small for a network."""

import io

import numpy as np
import PIL.Image

from playsmith.arrays import Array
from playsmith.images import convert_to_pixels
from playsmith.placement.frame import Frame, encode_depth
from playsmith.v1 import placement_pb2
from playsmith.v1.common_pb2 import Image

_JPEG_QUALITY = 92
_PIXELS_PER_CELL = 2
# Leaves 16 significant bits, which is 8 mm at 1 km, and gives the stream's compression a zero byte per value.
_DEPTH_BIT_MASK = np.uint32(0xFFFFFF00)


def compress_frame(frame: Frame, frame_id: int, spec: placement_pb2.FrameSpec) -> placement_pb2.Frame:
    """Return a message with a JPEG image no larger than `spec` needs, and depth at half its resolution."""
    image = PIL.Image.fromarray(convert_to_pixels(frame.image)).convert("RGB")
    scale = max(spec.width / image.width, spec.height / image.height)
    if frame.camera and frame.camera.orthographic_height and spec.cell_size:
        scale = max(
            scale, _PIXELS_PER_CELL * frame.camera.orthographic_height / spec.cell_size / image.height
        )
    if 0 < scale < 1:
        image = image.resize(
            (round(image.width * scale), round(image.height * scale)), PIL.Image.Resampling.BOX
        )
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_JPEG_QUALITY, subsampling="4:4:4")
    return frame.create_message(
        frame_id,
        Image(encoding=Image.ENCODING_JPEG, width=image.width, height=image.height, data=buffer.getvalue()),
        None if frame.depth is None else encode_depth(_shrink_depth(frame.depth, image.size)),
    )


def _shrink_depth(depth: Array, image_size: tuple[int, int]) -> Array:
    depth = np.asarray(depth, np.float32)
    for axis, pixel_count in enumerate(reversed(image_size)):
        if (count := (pixel_count + 1) // 2) < depth.shape[axis]:
            # The two samples around each new pixel centre. A gap in either remains a gap.
            centers = (np.arange(count) + 0.5) * depth.shape[axis] / count - 0.5
            low, high = (
                depth.take(round_index(centers).astype(int), axis) for round_index in (np.floor, np.ceil)
            )
            depth = np.where(np.minimum(low, high) > 0, low / 2 + high / 2, np.float32(0))
    return (np.ascontiguousarray(depth).view(np.uint32) & _DEPTH_BIT_MASK).view(np.float32)
