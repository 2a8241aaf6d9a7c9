"""Draws, and draws again, the free cells of a level."""

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith_server.tasks.levels.autoregressive import solver
from playsmith_server.tasks.levels.autoregressive.features import (
    FIRST_STACK_TOKEN,
    HIDDEN_TOKEN,
    SAMPLER_OFFSETS,
    SAMPLER_RADIUS,
    PositionEncoder,
)
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.draft import UNSET, Draft
from playsmith_server.tasks.levels.geometry import Box, expand_box, list_neighbors

# Bounds the solver's memory at about 1 GB.
MAX_CELL_STACK_PRODUCT = 2**31


class Sampler:
    def __init__(self, corpus: Corpus, weights: dict[str, Array]) -> None:
        self.corpus = corpus
        stack_count, width = len(corpus.stacks), len(weights["hidden.bias"])
        input_weight = weights["input.weight"].T.reshape(len(SAMPLER_OFFSETS), -1, width)
        table = weights["token_embedding"] @ input_weight
        self._input_bias = weights["input.bias"] + table[:, HIDDEN_TOKEN].sum(axis=0)
        arrays = (
            table - table[:, HIDDEN_TOKEN, None],
            weights["hidden.weight"].T,
            *(weights[name] for name in ("hidden.bias", "output.weight", "output.bias")),
        )
        self.network = solver.Network(*(np.array(array, np.float32, order="C") for array in arrays))
        # The solver does not check array bounds.
        shapes = [
            (stack_count + FIRST_STACK_TOKEN, width),
            (width, width),
            (stack_count, width),
            (stack_count,),
        ]
        self._position_embedding = weights["position_embedding"].reshape(-1, width)
        if shapes != [table.shape[1:], arrays[1].shape, arrays[3].shape, arrays[4].shape]:
            raise InvalidInputError("The model is damaged: its weights do not match its vocabulary.")
        self._position_encoder = PositionEncoder(corpus)
        self.supports = solver.create_support_table(corpus.adjacency)
        self.regular_supports = solver.create_support_table(corpus.regular_adjacency)
        # A row per stack, and a last one that allows all.
        self.pinned_domains = solver.pack_domains(
            np.vstack([np.eye(stack_count, dtype=bool), np.ones(stack_count, bool)])
        )

    def compute_position_inputs(self, axis: int, size: int) -> Array:
        positions = self._position_encoder.encode_axis(axis, np.arange(size), size)
        return (self._position_embedding[positions].sum(axis=1) + self._input_bias / 2).astype(np.float32)


class Level:
    """A draft's tiles, and the edits that the sampler can make to them."""

    def __init__(self, sampler: Sampler, draft: Draft, random: np.random.Generator) -> None:
        product = draft.tiles.size * len(sampler.corpus.stacks)
        check_limit("The cell count times the number of tile stacks", product, MAX_CELL_STACK_PRODUCT)
        self.tiles = draft.tiles.copy()
        self.is_free = draft.tiles == UNSET
        self.random = random
        self._sampler = sampler
        self._draft = draft
        # Pinned cells may need a rare pair.
        self._supports = sampler.regular_supports if self.is_free.all() else sampler.supports
        self._free_domains = solver.pack_domains(draft.domains)
        self._row_inputs, self._column_inputs = map(sampler.compute_position_inputs, (0, 1), self.tiles.shape)

    def sample_box(
        self,
        box: Box,
        temperature: float = 1,
        *,
        is_strict: bool = True,
        preferences: Array | None = None,
        requirement: tuple[int, int, Array] | None = None,
    ) -> bool:
        """Draw the free cells of `box` again, or return False and change nothing.

        `requirement` is (y, x, is_allowed), which limits the stacks at one cell.
        """
        rows, columns = expand_box(box, SAMPLER_RADIUS, self.tiles.shape)
        # Even offsets preserve which rows and columns are staggered.
        top, left = rows.start // 2 * 2, columns.start // 2 * 2
        crop = slice(top, rows.stop), slice(left, columns.stop)
        inner = slice(box[0].start - top, box[0].stop - top), slice(box[1].start - left, box[1].stop - left)
        tiles = self.tiles[crop]
        is_free = np.zeros(tiles.shape, bool)
        is_free[inner] = self.is_free[box]
        domains = self._sampler.pinned_domains.take(tiles, axis=0, mode="clip")
        domains[is_free] = self._free_domains[self._draft.domain_indices[crop][is_free]]
        if requirement:
            y, x, is_allowed = requirement
            domains[y - top, x - left] &= solver.pack_domains(is_allowed[: len(self._sampler.corpus.stacks)])
            if not domains[y - top, x - left].any():
                return False
        result = self._draft.substitutes[tiles]
        result[is_free] = UNSET
        problem = solver.Problem(
            is_free.ravel(),
            domains.reshape(tiles.size, -1),
            list_neighbors(self._sampler.corpus.geometry, *tiles.shape),
            self._supports,
            (result if preferences is None else preferences[crop]).flatten(),
        )
        canvas = solver.Canvas(result.ravel(), self._row_inputs[crop[0]], self._column_inputs[crop[1]])
        is_filled = solver.fill_cells(
            self._sampler.network, canvas, problem, temperature, self.random, is_strict
        )
        if is_filled:
            tiles[is_free] = result[is_free]
        return is_filled

    def predict_log_probabilities(self, cells: Array, is_listed: Array) -> Array:
        """Return how likely each of the flat `cells` is to hold a listed stack, given all other cells."""
        network = self._sampler.network
        canvas = solver.Canvas(
            self._draft.substitutes[self.tiles].ravel(), self._row_inputs, self._column_inputs
        )
        activations = solver.compute_batch_activations(network, canvas, cells)
        logits = activations @ network.output_weight.T + network.output_bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.log(odds @ is_listed[: odds.shape[1]] / odds.sum(axis=1) + 1e-30)
