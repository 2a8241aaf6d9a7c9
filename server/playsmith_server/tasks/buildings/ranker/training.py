"""Trains the ranker with a sampled softmax over legal tiles."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from playsmith.arrays import Array
from playsmith_server.tasks.buildings.dataset import SampleSet
from playsmith_server.tasks.buildings.legality import GAME_RULES, find_legal_tiles
from playsmith_server.tasks.buildings.ranker.features import write_features
from playsmith_server.tasks.buildings.ranker.network import Network
from playsmith_server.tasks.buildings.ranker.priorities import compute_priorities, sample_negatives
from playsmith_server.tasks.buildings.ranker.scorer import create_inputs
from playsmith_server.tasks.buildings.reference import ReferenceGames
from playsmith_server.tasks.buildings.sampling import iterate_batches
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.loop import run_training_loop, set_learning_rate

DEFAULT_EPOCHS = 8
DEFAULT_MINUTES = 13

_BATCH_SIZE = 64
_MIN_STEP_COUNT = 300
_NEGATIVE_COUNT = 39
_LEARNING_RATE = 0.004
_WEIGHT_DECAY = 0.1
_MAX_GRADIENT_NORM = 2.0
_TARGET_AREA_WEIGHT = 3.0
_MAX_VALIDATION_COUNT = 2048
# How often an input is withheld, so that the network also works without it.
_REFERENCE_DROPOUT, _ENEMY_RACE_DROPOUT = 0.15, 0.1


class _Batch(NamedTuple):
    features: Array
    context: Array
    # (2, sample, tile), for the whole map and for the target area: minus the log of the tile's inclusion
    # probability, or minus infinity to leave it out. Tile 0 is the player's.
    logit_offsets: Array


def _create_batch(
    samples: SampleSet, indices: Array, reference: ReferenceGames, random: np.random.Generator, augments: bool
) -> _Batch:
    features, context = create_inputs(len(indices), _NEGATIVE_COUNT + 1)
    logit_offsets = np.full((2, *features.shape[:2]), -np.inf, np.float32)
    logit_offsets[:, :, 0] = 0
    for row, (index, draws) in enumerate(
        zip(indices, random.random((len(indices), 5)).tolist(), strict=True)
    ):
        reference_draw, enemy_draw, x_draw, y_draw = draws[1:] if augments else [1.0] * 4
        overrides: dict[str, Any] = {"rules": GAME_RULES}
        if enemy_draw < _ENEMY_RACE_DROPOUT:
            overrides["enemy_race"] = 0
        query = samples.create_query(index, **overrides)
        reference_samples = reference.find_games(query.terrain, query.unit_id).samples
        if reference_draw < _REFERENCE_DROPOUT:
            reference_samples = reference_samples[:0]

        target_tile, target_area = samples.get_target(index)
        tiles = find_legal_tiles(query)
        tiles = tiles[tiles != target_tile]
        is_in_area = query.terrain.areas.reshape(-1)[tiles] == target_area
        weights = compute_priorities(query, reference_samples, tiles)
        weights[is_in_area] *= _TARGET_AREA_WEIGHT
        negatives, probabilities = sample_negatives(weights, _NEGATIVE_COUNT, draws[0])
        offsets = -np.log(probabilities)
        logit_offsets[:, row, 1 : len(offsets) + 1] = (
            offsets,
            np.where(is_in_area[negatives], offsets, -np.inf),
        )
        signs = (math.copysign(1, x_draw - 0.5), math.copysign(1, y_draw - 0.5))
        batch_tiles = np.concatenate([[target_tile], tiles[negatives]])
        write_features(query, reference_samples, batch_tiles, features[row], context[row], signs)
    return _Batch(features, context, logit_offsets)


def _compute_losses(network: Network, batch: _Batch) -> torch.Tensor:
    """Return a 2x2 tensor of mean losses: without and with the builder, by without and with the area."""
    features, context, logit_offsets = map(torch.from_numpy, batch)
    logits, correction = network.compute_terms(features, context)
    variants = torch.stack([logits, logits.detach() + correction])[:, None] + logit_offsets
    return -variants.log_softmax(dim=3)[..., 0].mean(dim=2)


def train_network(
    network: Network,
    training: SampleSet,
    validation: SampleSet,
    epochs: float,
    context: TrainingContext,
) -> None:
    """Train on the CPU, because feature extraction takes as long as the network does."""
    reference = ReferenceGames.from_samples(training)
    validation = validation.select_random_samples(_MAX_VALIDATION_COUNT, context.seed)
    validation_random = np.random.default_rng(context.seed)
    validation_batch = _create_batch(
        validation, np.arange(len(validation)), reference, validation_random, False
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    random = np.random.default_rng(context.batch_seed)
    batches = iterate_batches(len(training), _BATCH_SIZE, random)

    def run_step(fraction: float) -> dict[str, torch.Tensor]:
        losses = _compute_losses(network, _create_batch(training, next(batches), reference, random, True))
        set_learning_rate(optimizer, _LEARNING_RATE, fraction)
        optimizer.zero_grad()
        losses.mean(dim=1).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        optimizer.step()
        (without_area, with_area), (_, with_builder) = losses.detach()
        return {"loss": with_area, "loss_without_area": without_area, "loss_with_builder": with_builder}

    step_count = math.ceil((epochs or DEFAULT_EPOCHS) * len(training) / _BATCH_SIZE)
    run_training_loop(
        context,
        "Training",
        network,
        run_step,
        max_steps=step_count if epochs else max(step_count, _MIN_STEP_COUNT),
        max_seconds=context.get_remaining_seconds(DEFAULT_MINUTES),
        optimizers=[optimizer],
        compute_validation_loss=lambda: _compute_losses(network, validation_batch).mean().item(),
    )
