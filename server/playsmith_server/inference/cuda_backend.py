"""Runs a network on the GPU in half precision."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from playsmith_server.inference.batching import Arrays, join_arrays
from playsmith_server.inference.network_spec import NetworkSpec
from playsmith_server.inference.padded_backend import PaddedBackend, list_batch_sizes

# Autocast would convert these layers' weights on every call.
_HALF_PRECISION_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d, nn.RNNCellBase)
# A process can capture one graph at a time.
_capture_lock = threading.Lock()


class EagerBackend:
    """For a network with dynamic axes, which a graph cannot have."""

    max_batch_size = efficient_batch_size = 16
    concurrency = 1

    def __init__(self, spec: NetworkSpec) -> None:
        self._network = _load_network(spec)

    def run_batch(self, calls: Sequence[Arrays]) -> Arrays:
        inputs = [torch.tensor(array.copy(), device="cuda") for array in join_arrays(calls)]
        return tuple(output.cpu().numpy() for output in _run_network(self._network, inputs))


@dataclass(frozen=True)
class _Graph:
    graph: torch.cuda.CUDAGraph
    # The graph holds only the addresses of the weights.
    network: nn.Module
    outputs: Arrays

    def __call__(self) -> Arrays:
        self.graph.replay()
        torch.cuda.current_stream().synchronize()
        return self.outputs


def create_graph_backend(spec: NetworkSpec) -> PaddedBackend:
    """Capture the copy in, the network and the copy out as one CUDA graph per batch size."""
    batch_sizes = list_batch_sizes(spec.example_inputs)

    def create_pinned_buffer(example: Tensor) -> Tensor:
        return torch.zeros((batch_sizes[-1], *example.shape[1:]), dtype=example.dtype, pin_memory=True)

    with _capture_lock:
        network, stream, memory_pool = (
            _load_network(spec),
            torch.cuda.Stream(),
            torch.cuda.graph_pool_handle(),
        )
        examples = [torch.tensor(array, device="cuda") for array in spec.example_inputs]
        inputs = list(map(create_pinned_buffer, examples))
        outputs = list(map(create_pinned_buffer, _run_network(network, examples)))
        output_arrays = tuple(output.numpy() for output in outputs)

        def run_rows(row_count: int) -> None:
            results = _run_network(network, [item[:row_count].cuda(non_blocking=True) for item in inputs])
            for output, result in zip(outputs, results, strict=True):
                output[:row_count].copy_(result.contiguous(), non_blocking=True)

        def capture_graph(row_count: int) -> Callable[[], Arrays]:
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                run_rows(row_count)  # Libraries allocate and choose their kernels on first use.
            graph = torch.cuda.CUDAGraph()
            # Other threads go on serving other models during the capture.
            with torch.cuda.graph(graph, memory_pool, stream, capture_error_mode="thread_local"):
                run_rows(row_count)

            return _Graph(graph, network, output_arrays)

        graphs = {size: capture_graph(size) for size in batch_sizes}
    return PaddedBackend(tuple(item.numpy() for item in inputs), graphs)


def _load_network(spec: NetworkSpec) -> nn.Module:
    network = spec.build_network(spec.stored_model).eval().cuda()
    for layer in network.modules():
        if isinstance(layer, _HALF_PRECISION_LAYERS):
            layer.half()
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _run_network(network: nn.Module, inputs: Sequence[Tensor]) -> list[Tensor]:
    with torch.no_grad(), torch.autocast("cuda", torch.float16, cache_enabled=False):
        results = network(*inputs)
    results = [results] if isinstance(results, Tensor) else results
    return [result.float() if result.is_floating_point() else result for result in results]
