"""Trains the pyramid by SGD with momentum, until the third tenfold cut of the learning rate."""

import math

import numpy as np
import torch

from playsmith.arrays import Array
from playsmith_server.tasks.buildings.dataset import SampleSet
from playsmith_server.tasks.buildings.legality import GAME_RULES, find_legal_tiles
from playsmith_server.tasks.buildings.sampling import iterate_batches
from playsmith_server.tasks.buildings.torchcraft.scorer import (
    create_inputs,
    get_input_size,
    get_output_indices,
    write_inputs,
)
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.loop import run_training_loop

DEFAULT_EPOCHS = 12
DEFAULT_MINUTES = 13

# A stage ends when the validation loss rises, or after its share of the remaining time.
_LEARNING_RATES_AND_SHARES = ((0.03, 0.7), (0.003, 0.7), (0.0003, 1.0))
_MOMENTUM = 0.9
_MAX_GRADIENT_NORM = 10.0
_AREA_DROPOUT = 0.25
# The batch size, the number of validation samples, and the validations per stage.
_SCHEDULES = {"cpu": (4, 32, 3), "cuda": (64, 2048, 12)}


def _compute_loss(
    network: torch.nn.Module, samples: SampleSet, indices: Array, has_area: Array, context: TrainingContext
) -> torch.Tensor:
    """Return the mean negative log-likelihood, with the softmax over legal tiles."""
    size = max(get_input_size(samples.get_terrain(index)) for index in indices)
    inputs = create_inputs(len(indices), size)
    logit_offsets = np.full((len(indices), size**2), -np.inf, np.float32)
    targets = np.empty(len(indices), np.int64)
    for row, index in enumerate(indices):
        target_tile, area = samples.get_target(index)
        query = samples.create_query(index, area=area if has_area[row] else None, rules=GAME_RULES)
        write_inputs(query, inputs, row)
        output_indices = get_output_indices(
            query.terrain, size, np.append(find_legal_tiles(query), target_tile)
        )
        logit_offsets[row, output_indices], targets[row] = 0, output_indices[-1]
    *input_tensors, offset_tensor, target_tensor = (
        torch.from_numpy(array).to(context.device) for array in (*inputs, logit_offsets, targets)
    )
    with context.use_mixed_precision(on_cpu=True):
        logits = network(*input_tensors)
    return torch.nn.functional.cross_entropy(logits.float() + offset_tensor, target_tensor)


def train_network(
    network: torch.nn.Module,
    training: SampleSet,
    validation: SampleSet,
    epochs: float,
    context: TrainingContext,
) -> None:
    batch_size, validation_size, validation_count = _SCHEDULES[context.device]
    network.to(context.device)
    validation = validation.select_random_samples(validation_size, context.seed)
    random = np.random.default_rng(context.batch_seed)
    batches = iterate_batches(len(training), batch_size, random)
    # With this dampening, v = momentum * v + (1 - momentum) * gradient.
    optimizer = torch.optim.SGD(network.parameters(), momentum=_MOMENTUM, dampening=_MOMENTUM)

    def run_step(fraction: float) -> dict[str, torch.Tensor]:
        indices = next(batches)
        loss = _compute_loss(
            network, training, indices, random.random(len(indices)) >= _AREA_DROPOUT, context
        )
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
        optimizer.step()
        return {"loss": loss.detach()}

    def compute_validation_loss() -> float:
        parts = np.array_split(np.arange(len(validation)), math.ceil(len(validation) / batch_size))
        losses = (
            _compute_loss(network, validation, part, np.ones(len(part), bool), context) for part in parts
        )
        return sum(map(float, losses)) / len(parts)

    step_count = (epochs or DEFAULT_EPOCHS) * len(training) / batch_size
    for learning_rate, share in _LEARNING_RATES_AND_SHARES:
        optimizer.param_groups[0]["lr"] = learning_rate
        run_training_loop(
            context,
            f"Training at learning rate {learning_rate}",
            network,
            run_step,
            max_steps=max(1, round(share * step_count)),
            max_seconds=share * context.get_remaining_seconds(DEFAULT_MINUTES),
            optimizers=[optimizer],
            compute_validation_loss=compute_validation_loss,
            validation_count=validation_count,
            max_stale_validations=1,
        )
        step_count *= 1 - share
