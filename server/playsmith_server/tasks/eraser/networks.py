"""Creates the networks of any architecture."""

from typing import Any

import torch
from torch import nn

from playsmith_server.inference.batching import Arrays
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.eraser.inpaint.blender import Blender
from playsmith_server.tasks.eraser.inpaint.detector import Detector
from playsmith_server.tasks.eraser.model import RunNetwork
from playsmith_server.tasks.eraser.translation.networks import (
    UNet,
    create_autoencoder,
    create_patch_discriminator,
)


def create_networks(architecture: str, resolution: int, width: int) -> nn.ModuleDict:
    if architecture == "inpaint":
        return nn.ModuleDict({"detector": Detector(width), "blender": Blender(min(64, 4 * width))})
    if architecture == "cae":
        return nn.ModuleDict({"generator": create_autoencoder(resolution, width)})
    is_sagan = architecture == "sagan"
    return nn.ModuleDict(
        {
            "generator": UNet(resolution, width, is_sagan),
            "discriminator": create_patch_discriminator(width, is_sagan),
        }
    )


def load_networks(stored_model: StoredModel) -> nn.ModuleDict:
    config = stored_model.config
    networks = create_networks(stored_model.architecture, config["resolution"], config["width"])
    networks.load_state_dict(
        {name: torch.tensor(array) for name, array in stored_model.load_weights().items()}
    )
    return networks.eval()


def wrap_network(network: nn.Module) -> RunNetwork:
    """Return a function that runs `network` on arrays, as its export will."""

    @torch.no_grad()
    def run_network(*arrays: Any) -> Arrays:
        device = next(network.parameters()).device
        results = network(*(torch.tensor(array, device=device) for array in arrays))
        return tuple(
            result.cpu().numpy() for result in (results if isinstance(results, tuple) else [results])
        )

    return run_network
