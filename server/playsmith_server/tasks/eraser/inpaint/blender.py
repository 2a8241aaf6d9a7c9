"""The network that fills a hole, one pixel at a time."""

import torch
from torch import Tensor, nn

from playsmith_server.tasks.eraser.inpaint.candidates import CANDIDATES, FEATURE_SIZES, LEFT, RIGHT

_EPSILON = 1e-6
# The initial preference, as a logit, for a candidate in the pixel's row at a distance of 1.
_ROW_PRIOR = 6
_MAX_CORRECTION = 8


class Blender(nn.Module):
    """Predicts a weighted mean of a pixel's candidates, and the opacity with which it replaces the pixel.

    It starts as linear interpolation along rows. Comparing the fill with the pixel tells whether the pixel
    belongs to the mob, which corrects the detector at edges.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        candidate_count = len(CANDIDATES)
        self.weighting = _create_perceptron(
            4 * candidate_count + 3 + FEATURE_SIZES[0], width, candidate_count
        )
        self.matting = _create_perceptron(1 + candidate_count + sum(FEATURE_SIZES[1:]), width // 2, 1)
        row_sides = torch.tensor([[side == LEFT, side == RIGHT] for side, _, _ in CANDIDATES])
        self.row_sides: Tensor
        self.register_buffer("row_sides", row_sides.float(), persistent=False)

    def forward(self, candidates: Tensor, features: Tensor) -> Tensor:
        """Map a batch of `gather_candidates` results to RGBA from 0 to 1, of shape (batch, 4, pixels)."""
        colors, confidences = candidates.split([3, 1], dim=1)
        confidences = confidences.clamp(min=_EPSILON)
        colors = colors / confidences
        position, own_color, logits = features.split(list(FEATURE_SIZES), dim=1)
        prior = confidences.squeeze(1).log() + self.row_sides @ (_ROW_PRIOR - position[:, :2])
        mean = _blend_colors(colors, prior)
        deviations = ((colors - mean[:, :, None]) * (64 * confidences).clamp(max=8)).tanh()
        inputs = [deviations.flatten(1, 2), confidences.squeeze(1), mean, position / 2]
        fill = _blend_colors(colors, prior + self.weighting(torch.cat(inputs, dim=1)))

        references = torch.cat([fill.detach()[:, :, None], colors], dim=2)
        distances = (references - own_color[:, :, None]).abs().sum(dim=1)
        inputs = [(distances + 0.02).log(), own_color, logits.clamp(-8, 8) / 4]
        correction = self.matting(torch.cat(inputs, dim=1)).clamp(-_MAX_CORRECTION, _MAX_CORRECTION)
        return torch.cat([fill, (logits[:, :1] + correction).sigmoid()], dim=1)


def _blend_colors(colors: Tensor, logits: Tensor) -> Tensor:
    return (colors * logits.softmax(dim=1)[:, None]).sum(dim=2)


def _create_perceptron(inputs: int, width: int, outputs: int) -> nn.Module:
    output_layer = nn.Conv1d(width, outputs, 1)
    nn.init.zeros_(output_layer.weight)
    return nn.Sequential(
        nn.Conv1d(inputs, width, 1), nn.ReLU(), nn.Conv1d(width, width, 1), nn.ReLU(), output_layer
    )
