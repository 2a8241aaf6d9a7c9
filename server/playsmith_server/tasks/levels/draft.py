"""A level that is being generated: its pinned cells, and what each free cell may hold."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1 import levels_pb2
from playsmith_server.tasks.levels.corpus import MAX_STACK_COUNT, Corpus, Stack, find_stacks
from playsmith_server.tasks.levels.geometry import Box

UNSET = -1


@dataclass(frozen=True)
class Draft:
    # The corpus's stacks, then the pinned ones that it lacks.
    stacks: list[Stack]
    # For each of `stacks`, the most similar one of the corpus, which is what a network is shown.
    substitutes: Array
    # Indices into `stacks`, and UNSET at the free cells.
    tiles: Array
    # `domains[domain_indices[y, x]]` marks the corpus's stacks that a free cell may hold.
    domains: Array
    domain_indices: Array

    @classmethod
    def create_empty(cls, corpus: Corpus, shape: tuple[int, ...]) -> Self:
        stack_count = len(corpus.stacks)
        return cls(
            corpus.stacks,
            np.arange(stack_count, dtype=np.int16),
            np.full(shape, UNSET, np.int16),
            np.ones((1, stack_count), bool),
            np.zeros(shape, np.int16),
        )

    @classmethod
    def from_tiles(cls, corpus: Corpus, tiles: Array) -> Self:
        return replace(cls.create_empty(corpus, tiles.shape), tiles=tiles)

    @classmethod
    def from_message(
        cls, corpus: Corpus, message: levels_pb2.Grid, allow_unknown_tiles: bool = False
    ) -> Self:
        grid_stacks, codes = find_stacks(message, corpus.layer_names)
        check_limit("The number of distinct tile stacks", len(grid_stacks), MAX_STACK_COUNT)
        if not allow_unknown_tiles:
            _check_tiles(corpus, message.source or "The grid", grid_stacks, codes)
        known_stacks = np.array(corpus.stacks, dtype=object)
        indices = {stack: index for index, stack in enumerate(corpus.stacks)}
        substitutes = list(indices.values())
        domains = [np.ones(len(indices), bool)]
        domain_indices = np.zeros(len(grid_stacks), np.int16)
        for code, stack in enumerate(grid_stacks):
            if stack in indices:
                continue
            match_counts = (known_stacks == np.array(stack, dtype=object)).sum(axis=1)
            if None not in stack:
                indices[stack] = len(indices)
                substitutes.append(int((match_counts + corpus.frequencies).argmax()))
                continue
            domain_indices[code] = len(domains)
            domains.append(match_counts == len(stack) - stack.count(None))
            if not domains[-1].any():
                y, x = np.argwhere(codes == code)[0]
                raise InvalidInputError(
                    f"No training cell has the unmasked tiles of cell x={x}, y={y}: {list(stack)}. "
                    "Mask that cell on every layer."
                )
        tiles = np.array([indices.get(stack, UNSET) for stack in grid_stacks], np.int16)[codes]
        return cls(
            list(indices), np.array(substitutes, np.int16), tiles, np.array(domains), domain_indices[codes]
        )

    def mask_cells(self, box: Box) -> Self:
        tiles = self.tiles.copy()
        tiles[box] = UNSET
        return replace(self, tiles=tiles)

    def crop_cells(self, box: Box) -> Self:
        return replace(self, tiles=self.tiles[box], domain_indices=self.domain_indices[box])

    def substitute_tiles(self, tiles: Array) -> Array:
        return np.where(tiles == UNSET, tiles, self.substitutes[tiles])


def _check_tiles(corpus: Corpus, source: str, stacks: list[Stack], codes: Array) -> None:
    known_names = {name for stack in corpus.stacks for name in stack} | {""}
    # A pinned tile may be flipped in a way that no training level shows.
    known_names |= {str(name).rpartition("~")[0] for name in known_names}
    unknown_names = [
        [name for name in stack if name and not {name, name.rpartition("~")[0] or name} & known_names]
        for stack in stacks
    ]
    is_unknown = np.array(list(map(bool, unknown_names)))[codes]
    if is_unknown.any():
        y, x = np.argwhere(is_unknown)[0]
        examples = ", ".join(map(repr, sorted(filter(None, known_names))[:20]))
        raise InvalidInputError(
            f"{source}, row {y + 1}, column {x + 1}: the tile {unknown_names[codes[y, x]][0]!r} is not in "
            f"the model's training levels. Known tiles include {examples}."
        )
