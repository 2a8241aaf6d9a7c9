"""Trains each network of the ensemble to predict a hidden cell from a random subset of the others."""

import numpy as np
import torch
from torch.nn import functional

from playsmith.arrays import Array
from playsmith_server.tasks.cards.retrieval.name_index import NameContext
from playsmith_server.tasks.cards.retrieval.network import Batch
from playsmith_server.tasks.cards.retrieval.predictor import RetrievalPredictor
from playsmith_server.tasks.cards.rows import UNKNOWN
from playsmith_server.tasks.cards.rules import Rules
from playsmith_server.tasks.cards.training_setup import OPTIMIZATION_SHARE, TrainingSetup
from playsmith_server.tasks.cards.value_table import transfer_parameters
from playsmith_server.training.loop import run_training_loop, set_learning_rate

_DEFAULT_MINUTES = 4
_DEFAULT_WIDTH = 128
_MAX_NETWORK_COUNT = 4
# A time limit gets one network for each such period, because one trained network beats partial ones.
_SECONDS_PER_NETWORK = 45
_BATCH_SIZE = 256
_LEARNING_RATE = 0.005
# How often each cell is a target, in a large table and in a small one. More than this overfits.
_MIN_EPOCH_COUNT, _MAX_EPOCH_COUNT = 4, 8
_TYPICAL_EXAMPLE_COUNT = 80_000
_MIN_STEP_COUNT, _MAX_STEP_COUNT = 100, 1000
_VALIDATION_EXAMPLE_COUNT = 1024
_NAME_HIDDEN_SHARE = 0.2


def train_predictor(setup: TrainingSetup, rules: Rules) -> RetrievalPredictor:
    context = setup.context
    time_limit = round(context.get_remaining_seconds(_DEFAULT_MINUTES) + context.elapsed_seconds)
    network_count = int(np.clip(time_limit // _SECONDS_PER_NETWORK, 1, _MAX_NETWORK_COUNT))
    base = setup.base_model.predictor if setup.base_model else None
    width = (
        base.width if isinstance(base, RetrievalPredictor) else setup.options.hidden_size or _DEFAULT_WIDTH
    )
    predictor = RetrievalPredictor(setup.vocabulary, setup.rows, width, network_count)
    context.report_progress("Indexing names", 0)
    examples = _ExampleSampler(setup, predictor, rules.column_order)
    for index, network in enumerate(predictor.networks):
        if setup.base_model and isinstance(base, RetrievalPredictor):
            base_network = base.networks[index % len(base.networks)]
            transfer_parameters(network, setup.vocabulary, base_network, setup.base_model.vocabulary)
        max_seconds = (
            context.get_remaining_seconds(_DEFAULT_MINUTES) * OPTIMIZATION_SHARE / (network_count - index)
        )
        _train_network(
            setup, network, examples, f"Training network {index + 1} of {network_count}", index, max_seconds
        )
    return predictor


class _ExampleSampler:
    def __init__(self, setup: TrainingSetup, predictor: RetrievalPredictor, column_order: list[int]) -> None:
        self._codes = setup.rows.codes
        self._predictor = predictor
        self._name_context = predictor.query_names(setup.rows)
        self._column_ranks = np.argsort(column_order)

    def draw_batch(
        self, indices: Array, count: int, random: np.random.Generator
    ) -> tuple[Batch, torch.Tensor]:
        """Return examples from the rows `indices`, and the code that each should predict."""
        rows, column_count = random.choice(indices, count), self._codes.shape[1]
        targets = random.integers(column_count, size=count)
        context: NameContext = self._name_context.select(rows)
        is_name_hidden = (random.random(count) < _NAME_HIDDEN_SHARE) | (context.neighbors.shape[1] == 0)
        context.similarities[is_name_hidden], context.evidence[is_name_hidden] = 0, 0

        is_visible = random.random((count, column_count)) < random.random((count, 1))
        # The commonest requests: one cell of a named card, and a new card in the decoder's order.
        is_common = random.random(count) < 0.6
        is_visible[is_common & ~is_name_hidden] = True
        in_order = is_common & is_name_hidden
        is_visible[in_order] = self._column_ranks < self._column_ranks[targets[in_order], None]
        is_visible[np.arange(count), targets] = False
        batch = self._predictor.create_batch(
            np.where(is_visible, self._codes[rows], UNKNOWN), targets, context
        )
        return batch, torch.from_numpy(self._codes[rows, targets])


def _train_network(
    setup: TrainingSetup,
    network: torch.nn.Module,
    examples: _ExampleSampler,
    stage: str,
    index: int,
    max_seconds: float,
) -> None:
    random = np.random.default_rng([setup.context.batch_seed, index])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    validation_batch, validation_codes = examples.draw_batch(
        setup.validation_indices, _VALIDATION_EXAMPLE_COUNT, np.random.default_rng(setup.context.seed)
    )
    cell_count = len(setup.training_indices) * setup.rows.codes.shape[1]
    example_count = np.clip(
        _TYPICAL_EXAMPLE_COUNT, _MIN_EPOCH_COUNT * cell_count, _MAX_EPOCH_COUNT * cell_count
    )
    batch_size = int(np.clip(example_count // 400, 32, _BATCH_SIZE))
    step_count = int(np.clip(example_count // batch_size, _MIN_STEP_COUNT, _MAX_STEP_COUNT))

    def run_step(fraction: float) -> dict[str, torch.Tensor]:
        set_learning_rate(optimizer, _LEARNING_RATE * (batch_size / _BATCH_SIZE) ** 0.5, fraction, 0.03)
        batch, codes = examples.draw_batch(setup.training_indices, batch_size, random)
        loss = functional.cross_entropy(network(batch), codes)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return {"loss": loss.detach()}

    run_training_loop(
        setup.context,
        stage,
        network,
        run_step,
        max_steps=setup.options.max_steps or step_count,
        max_seconds=max_seconds,
        optimizers=[optimizer],
        compute_validation_loss=lambda: float(
            functional.cross_entropy(network(validation_batch), validation_codes)
        ),
        validation_count=5,
    )
