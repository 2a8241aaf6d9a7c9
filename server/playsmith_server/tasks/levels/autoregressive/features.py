"""The inputs of the two networks.

A token is a stack's index plus 2; 0 is a hidden cell and 1 is outside the level.
"""

from typing import NamedTuple

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.corpus import Corpus

HIDDEN_TOKEN, OUTSIDE_TOKEN, FIRST_STACK_TOKEN = 0, 1, 2
# The farthest cell that any feature reads.
PADDING = 9

SAMPLER_RADIUS = 6
# (dy, dx): a 7x7 square, and its own row and column further out.
SAMPLER_OFFSETS = np.array(
    [
        (dy, dx)
        for dy in range(-SAMPLER_RADIUS, SAMPLER_RADIUS + 1)
        for dx in range(-SAMPLER_RADIUS, SAMPLER_RADIUS + 1)
        if (dy or dx) and (max(abs(dy), abs(dx)) <= 3 or not dy * dx)
    ]
)

# Per axis: the distance to each end, and the position within the period.
_POSITION_VALUE_COUNT = 32
POSITION_COUNT = 2 * 3 * _POSITION_VALUE_COUNT
_MAX_EDGE_DISTANCE = 16
# An edge distance is learnt only if the levels have this many cells along that edge, per step of distance.
_EDGE_CELLS_PER_STEP = 32


class Features(NamedTuple):
    """The inputs for a batch of cells. The sampler has no votes and no scalars."""

    tokens: Array
    positions: Array
    scalars: Array
    # Of shape (cells, vote groups, leading candidates).
    vote_tiles: Array
    vote_shares: Array


def pad_tokens(tiles: Array) -> Array:
    """Convert tiles, in which -1 is a hidden cell, and surround them with PADDING outside cells."""
    tokens = np.full((tiles.shape[0] + 2 * PADDING, tiles.shape[1] + 2 * PADDING), OUTSIDE_TOKEN, np.int16)
    tokens[PADDING:-PADDING, PADDING:-PADDING] = np.where(tiles < 0, HIDDEN_TOKEN, tiles + FIRST_STACK_TOKEN)
    return tokens


class PositionEncoder:
    """Describes a position only as finely as the corpus can teach. One map would otherwise be memorised."""

    def __init__(self, corpus: Corpus) -> None:
        self._max_distances, self._periods = [], []
        for axis, axis_name in enumerate("yx"):
            sizes, edge_length = corpus.shapes[:, axis], corpus.shapes[:, 1 - axis].sum()
            self._max_distances.append(
                min(_MAX_EDGE_DISTANCE, (sizes.max() - 1) // 2, edge_length // _EDGE_CELLS_PER_STEP)
            )
            # Levels of several sizes with a common divisor are built from rooms of that size.
            period = np.gcd.reduce(sizes) if len(set(sizes)) > 2 else 1
            if not 2 < period <= _POSITION_VALUE_COUNT:
                period = 2 if corpus.geometry.stagger_axis == axis_name else 1
            self._periods.append(period)

    def encode_axis(self, axis: int, coordinates: Array, size: Array | int) -> Array:
        """Return three indices below POSITION_COUNT for each coordinate."""
        values = (
            np.minimum(coordinates, self._max_distances[axis]),
            np.minimum(size - 1 - coordinates, self._max_distances[axis]),
            coordinates % self._periods[axis],
        )
        return np.stack(values, axis=-1) + _POSITION_VALUE_COUNT * (3 * axis + np.arange(3))

    def encode_cells(self, rows: Array, columns: Array, height: Array | int, width: Array | int) -> Array:
        parts = self.encode_axis(0, rows, height), self.encode_axis(1, columns, width)
        return np.concatenate(parts, axis=1).astype(np.int16)
