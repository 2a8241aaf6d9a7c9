import asyncio
import json
import os
import sys
import types

import numpy as np
import pytest
import torch
from hypothesis import given, strategies
from hypothesis.extra.numpy import arrays

from playsmith.errors import InvalidInputError
from playsmith_server import devices
from playsmith_server.inference.batching import Batcher, join_arrays
from playsmith_server.inference.network_spec import NetworkSpec
from playsmith_server.inference.networks import NetworkRunner, create_backend
from playsmith_server.inference.padded_backend import PaddedBackend, list_batch_sizes
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.training.checkpoints import deserialize_state, serialize_state
from tests.server.toy_client import start_toy_server, start_training, write_toy_model

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no usable GPU.")
CUDA = pytest.param("cuda", marks=[pytest.mark.cuda, requires_gpu])


class RecurrentNetwork(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8))
        self.cell = torch.nn.GRUCell(8, 16)

    def forward(self, pixels, state):
        features = self.convolution(pixels.permute(0, 3, 1, 2) / 64)
        return features, self.cell(features[:, :, 0, 0], state)


def build_network(stored_model):
    torch.manual_seed(0)
    return RecurrentNetwork()


def create_inputs(row_count, size=16):
    random = np.random.default_rng(row_count)
    return random.integers(256, size=(row_count, size, size, 3), dtype=np.uint8), random.random(
        (row_count, 16), np.float32
    )


@pytest.mark.parametrize("dynamic_axes", [{}, {0: (1, 2)}], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_concurrent_calls_match_torch_on_the_cpu(tmp_path, monkeypatch, device, dynamic_axes):
    monkeypatch.setenv("PLAYSMITH_HOME", str(tmp_path))
    stored_model = StoredModel(write_toy_model(tmp_path / "model"))
    spec = NetworkSpec(stored_model, "test", build_network, create_inputs(1), dynamic_axes)
    runner = NetworkRunner(create_backend(spec, device), spec.example_inputs)
    calls = [create_inputs(count, 16 + count % 2 * len(dynamic_axes)) for count in (1, 3, 2, 150, 17, 64)]

    async def run_calls():
        return await asyncio.gather(*(runner.run_inference(*inputs) for inputs in calls))

    network = build_network(stored_model).eval()
    for inputs, outputs in zip(calls, asyncio.run(run_calls()), strict=True):
        for output, expected in zip(outputs, network(*map(torch.tensor, inputs)), strict=True):
            assert output.dtype == np.float32
            np.testing.assert_allclose(output, expected.detach(), atol=1e-4 if device == "cpu" else 1e-2)


def test_cached_export_needs_no_network(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYSMITH_HOME", str(tmp_path))
    inputs, stored_model = create_inputs(1), StoredModel(write_toy_model(tmp_path / "model"))
    first, second = (
        create_backend(NetworkSpec(stored_model, "test", function, inputs, {}), "cpu").run_batch([inputs])
        for function in (build_network, lambda _: pytest.fail("The network was exported again."))
    )
    np.testing.assert_array_equal(first[1], second[1])


@given(strategies.lists(strategies.integers(1, 20), min_size=1, max_size=12))
def test_batches_are_padded_in_reused_buffers(row_counts):
    input_buffer, output_buffer, graph_sizes = np.zeros((8, 2)), np.zeros((8, 2)), []

    def create_graph(size):
        def run_graph():
            graph_sizes.append(size)
            output_buffer[:size] = -input_buffer[:size]
            return (output_buffer,)

        return run_graph

    backend = PaddedBackend((input_buffer,), {size: create_graph(size) for size in (1, 2, 4, 8)})
    calls = np.split(np.arange(2.0 * sum(row_counts)).reshape(-1, 2), np.cumsum(row_counts)[:-1])

    async def run_batch(batch):
        return backend.run_batch(batch)

    async def run_calls():
        batcher = Batcher(run_batch, backend.max_batch_size, backend.concurrency)
        return await asyncio.gather(*(batcher.submit_call((inputs,)) for inputs in calls))

    for inputs, (outputs,) in zip(calls, asyncio.run(run_calls()), strict=True):
        np.testing.assert_array_equal(outputs, -inputs)
    assert sum(graph_sizes) < 2 * sum(row_counts)
    assert sum(row_counts) > 8 or len(graph_sizes) == 1


def test_runner_joins_staggered_calls_and_splits_large_ones():
    batch_sizes = []

    def run_batch(calls):
        batch_sizes.append(sum(len(inputs[0]) for inputs in calls))
        return join_arrays(calls)

    backend = types.SimpleNamespace(
        max_batch_size=8, efficient_batch_size=8, concurrency=4, run_batch=run_batch
    )
    runner = NetworkRunner(backend, (np.zeros((1, 2)),))

    async def run_call(iteration_count, row_count):
        for _ in range(iteration_count):
            await asyncio.sleep(0)
        inputs = np.random.default_rng(iteration_count).random((row_count, 2))
        np.testing.assert_array_equal((await runner.run_inference(inputs))[0], inputs)

    async def run_calls():
        batch_sizes.clear()
        await asyncio.gather(*(run_call(index, 1) for index in range(6)))
        await run_call(0, 20)

    asyncio.run(run_calls())
    assert sorted(batch_sizes) == [4, 6, 8, 8]


def test_large_frames_get_small_batches():
    assert list_batch_sizes(create_inputs(1)) == [1, 2, 4, 8, 16, 32, 64]
    assert list_batch_sizes((np.zeros((1, 1080, 1920, 3), np.uint8),)) == [1, 2]


@given(
    arrays(
        strategies.sampled_from([np.float32, np.int64, np.bool_]), strategies.sampled_from([(), (0,), (2, 3)])
    )
)
def test_checkpoint_round_trip(array):
    state = {0: {"tensor": torch.tensor(array)}, "items": [array.T, (0.9, None, float("inf"), "text")]}
    restored = deserialize_state(serialize_state(state))
    torch.testing.assert_close(restored[0]["tensor"], state[0]["tensor"], rtol=0, atol=0, equal_nan=True)
    np.testing.assert_array_equal(restored["items"][0], array.T, strict=True)
    assert restored["items"][1] == state["items"][1]


@pytest.mark.skipif(
    torch.cuda.is_available() or sys.platform == "win32", reason="It simulates an unusable GPU."
)
def test_unusable_gpu_is_reported_with_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Tesla T4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), os.pathsep)
    monkeypatch.setenv(devices.DEVICE_VARIABLE, "auto")
    device, warning = devices.choose_device.__wrapped__()
    assert device == "cpu" and "Tesla T4" in warning and "pytorch.org" in warning
    monkeypatch.setenv(devices.DEVICE_VARIABLE, "cuda")
    with pytest.raises(InvalidInputError, match="Tesla T4"):
        devices.choose_device.__wrapped__()


@pytest.mark.cuda
@requires_gpu
@pytest.mark.parametrize("rank_count", [1, 2])
def test_mixed_precision_training_matches_the_cpu(tmp_path, rank_count):
    reports = {}
    for device in ("cpu", "auto"):
        with (
            start_toy_server(tmp_path / device, "--device", device, "--ranks", rank_count) as server,
            server.connect_client() as client,
        ):
            job = start_training(
                client, "line", architecture="torch", step_count=30, report_directory=str(tmp_path)
            )
            client.jobs.wait_for_job(job.id)
            reports[client.get_server_info().device] = json.loads((tmp_path / "0.json").read_text())
    assert (reports["cpu"]["dtype"], reports["cuda"]["dtype"]) == ("torch.float32", "torch.bfloat16")
    np.testing.assert_allclose(reports["cuda"]["weights"], reports["cpu"]["weights"], atol=0.05)
