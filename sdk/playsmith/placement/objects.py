"""Objects that are in a scene, and those that a model proposes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.placement.region import Region, RegionUnion
from playsmith.placement.vectors import Vector, check_vector, decode_vector, encode_vector
from playsmith.v1 import placement_pb2

MAX_OBJECT_COUNT = 5_000_000
MAX_NAME_LENGTH = 1024


@dataclass(frozen=True, slots=True)
class SceneObject:
    """`category` groups assets that are used alike. New objects keep clear of `footprint_radius`."""

    asset: str
    position: Vector
    yaw: float = 0.0
    scale: float = 1.0
    category: str = ""
    # Of the origin above the ground.
    height_offset: float = 0.0
    # None means upright.
    up: Vector | None = None
    footprint_radius: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < len(self.asset) <= MAX_NAME_LENGTH or len(self.category) > MAX_NAME_LENGTH:
            raise InvalidInputError(
                f"An object needs an asset name, and names have at most {MAX_NAME_LENGTH} characters."
            )
        object.__setattr__(self, "position", check_vector(f"The position of {self.asset!r}", self.position))
        if self.up is not None:
            object.__setattr__(self, "up", check_vector(f"The up axis of {self.asset!r}", self.up))
        if not math.isfinite(self.yaw + self.scale + self.height_offset + self.footprint_radius):
            raise InvalidInputError(f"An object has a value that is not finite: {self}.")

    @classmethod
    def from_message(cls, message: placement_pb2.SceneObject) -> Self:
        return cls(
            message.asset,
            decode_vector(message.position),
            message.yaw,
            message.scale or 1.0,
            message.category,
            message.height_offset,
            decode_vector(message.up) if message.HasField("up") else None,
            message.footprint_radius,
        )

    def to_message(self) -> placement_pb2.SceneObject:
        return placement_pb2.SceneObject(
            asset=self.asset,
            position=encode_vector(self.position),
            yaw=self.yaw,
            scale=self.scale,
            category=self.category,
            height_offset=self.height_offset,
            up=self.up and encode_vector(self.up),
            footprint_radius=self.footprint_radius,
        )


@dataclass(frozen=True, slots=True)
class Placement:
    """A proposed object. The engine snaps it to the ground, and then accepts or rejects `id`."""

    id: int
    asset: str
    category: str
    # None leaves the position to the engine's aim point.
    position: Vector | None
    yaw: float
    scale: float
    confidence: float
    # To add to y after snapping.
    height_offset: float
    # From 0 (upright) to 1 (perpendicular to the ground).
    ground_alignment: float

    @classmethod
    def from_message(cls, message: placement_pb2.Placement, category: str) -> Self:
        return cls(
            message.id,
            message.asset,
            category,
            decode_vector(message.position) if message.HasField("position") else None,
            message.yaw,
            message.scale,
            message.confidence,
            message.height_offset,
            message.ground_alignment,
        )


def get_ground_positions(objects: Iterable[SceneObject]) -> Array:
    """Return the x and z of each object, with shape (count, 2)."""
    return np.array([scene_object.position[::2] for scene_object in objects]).reshape(-1, 2)


def select_objects(objects: Sequence[SceneObject], region: Region | RegionUnion) -> list[SceneObject]:
    return list(compress(objects, region.contains(*get_ground_positions(objects).T)))
