"""Trains cae, pix2pix and sagan with one step function."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from playsmith_server.tasks.eraser.dataset import Sample
from playsmith_server.tasks.eraser.model import EraserModel
from playsmith_server.tasks.eraser.networks import wrap_network
from playsmith_server.tasks.eraser.resampling import resize_image
from playsmith_server.tasks.eraser.training_setup import TrainingSetup, measure_errors
from playsmith_server.tasks.eraser.translation.model import TranslationModel
from playsmith_server.tasks.eraser.translation.networks import PixelGenerator, normalize_colors
from playsmith_server.training.loop import run_training_loop

_LEARNING_RATE = 1e-3
_L1_WEIGHT = 100
_EPOCH_COUNT = 1000
_VALIDATION_COUNT = 24
# A CPU completes too few steps of the full batch to learn anything.
_BATCH_SIZES = {"cuda": 32, "cpu": 2}


def fit_model(setup: TrainingSetup) -> tuple[EraserModel, dict[str, float]]:
    context, networks = setup.context, setup.networks
    generator = networks["generator"]
    model = TranslationModel(wrap_network(PixelGenerator(generator)), setup.resolution)
    betas = (0.5, 0.999) if "discriminator" in networks else (0.9, 0.999)
    optimizers = {
        name: torch.optim.Adam(network.parameters(), _LEARNING_RATE, betas, fused=True)
        for name, network in networks.items()
    }
    random, batch_size = np.random.default_rng(context.batch_seed), _BATCH_SIZES[context.device]

    def draw_batch() -> tuple[Tensor, Tensor]:
        samples = [setup.training[index] for index in random.integers(len(setup.training), size=batch_size)]
        inputs, targets = _stack_frames(samples, setup.resolution, context.device)
        return (inputs.flip(3), targets.flip(3)) if random.random() < 0.5 else (inputs, targets)

    def run_step(fraction: float) -> dict[str, Tensor]:
        inputs, targets = draw_batch()
        with context.use_mixed_precision():
            outputs = generator(inputs).float()
            losses = compute_losses(networks, inputs, outputs, targets)
        networks.zero_grad()
        losses["total_loss"].backward(inputs=list(generator.parameters()), retain_graph=len(optimizers) > 1)
        if "discriminator" in networks:
            losses["discriminator_loss"].backward(inputs=list(networks["discriminator"].parameters()))
        for optimizer in optimizers.values():
            optimizer.step()
        errors = measure_errors((outputs - targets).movedim(1, -1) / 2)
        return {name: loss.detach() for name, loss in losses.items()} | errors

    def compute_validation_loss() -> float:
        batches = (
            _stack_frames([sample], setup.resolution, context.device)
            for sample in setup.select_validation_pairs(_VALIDATION_COUNT)
        )
        return float(
            np.mean(
                [functional.mse_loss(generator(inputs), targets).item() / 4 for inputs, targets in batches]
            )
        )

    run_training_loop(
        context,
        f"Training {context.architecture}",
        networks,
        run_step,
        max_steps=setup.max_steps or _EPOCH_COUNT * len(setup.training) // batch_size,
        max_seconds=setup.get_remaining_seconds(),
        optimizers=list(optimizers.values()),
        render_preview=lambda: setup.render_preview(model),
        # The autoencoder overfits. Choosing a GAN's weights by their error would choose its blurriest state.
        compute_validation_loss=None if "discriminator" in networks else compute_validation_loss,
    )
    return model, {}


def compute_losses(
    networks: nn.ModuleDict, inputs: Tensor, outputs: Tensor, targets: Tensor
) -> dict[str, Tensor]:
    """Return the generator's `total_loss` and, for a GAN, its terms and the discriminator's loss."""
    if "discriminator" not in networks:
        return {"total_loss": functional.mse_loss(outputs, targets)}
    fake_logits, real_logits = (
        networks["discriminator"](torch.cat([inputs, images], dim=1)).float() for images in (outputs, targets)
    )
    # softplus(-x) and softplus(x) are the sigmoid cross-entropies against ones and against zeros.
    adversarial_loss = functional.softplus(-fake_logits).mean()
    l1_loss = functional.l1_loss(outputs, targets)
    return {
        "total_loss": adversarial_loss + _L1_WEIGHT * l1_loss,
        "adversarial_loss": adversarial_loss,
        "l1_loss": l1_loss,
        "discriminator_loss": (functional.softplus(-real_logits) + functional.softplus(fake_logits)).mean(),
    }


def _stack_frames(samples: Sequence[Sample], resolution: int, device: str) -> tuple[Tensor, Tensor]:
    frames = np.array(
        [
            [
                resize_image(frame, (resolution, resolution))
                for frame in (sample.with_mobs, sample.without_mobs)
            ]
            for sample in samples
        ]
    )
    inputs, targets = map(normalize_colors, torch.from_numpy(frames).to(device).unbind(1))
    return inputs, targets
