"""Scores completed cells against real ones, and generated rows against the training table."""

import itertools

import numpy as np

from playsmith.arrays import Array
from playsmith.cards.cells import normalize_key
from playsmith.v1.common_pb2 import Metric
from playsmith_server.tasks.cards.decoder import Decoder
from playsmith_server.tasks.cards.model import CardModel
from playsmith_server.tasks.cards.rows import GAP, Rows
from playsmith_server.training.context import JobContext

_BATCH_ROW_COUNT = 4096
_MAX_NAME_COUNT = 200
_DESCRIPTIONS = {
    "column_shape": "Agreement of each column's value frequencies with the training table's. At most 1.",
    "column_pairs": "The same for each pair of columns. At most 1.",
    "legal": "The share of rows that obey the rules learnt from the training table.",
    "seen": "The share of rows whose values all occur in one training row. Far above real rows' is copying.",
}


def measure_accuracy(model: CardModel, rows: Rows, context: JobContext) -> list[Metric]:
    """Hide one cell at a time, and compare its likeliest value with the real one."""
    decoder, metrics = Decoder(model, is_strict=False), []
    columns = model.vocabulary.value_columns
    correct_counts = np.zeros(len(columns))
    for start in range(0, len(rows), _BATCH_ROW_COUNT):
        batch = rows.select(np.arange(start, min(start + _BATCH_ROW_COUNT, len(rows))))
        for index in range(len(columns)):
            context.report_progress("Scoring", (start + len(batch) * index / len(columns)) / len(rows))
            scores, numbers = decoder.predict_values(batch.hide_column(index), index)
            codes = scores.argmax(1)
            correct_counts[index] += _compare_cells(
                batch, index, codes, numbers[np.arange(len(batch)), codes]
            ).sum()
    for index, column in enumerate(columns):
        mode = np.bincount(model.training_rows.codes[:, index]).argmax()
        metrics.append(
            Metric(
                name=f"accuracy_{column.name}",
                value=correct_counts[index] / len(rows),
                baselines={"mode": _compare_cells(rows, index, mode, column.numbers[mode]).mean()},
            )
        )
    mean = Metric(
        name="accuracy",
        value=correct_counts.mean() / len(rows),
        baselines={"mode": float(np.mean([metric.baselines["mode"] for metric in metrics]))},
        description="The share of hidden cells that are restored exactly, averaged over the columns below.",
    )
    return [mean, *metrics]


def _compare_cells(rows: Rows, column: int, codes: Array | np.intp, numbers: Array) -> Array:
    real_numbers = rows.numbers[:, column]
    return np.where(np.isnan(real_numbers), rows.codes[:, column] == codes, real_numbers == numbers)


def generate_values(model: CardModel, row_count: int, seed: int) -> Rows:
    """Sample rows without texts."""
    rows = model.vocabulary.create_unknown_rows(row_count)
    rows, log_probabilities = Decoder(model, seed).sample_values(rows, np.ones(rows.codes.shape, bool))
    return rows.select(np.isfinite(log_probabilities))


def measure_generation(model: CardModel, generated: Rows, real: Rows, seed: int) -> list[Metric]:
    """Score `generated`, beside `real` rows from outside the training table and two simple generators."""
    training, random = model.training_rows, np.random.default_rng(seed)
    draws = random.integers(len(training), size=generated.codes.shape)
    codes, numbers = (np.take_along_axis(array, draws, 0) for array in (training.codes, training.numbers))
    independent = Rows(codes, numbers, generated.texts)
    baselines = {
        "real rows": _score_rows(model, real),
        "independent columns": _score_rows(model, independent),
        "copied rows": _score_rows(model, training.select(draws[:, 0])),
    }
    metrics = [
        Metric(
            name=name,
            value=value,
            baselines={method: scores[name] for method, scores in baselines.items()},
            description=_DESCRIPTIONS[name],
        )
        for name, value in _score_rows(model, generated).items()
    ]
    if model.vocabulary.has_name:
        named = generated.select(np.arange(min(len(generated), _MAX_NAME_COUNT)))
        named.texts[:, 0] = GAP
        Decoder(model, seed).fill_texts(named)
        metrics.append(
            Metric(
                name="repeated_names",
                value=measure_repeated_names(model, named),
                baselines={"real rows": measure_repeated_names(model, real)},
                description="The share of names that equal a training name.",
            )
        )
    return metrics


def measure_repeated_names(model: CardModel, rows: Rows) -> float:
    return float(np.mean([normalize_key(name or GAP) in model.training_names for name in rows.texts[:, 0]]))


def _score_rows(model: CardModel, rows: Rows) -> dict[str, float]:
    return {
        **measure_similarity(model.training_rows.codes, rows.codes),
        "legal": 1 - len(model.rules.find_violations(rows)) / len(rows),
        "seen": float(model.find_seen_rows(rows).mean()),
    }


def measure_similarity(real_codes: Array, codes: Array) -> dict[str, float]:
    """Return one minus the mean total variation distance, of single columns and of pairs of columns."""
    combined = np.concatenate([real_codes, codes]).T + 1
    weights = np.repeat([1 / len(real_codes), -1 / len(codes)], [len(real_codes), len(codes)])

    def measure_overlap(keys: Array) -> float:
        return 1 - np.abs(np.bincount(keys, weights)).sum() / 2

    pairs = itertools.combinations(combined, 2)
    pair_overlaps = [measure_overlap(first * (second.max() + 1) + second) for first, second in pairs]
    return {
        "column_shape": float(np.mean([measure_overlap(column) for column in combined])),
        "column_pairs": float(np.mean(pair_overlaps or [np.nan])),
    }
