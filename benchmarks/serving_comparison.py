"""Playsmith, Triton and mosec side by side, on the same `cnn-gru` network and frames. Linux only.

    unshare --net --map-root-user python -m benchmarks.serving_comparison --peers DIRECTORY

The namespace keeps every server off the network. Before entering it, create the peers' environments:

    python -m venv DIRECTORY/triton && python -m venv DIRECTORY/mosec
    DIRECTORY/triton/bin/pip install nvidia-pytriton==0.7.0 onnxruntime opencv-python-headless
    DIRECTORY/mosec/bin/pip install mosec==0.9.8 onnxruntime opencv-python-headless

Each server gets one core, and the clients another. With `--peers` omitted, Playsmith runs alone on all cores.
"""

import argparse
import contextlib
import functools
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import sysconfig
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import psutil
import uvloop

import playsmith
from benchmarks import serving_load
from benchmarks.harness import run_server, use_temporary_home
from playsmith.connection import find_connection
from playsmith.images import Pixels
from playsmith_server.tasks.placement.actions.config import ARCHITECTURES
from tests.placement.datasets import COLORS

MODEL_NAME = "cnn-gru"
SAVED_MODEL_DIRECTORY = Path(__file__).resolve().parents[1] / "tests/placement/action_models/cnn-gru-1"
PEER_SOURCE_DIRECTORY = Path(__file__).resolve().parent / "serving_peers"
FLOOR_PORT, TRITON_PORT, MOSEC_PORT = 50200, 50201, 50202
TRITON_CONFIG = """
backend: "python"
max_batch_size: 256
input { name: "records" data_type: TYPE_UINT8 dims: -1 }
output { name: "outputs" data_type: TYPE_FP32 dims: -1 }
instance_group { kind: KIND_CPU count: 1 }
dynamic_batching {}
"""


@dataclass(frozen=True)
class Contender:
    name: str
    process: psutil.Process
    create_connector: Callable[[Pixels], serving_load.Connector]


@contextlib.contextmanager
def start_peer(command: list[object], environment: dict[str, str], port: int) -> Iterator[psutil.Process]:
    with subprocess.Popen(list(map(str, command)), env=environment, stdout=sys.stderr) as process:
        try:
            while not any(item.laddr.port == port for item in psutil.net_connections("tcp")):
                if process.poll() is not None:
                    raise RuntimeError(f"{command[0]} exited with {process.returncode}.")
                time.sleep(0.2)
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def create_peer_connector(
    python: Path, environment: dict[str, str], peer: str, port: int, images: Pixels
) -> serving_load.Connector:
    command = [python, PEER_SOURCE_DIRECTORY / "encode_request.py", peer]
    document = json.loads(subprocess.check_output(command, input=images.tobytes(), env=environment))
    connect = serving_load.connect_triton if peer == "triton" else serving_load.connect_mosec
    return functools.partial(
        connect, port, bytes.fromhex(document["request"]), bytes.fromhex(document["outputs"])
    )


@contextlib.contextmanager
def start_triton(venv: Path, directory: Path, environment: dict[str, str]) -> Iterator[Contender]:
    packages = next(venv.glob("lib/python*/site-packages"))
    distribution = packages / "pytriton/tritonserver"
    for source in ("backends/python", f"python_backend_stubs/{sysconfig.get_python_version()}"):
        shutil.copytree(distribution / source, directory / "backends/python", dirs_exist_ok=True)
    model_directory = directory / "repository" / MODEL_NAME
    (model_directory / "1").mkdir(parents=True)
    (model_directory / "config.pbtxt").write_text(TRITON_CONFIG)
    shutil.copy(PEER_SOURCE_DIRECTORY / "triton_model.py", model_directory / "1/model.py")
    shutil.copy(PEER_SOURCE_DIRECTORY / "peer_model.py", model_directory / "1")
    command = [
        distribution / "bin/tritonserver",
        f"--model-repository={directory / 'repository'}",
        f"--backend-directory={directory / 'backends'}",
        "--grpc-address=127.0.0.1",
        f"--grpc-port={TRITON_PORT}",
        "--log-info=false",
        *(f"--allow-{name}=false" for name in ("http", "metrics", "sagemaker", "vertex-ai")),
    ]
    server_environment = environment | {
        "PATH": f"{venv}/bin:{os.defpath}",  # The backend finds its environment through `python3`.
        "LD_LIBRARY_PATH": f"{sysconfig.get_config_var('LIBDIR')}:{packages / 'nvidia_pytriton.libs'}",
    }
    with start_peer(command, server_environment, TRITON_PORT) as process:
        connector = functools.partial(
            create_peer_connector, venv / "bin/python", environment, "triton", TRITON_PORT
        )
        yield Contender("Triton, Python backend", process, connector)


@contextlib.contextmanager
def start_mosec(venv: Path, environment: dict[str, str], max_batch_size: int) -> Iterator[Contender]:
    port, python = MOSEC_PORT + max_batch_size, venv / "bin/python"
    command = [python, PEER_SOURCE_DIRECTORY / "mosec_server.py", "--address", "127.0.0.1", "--port", port]
    command += ["--log-level", "error", "--timeout", 30_000]
    server_environment = environment | {
        "MAX_BATCH_SIZE": str(max_batch_size),
        "PATH": f"{venv}/bin:{os.defpath}",
    }
    with start_peer(command, server_environment, port) as process:
        connector = functools.partial(create_peer_connector, python, environment, "mosec", port)
        yield Contender(f"mosec, batches of {max_batch_size}", process, connector)


@contextlib.contextmanager
def start_grpc_floor() -> Iterator[Contender]:
    command = [sys.executable, PEER_SOURCE_DIRECTORY / "grpc_floor.py", FLOOR_PORT]
    connect = functools.partial(serving_load.connect_grpc_stream, "/Floor/Stream", FLOOR_PORT)
    with start_peer(command, dict(os.environ), FLOOR_PORT) as process:
        yield Contender(
            "grpcio with no model", process, lambda images: functools.partial(connect, images.tobytes(), b"")
        )


def start_peers(stack: contextlib.ExitStack, peers_directory: Path, directory: Path) -> list[Contender]:
    environment = {
        "ONNX_DIRECTORY": str(next(directory.glob("home/cache/*"))),
        "ORT_DISABLE_TELEMETRY": "1",
        "OTEL_SDK_DISABLED": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "OMP_NUM_THREADS": "1",
        "PYTHONWARNINGS": "ignore",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    return [
        stack.enter_context(start_triton(peers_directory / "triton", directory, environment)),
        # mosec waits for a batch to fill, so one stream is fastest with no batching.
        *(stack.enter_context(start_mosec(peers_directory / "mosec", environment, size)) for size in (1, 16)),
        stack.enter_context(start_grpc_floor()),
    ]


def create_images() -> Pixels:
    """Return frames of the size that a model asks for, on a third of which the saved model places."""
    width, height = ARCHITECTURES[MODEL_NAME].input_size
    colors = np.array([COLORS[None if index % 3 else "oak"] for index in range(64)])
    noise = np.random.default_rng(0).integers(-30, 30, (len(colors), 2 * height, 2 * width, 3))
    return (colors[:, None, None] + noise).astype(np.uint8)


def compare_servers(contenders: list[Contender], images: Pixels, arguments: argparse.Namespace) -> None:
    print("| streams | frames per message | server | frames/s | CPU µs per frame | p50 ms | p99 ms |")
    print("|---|---|---|---|---|---|---|")
    for shape in arguments.shapes:
        stream_count, frame_count = map(int, shape.split("x"))
        connectors = [contender.create_connector(images[:frame_count]) for contender in contenders]
        rounds = defaultdict(list)
        for _ in range(arguments.rounds):  # Interleaved, so that a change in the machine's load affects all.
            for contender, connect in zip(contenders, connectors, strict=True):
                measuring = serving_load.measure_server(
                    contender.process, connect, stream_count, frame_count, arguments.seconds
                )
                rounds[contender.name].append(astuple(uvloop.run(measuring)))
        for name, rows in rounds.items():
            rate, cpu, p50, p99 = map(statistics.median, zip(*rows, strict=True))
            cells = (
                stream_count,
                frame_count,
                name,
                f"{rate:,.0f}",
                f"{cpu:.0f}",
                f"{p50:.2f}",
                f"{p99:.2f}",
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", type=Path, help="The directory of the peers' environments.")
    parser.add_argument("--model", type=Path, default=SAVED_MODEL_DIRECTORY, help="From `models pull`.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--shapes", nargs="+", default=["1x1", "16x1", "1x16", "16x16", "4x64"], help="STREAMSxFRAMES"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    arguments = parser.parse_args()
    if arguments.peers:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit("Run the peers in a network namespace: see --help.")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        server_core, client_core, *_ = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [server_core])  # The servers inherit it.

    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(use_temporary_home())
        shutil.copytree(arguments.model, directory / "home/models" / MODEL_NAME / "1")
        process = stack.enter_context(run_server("--device", arguments.device))
        with playsmith.Client() as client:
            client.placement.open_stream(MODEL_NAME).close()  # Exports the networks.
        images = create_images()
        connect = functools.partial(serving_load.connect_playsmith, find_connection(), MODEL_NAME)
        contenders = [Contender("Playsmith", process, lambda images: functools.partial(connect, images))]
        if arguments.peers:
            contenders += start_peers(stack, arguments.peers.resolve(), directory)
            for thread in psutil.Process().threads():
                os.sched_setaffinity(thread.id, [client_core])
        print(f"Frames of {images.shape[2]}x{images.shape[1]} pixels. Load average: {os.getloadavg()[0]:.1f}")
        compare_servers(contenders, images, arguments)


if __name__ == "__main__":
    run_benchmark()
