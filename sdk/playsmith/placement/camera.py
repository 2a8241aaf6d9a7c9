"""A camera's pose and projection."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.placement.vectors import MAX_COORDINATE, Vector, check_vector, decode_vector, encode_vector
from playsmith.v1 import placement_pb2

DEFAULT_FIELD_OF_VIEW = math.radians(60)


@dataclass(frozen=True)
class Camera:
    """Looks along its own +z, with +x to the right of the image and +y to its top.

    `rotation` is a quaternion (x, y, z, w) from camera space to world space. Exactly one of
    `vertical_field_of_view` (radians) and `orthographic_height` (metres) is set.
    """

    position: Vector
    rotation: tuple[float, float, float, float]
    vertical_field_of_view: float | None = None
    orthographic_height: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "position", check_vector("The camera's position", self.position))
        object.__setattr__(self, "rotation", tuple(map(float, self.rotation)))
        if len(self.rotation) != 4 or not 0.9 < math.hypot(*self.rotation) < 1.1:
            raise InvalidInputError(
                f"The camera's rotation must be a unit quaternion (x, y, z, w), not {self.rotation}."
            )
        field_of_view, height = self.vertical_field_of_view, self.orthographic_height
        if (field_of_view is None) == (height is None):
            raise InvalidInputError("A camera needs either vertical_field_of_view or orthographic_height.")
        if field_of_view is not None and not 0 < field_of_view < math.pi:
            raise InvalidInputError(
                f"vertical_field_of_view must be between 0 and pi radians, not {field_of_view}."
            )
        if height is not None and not 0 < height <= MAX_COORDINATE:
            raise InvalidInputError(f"orthographic_height must be positive and finite, not {height}.")

    @classmethod
    def create_perspective(
        cls, position: Vector, yaw: float, pitch: float, vertical_field_of_view: float = DEFAULT_FIELD_OF_VIEW
    ) -> Self:
        """`yaw` turns from +z towards +x, and a positive `pitch` looks down."""
        return cls(position, _compose_rotation(yaw, pitch), vertical_field_of_view=vertical_field_of_view)

    @classmethod
    def create_top_down(cls, position: Vector, orthographic_height: float) -> Self:
        """Look straight down, with +z at the top of the image."""
        return cls(position, _compose_rotation(0, math.pi / 2), orthographic_height=orthographic_height)

    @classmethod
    def from_message(cls, message: placement_pb2.Camera) -> Self:
        rotation, projection = message.rotation, message.WhichOneof("projection")
        return cls(
            decode_vector(message.position),
            (rotation.x, rotation.y, rotation.z, rotation.w),
            **({projection: getattr(message, projection)} if projection else {}),
        )

    def to_message(self) -> placement_pb2.Camera:
        x, y, z, w = self.rotation
        message = placement_pb2.Camera(
            position=encode_vector(self.position), rotation=placement_pb2.Quaternion(x=x, y=y, z=z, w=w)
        )
        if self.orthographic_height:
            message.orthographic_height = self.orthographic_height
        elif self.vertical_field_of_view:
            message.vertical_field_of_view = self.vertical_field_of_view
        return message

    def compute_axes(self) -> Array:
        """Return the camera's right, up and forward directions in world space, as rows."""
        norm = math.hypot(*self.rotation)
        x, y, z, w = (value / norm for value in self.rotation)
        return np.array(
            [
                [1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)],
                [2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)],
                [2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)],
            ]
        )

    def is_top_down(self) -> bool:
        """Return whether a pixel's ground position is known without its depth."""
        return self.orthographic_height is not None and self.compute_axes()[2, 1] < -0.999999

    def compute_rays(self, width: int, height: int) -> tuple[Array, Array]:
        """Return origins and directions that broadcast to (3, height, width), through the pixel centres.

        A pixel at depth d shows the point `origin + d * direction`.
        """
        right, up, forward = self.compute_axes()[..., None, None]
        view_height = self.orthographic_height or 2 * math.tan((self.vertical_field_of_view or 0) / 2)
        columns = (np.arange(width) + (1 - width) / 2) * (view_height / height)
        rows = ((height - 1) / 2 - np.arange(height))[:, None] * (view_height / height)
        offsets = right * columns + up * rows
        position = np.array(self.position)[:, None, None]
        return (position + offsets, forward) if self.orthographic_height else (position, forward + offsets)


def _compose_rotation(yaw: float, pitch: float) -> tuple[float, float, float, float]:
    yaw_sine, yaw_cosine = math.sin(yaw / 2), math.cos(yaw / 2)
    pitch_sine, pitch_cosine = math.sin(pitch / 2), math.cos(pitch / 2)
    return yaw_cosine * pitch_sine, yaw_sine * pitch_cosine, -yaw_sine * pitch_sine, yaw_cosine * pitch_cosine
