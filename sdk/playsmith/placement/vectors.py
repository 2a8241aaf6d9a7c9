"""World-space vectors and their messages."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

from playsmith.errors import InvalidInputError
from playsmith.v1.placement_pb2 import Vector3

Vector: TypeAlias = tuple[float, float, float]

# Beyond this, a float32 coordinate has a resolution of more than 6 cm.
MAX_COORDINATE = 1e6


def check_vector(name: str, values: Iterable[float]) -> Vector:
    """Return `values` as three floats, or raise an error that refers to them as `name`."""
    vector = tuple(map(float, values))
    if len(vector) != 3 or not all(abs(value) <= MAX_COORDINATE for value in vector):
        raise InvalidInputError(
            f"{name} must be three finite numbers (x, y, z) within ±{MAX_COORDINATE:,.0f}, not {vector}."
        )
    return vector[0], vector[1], vector[2]


def wrap_angle(angle: Any) -> Any:
    """Return the equivalent angle, or array of angles, between -pi and pi."""
    return (angle + math.pi) % math.tau - math.pi


def encode_vector(vector: Vector) -> Vector3:
    return Vector3(x=vector[0], y=vector[1], z=vector[2])


def decode_vector(message: Vector3) -> Vector:
    return message.x, message.y, message.z
