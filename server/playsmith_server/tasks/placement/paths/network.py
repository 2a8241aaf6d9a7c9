"""Fits the mixture-density RNN (Graves, 2013) that PathModel runs."""

import math

import numpy as np
import torch
from torch import nn

from playsmith.arrays import Array
from playsmith_server.tasks.placement.paths.model import MIN_LOG_DEVIATION
from playsmith_server.tasks.placement.paths.tracks import STEP_SIZE
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.loop import run_training_loop, set_learning_rate

_STATE_SIZE, _COMPONENT_COUNT = 32, 10
_BATCH_SIZE, _WINDOW_LENGTH = 48, 10
_STEP_COUNT, _MIN_SECONDS = 300, 2


def fit_network(inputs: Array, targets: Array, context: TrainingContext) -> list[Array]:
    """Predict each row of `targets` from the earlier rows of `inputs`. Return PathModel's weights."""
    torch.manual_seed(context.seed)
    gru = nn.GRU(STEP_SIZE, _STATE_SIZE, batch_first=True)
    output = nn.Linear(_STATE_SIZE, _COMPONENT_COUNT * (1 + 2 * STEP_SIZE))
    network = nn.ModuleList([gru, output])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    input_tensor, target_tensor = torch.tensor(inputs).float(), torch.tensor(targets).float()
    random = np.random.default_rng(context.batch_seed)

    def run_step(fraction: float) -> dict[str, torch.Tensor]:
        set_learning_rate(optimizer, 0.02, fraction)
        rows = random.integers(len(inputs) - _WINDOW_LENGTH, size=(_BATCH_SIZE, 1)) + np.arange(
            _WINDOW_LENGTH
        )
        mixtures = output(gru(input_tensor[rows])[0]).unflatten(2, (_COMPONENT_COUNT, -1))
        logits, means, log_deviations = mixtures.split([1, STEP_SIZE, STEP_SIZE], 3)
        log_deviations = log_deviations.clamp(min=MIN_LOG_DEVIATION)
        errors = (target_tensor[rows + 1].unsqueeze(2) - means) * torch.exp(-log_deviations)
        log_densities = logits.squeeze(3).log_softmax(2) - (0.5 * errors**2 + log_deviations).sum(3)
        loss = -log_densities.logsumexp(2).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        return {"loss": loss.detach()}

    run_training_loop(
        context,
        "Learning the camera's movement",
        network,
        run_step,
        max_steps=_STEP_COUNT,
        max_seconds=max(context.get_remaining_seconds(default_minutes=math.inf), _MIN_SECONDS),
        optimizers=[optimizer],
    )
    state = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    layers = ("0.{}_ih_l0", "0.{}_hh_l0", "1.{}")
    return [np.column_stack([state[layer.format("weight")], state[layer.format("bias")]]) for layer in layers]
