"""Joins concurrent calls of one network into batches."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

# The inputs or the outputs of a network. Each has a leading batch axis.
Arrays: TypeAlias = tuple[NDArray[Any], ...]

# gRPC needs one iteration to complete a read, and another to resume its handler.
_COLLECTION_ITERATIONS = 2


def join_arrays(parts: Sequence[Arrays]) -> Arrays:
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def split_arrays(arrays: Arrays, max_row_count: int) -> list[Arrays]:
    starts = range(0, len(arrays[0]), max_row_count)
    return [tuple(array[start : start + max_row_count] for array in arrays) for start in starts]


class _Call(NamedTuple):
    inputs: Arrays
    future: asyncio.Future[Arrays]


class Batcher:
    """Runs up to `concurrency` batches. Calls that arrive meanwhile form the next, with no timer."""

    def __init__(
        self,
        run_batch: Callable[[Sequence[Arrays]], Awaitable[Arrays]],
        max_batch_size: int,
        concurrency: int,
    ) -> None:
        self._run_batch = run_batch
        self._max_batch_size = max_batch_size
        self._concurrency = concurrency
        self._waiting_calls: list[_Call] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_collecting = False

    def submit_call(self, inputs: Arrays) -> asyncio.Future[Arrays]:
        call = _Call(inputs, asyncio.get_running_loop().create_future())
        self._waiting_calls.append(call)
        self._start_batch_if_possible()
        return call.future

    def _start_batch_if_possible(self) -> None:
        if self._waiting_calls and not self._is_collecting and len(self._tasks) < self._concurrency:
            self._is_collecting = True
            task = asyncio.create_task(self._collect_and_run_batch())
            self._tasks.add(task)
            task.add_done_callback(self._finish_task)

    def _finish_task(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled():
            self._start_batch_if_possible()

    async def _collect_and_run_batch(self) -> None:
        # Requests that have already arrived reach the batcher over several iterations of the event loop.
        call_count = 0
        while call_count < len(self._waiting_calls) < self._max_batch_size:
            call_count = len(self._waiting_calls)
            for _ in range(_COLLECTION_ITERATIONS):
                await asyncio.sleep(0)
        calls, self._is_collecting = self._take_batch(), False
        self._start_batch_if_possible()
        try:
            outputs = await self._run_batch([call.inputs for call in calls])
        except Exception as error:
            for call in calls:
                if not call.future.done():
                    call.future.set_exception(error)
            return
        end = 0
        for call in calls:
            start, end = end, end + len(call.inputs[0])
            if not call.future.done():
                call.future.set_result(tuple([output[start:end] for output in outputs]))

    def _take_batch(self) -> list[_Call]:
        """Remove the oldest call, and the following ones that have its shapes and fit in the batch."""
        first_call, *other_calls = self._waiting_calls
        calls, self._waiting_calls = [first_call], []
        shapes, batch_size = _list_row_shapes(first_call), len(first_call.inputs[0])
        for call in other_calls:
            if batch_size + len(call.inputs[0]) <= self._max_batch_size and _list_row_shapes(call) == shapes:
                calls.append(call)
                batch_size += len(call.inputs[0])
            else:
                self._waiting_calls.append(call)
        return calls


def _list_row_shapes(call: _Call) -> list[tuple[int, ...]]:
    return [array.shape[1:] for array in call.inputs]
