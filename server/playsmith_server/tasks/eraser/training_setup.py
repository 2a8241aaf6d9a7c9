"""What the training of every architecture starts from and reports."""

from dataclasses import dataclass

from torch import Tensor, nn

from playsmith_server.tasks.eraser.dataset import Sample
from playsmith_server.tasks.eraser.metrics import TOLERATED_ERROR
from playsmith_server.tasks.eraser.model import EraserModel
from playsmith_server.tasks.eraser.plots import render_grid
from playsmith_server.training.context import TrainingContext

_DEFAULT_MINUTES = 20
_PREVIEW_COUNT = 6
# For calibrating, scoring and saving, so that the whole job ends within its time limit.
_RESERVED_SHARE = 0.02


@dataclass(frozen=True)
class TrainingSetup:
    context: TrainingContext
    networks: nn.ModuleDict
    training: list[Sample]
    validation: list[Sample]
    resolution: int
    # Zero leaves it to the architecture.
    max_steps: int

    def get_remaining_seconds(self) -> float:
        seconds = self.context.get_remaining_seconds(_DEFAULT_MINUTES)
        return seconds - _RESERVED_SHARE * (seconds + self.context.elapsed_seconds)

    def select_validation_pairs(self, count: int) -> list[Sample]:
        samples = [sample for sample in self.validation if sample.mask.any()]
        return samples[:: -(-len(samples) // count)]

    def render_preview(self, model: EraserModel) -> bytes:
        columns = [
            (sample.with_mobs, model.erase_mobs(sample.with_mobs)[0], sample.without_mobs)
            for sample in self.select_validation_pairs(_PREVIEW_COUNT)
        ]
        return render_grid(("input", "model", "truth"), columns)


def measure_errors(errors: Tensor) -> dict[str, Tensor]:
    """Return the curves' values for colour errors on a scale of 0 to 1, with channels last."""
    errors = errors.detach()
    is_accurate = errors.abs().amax(dim=-1) <= TOLERATED_ERROR / 255
    return {"mse": errors.square().mean(), "pixel_accuracy": is_accurate.float().mean()}
