"""Lets similar parts of a level vote on each hidden cell. Designers repeat and mirror their own shapes.

Every visible cell, in the level and in its mirror image, is a candidate. Its score is how well its
surroundings match those of the hidden cell, under each of four kernels.
"""

import numba
import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.autoregressive.features import FIRST_STACK_TOKEN, HIDDEN_TOKEN

RADIUS = 6
GROUP_COUNT = 8
CANDIDATE_COUNT = 3
SCALARS_PER_GROUP = 4

_MISMATCH_SCORE = -8
_INVALID_SCORE = -16_000
# A candidate this many temperatures below the best one has a negligible vote.
_MAX_LOG_RATIO = 5
_WIDE_KERNEL = 0


def _create_kernels() -> Array:
    dy, dx = np.abs(np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1])
    distance = np.hypot(dy, dx)
    kernels = (
        (distance < 6.75) & (dy < RADIUS),
        24 * np.exp(-distance / 1.6) * np.where(dy * dx, 1, 2),
        24 * np.exp(-dx / 2.5 - dy * 1.5),
        24 * np.exp(-dy / 2.5 - dx * 1.5),
    )
    return np.round(kernels).astype(np.int16)


_KERNELS = _create_kernels()
_TEMPERATURES = np.array([16, 30, 20, 20], np.float32)


def compute_match_scores(frequencies: Array) -> Array:
    """Return each token's score for a match, which is higher for rare tiles."""
    return np.append([0, 2], np.clip(np.round(-4 * np.log(frequencies + 1e-9)), 2, 10)).astype(np.int16)


def collect_votes(
    tokens: Array, match_scores: Array, rows: Array, columns: Array
) -> tuple[Array, Array, Array]:
    """Return the leading tiles, their shares and each group's confidence, for the given cells.

    `tokens` has a margin of RADIUS cells, which `rows` and `columns` do not count.
    """
    height, stride = tokens.shape[0] - 2 * RADIUS, tokens.shape[1]
    images = np.stack([tokens, tokens[:, ::-1]])
    is_candidate = np.zeros(images.shape, bool)
    is_candidate[:, :height, : -2 * RADIUS] = images[:, RADIUS:-RADIUS, RADIUS:-RADIUS] >= FIRST_STACK_TOKEN
    # Both images are scored as one flat array, in which a candidate has the index of its window's corner.
    flat_tokens = images.ravel()
    initial_scores = np.where(is_candidate, 0, _INVALID_SCORE).astype(np.int16)[:, :height].reshape(2, -1)
    mismatch_scores = np.where(flat_tokens == HIDDEN_TOKEN, 0, _MISMATCH_SCORE).astype(np.int16)
    tiles = np.zeros((len(rows), GROUP_COUNT, CANDIDATE_COUNT), np.int16)
    shares = np.zeros(tiles.shape, np.float32)
    scalars = np.zeros((len(rows), GROUP_COUNT, SCALARS_PER_GROUP), np.float32)
    _collect_votes(
        np.pad(flat_tokens, (0, stride)),
        np.pad(mismatch_scores, (0, stride)),
        np.ascontiguousarray(initial_scores),
        match_scores,
        stride,
        rows * stride + columns,
        tiles,
        shares,
        scalars,
    )
    return tiles, shares, scalars.reshape(len(rows), GROUP_COUNT * SCALARS_PER_GROUP)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _collect_votes(
    tokens: Array,
    mismatch_scores: Array,
    initial_scores: Array,
    match_scores: Array,
    stride: int,
    cells: Array,
    tiles: Array,
    shares: Array,
    scalars: Array,
) -> None:
    size, width = initial_scores.shape[1], stride - 2 * RADIUS
    image_size, center = size + 2 * RADIUS * stride, RADIUS * stride + RADIUS
    scores = np.empty((len(_KERNELS), 2 * size), np.int16)
    candidate_tokens = np.empty(2 * size, np.int16)
    for index in range(2 * size):
        candidate_tokens[index] = tokens[index // size * image_size + index % size + center]
    perfect_scores = np.empty(len(_KERNELS), np.int64)
    matches = np.empty(2 * size, np.int16)
    totals = np.zeros(len(match_scores), np.float32)
    flat_initial_scores = initial_scores.reshape(-1)
    for output in range(len(cells)):
        for kernel in range(len(_KERNELS)):
            perfect_scores[kernel] = 0
            for index in range(2 * size):
                scores[kernel, index] = flat_initial_scores[index]
        for dy in range(2 * RADIUS + 1):
            for dx in range(2 * RADIUS + 1):
                offset = dy * stride + dx
                token = tokens[cells[output] + offset]
                if token == HIDDEN_TOKEN or not _KERNELS[_WIDE_KERNEL, dy, dx]:
                    continue
                for image in range(2):
                    start = image * image_size + offset
                    _compare_tokens(
                        tokens[start:], mismatch_scores[start:], token, match_scores[token],
                        matches[image * size : (image + 1) * size],
                    )  # fmt: skip
                for kernel in range(len(_KERNELS)):
                    weight, kernel_scores = _KERNELS[kernel, dy, dx], scores[kernel]
                    if weight:
                        perfect_scores[kernel] += weight * match_scores[token]
                        for index in range(2 * size):
                            kernel_scores[index] += weight * matches[index]
        x = cells[output] % stride
        row = cells[output] - x
        # Each kernel over all candidates; then the same row, its mirror image, the same column, and the
        # cells opposite the level's centre line.
        groups = (
            (0, 0, 2 * size, 1),
            (1, 0, 2 * size, 1),
            (2, 0, 2 * size, 1),
            (3, 0, 2 * size, 1),
            (0, row, row + width, 1),
            (0, size + row, size + row + width, 1),
            (0, x, size, stride),
            (0, size + row + max(x - 1, 0), size + row + x + 2, 1),
        )
        for group in range(GROUP_COUNT):
            kernel, start, stop, step = groups[group]
            _count_votes(
                scores[kernel, start:stop:step], candidate_tokens[start:stop:step], _TEMPERATURES[kernel],
                perfect_scores[kernel], totals, tiles[output, group], shares[output, group],
                scalars[output, group],
            )  # fmt: skip


@numba.njit(cache=True, nogil=True)
def _compare_tokens(
    tokens: Array, mismatch_scores: Array, token: int, match_score: int, matches: Array
) -> None:
    for index in range(len(matches)):
        mismatch_score = mismatch_scores[index]
        matches[index] = match_score if tokens[index] == token else mismatch_score


@numba.njit(cache=True, nogil=True, fastmath=True)
def _count_votes(
    scores: Array,
    tokens: Array,
    temperature: float,
    perfect_score: int,
    totals: Array,
    tiles: Array,
    shares: Array,
    scalars: Array,
) -> None:
    best_score = _INVALID_SCORE
    for index in range(len(scores)):
        best_score = max(best_score, scores[index])
    if best_score < _INVALID_SCORE // 2:
        return
    min_score, total = int(best_score - _MAX_LOG_RATIO * temperature), 0.0
    for index in range(len(scores)):
        if scores[index] > min_score and tokens[index] >= FIRST_STACK_TOKEN:
            vote = np.exp(np.float32((scores[index] - best_score) / temperature))
            totals[tokens[index]] += vote
            total += vote
    if not total:
        return
    for rank in range(CANDIDATE_COUNT):
        token = totals.argmax()
        tiles[rank], shares[rank] = max(token - FIRST_STACK_TOKEN, 0), totals[token] / total
        totals[token] = 0
    totals.fill(0)
    quality = max(best_score / max(perfect_score, 1), -1.0)
    scalars[0], scalars[1] = quality, max(4 * quality - 3, 0.0)
    scalars[2], scalars[3] = min(max(best_score / (16 * temperature), -1.0), 3.0), np.log(total) / 4
