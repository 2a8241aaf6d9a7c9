"""Runs per-frame networks, and decides where each call runs."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from playsmith_server.devices import select_device
from playsmith_server.inference.batching import Arrays, Batcher, join_arrays, split_arrays
from playsmith_server.inference.network_spec import NetworkSpec
from playsmith_server.inference.onnx_backend import OnnxBackend
from playsmith_server.inference.scheduling import run_in_thread
from playsmith_server.storage.model_format import StoredModel

if TYPE_CHECKING:
    import torch

_MAX_INLINE_SECONDS = 0.001


class Backend(Protocol):
    max_batch_size: int
    # From this size on, a row costs no less in a larger batch.
    efficient_batch_size: int
    # How many batches may run at once.
    concurrency: int

    def run_batch(self, calls: Sequence[Arrays]) -> Arrays:
        """Return the outputs for the rows of all `calls`, in order."""


class NetworkRunner:
    """Shared by every stream of a model version."""

    def __init__(self, backend: Backend, example_inputs: Arrays) -> None:
        self._backend = backend
        self._batcher = Batcher(self._run_batch, backend.max_batch_size, backend.concurrency)
        self._caller_id = 0
        # In values of the first input, which also accounts for its dynamic axes.
        self._max_inline_size = _measure_inline_row_count(backend, example_inputs) * example_inputs[0].size

    async def run_inference(self, *inputs: NDArray[Any]) -> Arrays:
        """Return the network's outputs. All inputs and outputs have the same leading batch axis."""
        if len(inputs[0]) > self._backend.max_batch_size:
            # Memory grows with the batch, and the parts can run on several cores.
            parts = split_arrays(inputs, self._backend.max_batch_size)
            return join_arrays(await asyncio.gather(*map(self._batcher.submit_call, parts)))
        previous_caller_id, self._caller_id = self._caller_id, id(asyncio.current_task())
        # Waiting gains nothing for a stream that has the network to itself, or that fills a batch alone.
        runs_alone = (
            previous_caller_id == self._caller_id or len(inputs[0]) >= self._backend.efficient_batch_size
        )
        if runs_alone and inputs[0].size <= self._max_inline_size:
            return self._backend.run_batch([inputs])
        return await self._batcher.submit_call(inputs)

    def run_blocking(self, *inputs: NDArray[Any]) -> Arrays:
        """`run_inference` for code that runs in a job, a worker or a thread."""
        return self._backend.run_batch([inputs])

    async def _run_batch(self, calls: Sequence[Arrays]) -> Arrays:
        if _count_values(calls) <= self._max_inline_size:
            return self._backend.run_batch(calls)
        return await run_in_thread(self._backend.run_batch, calls)


def create_runner(
    stored_model: StoredModel,
    name: str,
    build_network: Callable[[StoredModel], "torch.nn.Module"],
    example_inputs: Sequence[NDArray[Any]],
    *,
    dynamic_axes: Mapping[int, Sequence[int]] | None = None,
) -> NetworkRunner:
    """Load a network for serving. `name` distinguishes the networks of one model.

    `build_network` returns the module with its weights loaded. It is a top-level function that imports torch
    in its body, because it runs in another process, and only when no export is cached. The module takes one
    tensor per example input and returns a tensor or a tuple of them.

    `example_inputs` fix the dtypes and the shapes, except for the batch axis and the `dynamic_axes`, which
    are listed by input index.
    """
    spec = NetworkSpec(stored_model, name, build_network, tuple(example_inputs), dynamic_axes or {})
    return NetworkRunner(create_backend(spec, select_device()), spec.example_inputs)


def create_backend(spec: NetworkSpec, device: str) -> Backend:
    if device == "cpu":
        return OnnxBackend(spec)
    from playsmith_server.inference import cuda_backend

    return cuda_backend.EagerBackend(spec) if spec.dynamic_axes else cuda_backend.create_graph_backend(spec)


def _count_values(calls: Sequence[Arrays]) -> int:
    return sum(inputs[0].size for inputs in calls)


def _measure_inline_row_count(backend: Backend, example_inputs: Arrays) -> float:
    """Return how many rows run within the time that the event loop can spare. This also warms them up."""
    row_count = 1
    while True:
        durations: list[float] = []
        while len(durations) < 2 or (len(durations) < 5 and sum(durations) < 0.1):
            start_time = time.perf_counter()
            backend.run_batch([example_inputs] * row_count)
            durations.append(time.perf_counter() - start_time)
        if min(durations) > _MAX_INLINE_SECONDS or row_count >= backend.max_batch_size:
            return row_count * _MAX_INLINE_SECONDS / min(durations)
        row_count *= 2
