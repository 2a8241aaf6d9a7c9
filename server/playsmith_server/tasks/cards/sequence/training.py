"""Trains a sequence network to continue a random subset of a row's cells with the others."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith_server.tasks.cards.rows import Rows
from playsmith_server.tasks.cards.sequence.predictor import SequencePredictor
from playsmith_server.tasks.cards.sequence.pretrained import read_language_model
from playsmith_server.tasks.cards.sequence.serialization import PADDING_TOKEN, START_TOKEN, pad_sequences
from playsmith_server.tasks.cards.training_setup import OPTIMIZATION_SHARE, TrainingSetup
from playsmith_server.tasks.cards.value_table import transfer_parameters
from playsmith_server.training.loop import run_training_loop, set_learning_rate


class _Hyperparameters(NamedTuple):
    width: int
    batch_size: int
    learning_rate: float
    epoch_count: int
    min_step_count: int
    default_minutes: float


_HYPERPARAMETERS = {
    "lstm": _Hyperparameters(192, 32, 0.006, 20, 400, 4),
    "seq2seq": _Hyperparameters(160, 32, 0.005, 20, 400, 4),
    "transformer": _Hyperparameters(96, 32, 0.004, 20, 400, 4),
    "gpt": _Hyperparameters(0, 8, 0.002, 3, 100, 10),
}
# The learning rate of pretrained weights, relative to that of new ones.
_FINE_TUNING_FACTOR = 0.1
_MAX_VALIDATION_BATCH_COUNT = 8


class _Batch(NamedTuple):
    prompts: Tensor | None
    tokens: Tensor
    # The token after each one of `tokens`, or padding where it is not predicted.
    labels: Tensor


def train_predictor(setup: TrainingSetup) -> SequencePredictor:
    context, hyperparameters = setup.context, _HYPERPARAMETERS[setup.context.architecture]
    predictor = _create_predictor(setup, hyperparameters)
    network = predictor.network
    groups = [
        [
            value
            for name, value in network.named_parameters()
            if value.requires_grad and name.startswith("language_model.") == is_pretrained
        ]
        for is_pretrained in (False, True)
    ]
    optimizer = torch.optim.AdamW([{"params": group} for group in groups], weight_decay=0.05, fused=True)
    random, validation_random = np.random.default_rng(context.batch_seed), np.random.default_rng(context.seed)
    validation_indices = np.resize(
        setup.validation_indices,
        (1 if groups[1] else _MAX_VALIDATION_BATCH_COUNT, max(hyperparameters.batch_size, 24)),
    )
    validation_batches = [
        _draw_batch(predictor, setup.rows, indices, validation_random) for indices in validation_indices
    ]

    def run_step(fraction: float) -> dict[str, Tensor]:
        set_learning_rate(optimizer, hyperparameters.learning_rate, fraction, 0.05)
        optimizer.param_groups[1]["lr"] *= _FINE_TUNING_FACTOR
        batch = _draw_batch(
            predictor, setup.rows, random.choice(setup.training_indices, hyperparameters.batch_size), random
        )
        with context.use_mixed_precision():
            losses = _compute_losses(predictor, batch)
        optimizer.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        return dict(zip(("value_loss", "text_loss"), losses.detach(), strict=True))

    step_count = max(
        hyperparameters.min_step_count,
        hyperparameters.epoch_count * len(setup.training_indices) // hyperparameters.batch_size,
    )
    run_training_loop(
        context,
        "Training",
        network,
        run_step,
        max_steps=setup.options.max_steps or step_count,
        max_seconds=context.get_remaining_seconds(hyperparameters.default_minutes) * OPTIMIZATION_SHARE,
        optimizers=[optimizer],
        compute_validation_loss=lambda: (
            sum(float(_compute_losses(predictor, batch).sum()) for batch in validation_batches)
            / len(validation_batches)
        ),
        validation_count=3 if groups[1] else 10,
        max_stale_validations=4,
    )
    return predictor


def _create_predictor(setup: TrainingSetup, hyperparameters: _Hyperparameters) -> SequencePredictor:
    architecture, base_model = setup.context.architecture, setup.base_model
    if setup.dataset.list_names("pretrained/") and (base_model or architecture != "gpt"):
        raise InvalidInputError("A pretrained directory needs the gpt architecture, and no base model.")
    if base_model and isinstance(base := base_model.predictor, SequencePredictor):
        predictor = SequencePredictor(architecture, setup.vocabulary, setup.rows, base.source)
        transfer_parameters(predictor.network, setup.vocabulary, base.network, base_model.vocabulary)
        return predictor
    if architecture == "gpt":
        setup.context.report_progress("Loading the pretrained model", 0)
        return SequencePredictor(
            architecture, setup.vocabulary, setup.rows, read_language_model(setup.dataset)
        )
    return SequencePredictor(
        architecture, setup.vocabulary, setup.rows, setup.options.hidden_size or hyperparameters.width
    )


def _draw_batch(
    predictor: SequencePredictor, rows: Rows, indices: Array, random: np.random.Generator
) -> _Batch:
    has_encoder = predictor.network.has_encoder
    prompts, sequences, labels = [], [], []
    for row in indices:
        cells = predictor.serializer.draw_training_cells(rows, row, random)
        prompt_size = int(random.integers(len(cells))) if has_encoder else 0
        prompts.append([START_TOKEN, *(token for cell in cells[:prompt_size] for token in cell.tokens)])
        sequence, row_labels = ([], []) if has_encoder else ([START_TOKEN], [PADDING_TOKEN])
        for tokens, is_predicted in cells[prompt_size:]:
            sequence += tokens
            row_labels += [*tokens[1:], PADDING_TOKEN] if is_predicted else [PADDING_TOKEN] * len(tokens)
        sequences.append(sequence)
        labels.append(row_labels)
    return _Batch(
        pad_sequences(prompts, at_start=True, device=predictor.device) if has_encoder else None,
        pad_sequences(sequences, at_start=False, device=predictor.device),
        pad_sequences(labels, at_start=False, device=predictor.device),
    )


def _compute_losses(predictor: SequencePredictor, batch: _Batch) -> Tensor:
    """Return separate mean losses for value and text tokens, so that long texts do not dominate."""
    network, serializer = predictor.network, predictor.serializer
    state = None if batch.prompts is None else network.encode_prompts(batch.prompts)
    outputs = network.decode_tokens(batch.tokens, state)[0]
    is_text = batch.labels >= serializer.first_text_token
    is_value = (batch.labels != PADDING_TOKEN) & ~is_text
    values = batch.labels[is_value] - serializer.first_value_token
    is_other_column = network.value_columns != network.value_columns[values, None]
    logits_and_labels = (
        (network.predict_values(outputs[is_value]).masked_fill(is_other_column, -torch.inf), values),
        (network.predict_text(outputs[is_text]), batch.labels[is_text] - serializer.first_text_token),
    )
    return torch.stack(
        [
            functional.cross_entropy(logits, labels, reduction="sum") / max(len(labels), 1)
            for logits, labels in logits_and_labels
        ]
    )
