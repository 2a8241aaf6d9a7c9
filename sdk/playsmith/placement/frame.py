"""One camera frame."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.images import ImageLike, decode_image, encode_image
from playsmith.placement.camera import Camera
from playsmith.v1 import placement_pb2
from playsmith.v1.common_pb2 import Image
from playsmith.v1.placement_pb2 import FRAME_KIND_TERRAIN, DepthMap, FrameKind

MAX_FRAME_PIXELS = 4096 * 4096


@dataclass(frozen=True, eq=False)
class Frame:
    """`image` is a PIL image or a uint8 array of shape (height, width, 3 or 4), top row first.

    `depth` holds distances to the terrain along the camera's axis, in metres, with zero or infinity where
    there is none. It covers the same view as the image and may be coarser. `time` is game time in seconds.
    Only a FRAME_KIND_VIEW frame may have no camera.
    """

    image: ImageLike
    camera: Camera | None
    depth: Array | None = None
    _: KW_ONLY
    time: float | None = None
    agent_id: int = 0
    kind: "FrameKind.ValueType" = FRAME_KIND_TERRAIN

    def __post_init__(self) -> None:
        if not isinstance(self.camera, Camera) and (
            self.camera is not None or self.kind == FRAME_KIND_TERRAIN
        ):
            raise InvalidInputError(f"A frame's camera must be a Camera, not {type(self.camera).__name__}.")
        if self.depth is not None and (np.ndim(self.depth) != 2 or not np.size(self.depth)):
            raise InvalidInputError(f"depth must have shape (height, width), not {np.shape(self.depth)}.")

    @classmethod
    def from_message(cls, message: placement_pb2.Frame) -> Self:
        if not message.HasField("camera") and message.kind == FRAME_KIND_TERRAIN:
            raise InvalidInputError("The frame has no camera. Send the pose and projection at capture time.")
        depth = decode_depth(message.depth) if message.HasField("depth") else None
        return cls(
            decode_image(message.image, MAX_FRAME_PIXELS),
            Camera.from_message(message.camera) if message.HasField("camera") else None,
            depth[::-1] if depth is not None and message.image.bottom_row_first else depth,
            time=message.time if message.HasField("time") else None,
            agent_id=message.agent_id,
            kind=message.kind,
        )

    def to_message(self, frame_id: int) -> placement_pb2.Frame:
        depth = None if self.depth is None else encode_depth(self.depth)
        return self.create_message(frame_id, encode_image(self.image), depth)

    def create_message(self, frame_id: int, image: Image, depth: DepthMap | None) -> placement_pb2.Frame:
        """`to_message` with the pixels and the depth already encoded."""
        return placement_pb2.Frame(
            id=frame_id,
            agent_id=self.agent_id,
            time=self.time,
            image=image,
            camera=self.camera.to_message() if self.camera else None,
            depth=depth,
            kind=self.kind,
        )


def encode_depth(depth: Array) -> DepthMap:
    height, width = np.shape(depth)
    return DepthMap(width=width, height=height, data=np.asarray(depth, "<f4").tobytes())


def decode_depth(message: DepthMap) -> Array:
    width, height, data = message.width, message.height, message.data
    check_limit("The pixel count of the depth map", width * height, MAX_FRAME_PIXELS)
    if len(data) != 4 * width * height:
        raise InvalidInputError(
            f"The depth map has {len(data):,} bytes, but width {width} and height {height} "
            f"require {4 * width * height:,}."
        )
    return np.frombuffer(data, "<f4").reshape(height, width)
