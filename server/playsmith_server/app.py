"""Assembles the server."""

import asyncio
import contextlib
import ctypes
import dataclasses
import logging
import os
import platform
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock

from playsmith.connection import (
    CONNECTION_FILE_NAME,
    SERVER_LOCK_FILE_NAME,
    join_address,
    read_connection_file,
)
from playsmith.errors import InvalidInputError, PlaysmithError
from playsmith.files import get_home_directory
from playsmith.v1 import common_pb2_grpc, jobs_pb2_grpc, models_pb2_grpc
from playsmith_server import monitoring
from playsmith_server.devices import DEVICE_VARIABLE, select_device
from playsmith_server.inference.model_cache import ModelCache
from playsmith_server.inference.scheduling import run_in_thread
from playsmith_server.rpc.credentials import Tokens, load_tokens, read_tokens, write_connection_files
from playsmith_server.rpc.listener import Listener
from playsmith_server.services import FileServicer, JobServicer, ModelServicer, ServerServicer
from playsmith_server.settings import ServerSettings
from playsmith_server.storage.file_store import FileStore
from playsmith_server.storage.model_store import ModelStore
from playsmith_server.tasks import buildings, cards, eraser, levels, placement, sprites
from playsmith_server.training.job_runner import JobRunner

logger = logging.getLogger(__name__)

TASKS = [
    placement.TASK,
    buildings.TASK,
    eraser.TASK,
    levels.TASK,
    sprites.TASK,
    cards.TASK,
]

_TOKEN_POLL_SECONDS = 0.25
_MEMORY_RELEASE_SECONDS = 30
# Threads that wait for a worker or a disk must leave others free for frames.
_THREAD_COUNT = 32


@contextlib.asynccontextmanager
async def start_server(
    home_directory: Path, settings: ServerSettings, tokens: Tokens
) -> AsyncIterator[Listener]:
    """Serve for the duration of the block, and then drain."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREAD_COUNT))
    model_store = ModelStore(home_directory)
    file_store = FileStore(home_directory)
    job_runner = JobRunner(home_directory, TASKS, settings)
    model_cache = ModelCache(model_store, settings.model_memory_megabytes * 2**20)

    listener = Listener(home_directory, settings, tokens)
    server = listener.server
    common_pb2_grpc.add_ServerServiceServicer_to_server(ServerServicer(TASKS), server)
    common_pb2_grpc.add_FileServiceServicer_to_server(FileServicer(file_store), server)
    models_pb2_grpc.add_ModelServiceServicer_to_server(ModelServicer(model_store, file_store, TASKS), server)
    jobs_pb2_grpc.add_JobServiceServicer_to_server(JobServicer(job_runner), server)
    for task in TASKS:
        task.add_servicer(task.import_function(task.servicer_class)(task, model_cache), server)

    if not settings.is_replica:
        model_store.remove_leftovers()
        file_store.remove_unused_files()
        job_runner.resume_jobs()
    await listener.start()
    try:
        yield listener
    finally:
        await asyncio.gather(listener.drain(), job_runner.stop())
        model_cache.worker_pool.stop()


def run_server(settings: ServerSettings, on_ready: Callable[[Listener, str | None], None]) -> None:
    """Run the home directory's server, or a replica of it, until SIGINT or SIGTERM.

    `on_ready` receives the listener and the address of the metrics.
    """
    monitoring.configure_logging()
    home_directory = _create_home_directory()
    os.environ[DEVICE_VARIABLE] = settings.device
    select_device()  # An unusable GPU is reported now, not at the first frame.
    if settings.is_replica:
        _run_event_loop(_serve_until_signal(home_directory, _adopt_tls(home_directory, settings), on_ready))
        return
    try:
        # Clients hold the lock for an instant when they look for the server.
        with filelock.FileLock(home_directory / SERVER_LOCK_FILE_NAME, timeout=1):
            _run_event_loop(_serve_until_signal(home_directory, settings, on_ready))
    except filelock.Timeout:
        raise InvalidInputError(
            f"A server is already running for {home_directory}. Pass --replica to add another."
        ) from None


def run_private_server() -> None:
    """Print a connection on standard output, and serve until standard input closes."""

    async def serve() -> None:
        stop_event = _create_stop_event()
        loop = asyncio.get_running_loop()

        def wait_for_end_of_input() -> None:
            sys.stdin.buffer.raw.readall()  # type: ignore[union-attr]
            loop.call_soon_threadsafe(stop_event.set)

        threading.Thread(target=wait_for_end_of_input, daemon=True).start()
        tokens = Tokens.generate()
        async with start_server(_create_home_directory(), ServerSettings(), tokens) as listener:
            print(listener.create_connection(tokens.full).serialize(), end="", flush=True)
            await stop_event.wait()

    _run_event_loop(serve())


async def _serve_until_signal(
    home_directory: Path, settings: ServerSettings, on_ready: Callable[[Listener, str | None], None]
) -> None:
    stop_event = _create_stop_event()
    tokens = load_tokens(home_directory)
    metrics_address = None
    if settings.metrics_port is not None:
        metrics_port = monitoring.start_metrics_server(settings.metrics_host, settings.metrics_port)
        metrics_address = join_address(settings.metrics_host, metrics_port)
    async with start_server(home_directory, settings, tokens) as listener:
        if settings.is_replica:
            _check_replica_identity(home_directory, listener)
        else:
            write_connection_files(
                home_directory,
                listener.create_connection(tokens.full),
                listener.create_connection(tokens.inference, settings.balancer_address),
            )
        on_ready(listener, metrics_address)
        background_tasks = [
            asyncio.create_task(_follow_token_rotation(home_directory, listener)),
            asyncio.create_task(_release_memory(listener)),
        ]
        await stop_event.wait()
        for task in background_tasks:
            task.cancel()
        logger.info("Draining.")


async def _follow_token_rotation(home_directory: Path, listener: Listener) -> None:
    while True:
        await asyncio.sleep(_TOKEN_POLL_SECONDS)
        with contextlib.suppress(PlaysmithError, OSError):  # A missing file leaves its token as it is.
            listener.interceptor.replace_tokens(await run_in_thread(read_tokens, home_directory))


async def _release_memory(listener: Listener) -> None:
    while True:
        await asyncio.sleep(_MEMORY_RELEASE_SECONDS)
        listener.interceptor.end_stalled_streams()
        # glibc keeps what ended streams and evicted models have freed, separately for each thread.
        if platform.libc_ver()[0] == "glibc":
            await run_in_thread(ctypes.CDLL(None).malloc_trim, 0)


def _adopt_tls(home_directory: Path, settings: ServerSettings) -> ServerSettings:
    """Make a replica use TLS if the primary server does, since clients reach both with one file."""
    if not (home_directory / CONNECTION_FILE_NAME).exists():
        raise InvalidInputError(
            f"{home_directory} has no {CONNECTION_FILE_NAME}. Run `playsmith serve` there before a replica."
        )
    uses_tls = read_connection_file(home_directory / CONNECTION_FILE_NAME).server_name is not None
    return dataclasses.replace(settings, force_tls=settings.force_tls or uses_tls, resumes_jobs=False)


def _check_replica_identity(home_directory: Path, listener: Listener) -> None:
    expected, actual = (
        read_connection_file(home_directory / CONNECTION_FILE_NAME),
        listener.create_connection(""),
    )
    if (actual.certificate, bool(actual.server_name)) != (expected.certificate, bool(expected.server_name)):
        raise InvalidInputError(
            f"Clients of {home_directory / CONNECTION_FILE_NAME} could not reach this replica. Give it and "
            "the primary server the same --tls, --certificate and --private-key."
        )


def _create_home_directory() -> Path:
    home_directory = get_home_directory().resolve()
    home_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home_directory


def _create_stop_event() -> asyncio.Event:
    stop_event = asyncio.Event()
    loop = asyncio.get_running_loop()
    # Windows has no loop.add_signal_handler.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: loop.call_soon_threadsafe(stop_event.set))
    return stop_event


def _run_event_loop(coroutine: Coroutine[Any, Any, None]) -> None:
    if sys.platform == "win32":
        asyncio.run(coroutine)
    else:
        import uvloop

        uvloop.run(coroutine)
