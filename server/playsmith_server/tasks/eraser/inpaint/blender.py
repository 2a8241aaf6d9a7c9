"""The network that fills a hole, one pixel at a time."""

import torch
from torch import Tensor, nn

from playsmith_server.tasks.eraser.inpaint.candidates import CANDIDATES, GEOMETRY_SIZE, LEFT, RIGHT

_EPSILON = 1e-6


class Blender(nn.Module):
    """Predicts a weighted mean of a pixel's candidates, and the opacity with which it replaces the pixel.

    It starts as linear interpolation along rows. Comparing the fill with the pixel tells whether the pixel
    belongs to the mob, which corrects the detector at edges.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        candidate_count = len(CANDIDATES) - 1
        self.weighting = _create_perceptron(4 * candidate_count + 8, width, candidate_count)
        self.matting = _create_perceptron(candidate_count + 7, width // 2, 1)
        sides = torch.tensor([side for side, _, _ in CANDIDATES[1:]])
        self.row_sides: Tensor
        self.register_buffer(
            "row_sides", torch.stack([sides == LEFT, sides == RIGHT]).float(), persistent=False
        )

    def forward(self, candidates: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor]:
        """Take a batch of `gather_candidates` results. Return colours and opacities, from 0 to 1."""
        own_color, confidences = candidates[:, :, :1, :3], candidates[:, :, 1:, 3].clamp(min=0) + _EPSILON
        colors = candidates[:, :, 1:, :3] / confidences[..., None]
        position, logits = geometry.split([GEOMETRY_SIZE - 3, 3], dim=2)
        prior = confidences.log() + (6 - position[..., :2]) @ self.row_sides
        mean = prior.softmax(dim=2)[:, :, None] @ colors
        deviations = (colors - mean) * (8 * confidences).clamp(max=1)[..., None]
        features = [_compress_values(deviations.flatten(2)), confidences, mean[:, :, 0], position / 2]
        weights = (prior + self.weighting(torch.cat(features, dim=2))).softmax(dim=2)
        fill = weights[:, :, None] @ colors

        distances = (torch.cat([fill.detach(), colors], dim=2) - own_color).abs().sum(dim=3)
        features = [(distances + 0.02).log(), own_color[:, :, 0], logits.clamp(-8, 8) / 4]
        correction = self.matting(torch.cat(features, dim=2)).clamp(-8, 8)
        return fill[:, :, 0], (logits[..., :1] + correction).sigmoid()


def _compress_values(values: Tensor) -> Tensor:
    return 2 * values / (values.abs() + 0.1)


def _create_perceptron(inputs: int, width: int, outputs: int) -> nn.Module:
    output_layer = nn.Linear(width, outputs)
    nn.init.zeros_(output_layer.weight)
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), output_layer
    )
