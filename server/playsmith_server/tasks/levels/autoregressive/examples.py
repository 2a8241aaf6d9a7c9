"""Draws training examples for the two networks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.autoregressive.features import (
    FIRST_STACK_TOKEN,
    HIDDEN_TOKEN,
    PADDING,
    SAMPLER_OFFSETS,
    SAMPLER_RADIUS,
    Features,
    PositionEncoder,
    pad_tokens,
)
from playsmith_server.tasks.levels.autoregressive.inpainter import FeatureExtractor, select_window
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.geometry import Box, expand_box
from playsmith_server.tasks.levels.holes import Hole

# Cells inside a uniform area teach little, so they are drawn this much less often and weighted to match.
_UNIFORM_CELL_RATE = 0.2
_RECTANGLES_PER_CELL = 1 / 140


class Examples(NamedTuple):
    features: Features
    targets: Array
    weights: Array

    def select_rows(self, rows: Array | slice) -> "Examples":
        return Examples(
            Features(*(array[rows] for array in self.features)), self.targets[rows], self.weights[rows]
        )


def concatenate_examples(parts: Sequence[Examples]) -> Examples:
    features, targets, weights = zip(*parts, strict=True)
    return Examples(
        Features(*map(np.concatenate, zip(*features, strict=True))),
        np.concatenate(targets),
        np.concatenate(weights),
    )


def _compute_draw_rates(level: Array) -> Array:
    padded = np.pad(level, 1, mode="edge")
    height, width = level.shape
    is_uniform = np.all([padded[y : y + height, x : x + width] == level for y, x in np.ndindex(3, 3)], axis=0)
    return np.where(is_uniform, np.float32(_UNIFORM_CELL_RATE), np.float32(1))


class SamplerExamples:
    """Shows a cell as the solver meets it: the cells after it in the scan are hidden, unless pinned."""

    def __init__(self, corpus: Corpus, is_target: Array) -> None:
        """`is_target` marks the cells to draw, in the order of `corpus.cells`."""
        self._shapes = corpus.shapes
        self._position_encoder = PositionEncoder(corpus)
        padded_levels = list(map(pad_tokens, corpus.levels))
        self._tokens = np.concatenate([tokens.ravel() for tokens in padded_levels])
        self._token_starts = np.cumsum([0, *(tokens.size for tokens in padded_levels)])
        self._cell_starts = np.cumsum([0, *(level.size for level in corpus.levels)])
        self._rates = np.concatenate([_compute_draw_rates(level).ravel() for level in corpus.levels])
        self._cumulative_rates = np.cumsum(self._rates * is_target, dtype=np.float64)

    def draw_examples(self, count: int, random: np.random.Generator) -> Examples:
        cells = np.searchsorted(self._cumulative_rates, random.uniform(0, self._cumulative_rates[-1], count))
        levels = np.searchsorted(self._cell_starts, cells, side="right") - 1
        heights, widths = self._shapes[levels].T
        rows, columns = np.divmod(cells - self._cell_starts[levels], widths)
        strides = widths + 2 * PADDING
        centers = self._token_starts[levels] + (rows + PADDING) * strides + columns + PADDING
        dy, dx = SAMPLER_OFFSETS.T
        tokens = self._tokens[centers[:, None] + dy * strides[:, None] + dx]

        # The free region is the whole level, a rectangle, the cell alone, or all but scattered pins.
        kinds = random.choice(4, (count, 1), p=(0.65, 0.22, 0.08, 0.05))
        extents = np.where(kinds == 1, random.integers(0, SAMPLER_RADIUS + 1, (count, 3)), SAMPLER_RADIUS)
        up, left, right = (extents * (kinds != 2)).T[..., None]
        is_hidden = ((dy < 0) | ((dy == 0) & (dx > 0))) & (-up <= dy) & (-left <= dx) & (dx <= right)
        is_hidden &= random.random(tokens.shape) >= (kinds == 3) * random.random((count, 1))
        tokens[is_hidden & (tokens >= FIRST_STACK_TOKEN)] = HIDDEN_TOKEN

        positions = self._position_encoder.encode_cells(rows, columns, heights, widths)
        no_votes = np.zeros((count, 0, 1), np.float32)
        features = Features(tokens, positions, no_votes[..., 0], no_votes.astype(np.int16), no_votes)
        return Examples(features, self._tokens[centers] - FIRST_STACK_TOKEN, 1 / self._rates[cells])


class InpainterExamples:
    """Hides rectangles or scattered cells. The cells of `validation_holes` are never training targets."""

    def __init__(self, corpus: Corpus, validation_holes: Sequence[Hole]) -> None:
        self._extractor = FeatureExtractor(corpus)
        self._validation_holes = validation_holes
        self._rates = list(map(_compute_draw_rates, corpus.levels))
        for level_index, box in validation_holes:
            self._rates[level_index][box] = 0
        self._tokens = list(map(pad_tokens, corpus.levels))
        if self._extractor.is_symmetric:
            self._rates += [rates[:, ::-1] for rates in self._rates]
            self._tokens += [tokens[:, ::-1].copy() for tokens in self._tokens]
        self._cumulative_sizes = np.cumsum([rates.size for rates in self._rates])

    def draw_window_examples(self, random: np.random.Generator) -> Examples:
        level_index = int(
            np.searchsorted(self._cumulative_sizes, random.uniform(0, self._cumulative_sizes[-1]))
        )
        shape = self._rates[level_index].shape
        window = select_window(shape, *random.integers(shape).tolist())
        rates = self._rates[level_index][window]
        is_hidden = random.random(rates.shape) < (random.uniform(0, 0.5) if random.random() < 0.04 else 0)
        max_side = 12 if random.random() < 0.04 else 5
        for _ in range(max(round(rates.size * _RECTANGLES_PER_CELL), 1)):
            height, width = random.integers(3, max_side + 1, 2)
            y, x = random.integers(-1, np.maximum(np.subtract(rates.shape, (height, width)), 0) + 2)
            is_hidden[expand_box((slice(y, y + height), slice(x, x + width)), 0, rates.shape)] = True
        is_target = is_hidden & (random.random(rates.shape) < rates)
        examples = self._extract_examples(level_index, window, is_hidden, is_target)
        return examples._replace(weights=1 / rates[is_target])

    def create_validation_examples(self) -> Examples:
        parts = []
        for level_index, box in self._validation_holes:
            is_hidden = np.zeros(self._rates[level_index].shape, bool)
            is_hidden[box] = True
            window = select_window(is_hidden.shape, box[0].start + 1, box[1].start + 1)
            parts.append(self._extract_examples(level_index, window, is_hidden[window], is_hidden[window]))
        return concatenate_examples(parts)

    def _extract_examples(
        self, level_index: int, window: Box, is_hidden: Array, is_target: Array
    ) -> Examples:
        tokens = self._tokens[level_index]
        view = tokens[PADDING:, PADDING:][window]
        original = view.copy()
        view[is_hidden] = HIDDEN_TOKEN  # In place, since a copy would cost as much as the level is large.
        rows, columns = np.nonzero(is_target)
        features = self._extractor.extract_features(
            tokens, window, rows + window[0].start, columns + window[1].start
        )
        view[:] = original
        return Examples(features, original[is_target] - FIRST_STACK_TOKEN, np.ones(len(rows), np.float32))
