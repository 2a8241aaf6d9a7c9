"""Spawned processes for work that holds the GIL, which would stall every stream of the server."""

import asyncio
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from playsmith.errors import PlaysmithError, ServerError, check_limit
from playsmith_server import monitoring
from playsmith_server.devices import count_usable_cores, lower_process_priority
from playsmith_server.errors import convert_exception

MAX_WAITING_CALLS = 256
_LINGER_SECONDS = 3
_MAX_WORKER_COUNT = min(8, max(2, count_usable_cores() // 2))


class WorkerCrashError(ServerError):
    """The worker process ended during a call."""


class Worker:
    """One process, which runs one call at a time. Functions must be defined at the top level of a module."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # gRPC does not survive a fork.
        self._connection, child_connection = context.Pipe()
        self._process = context.Process(target=_serve_calls, args=(child_connection,), daemon=True)
        self._process.start()
        child_connection.close()

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def call_function(
        self, function: Callable[..., Any], *arguments: Any, timeout: float | None = None
    ) -> Any:
        try:
            self._connection.send((function, arguments))
            if not self._connection.poll(timeout):
                self.stop()
                raise WorkerCrashError(f"The worker process did not answer within {timeout} s.")
            result, error = self._connection.recv()
        except (EOFError, OSError):
            self.stop()
            raise WorkerCrashError(f"The worker process exited with {self._process.exitcode}.") from None
        if error:
            raise error
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def call_in_new_process(function: Callable[..., Any], *arguments: Any, timeout: float | None = None) -> Any:
    """Run `function` in a process that ends with it, and so leaves no imports or memory behind."""
    worker = Worker()
    try:
        return worker.call_function(function, *arguments, timeout=timeout)
    finally:
        worker.stop()


class LingeringWorker:
    """A process that ends soon after its last call, so that consecutive calls share its imports."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        self._call_count = 0

    def call_function(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            if not (self._worker and self._worker.is_alive()):
                self._worker = Worker()
            self._call_count += 1
            try:
                return self._worker.call_function(function, *arguments)
            finally:
                timer = threading.Timer(_LINGER_SECONDS, self._stop_if_idle, [self._call_count])
                timer.daemon = True
                timer.start()

    def _stop_if_idle(self, call_count: int) -> None:
        with self._lock:
            if self._worker and call_count == self._call_count:
                self._worker.stop()


class WorkerPool:
    """Starts workers on demand, and replaces those that crash."""

    def __init__(self) -> None:
        self._idle_workers: list[Worker] = []
        self._semaphore = asyncio.Semaphore(_MAX_WORKER_COUNT)
        self._call_count = 0
        monitoring.QUEUE_DEPTH.labels("generation").set_function(
            lambda: max(0, self._call_count - _MAX_WORKER_COUNT)
        )

    async def call_function(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run `function` in a worker. If the worker crashes, the call is repeated once in another."""
        check_limit("The number of waiting generation requests", self._call_count + 1, MAX_WAITING_CALLS)
        self._call_count += 1
        try:
            async with self._semaphore:
                try:
                    return await self._call_once(function, arguments)
                except WorkerCrashError:
                    return await self._call_once(function, arguments)
        finally:
            self._call_count -= 1

    def stop(self) -> None:
        while self._idle_workers:
            self._idle_workers.pop().stop()

    async def _call_once(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        self._idle_workers = [worker for worker in self._idle_workers if worker.is_alive()]
        # The worker that was used last is the likeliest to have the model loaded.
        worker = self._idle_workers.pop() if self._idle_workers else Worker()
        try:
            return await asyncio.to_thread(worker.call_function, function, *arguments)
        except asyncio.CancelledError:
            worker.stop()  # Nobody waits for the result, which may take minutes.
            raise
        finally:
            self._idle_workers.append(worker)


def _serve_calls(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the server too, which stops its workers.
    lower_process_priority()
    # Torch's threads would spin while they wait for a core, which beside a running game is most of the time.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    while connection.poll(None):
        try:
            function, arguments = connection.recv()
            connection.send((function(*arguments), None))
        except EOFError:
            return
        except Exception as error:
            if not isinstance(error, PlaysmithError):
                traceback.print_exc()
            connection.send((None, convert_exception(error)))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
