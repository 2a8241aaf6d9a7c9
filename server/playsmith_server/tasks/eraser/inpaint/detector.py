"""The network that scores each pixel as mob or background."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_STEM_STRIDE = 4
_COLOR_COUNT = 3
_COLOR_GAIN = 4
# The initial log-odds of a mob pixel.
_PRIOR_LOGIT = -2.0


def _create_convolution(inputs: int, outputs: int, kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    padding = (kernel_size - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = _create_convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.convolution(features)


class Detector(nn.Module):
    """A U-Net with levels at strides 4, 8, 16 and 32, which does no convolution at full resolution.

    Its head predicts a linear classifier of colours for each 4x4 block, so that the mask follows edges to the
    pixel.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width, 2 * width, 3 * width, 4 * width]
        self.stem = _create_convolution(_COLOR_COUNT, width, _STEM_STRIDE, _STEM_STRIDE)
        self.encoders = nn.ModuleList(
            nn.Sequential(_create_convolution(inputs, outputs, stride=2), _ResidualBlock(outputs))
            for inputs, outputs in pairwise(widths)
        )
        self.projections = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for narrow, wide in pairwise(widths))
        self.decoders = nn.ModuleList(_ResidualBlock(width) for width in widths[:-1])
        self.head = nn.Conv2d(width, _STEM_STRIDE**2 + _COLOR_COUNT, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, images: Tensor) -> Tensor:
        """Map uint8 (batch, height, width, 3), with sides divisible by 32, to one logit per pixel."""
        colors = images.permute(0, 3, 1, 2).float() / 64 - 2
        levels = [self.stem(colors)]
        for encoder in self.encoders:
            levels.append(encoder(levels[-1]))
        features = levels.pop()
        for projection, decoder in zip(self.projections[::-1], self.decoders[::-1], strict=True):
            features = decoder(levels.pop() + functional.interpolate(projection(features), scale_factor=2.0))
        offsets, color_weights = self.head(features).split([_STEM_STRIDE**2, _COLOR_COUNT], dim=1)
        blocks = functional.pixel_unshuffle(colors, _STEM_STRIDE).split(_STEM_STRIDE**2, dim=1)
        red, green, blue = map(torch.mul, blocks, (_COLOR_GAIN * color_weights).split(1, dim=1))
        color_logits = red + green + blue
        logits = offsets + color_logits + (_PRIOR_LOGIT - color_logits.mean(dim=1, keepdim=True))
        return functional.pixel_shuffle(logits, _STEM_STRIDE).squeeze(1)
