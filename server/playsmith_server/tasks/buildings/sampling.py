"""The order in which training visits samples."""

from collections.abc import Iterator

import numpy as np

from playsmith.arrays import Array


def iterate_batches(sample_count: int, batch_size: int, random: np.random.Generator) -> Iterator[Array]:
    """Yield sample indices without end, in a new order on each pass."""
    while True:
        yield from np.array_split(random.permutation(sample_count), max(1, sample_count // batch_size))
