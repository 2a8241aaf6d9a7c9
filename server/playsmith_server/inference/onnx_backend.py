"""Runs a network on the CPU with ONNX Runtime, from an export that is cached in the home directory."""

import hashlib
import io
import multiprocessing
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import playsmith
from playsmith.files import write_file
from playsmith_server.devices import count_usable_cores
from playsmith_server.inference.batching import Arrays, join_arrays
from playsmith_server.inference.network_spec import NetworkSpec
from playsmith_server.inference.workers import LingeringWorker
from playsmith_server.storage.model_format import get_cache_directory

_MAX_SINGLE_THREAD_BYTES = 16 * 2**20

_exporter = LingeringWorker()


class OnnxBackend:
    efficient_batch_size = 8

    def __init__(self, spec: NetworkSpec) -> None:
        import onnxruntime

        path = _get_cache_path(spec)
        if not path.exists():
            if "torch" in sys.modules or multiprocessing.parent_process():
                _export_network(spec, path)
            else:
                # Importing torch takes seconds and holds the GIL, so the server leaves it to another process.
                _exporter.call_function(_export_network, spec, path)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # A small network runs one call per core. A large one spreads each call over the cores.
        is_small = path.stat().st_size < _MAX_SINGLE_THREAD_BYTES
        self.concurrency = count_usable_cores() if is_small else 1
        self.max_batch_size = 32 if is_small else 4
        options.intra_op_num_threads = 1 if is_small else 0
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        # The export omits inputs that the network does not read.
        self._input_indices = {item.name: int(item.name.split("_")[1]) for item in self._session.get_inputs()}
        self._output_names = [item.name for item in self._session.get_outputs()]

    def run_batch(self, calls: Sequence[Arrays]) -> Arrays:
        inputs = join_arrays(calls)
        feed = {name: inputs[index] for name, index in self._input_indices.items()}
        return tuple(self._session.run(self._output_names, feed))


def _get_cache_path(spec: NetworkSpec) -> Path:
    signature = [(array.shape[1:], array.dtype.str) for array in spec.example_inputs]
    key = (playsmith.__version__, spec.name, signature, spec.dynamic_axes)
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    return get_cache_directory(spec.stored_model) / f"{spec.name}-{digest}.onnx"


def _export_network(spec: NetworkSpec, path: Path) -> None:
    import torch

    input_names = [f"input_{index}" for index in range(len(spec.example_inputs))]
    dynamic_axes = {
        name: {0: "batch", **{axis: f"{name}_{axis}" for axis in spec.dynamic_axes.get(index, ())}}
        for index, name in enumerate(input_names)
    }
    buffer = io.BytesIO()
    # The tracing exporter takes a fifth of the default one's time, which a first frame waits for.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            spec.build_network(spec.stored_model).eval(),
            tuple(map(torch.tensor, spec.example_inputs)),
            buffer,  # type: ignore[arg-type]
            input_names=input_names,
            dynamic_axes=dynamic_axes,
            dynamo=False,
        )
    write_file(path, buffer.getvalue())
