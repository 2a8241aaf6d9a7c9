"""The ranker's network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from playsmith_server.tasks.buildings.ranker.features import (
    BUILDER_CONTEXT_START,
    BUILDER_FEATURES_START,
    CONTEXT_SIZE,
    FEATURE_COUNT,
)


class Network(nn.Module):
    """An MLP over tile features. The context supplies each layer's scale and bias, and the last weights.

    A builder's destination nearly gives the answer, and would leave the other features little to learn. So it
    enters only a separate layer, whose output corrects the logits.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self._modulation_sizes = [width, width, width // 2, width // 2, width // 2]
        self.context_layers = nn.Sequential(
            nn.Linear(BUILDER_CONTEXT_START, width), nn.SiLU(), nn.Linear(width, sum(self._modulation_sizes))
        )
        self.first_layer = nn.Linear(BUILDER_FEATURES_START, width, bias=False)
        self.second_layer = nn.Linear(width, width // 2, bias=False)
        builder_width = max(width // 4, 1)
        self.builder_context_layers = nn.Sequential(
            nn.Linear(CONTEXT_SIZE, builder_width), nn.SiLU(), nn.Linear(builder_width, 3 * builder_width)
        )
        self.builder_layer = nn.Linear(
            width // 2 + 1 + FEATURE_COUNT - BUILDER_FEATURES_START, builder_width, bias=False
        )

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        """Map (batch, tile, feature) and (batch, context) to (batch, tile) logits."""
        logits, correction = self.compute_terms(features, context)
        return logits + correction

    def compute_terms(self, features: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits without the builder, and its correction, which is zero if there is none."""
        modulation = self.context_layers(context[:, None, :BUILDER_CONTEXT_START])
        first_scale, first_bias, second_scale, second_bias, weights = modulation.split(
            self._modulation_sizes, 2
        )
        hidden = _modulate(self.first_layer(features[..., :BUILDER_FEATURES_START]), first_scale, first_bias)
        hidden = _modulate(self.second_layer(hidden), second_scale, second_bias)
        logits = hidden @ weights.transpose(1, 2)

        scale, bias, weights = self.builder_context_layers(context[:, None]).chunk(3, 2)
        inputs = torch.cat([hidden.detach(), logits.detach() / 4, features[..., BUILDER_FEATURES_START:]], 2)
        correction = _modulate(self.builder_layer(inputs), scale, bias) @ weights.transpose(1, 2)
        return logits[:, :, 0], correction[:, :, 0] * context[:, BUILDER_CONTEXT_START, None]


def _modulate(values: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return functional.silu(torch.addcmul(bias, values, 1 + scale))
