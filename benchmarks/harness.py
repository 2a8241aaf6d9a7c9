"""What benchmarks share: the data directory, a temporary server, and timed commands."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

SHARED_DIRECTORY = Path(os.environ.get("PLAYSMITH_SHARED", Path(__file__).resolve().parents[2] / "shared"))
PLAYSMITH = (sys.executable, "-m", "playsmith_cli")


@dataclass(frozen=True)
class CommandResult:
    output: str
    seconds: float
    # Of the command and its descendants. Windows does not report it.
    cpu_seconds: float
    # The largest sum of resident memory over the command and its descendants.
    peak_megabytes: float


@contextlib.contextmanager
def use_temporary_home() -> Iterator[Path]:
    """Yield a temporary directory that also holds PLAYSMITH_HOME, in place of the user's own."""
    with tempfile.TemporaryDirectory(prefix="playsmith-benchmark-") as directory:
        os.environ["PLAYSMITH_HOME"] = str(Path(directory, "home"))
        os.environ.pop("PLAYSMITH_CONNECTION_FILE", None)
        yield Path(directory)


@contextlib.contextmanager
def run_server(*arguments: str) -> Iterator[psutil.Process]:
    with subprocess.Popen(
        [*PLAYSMITH, "serve", "--port", "0", *arguments], stdout=subprocess.PIPE
    ) as process:
        try:
            assert process.stdout and process.stdout.readline(), "The server did not start."
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def run_command(*arguments: object) -> CommandResult:
    start_time, peak_bytes = time.perf_counter(), 0
    start_cpu_seconds = _get_child_cpu_seconds()
    command = [*PLAYSMITH, *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while True:
        try:
            output, errors = process.communicate(timeout=0.1)
            break
        except subprocess.TimeoutExpired:
            with contextlib.suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(item.memory_info().rss for item in processes))
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{errors}")
    seconds, cpu_seconds = time.perf_counter() - start_time, _get_child_cpu_seconds() - start_cpu_seconds
    return CommandResult(output, seconds, cpu_seconds, peak_bytes / 2**20)


def _get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
