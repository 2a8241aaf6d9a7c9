"""An action model, loaded for serving."""

from typing import TYPE_CHECKING

import numpy as np

from playsmith.v1.placement_pb2 import FRAME_KIND_VIEW, Asset, FrameSpec, OpenRequest
from playsmith_server.inference.networks import create_runner
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.placement.actions.config import ARCHITECTURES, ActionConfig
from playsmith_server.tasks.placement.actions.session import ActionSession, Policy
from playsmith_server.tasks.placement.actions.window import Window
from playsmith_server.tasks.placement.session import apply_asset_filter

if TYPE_CHECKING:
    import torch


class ServedActionModel:
    def __init__(self, stored_model: StoredModel) -> None:
        config, architecture = ActionConfig.load(stored_model), ARCHITECTURES[stored_model.architecture]
        images = np.zeros((1, *architecture.input_size[::-1], 3), np.uint8)
        window = np.frombuffer(Window(architecture).serialize(), np.float32)[None]
        policy_inputs = (images, window[:, : -architecture.embedding_size])
        self._policy = Policy(
            config,
            architecture,
            create_runner(stored_model, "policy", build_policy, policy_inputs),
            create_runner(stored_model, "head", build_head, [window]),
        )
        width, height = config.frame_size
        self.frame_spec = FrameSpec(
            kind=FRAME_KIND_VIEW, width=width, height=height, interval=config.interval
        )
        names = zip(config.assets, config.categories, strict=True)
        self.assets = [Asset(name=name, category=category) for name, category in names]

    def open_session(self, request: OpenRequest) -> ActionSession:
        return ActionSession(self._policy, request, apply_asset_filter(self.assets, request.asset_filter))


def build_policy(stored_model: StoredModel) -> "torch.nn.Module":
    import torch

    from playsmith_server.tasks.placement.actions.networks import ServedHead, ServedPolicy, load_network
    from playsmith_server.tasks.placement.actions.vgg16 import Vgg16

    architecture, weights = ARCHITECTURES[stored_model.architecture], stored_model.load_weights()
    network = load_network(architecture, weights)
    encoder = torch.nn.Sequential(*([Vgg16(weights)] if architecture.has_backbone else []), network.encoder)
    return ServedPolicy(encoder, ServedHead(architecture, network.head))


def build_head(stored_model: StoredModel) -> "torch.nn.Module":
    from playsmith_server.tasks.placement.actions.networks import ServedHead, load_network

    architecture = ARCHITECTURES[stored_model.architecture]
    return ServedHead(architecture, load_network(architecture, stored_model.load_weights()).head)
