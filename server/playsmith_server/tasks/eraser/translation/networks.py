"""The generators and the discriminator, built from one downsampling and one upsampling block.

They take and return tensors of shape (batch, channels, height, width), with colours from -1 to 1.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize
from torch.nn.utils.parametrizations import spectral_norm

_SLOPE = 0.2
_DROPOUT_BLOCK_COUNT = 3
# Attention is quadratic in the pixel count, so it follows the third block: at 32x32 for frames of 256x256.
_ATTENTION_LEVEL = 2
# At the default width of 64, the autoencoder's latent vector has 256 values.
_LATENT_VALUES_PER_CHANNEL = 4


def normalize_colors(images: Tensor) -> Tensor:
    """Convert uint8 images of shape (batch, height, width, 3) to the networks' range and layout."""
    return images.permute(0, 3, 1, 2).float() / 127.5 - 1


class PixelGenerator(nn.Module):
    """A generator that takes and returns uint8 images of shape (batch, height, width, 3)."""

    def __init__(self, generator: nn.Module) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, images: Tensor) -> Tensor:
        colors = self.generator(normalize_colors(images)).float()
        return (colors * 127.5 + 128).clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1)


class SelfAttention(nn.Module):
    """Lets each position draw on every other. It starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        key_width, value_width = max(1, width // 8), max(1, width // 2)
        self.query, self.key, self.value = (
            nn.Conv2d(width, size, 1) for size in (key_width, key_width, value_width)
        )
        self.output = nn.Conv2d(value_width, width, 1)
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor) -> Tensor:
        query, key, value = (
            layer(features).flatten(2).transpose(1, 2) for layer in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)
        return features + self.gain * self.output(
            attended.reshape(-1, self.output.in_channels, *features.shape[2:])
        )


def _create_down_block(
    inputs: int, outputs: int, kernel_size: int = 4, stride: int = 2, *, has_norm: bool = True
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size, stride, kernel_size // 2 - 1, bias=not has_norm),
        nn.BatchNorm2d(outputs) if has_norm else nn.Identity(),
        nn.LeakyReLU(_SLOPE),
    )


def _create_up_block(
    inputs: int, outputs: int, kernel_size: int = 4, *, has_dropout: bool = False
) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose2d(inputs, outputs, kernel_size, 2, kernel_size // 2 - 1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.Dropout(0.5) if has_dropout else nn.Identity(),
        nn.ReLU(),
    )


def _create_output_block(inputs: int, kernel_size: int = 4) -> nn.Sequential:
    return nn.Sequential(nn.ConvTranspose2d(inputs, 3, kernel_size, 2, kernel_size // 2 - 1), nn.Tanh())


def _apply_spectral_norm(network: nn.Module) -> None:
    for layer in list(network.modules()):
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            spectral_norm(layer)


def freeze_spectral_norm(network: nn.Module) -> None:
    """Replace each normalised weight by its value, so that the network can be exported."""
    for layer in list(network.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")


def create_autoencoder(resolution: int, width: int) -> nn.Module:
    """2x2 convolutions down to 4x4, two dense layers to the latent vector, and the same in reverse."""
    widths = [min(width * 2**level // 2, 4 * width) for level in range(resolution.bit_length() - 3)]
    feature_shape, feature_count = (widths[-1], 4, 4), 16 * widths[-1]
    latent_size = _LATENT_VALUES_PER_CHANNEL * width
    sizes = (feature_count, 2 * latent_size, latent_size, 2 * latent_size, feature_count)
    return nn.Sequential(
        *(_create_down_block(inputs, outputs, 2) for inputs, outputs in pairwise([3, *widths])),
        nn.Flatten(),
        *(
            nn.Sequential(nn.Linear(inputs, outputs), nn.LeakyReLU(_SLOPE))
            for inputs, outputs in pairwise(sizes)
        ),
        nn.Unflatten(1, feature_shape),
        *(_create_up_block(inputs, outputs, 2) for inputs, outputs in pairwise(widths[::-1])),
        _create_output_block(widths[0], 2),
    )


class UNet(nn.Module):
    """Halves the resolution down to 1x1. `is_sagan` adds self-attention and spectral normalisation."""

    def __init__(self, resolution: int, width: int, is_sagan: bool) -> None:
        super().__init__()
        widths = [min(width * 2**level, 8 * width) for level in range(resolution.bit_length() - 1)]
        encoders = [
            _create_down_block(inputs, outputs, has_norm=level > 0)
            for level, (inputs, outputs) in enumerate(pairwise([3, *widths]))
        ]
        decoders = [
            _create_up_block(
                2 * inputs if index else inputs, outputs, has_dropout=index < _DROPOUT_BLOCK_COUNT
            )
            for index, (inputs, outputs) in enumerate(pairwise(widths[::-1]))
        ]
        if is_sagan:
            encoders[_ATTENTION_LEVEL].append(SelfAttention(widths[_ATTENTION_LEVEL]))
            decoders[-1 - _ATTENTION_LEVEL].append(SelfAttention(widths[_ATTENTION_LEVEL]))
        self.encoders, self.decoders = nn.ModuleList(encoders), nn.ModuleList(decoders)
        if is_sagan:
            _apply_spectral_norm(self)
        self.output = _create_output_block(2 * width)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for encoder in self.encoders:
            skips.append(features := encoder(features))
        for decoder, skip in zip(self.decoders, skips[-2::-1], strict=True):
            features = torch.cat([decoder(features), skip], dim=1)
        return self.output(features)


def create_patch_discriminator(width: int, is_sagan: bool) -> nn.Module:
    """Map an input frame and a result, stacked as 6 channels, to a logit of being real per 70x70 patch."""
    discriminator = nn.Sequential(
        _create_down_block(6, width, has_norm=False),
        _create_down_block(width, 2 * width),
        _create_down_block(2 * width, 4 * width),
        SelfAttention(4 * width) if is_sagan else nn.Identity(),
        _create_down_block(4 * width, 8 * width, stride=1),
        nn.Conv2d(8 * width, 1, 4, padding=1),
    )
    if is_sagan:
        _apply_spectral_norm(discriminator)
    return discriminator
