"""The `gan` architecture: a generative adversarial network for silhouettes."""

import numpy as np
import torch
from torch import Tensor, nn

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith_server.tasks.sprites.model import SpriteModel

LATENT_SIZE = 512
# Background and sprite.
_CLASS_COUNT = 2
_SLOPE = 0.2
_DROPOUT_RATE = 0.6


def create_generator(height: int, width: int) -> nn.Module:
    """Return a network from noise to each pixel's class probabilities."""
    feature_count = _CLASS_COUNT * height * width
    return nn.Sequential(
        nn.Linear(LATENT_SIZE, 512),
        nn.BatchNorm1d(512),
        nn.LeakyReLU(_SLOPE),
        nn.Linear(512, feature_count),
        nn.BatchNorm1d(feature_count),
        nn.LeakyReLU(_SLOPE),
        nn.Unflatten(1, (_CLASS_COUNT, height, width)),
        # At stride 1, a transposed convolution is a convolution with a flipped kernel.
        nn.ZeroPad2d((1, 2, 1, 2)),
        nn.Conv2d(_CLASS_COUNT, _CLASS_COUNT, 4),
        nn.BatchNorm2d(_CLASS_COUNT),
        nn.LeakyReLU(_SLOPE),
        nn.Conv2d(_CLASS_COUNT, _CLASS_COUNT, 3, padding=1),
        nn.Softmax(dim=1),
    )


class MinibatchDiscrimination(nn.Module):
    """Appends how close each sample is to the rest of its batch, which exposes a collapsed generator."""

    def __init__(self, feature_count: int, kernel_count: int = 10, kernel_size: int = 5) -> None:
        super().__init__()
        self.output_count = feature_count + kernel_count
        self.projection = nn.Parameter(0.05 * torch.randn(feature_count, kernel_count, kernel_size))

    def forward(self, features: Tensor) -> Tensor:
        vectors = torch.tensordot(features, self.projection, dims=1)
        distances = (vectors[:, None] - vectors).abs().sum(dim=3)
        return torch.cat([features, (-distances).exp().sum(dim=1)], dim=1)


def create_discriminator(height: int, width: int) -> nn.Module:
    """Return a network from class probabilities to the logit of being real."""
    layers: list[nn.Module] = []
    for inputs, outputs, stride in ((_CLASS_COUNT, _CLASS_COUNT, 1), (_CLASS_COUNT, 32, 2), (32, 64, 2)):
        layers += [
            nn.Conv2d(inputs, outputs, 3, stride, padding=1),
            nn.LeakyReLU(_SLOPE),
            nn.Dropout(_DROPOUT_RATE),
        ]
    minibatch = MinibatchDiscrimination(64 * -(-height // 4) * -(-width // 4))
    return nn.Sequential(
        *layers, nn.Flatten(), nn.Dropout(_DROPOUT_RATE), minibatch, nn.Linear(minibatch.output_count, 1)
    )


class GanModel(SpriteModel):
    def __init__(self, weights: dict[str, Array]) -> None:
        super().__init__(weights)
        self._generator = create_generator(*self.sprites.shape[1:3]).eval().requires_grad_(False)
        self._generator.load_state_dict(
            {name: torch.tensor(weights[f"generator.{name}"]) for name in self._generator.state_dict()}
        )

    def _draw_sprite(self, random: np.random.Generator) -> Array:
        probabilities = self._generator(
            torch.from_numpy(random.standard_normal((1, LATENT_SIZE), np.float32))
        )
        return draw_silhouettes(probabilities)[0]

    def _draw_variation(self, source: Array, strength: float, random: np.random.Generator) -> Array:
        raise InvalidInputError(
            "A gan model cannot vary a given sprite. Train one with the default architecture."
        )


def draw_silhouettes(probabilities: Tensor) -> Array:
    """Convert the generator's output to black RGBA sprites."""
    is_solid = probabilities.argmax(dim=1).cpu().numpy()
    return (is_solid[..., None] * np.array([0, 0, 0, 255])).astype(np.uint8)
