"""Predicts the likeliest tile of each masked cell."""

import numba
import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.autoregressive import votes
from playsmith_server.tasks.levels.autoregressive.features import (
    HIDDEN_TOKEN,
    PADDING,
    Features,
    PositionEncoder,
    pad_tokens,
)
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.draft import UNSET
from playsmith_server.tasks.levels.geometry import Box

# Rays lead from the cell to the first visible one. A patch is read there: 3x3 for the first four.
_RAY_DIRECTIONS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
_MAX_RAY_LENGTH = PADDING - 2
TOKEN_COUNT = 5 * 5 + 4 * 9 + 4
SCALAR_COUNT = len(_RAY_DIRECTIONS) + votes.GROUP_COUNT * votes.SCALARS_PER_GROUP

# Votes come from a window of the level, so that the cost per cell does not grow with the level.
_WINDOW_SIDE = 32
_BLOCK_SIDE = 16
# The share of side-by-side pairs that may lack a mirror image in a corpus that counts as symmetric.
_MAX_ASYMMETRIC_SHARE = 0.02


class FeatureExtractor:
    def __init__(self, corpus: Corpus) -> None:
        self._match_scores = votes.compute_match_scores(corpus.frequencies)
        self._position_encoder = PositionEncoder(corpus)
        self.is_symmetric = _is_symmetric(corpus)

    def extract_features(self, tokens: Array, window: Box, rows: Array, columns: Array) -> Features:
        """Describe cells inside `window`. `tokens` is the whole level, from `pad_tokens`."""
        height, width = (size - 2 * PADDING for size in tokens.shape)
        margin = PADDING - votes.RADIUS
        crop = tokens[tuple(slice(part.start + margin, part.stop + 2 * PADDING - margin) for part in window)]
        vote_tiles, vote_shares, vote_scalars = votes.collect_votes(
            crop, self._match_scores, rows - window[0].start, columns - window[1].start
        )
        context = np.empty((len(rows), TOKEN_COUNT), np.int16)
        ray_lengths = np.empty((len(rows), len(_RAY_DIRECTIONS)), np.float32)
        _read_context(tokens, rows + PADDING, columns + PADDING, context, ray_lengths)
        positions = self._position_encoder.encode_cells(rows, columns, height, width)
        return Features(
            context, positions, np.hstack([1 / ray_lengths, vote_scalars]), vote_tiles, vote_shares
        )


def select_window(shape: tuple[int, ...], y: int, x: int) -> Box:
    """Return a window of about 1,000 cells, as nearly centred on the cell as the level allows."""
    height = min(shape[0], _WINDOW_SIDE**2 // min(shape[1], _WINDOW_SIDE))
    width = min(shape[1], _WINDOW_SIDE**2 // height)
    top, left = min(max(y - height // 2, 0), shape[0] - height), min(max(x - width // 2, 0), shape[1] - width)
    return slice(top, top + height), slice(left, left + width)


class Inpainter:
    def __init__(self, corpus: Corpus, weights: dict[str, Array]) -> None:
        self._extractor = FeatureExtractor(corpus)
        self._weights = weights
        self._stack_count = len(corpus.stacks)

    def predict_tiles(self, tiles: Array) -> Array:
        """Set the unset cells that are near a visible one."""
        is_near = tiles != UNSET
        for _ in range(2 * votes.RADIUS):  # Dilates each axis in turn.
            padded = np.pad(is_near, ((1, 1), (0, 0)))
            is_near = (padded[:-2] | is_near | padded[2:]).T
        rows, columns = np.nonzero(is_near & (tiles == UNSET))
        prediction = tiles.copy()
        views = [(pad_tokens(tiles), columns)]
        if self._extractor.is_symmetric:
            views.append((pad_tokens(tiles[:, ::-1]), tiles.shape[1] - 1 - columns))
        blocks = rows // _BLOCK_SIDE * tiles.shape[1] + columns // _BLOCK_SIDE
        for block in np.unique(blocks):
            cells = np.flatnonzero(blocks == block)
            logits = np.zeros((len(cells), self._stack_count), np.float32)
            for tokens, view_columns in views:
                y, x = rows[cells], view_columns[cells]
                window = select_window(tiles.shape, (y.min() + y.max()) // 2, (x.min() + x.max()) // 2)
                logits += self.compute_logits(self._extractor.extract_features(tokens, window, y, x))
            prediction[rows[cells], columns[cells]] = logits.argmax(axis=1)
        return prediction

    def compute_logits(self, features: Features) -> Array:
        """The forward pass of `CellNetwork`, so that serving does not import torch."""
        weights, cell_count = self._weights, len(features.tokens)
        vote_vectors = weights["vote_embedding"][features.vote_tiles] * features.vote_shares[..., None]
        parts = (weights["token_embedding"][features.tokens], vote_vectors.sum(axis=2), features.scalars)
        inputs = np.hstack([part.reshape(cell_count, -1) for part in parts])
        hidden = inputs @ weights["input.weight"].T + weights["input.bias"]
        hidden = np.maximum(hidden + weights["position_embedding"][features.positions].sum(axis=1), 0)
        hidden += np.maximum(hidden @ weights["hidden.weight"].T + weights["hidden.bias"], 0)
        outputs = hidden @ weights["output.weight"].T + weights["output.bias"]
        logits, gates = np.split(outputs, [self._stack_count], axis=1)
        cells = np.arange(cell_count)[:, None, None]
        np.add.at(logits, (cells, features.vote_tiles), gates[..., None] * features.vote_shares)
        return logits


def _is_symmetric(corpus: Corpus) -> bool:
    """Return whether a mirrored level is as plausible as the original, which rules out one-sided tiles."""
    if corpus.geometry.stagger_axis:
        return False
    left = np.concatenate([level[:, :-1].ravel() for level in corpus.levels])
    right = np.concatenate([level[:, 1:].ravel() for level in corpus.levels])
    asymmetric_count = np.count_nonzero(~corpus.adjacency[0, right, left])
    return bool(asymmetric_count <= _MAX_ASYMMETRIC_SHARE * np.count_nonzero(left != right))


@numba.njit(cache=True, nogil=True)
def _read_context(tokens: Array, rows: Array, columns: Array, context: Array, ray_lengths: Array) -> None:
    for cell in range(len(rows)):
        y, x = rows[cell], columns[cell]
        for slot in range(25):
            context[cell, slot] = tokens[y + slot // 5 - 2, x + slot % 5 - 2]
        slot = 25
        for ray in range(len(_RAY_DIRECTIONS)):
            dy, dx, length = _RAY_DIRECTIONS[ray, 0], _RAY_DIRECTIONS[ray, 1], 1
            while length < _MAX_RAY_LENGTH and tokens[y + length * dy, x + length * dx] == HIDDEN_TOKEN:
                length += 1
            ray_lengths[cell, ray] = length
            spread = 0 if dy and dx else 1
            for along in range(length, length + 2 * spread + 1):
                for across in range(-spread, spread + 1):
                    context[cell, slot] = tokens[y + along * dy + across * dx, x + along * dx + across * dy]
                    slot += 1
