"""Simple generators and hole fillers that a model's metrics are shown beside."""

from collections import defaultdict
from collections.abc import Sequence

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playsmith.arrays import Array
from playsmith_server.tasks.levels.geometry import Box
from playsmith_server.tasks.levels.holes import HOLE_SIDE

_OUTSIDE = -1


class MarkovChain:
    """Draws each tile from the training counts for its lower, left and lower-left neighbours."""

    def __init__(self, levels: Sequence[Array]) -> None:
        padded_levels = [np.pad(level, ((0, 1), (1, 0)), constant_values=_OUTSIDE) for level in levels]
        parts = (np.s_[1:, 1:], np.s_[:-1, :-1], np.s_[1:, :-1], np.s_[:-1, 1:])
        columns = [np.concatenate([padded[part].ravel() for padded in padded_levels]) for part in parts]
        self._outcomes: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for *context, tile in np.stack(columns, axis=1).tolist():
            for length in range(4):
                self._outcomes[tuple(context[:length])].append(tile)

    def sample_level(self, shape: tuple[int, ...], random: np.random.Generator) -> Array:
        height, width = shape
        rows = [[_OUTSIDE] * (width + 1)]
        for draws in random.random((height, width)).tolist():
            lower, row = rows[-1], [_OUTSIDE]
            for x, draw in enumerate(draws):
                context: tuple[int, ...] = (lower[x + 1], row[x], lower[x])
                while context not in self._outcomes:
                    context = context[:-1]
                outcomes = self._outcomes[context]
                row.append(outcomes[int(draw * len(outcomes))])
            rows.append(row)
        return np.array(rows, np.int16)[:0:-1, 1:]


class NearestPatch:
    """Copies the inside of the training window whose rim best matches the hole's."""

    def __init__(self, levels: Sequence[Array]) -> None:
        side = HOLE_SIDE + 2
        self._is_rim = np.pad(np.zeros((HOLE_SIDE, HOLE_SIDE), bool), 1, constant_values=True)
        windows = np.concatenate(
            [
                sliding_window_view(np.pad(level, 1, constant_values=_OUTSIDE), (side, side)).reshape(
                    -1, side, side
                )
                for level in levels
                if min(level.shape) >= HOLE_SIDE
            ]
        )
        self._rims = np.ascontiguousarray(windows[:, self._is_rim])
        self._insides = windows[:, 1:-1, 1:-1]

    def fill_hole(self, level: Array, box: Box) -> Array:
        window = np.pad(level, 1, constant_values=_OUTSIDE)[
            tuple(slice(part.start, part.stop + 2) for part in box)
        ]
        return self._insides[_find_nearest_row(self._rims, window[self._is_rim].astype(self._rims.dtype))]


@numba.njit(cache=True, nogil=True)
def _find_nearest_row(rows: Array, target: Array) -> int:
    """Return the index of the first row with the fewest mismatches. Most are rejected within a few cells."""
    best_index, best_count = 0, len(target) + 1
    for index in range(len(rows)):
        count = 0
        for column in range(len(target)):
            count += rows[index, column] != target[column]
            if count == best_count:
                break
        else:
            best_index, best_count = index, count
            if not count:
                break
    return best_index
