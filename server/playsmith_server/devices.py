"""Chooses between the CPU and CUDA, and imports torch only on a machine that has an NVIDIA GPU."""

import functools
import logging
import os
import shutil
import subprocess
import sys

from playsmith.errors import InvalidInputError

logger = logging.getLogger(__name__)

# "auto", "cpu" or "cuda". An environment variable, so that jobs and workers inherit the server's setting.
DEVICE_VARIABLE = "PLAYSMITH_DEVICE"


def select_device() -> str:
    """Return the torch device name "cpu" or "cuda"."""
    return choose_device()[0]


@functools.cache
def choose_device() -> tuple[str, str | None]:
    """Return the device, and what to do about a GPU that cannot be used."""
    requested_device = os.environ.get(DEVICE_VARIABLE, "auto")
    if requested_device == "cpu":
        return "cpu", None
    gpu_name = _find_gpu_name()
    if gpu_name is None:
        if requested_device == "cuda":
            raise InvalidInputError(
                "--device is cuda, but `nvidia-smi` finds no GPU. Install NVIDIA's driver."
            )
        return "cpu", None
    problem = _find_cuda_problem()
    if problem is None:
        return "cuda", None
    message = f"The server has a GPU ({gpu_name}), but {problem}"
    if requested_device == "cuda":
        raise InvalidInputError(message)
    logger.warning(message)
    return "cpu", message


def count_usable_cores() -> int:
    """Unlike `os.cpu_count`, this respects a container's CPU set."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def lower_process_priority() -> None:
    """Make this process yield the CPU to the server's frame streams."""
    if sys.platform != "win32":
        os.nice(5)


def _find_gpu_name() -> str | None:
    if not (program := shutil.which("nvidia-smi")):
        return None
    command = [program, "--query-gpu=name", "--format=csv,noheader"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return None if result.returncode else result.stdout.partition("\n")[0] or None


def _find_cuda_problem() -> str | None:
    import torch

    remedy = (
        "run `pip uninstall torch` and then the CUDA command from https://pytorch.org/get-started/locally/"
    )
    if torch.version.cuda is None:
        return f"torch {torch.__version__} was built without CUDA. To use it, {remedy}."
    try:
        torch.ones(1, device="cuda").item()  # A kernel launch also detects an unsupported GPU generation.
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return (
            f"torch {torch.__version__} for CUDA {torch.version.cuda} cannot use it ({reason}). Update the "
            f"NVIDIA driver, or {remedy} for the CUDA version that `nvidia-smi` shows."
        )
    return None
