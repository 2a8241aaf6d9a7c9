"""Times start-up, and each command and main SDK call on a small and a large input.

    python -m benchmarks.commands [startup] [models] [TASK...]

Each command starts its private server and loads its model. SDK calls go to a server that has answered once.
"""

import argparse
import contextlib
import functools
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

import playsmith
from benchmarks.commands_inputs import PREPARATIONS
from benchmarks.harness import PLAYSMITH, run_command, run_server, use_temporary_home
from playsmith.files import get_home_directory
from playsmith_server.storage.model_store import ModelStore

SAVED_MODEL_DIRECTORY = Path(__file__).resolve().parents[1] / "tests" / "cards" / "models" / "retrieval"
CALL_SECONDS = 1

Measurements = Iterator[tuple[str, str]]


def measure_startup() -> None:
    def start_server() -> None:
        with run_server():
            nonlocal end_time
            end_time = time.perf_counter()

    def run_program(*command: str) -> None:
        nonlocal end_time
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        end_time = time.perf_counter()

    for name, action in {
        "playsmith --help": lambda: run_program(*PLAYSMITH, "--help"),
        "python -c 'import playsmith'": lambda: run_program(sys.executable, "-c", "import playsmith"),
        "playsmith serve, until it listens": start_server,
    }.items():
        durations = []
        for _ in range(7):
            start_time = end_time = time.perf_counter()
            action()
            durations.append(end_time - start_time)
        print(f"| `{name}` | {statistics.median(durations):.2f} s |", flush=True)


def measure_command(*arguments: str) -> tuple[str, str]:
    result = run_command(*arguments)
    return f"`{' '.join(arguments[:2])}`", f"{result.cpu_seconds:.1f} s, {result.peak_megabytes:,.0f} MB"


def measure_call(call: Callable[[], object]) -> str:
    """Return the mean CPU time of a repeated call, in this process and in the server's."""
    processes: list[psutil.Process] = []

    def get_cpu_seconds() -> float:
        return time.process_time() + sum(sum(process.cpu_times()[:2]) for process in processes)

    call()
    processes += psutil.Process().children(recursive=True)
    start_seconds, deadline, call_count = get_cpu_seconds(), time.monotonic() + CALL_SECONDS, 0
    while not call_count or time.monotonic() < deadline:
        call()
        call_count += 1
    milliseconds = 1000 * (get_cpu_seconds() - start_seconds) / call_count
    return f"{milliseconds:,.{int(milliseconds < 10)}f} ms"


def measure_task(task: str, is_large: bool) -> Measurements:
    case = PREPARATIONS[task](is_large)
    yield f"**{task}**", case.description
    for command in case.commands:
        yield measure_command(task, *command.split())
    with playsmith.Client(start_server=True) as client:
        for name, call in case.calls.items():
            yield f"SDK: {name}", measure_call(functools.partial(call, client))


def measure_models(is_large: bool) -> Measurements:
    model_count = 300 if is_large else 3
    get_home_directory().mkdir()
    for index in range(model_count):
        ModelStore(get_home_directory()).add_version(
            f"m{index}", shutil.copytree(SAVED_MODEL_DIRECTORY, Path("copy"))
        )
    yield "**models**", f"{model_count} models"
    for command in ("list", "show m0", "pull m0", "push m0", "rollback m0", "remove m0"):
        yield measure_command("models", *command.split())
    yield measure_command("jobs", "list")


def print_section(measure: Callable[[bool], Measurements]) -> None:
    columns = []
    for is_large in (False, True):
        with use_temporary_home() as directory, contextlib.chdir(directory):
            columns.append(dict(measure(is_large)))
    for name in columns[0]:
        print(f"| {name} | {columns[0][name]} | {columns[1][name]} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", default=["startup", *PREPARATIONS, "models"])
    for section in parser.parse_args().sections:
        if section == "startup":
            with use_temporary_home():
                measure_startup()
        else:
            print_section(measure_models if section == "models" else functools.partial(measure_task, section))
