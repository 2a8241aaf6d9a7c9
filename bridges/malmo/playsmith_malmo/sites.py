"""Judges sites and views from the blocks around the player, and chooses where mobs stand."""

import math
import random
from collections.abc import Sequence

import numpy as np

from playsmith_malmo.mission import COLUMN_DEPTH, TERRAIN_HALF_HEIGHT, TERRAIN_RADIUS, Pose

_PASSABLE_BLOCKS = (
    *("air", "tallgrass", "double_plant", "deadbush", "red_flower", "yellow_flower", "snow_layer", "reeds"),
    *("brown_mushroom", "red_mushroom", "sapling", "vine", "waterlily"),
)
_LIQUID_BLOCKS = ("water", "flowing_water", "lava", "flowing_lava")
_TREE_BLOCKS = ("leaves", "leaves2", "brown_mushroom_block", "red_mushroom_block", "cactus")
# In blocks.
_WALL_DISTANCE, _CLIFF_DISTANCE, _MAX_DROP = 3, 6, 3
_MOB_DISTANCES = (2.5, TERRAIN_RADIUS - 0.5)
_MIN_MOB_SPACING = 1.2
# In degrees. A square frame's field of view is 70.
_MAX_MOB_BEARING = 28
_PITCHES = (-5, 15)
_ATTEMPT_COUNT = 20


class CaptureRejectedError(Exception):
    """A site, a view or a pair is unusable. The message is the reason, as reported to the user."""


def find_ground_level(column: Sequence[str], player_y: float) -> int:
    """Return the y to stand at, given the blocks below the player from the bottom up."""
    for index in reversed(range(len(column))):
        if column[index] in _LIQUID_BLOCKS:
            raise CaptureRejectedError("water")
        if column[index] in _TREE_BLOCKS:
            raise CaptureRejectedError("tree")
        if column[index] not in _PASSABLE_BLOCKS:
            return math.floor(player_y) - COLUMN_DEPTH + index + 1
    raise CaptureRejectedError("unloaded chunk")


class Terrain:
    """The blocks around a player who stands at `origin`, in the centre of a block."""

    def __init__(self, blocks: Sequence[str], origin: Pose) -> None:
        side = 2 * TERRAIN_RADIUS + 1
        # Indexed by y, z and x.
        self._blocks = np.reshape(blocks, (2 * TERRAIN_HALF_HEIGHT + 1, side, side))
        self._is_passable = np.isin(self._blocks, _PASSABLE_BLOCKS)
        self._origin = origin

    def choose_view(self, yaw: float, generator: random.Random) -> Pose:
        for distance in range(1, _CLIFF_DISTANCE + 1):
            is_passable = self._is_passable[:, *self._locate_column(yaw, distance)]
            if distance <= _WALL_DISTANCE and not is_passable[TERRAIN_HALF_HEIGHT + 1]:
                raise CaptureRejectedError("wall")
            if is_passable[TERRAIN_HALF_HEIGHT - _MAX_DROP - 1 : TERRAIN_HALF_HEIGHT + 1].all():
                raise CaptureRejectedError("cliff")
        origin = self._origin
        return Pose(origin.x, origin.y, origin.z, round(yaw), round(generator.uniform(*_PITCHES)))

    def choose_mob_poses(self, view: Pose, count: int, generator: random.Random) -> list[Pose]:
        """Return from 1 to `count` poses on dry ground in front of `view`."""
        poses: list[Pose] = []
        for _ in range(_ATTEMPT_COUNT):
            bearing = view.yaw + generator.uniform(-_MAX_MOB_BEARING, _MAX_MOB_BEARING)
            distance = generator.uniform(*_MOB_DISTANCES)
            height = self._find_standing_height(*self._locate_column(bearing, distance))
            x, z = np.add((view.x, view.z), _compute_offset(bearing, distance))
            if height is not None and all(
                math.hypot(x - pose.x, z - pose.z) > _MIN_MOB_SPACING for pose in poses
            ):
                poses.append(Pose(x, view.y + height, z, generator.uniform(-180, 180)))
        if not poses:
            raise CaptureRejectedError("no dry ground")
        return poses[:count]

    def _locate_column(self, yaw: float, distance: float) -> tuple[int, int]:
        x, z = _compute_offset(yaw, distance)
        return TERRAIN_RADIUS + round(z), TERRAIN_RADIUS + round(x)

    def _find_standing_height(self, z: int, x: int) -> int | None:
        """Return the height above the player's feet of dry ground with two free blocks over it."""
        for height in sorted(range(-_MAX_DROP, _MAX_DROP + 1), key=abs):
            y = TERRAIN_HALF_HEIGHT + height
            is_dry_ground = self._blocks[y - 1, z, x] not in (
                *_PASSABLE_BLOCKS,
                *_LIQUID_BLOCKS,
                *_TREE_BLOCKS,
            )
            if is_dry_ground and self._is_passable[y : y + 2, z, x].all():
                return height
        return None


def _compute_offset(yaw: float, distance: float) -> tuple[float, float]:
    return -distance * math.sin(math.radians(yaw)), distance * math.cos(math.radians(yaw))
