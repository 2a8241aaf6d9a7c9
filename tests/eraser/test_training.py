import numpy as np
import pytest
import torch

from examples.eraser import write_pairs
from playsmith import InvalidInputError
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.eraser.dataset import Sample, split_samples
from playsmith_server.tasks.eraser.inpaint.muon import Muon
from playsmith_server.tasks.eraser.networks import create_networks
from playsmith_server.tasks.eraser.translation.networks import SelfAttention
from tests.eraser.create_saved_models import get_model_directory
from tests.eraser.jobs import run_training

GAN_CURVES = {"total_loss", "adversarial_loss", "l1_loss", "discriminator_loss"}


def list_curve_names(curves):
    return {name for series in curves.values() for name in series}


def test_default_learns_from_pairs_whose_clouds_move(pair_directory, tmp_path):
    model, curves, _ = run_training(tmp_path, pair_directory, "inpaint", width=8, max_steps=60)
    metrics = {metric.name: metric for metric in model.metrics}
    assert metrics["mask_psnr"].value > metrics["mask_psnr"].baselines["unchanged"] + 5
    assert metrics["altered_mob_free_percent"].value == 0
    assert {"mse", "pixel_accuracy"} <= list_curve_names(curves) and "samples.png" in model.images


@pytest.mark.parametrize("architecture", ["cae", "pix2pix", "sagan"])
def test_whole_frame_architecture_continues_from_a_base_model(pair_directory, tmp_path, architecture):
    base_model = StoredModel(get_model_directory(architecture))
    model, curves, _ = run_training(tmp_path, pair_directory, architecture, base_model, max_steps=2)
    assert list_curve_names(curves) >= {"mse", "pixel_accuracy"} | (
        GAN_CURVES if architecture != "cae" else set()
    )
    for network_name in {name.partition(".")[0] for name in model.weights}:
        changes = [
            np.abs(array - model.weights[name]).max()
            for name, array in base_model.load_weights().items()
            if name.startswith(network_name) and name.endswith("bias")
        ]
        assert 0 < max(changes) < 0.01
    if architecture != "cae":
        values = {name: points[0][1] for name, points in curves[f"Training {architecture}"].items()}
        assert values["total_loss"] == pytest.approx(values["adversarial_loss"] + 100 * values["l1_loss"])


def test_architectures_have_their_stated_structure():
    with torch.device("meta"):
        autoencoder = create_networks("cae", 256, 64)["generator"]
        gan = create_networks("pix2pix", 256, 64)
    assert (
        min(layer.out_features for layer in autoencoder.modules() if isinstance(layer, torch.nn.Linear))
        == 256
    )
    assert [block[0].out_channels for block in gan["generator"].encoders] == [64, 128, 256, *[512] * 5]
    assert gan["discriminator"](torch.zeros(1, 6, 256, 256, device="meta")).shape == (1, 1, 30, 30)
    for network in create_networks("sagan", 32, 4).values():
        assert any(isinstance(layer, SelfAttention) for layer in network.modules())
        weight = next(layer for layer in network.modules() if isinstance(layer, torch.nn.Conv2d)).weight
        assert torch.linalg.matrix_norm(weight.flatten(1), 2).item() == pytest.approx(1, abs=0.1)


def test_muon_steps_equally_along_every_singular_direction():
    parameter = torch.nn.Parameter(torch.zeros(4, 16))
    parameter.grad = torch.eye(4, 16) * torch.tensor([[10], [3], [1], [0.3]])
    optimizer = Muon([parameter], weight_decay=0)
    optimizer.param_groups[0]["lr"] = 1
    optimizer.step()
    assert (-parameter.diagonal()).tolist() == pytest.approx([0.8] * 4, rel=0.4)


def test_whole_sites_are_held_out():
    frame, mask = np.zeros((1, 1, 3), np.uint8), np.ones((1, 1), bool)
    pairs = [Sample(str(index), f"site {index % 25}", frame.copy(), frame, mask) for index in range(100)]
    backgrounds = [Sample(f"background {index}", "", frame, frame, ~mask) for index in range(100)]
    training, validation = split_samples(pairs + backgrounds, seed=1)
    assert {sample.site for sample in training} & {sample.site for sample in validation} == {""}
    assert (len(training), len(validation)) == (180, 20)


def test_unusable_data_and_options_are_explained(pair_directory, tmp_path):
    write_pairs(tmp_path / "one", range(1))
    with pytest.raises(InvalidInputError, match="needs at least 2"):
        run_training(tmp_path, tmp_path / "one", "inpaint")
    with pytest.raises(InvalidInputError, match="resolution must be one of"):
        run_training(tmp_path, pair_directory, "cae", resolution=100)
    with pytest.raises(InvalidInputError, match="architecture is cae, not sagan"):
        run_training(tmp_path, pair_directory, "sagan", StoredModel(get_model_directory("cae")))
