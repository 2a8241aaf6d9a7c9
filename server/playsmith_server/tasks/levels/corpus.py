"""The training levels and their vocabulary.

Models predict *stacks*: the tiles of all layers at one cell. So generated layers always agree.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.levels.grid import read_indices
from playsmith.v1 import levels_pb2
from playsmith_server.tasks.levels.geometry import Geometry, list_neighbors

MAX_STACK_COUNT = 4096
MAX_CORPUS_CELL_COUNT = 20_000_000
# A pair of stacks is rare if it is in at most this share of the levels that hold either stack.
_MAX_RARE_PAIR_SHARE = 0.2
# A stack is a part of a larger object if, in some direction, it mostly adjoins stacks this infrequent in all.
_MAX_PART_NEIGHBOR_FREQUENCY = 0.05

# A tile's name per layer, or None where that layer is masked.
Stack: TypeAlias = tuple[str | None, ...]


def find_stacks(message: levels_pb2.Grid, layer_names: Sequence[str]) -> tuple[list[Stack], Array]:
    """Return a grid's distinct stacks in the order of `layer_names`, and each cell's index into them."""
    indices = read_indices(message)
    names = [layer.name for layer in message.layers]
    if not any(names) and len(names) == len(layer_names):
        names = list(layer_names)
    if len(set(names)) < len(names) or not set(names) <= set(layer_names):
        raise InvalidInputError(
            f"{message.source or 'The grid'} has the layers {names}, but the model has {list(layer_names)}."
        )
    codes = np.zeros(indices[0].size, np.int64)
    for layer in indices:
        keys = codes * (len(message.tiles) + 1) + layer.ravel() + 1
        _, first_cells, codes = np.unique(keys, return_index=True, return_inverse=True)
    tiles = [*message.tiles, None]
    stacks = [
        tuple(tiles[column[names.index(name)]] if name in names else "" for name in layer_names)
        for column in indices.reshape(len(names), -1)[:, first_cells].T.tolist()
    ]
    return stacks, codes.reshape(indices[0].shape)


def create_grid_message(tiles: Array, stacks: Sequence[Stack], layer_names: Sequence[str]) -> levels_pb2.Grid:
    message = levels_pb2.Grid(height=tiles.shape[0], width=tiles.shape[1])
    indices: dict[str | None, int] = {}
    for name, layer_tiles in zip(layer_names, zip(*stacks, strict=True), strict=True):
        lookup = np.array([indices.setdefault(tile, len(indices)) for tile in layer_tiles])
        message.layers.add(name=name, cells=lookup[tiles].ravel().tolist())
    message.tiles.extend(map(str, indices))
    return message


@dataclass(frozen=True)
class Corpus:
    layer_names: list[str]
    stacks: list[Stack]
    # Indices into `stacks`, of shape (height, width).
    levels: list[Array]
    geometry: Geometry
    template: str

    @classmethod
    def from_chunks(cls, chunks: Sequence[levels_pb2.GridChunk]) -> Self:
        grids = [grid for chunk in chunks for grid in chunk.grids]
        if not grids:
            raise InvalidInputError("The dataset holds no level.")
        cell_count = sum(grid.width * grid.height for grid in grids)
        check_limit("The cell count of the dataset", cell_count, MAX_CORPUS_CELL_COUNT)
        layer_names = [layer.name for layer in max(grids, key=lambda grid: len(grid.layers)).layers]
        stack_indices: dict[Stack, int] = {}
        levels = []
        for grid in grids:
            stacks, codes = find_stacks(grid, layer_names)
            if any(None in stack for stack in stacks):
                raise InvalidInputError(f"{grid.source or 'A training level'} has masked cells.")
            lookup = [stack_indices.setdefault(stack, len(stack_indices)) for stack in stacks]
            check_limit("The number of distinct tile stacks", len(stack_indices), MAX_STACK_COUNT)
            levels.append(np.array(lookup, np.int16)[codes])
        if len(stack_indices) < 2:
            raise InvalidInputError("Every cell of the dataset holds the same tile, so it cannot be learnt.")
        message = chunks[0].geometry
        geometry = Geometry(message.stagger_axis, message.stagger_even, message.hexagonal)
        return cls(layer_names, list(stack_indices), levels, geometry, chunks[0].template)

    @classmethod
    def load(cls, config: dict[str, Any], weights: dict[str, Array]) -> Self:
        cells, shapes = weights["corpus.cells"].astype(np.int16), weights["corpus.shapes"]
        stacks = list(map(tuple, config["stacks"]))
        if cells.min() < 0 or cells.max() >= len(stacks):
            raise InvalidInputError("The model is damaged: its levels hold tiles outside its vocabulary.")
        parts = np.split(cells, np.cumsum(shapes.prod(axis=1))[:-1])
        levels = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        return cls(config["layer_names"], stacks, levels, Geometry(**config["geometry"]), config["template"])

    def export_config(self) -> dict[str, Any]:
        return {
            "layer_names": self.layer_names,
            "stacks": self.stacks,
            "geometry": dataclasses.asdict(self.geometry),
            "template": self.template,
        }

    def export_weights(self) -> dict[str, Array]:
        return {"corpus.cells": self.cells, "corpus.shapes": self.shapes}

    @cached_property
    def cells(self) -> Array:
        return np.concatenate([level.ravel() for level in self.levels])

    @cached_property
    def shapes(self) -> Array:
        return np.array([level.shape for level in self.levels], np.int64)

    @cached_property
    def frequencies(self) -> Array:
        return np.bincount(self.cells, minlength=len(self.stacks)) / self.cells.size

    @cached_property
    def background(self) -> int:
        return int(self.frequencies.argmax())

    @cached_property
    def median_shape(self) -> tuple[int, int]:
        height, width = np.sort(self.shapes, axis=0)[len(self.levels) // 2].tolist()
        return height, width

    @cached_property
    def adjacency(self) -> Array:
        """`adjacency[direction, a, b]` is whether a training level has stack b in that direction from a."""
        return self._pair_level_counts > 0

    @cached_property
    def regular_adjacency(self) -> Array:
        """`adjacency` without the rare pairs that break a multi-tile object, such as half of a pipe.

        A sampler meets far more situations than the training levels hold, so it would multiply these.
        """
        level_counts = np.bincount(
            np.concatenate([np.unique(level) for level in self.levels]), minlength=len(self.stacks)
        )
        limits = (_MAX_RARE_PAIR_SHARE * level_counts).astype(np.uint32)
        is_common = self._pair_level_counts > np.minimum.outer(limits, limits)
        common_counts, rare_counts = (
            self._pair_level_counts.sum(axis=2, where=mask) for mask in (is_common, ~is_common)
        )
        neighbor_frequencies = np.einsum("dab,b->da", is_common, self.frequencies)
        is_part = (neighbor_frequencies < _MAX_PART_NEIGHBOR_FREQUENCY) & (2 * rare_counts < common_counts)
        opposite_is_part = is_part[np.arange(len(is_part)) ^ 1]
        return is_common | (self.adjacency & ~is_part[:, :, None] & ~opposite_is_part[:, None, :])

    @cached_property
    def _pair_level_counts(self) -> Array:
        direction_count = list_neighbors(self.geometry, 1, 1).shape[1]
        counts = np.zeros((direction_count, len(self.stacks), len(self.stacks)), np.uint32)
        for level in self.levels:
            cells = level.ravel()
            for direction, neighbors in enumerate(list_neighbors(self.geometry, *level.shape).T):
                is_inside = neighbors >= 0
                # A repeated index adds 1 only once.
                counts[direction, cells[is_inside], cells[neighbors[is_inside]]] += 1
        return counts
