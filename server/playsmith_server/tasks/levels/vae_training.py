"""Trains the variational autoencoder."""

import numpy as np
import torch
from torch.nn import functional

from playsmith.arrays import Array
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.vae import VaeNetwork, select_shape
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.loop import run_training_loop

_DEFAULT_MINUTES = 5
_BATCH_SIZE = 16
_LEARNING_RATE = 5e-4
_EPOCH_COUNT = 250
_MIN_STEP_COUNT = 1000
_KL_WEIGHT = 0.1


def compute_class_weights(frequencies: Array) -> Array:
    """Weight rare tiles up. Plain inverse frequencies would fill every uncertain cell with a rare tile."""
    weights = np.where(frequencies > 0, np.maximum(frequencies, 1e-3) ** -0.5, 0)
    return (weights / (weights @ frequencies)).astype(np.float32)


def crop_level(level: Array, shape: tuple[int, int], random: np.random.Generator) -> Array:
    top, left = random.integers(np.subtract(level.shape, shape) + 1)
    return level[top : top + shape[0], left : left + shape[1]]


def train_vae(network: VaeNetwork, corpus: Corpus, levels: list[Array], context: TrainingContext) -> None:
    """Train on `levels`, which are those of `corpus` that are not held out."""
    shape, random = select_shape(corpus), np.random.default_rng(context.batch_seed)
    sizes = np.array([level.size for level in levels])
    class_weights = torch.from_numpy(compute_class_weights(corpus.frequencies)).to(context.device)
    optimizer = torch.optim.Adam(network.to(context.device).parameters(), _LEARNING_RATE, fused=True)

    def run_step(fraction: float) -> dict[str, torch.Tensor]:
        indices = random.choice(len(levels), _BATCH_SIZE, p=sizes / sizes.sum())
        crops = np.stack([crop_level(levels[index], shape, random) for index in indices])
        tiles = torch.from_numpy(crops).long().to(context.device)
        mean, log_variance = network.encode_tiles(tiles)
        logits = network.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())
        reconstruction_loss = functional.cross_entropy(logits, tiles, class_weights)
        kl_loss = (mean.square() + log_variance.exp() - log_variance - 1).mean() / 2
        optimizer.zero_grad()
        (reconstruction_loss + _KL_WEIGHT * kl_loss).backward()
        optimizer.step()
        return {"reconstruction_loss": reconstruction_loss.detach(), "kl_loss": kl_loss.detach()}

    run_training_loop(
        context,
        "Training the autoencoder",
        network,
        run_step,
        max_steps=max(int(_EPOCH_COUNT * sizes.sum() / np.prod(shape) / _BATCH_SIZE), _MIN_STEP_COUNT),
        max_seconds=context.get_remaining_seconds(_DEFAULT_MINUTES),
        optimizers=[optimizer],
    )
