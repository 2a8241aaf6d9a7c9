"""Trains the detector on composited crops."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from playsmith_server.tasks.eraser.inpaint.composites import Compositor
from playsmith_server.tasks.eraser.inpaint.model import InpaintModel
from playsmith_server.tasks.eraser.inpaint.muon import Muon
from playsmith_server.tasks.eraser.training_setup import TrainingSetup
from playsmith_server.training.loop import run_training_loop, set_learning_rate

_MAX_STEP_COUNT = 100_000
_BATCH_SIZE = 10
_LEARNING_RATE = 0.007
_WEIGHT_DECAY = 0.05
# A missed pixel stays visible, so it costs more than a false one. It costs most in small mobs and at edges.
_INTERIOR_WEIGHT, _ISOLATED_WEIGHT = 1.5, 4
_DENSITY_CELL_SIZE = 16
_DICE_WEIGHT = 0.5
_DICE_SMOOTHING = 100


def fit_detector(
    setup: TrainingSetup, model: InpaintModel, compositor: Compositor, max_seconds: float
) -> None:
    context, detector = setup.context, setup.networks["detector"]
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in detector.named_parameters():
        (matrices if parameter.ndim == 4 and not name.startswith(("stem", "head")) else others).append(
            parameter
        )
    optimizers = [Muon(matrices, _WEIGHT_DECAY), torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)]

    def run_step(fraction: float) -> dict[str, Tensor]:
        recipes = [compositor.draw_recipe() for _ in range(_BATCH_SIZE)]
        crops = [compositor.render_crop(recipe, max(32, setup.resolution // 2)) for recipe in recipes]
        images, _, coverages = (
            torch.from_numpy(np.stack(layer)).to(context.device) for layer in zip(*crops, strict=True)
        )
        with context.use_mixed_precision(on_cpu=True):
            logits = detector(images).float()
        losses = _compute_losses(logits, coverages / 255)
        detector.zero_grad()
        losses.mean().backward()
        for optimizer in optimizers:
            set_learning_rate(optimizer, _LEARNING_RATE, fraction)
            optimizer.step()
        compositor.report_hard_recipe(recipes[int(losses.argmax())])
        return {
            "loss": losses.detach().mean(),
            "mask_accuracy": ((logits > 0) == (coverages > 127)).float().mean(),
        }

    run_training_loop(
        context,
        "Training the detector",
        detector,
        run_step,
        max_steps=setup.max_steps or _MAX_STEP_COUNT,
        max_seconds=max_seconds,
        optimizers=optimizers,
        render_preview=lambda: setup.render_preview(model),
    )


def _compute_losses(logits: Tensor, targets: Tensor) -> Tensor:
    """Return each crop's cross-entropy plus its Dice loss, which makes small mobs count."""
    densities = functional.interpolate(
        functional.avg_pool2d(targets[:, None], _DENSITY_CELL_SIZE), targets.shape[1:], mode="bilinear"
    )[:, 0]
    weights = 1 + targets * (_ISOLATED_WEIGHT - 1 + (_INTERIOR_WEIGHT - _ISOLATED_WEIGHT) * densities)
    entropies = functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="none")
    probabilities = logits.sigmoid()
    overlaps, totals = (probabilities * targets).sum(dim=(1, 2)), (probabilities + targets).sum(dim=(1, 2))
    return entropies.mean(dim=(1, 2)) + _DICE_WEIGHT * (totals - 2 * overlaps) / (totals + _DICE_SMOOTHING)
