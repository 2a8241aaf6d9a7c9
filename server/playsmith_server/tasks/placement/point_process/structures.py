"""Walls, fences and compounds, which are copied whole because their parts only make sense together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.placement.point_process.tiles import TILE_SIZE

_ATTEMPT_COUNT = 8
_POSE_COUNT = 128
# In log size. Structures this similar take turns.
_SIZE_TOLERANCE = 0.4
# If no pose fits whole, a structure may end at the water or at the edge of the region.
_MIN_FITTING_SHARE = 0.75


class Structure(NamedTuple):
    assets: Array
    # With shape (part, 2).
    positions: Array
    # With shape (part, 3): yaw, scale and height offset.
    poses: Array


class StructureTable(NamedTuple):
    # By structure: the index of its first part, with the total count at the end.
    starts: Array
    # By structure: the range of the ground's height beneath it.
    reliefs: Array
    # By part. Offsets are from the structure's anchor.
    assets: Array
    offsets: Array
    poses: Array

    def draw_structure(
        self,
        anchor: Array,
        part_count: int,
        sample_ground: Callable[[Array, Array], Array],
        random: np.random.Generator,
    ) -> Structure | None:
        """Return a rotated structure of about `part_count` parts that fits in the tile of `anchor`.

        `sample_ground` maps x and z to heights, with NaN where nothing may stand.
        """
        corner = anchor // TILE_SIZE * TILE_SIZE
        sizes, threshold = np.diff(self.starts), random.random()
        mismatches = np.abs(np.log(sizes / part_count)) + random.uniform(0, _SIZE_TOLERANCE, len(sizes))
        for index in np.argsort(mismatches)[:_ATTEMPT_COUNT]:
            # A larger structure is placed less often, which keeps the expected count of parts.
            if threshold * sizes[index] > part_count:
                return None
            parts = slice(*self.starts[index : index + 2])
            # The poses stray further and further from the anchor.
            shifts = corner + random.uniform(0, TILE_SIZE, (_POSE_COUNT, 2)) - anchor
            centers = anchor + shifts * np.linspace(0, 3, _POSE_COUNT).clip(max=1)[:, None]
            # Right angles keep a structure aligned with the designer's other work.
            yaws = random.integers(4, size=(_POSE_COUNT, 1)) * (np.pi / 2)
            offsets = (self.offsets[parts] @ (1j, 1)) * np.exp(1j * yaws)  # Yaw turns from +z towards +x.
            x, z = centers[:, :1] + offsets.imag, centers[:, 1:] + offsets.real
            heights = sample_ground(x, z)
            is_level = (
                np.fmax.reduce(heights, 1) - np.fmin.reduce(heights, 1) <= 1.5 * self.reliefs[index] + 0.25
            )
            fitting_shares = np.isfinite(heights).mean(axis=1) * is_level
            if fitting_shares.max() >= _MIN_FITTING_SHARE:
                pose = fitting_shares.argmax()
                poses = self.poses[parts].copy()
                poses[:, 0] = (poses[:, 0] + yaws[pose]) % (2 * np.pi)
                fields = (self.assets[parts], np.column_stack([x[pose], z[pose]]), poses)
                return Structure(*(field[np.isfinite(heights[pose])] for field in fields))
        return None
