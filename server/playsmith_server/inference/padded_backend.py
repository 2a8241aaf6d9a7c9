"""Runs batches of any size on graphs whose shapes and buffers are fixed."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from playsmith_server.inference.batching import Arrays, join_arrays, split_arrays

_MAX_BATCH_SIZE = 64
_MAX_BATCH_BYTES = 16 * 2**20


def list_batch_sizes(example_inputs: Arrays) -> list[int]:
    """Return the sizes to build graphs for. Powers of two waste less than half of a batch on padding."""
    row_bytes = sum(array[0].nbytes for array in example_inputs)
    max_size = min(_MAX_BATCH_SIZE, max(1, _MAX_BATCH_BYTES // row_bytes))
    return [2**exponent for exponent in range(max_size.bit_length())]


class PaddedBackend:
    """`graphs` holds a function for each batch size, in ascending order.

    Each reads that many rows of `input_buffers`, and returns buffers that the next call overwrites.
    """

    concurrency = 1

    def __init__(self, input_buffers: Arrays, graphs: dict[int, Callable[[], Arrays]]) -> None:
        self.max_batch_size = self.efficient_batch_size = max(graphs)
        self._input_buffers = input_buffers
        self._graphs = graphs
        self._lock = threading.Lock()

    def run_batch(self, calls: Sequence[Arrays]) -> Arrays:
        row_count = sum(len(inputs[0]) for inputs in calls)
        if row_count > self.max_batch_size:
            parts = split_arrays(join_arrays(calls), self.max_batch_size)
            return join_arrays([self.run_batch([part]) for part in parts])
        run_graph = next(graph for size, graph in self._graphs.items() if size >= row_count)
        with self._lock:
            # The padding is whatever earlier batches left. Rows are independent, so it affects no result.
            for buffer, arrays in zip(self._input_buffers, zip(*calls, strict=True), strict=True):
                np.concatenate(arrays, out=buffer[:row_count])
            return tuple([output[:row_count].copy() for output in run_graph()])
