"""Ranks rows by their least likely cell, given the rest of the row."""

import numpy as np

from playsmith.arrays import Array
from playsmith.cards.cells import describe_nearest, format_number, normalize_key
from playsmith.errors import InvalidInputError
from playsmith.v1.cards_pb2 import DetectOutliersRequest, DetectOutliersResponse, Outlier
from playsmith_server.tasks.cards.decoder import Decoder
from playsmith_server.tasks.cards.model import CardModel
from playsmith_server.tasks.cards.requests import encode_cells, iterate_invalid_cells, rename_cells
from playsmith_server.tasks.cards.rows import UNKNOWN, Rows
from playsmith_server.tasks.cards.vocabulary import ValueColumn

_BATCH_ROW_COUNT = 4096
_EXPECTED_MASS = 0.8
_MAX_EXPECTED_VALUE_COUNT = 3
_KERNEL_WIDTH = 0.2
# An unusual category is more often a design choice than an unusual number is.
_CATEGORY_DISCOUNT = 1.0
_EPSILON = 1e-12
# Ranks a broken rule or an impossible value above every value that is merely unlikely.
_VIOLATION_SCORE = 100.0


def detect_outliers(model: CardModel, request: DetectOutliersRequest) -> DetectOutliersResponse:
    cells = rename_cells(model.vocabulary, [row.cells for row in request.rows])
    columns = _select_columns(model, list(request.columns))
    outliers = []
    for start in range(0, len(cells), _BATCH_ROW_COUNT):
        outliers += _score_batch(model, cells[start : start + _BATCH_ROW_COUNT], columns, start)
    return DetectOutliersResponse(outliers=sorted(outliers, key=lambda outlier: -outlier.score))


def _select_columns(model: CardModel, names: list[str]) -> list[int]:
    all_names = [column.name for column in model.vocabulary.value_columns]
    indices = {normalize_key(name): index for index, name in enumerate(all_names)}
    for name in names:
        if normalize_key(name) not in indices:
            raise InvalidInputError(
                f"The model has no category or number column {name[:100]!r}. "
                f"The nearest are {describe_nearest(name, all_names)}."
            )
    return sorted({indices[normalize_key(name)] for name in names or all_names})


def _score_batch(
    model: CardModel, cells: list[dict[str, str]], columns: list[int], start: int
) -> list[Outlier]:
    vocabulary, decoder = model.vocabulary, Decoder(model, is_strict=False)
    rows = encode_cells(vocabulary, cells)
    violations = _attribute_violations(model, rows)
    violations |= {(row, column): text for row, column, text in iterate_invalid_cells(model, cells, rows)}
    frequencies = vocabulary.count_values(model.training_rows) / len(model.training_rows)
    scores, predictions = np.full(rows.codes.shape, -np.inf), {}
    for index in columns:
        log_probabilities, numbers = decoder.predict_values(rows.hide_column(index), index)
        predictions[index] = np.exp(log_probabilities), numbers
        column_frequencies = frequencies[vocabulary.get_value_slice(index)]
        scores[:, index] = _score_cells(
            vocabulary.value_columns[index],
            column_frequencies,
            predictions[index][0],
            rows.codes[:, index],
            rows.numbers[:, index],
        )
    for row, index in violations:
        if index in columns:
            scores[row, index] = _VIOLATION_SCORE + max(scores[row, index], 0)

    outliers = []
    for row, index in enumerate(scores.argmax(1).tolist()):
        if np.isfinite(scores[row, index]):
            column = vocabulary.value_columns[index]
            outlier = _describe_expectation(column, *(array[row] for array in predictions[index]))
            outlier.row_index, outlier.score = start + row, scores[row, index]
            outlier.column, outlier.value = column.name, cells[row][column.name]
            outlier.violation = violations.get((row, index), "")
            outliers.append(outlier)
    return outliers


def _attribute_violations(model: CardModel, rows: Rows) -> dict[tuple[int, int], str]:
    """Describe each broken rule at the cells whose change would make the row legal, or else at all."""
    descriptions: dict[tuple[int, int], str] = {}
    for row, violation in model.rules.find_violations(rows).items():
        single_row = rows.select(np.array([row]))
        causes = [
            column
            for column in violation.columns
            if not model.rules.find_violations(single_row.hide_column(column))
        ]
        descriptions |= {(row, column): violation.description for column in causes or violation.columns}
    return descriptions


def _score_cells(
    column: ValueColumn, frequencies: Array, probabilities: Array, codes: Array, numbers: Array
) -> Array:
    """Return the log-odds that each cell was taken from another card, against being what its row predicts.

    Unlike a plain likelihood, this does not flag a value for being rare in every kind of card.
    """
    likelihoods, priors = probabilities[np.arange(len(codes)), codes], frequencies[codes]
    scores = np.log((priors * (1 - likelihoods) + _EPSILON) / ((1 - priors) * likelihoods + _EPSILON))
    scores -= _CATEGORY_DISCOUNT
    if (count := column.number_count) > 1:
        values, shares = column.numbers[:count], frequencies[:count] / frequencies[:count].sum()
        deviation = np.sqrt(shares @ (values - shares @ values) ** 2)
        # In standard deviations. The share of quantiles keeps small numbers apart in a skewed column.
        positions = (values / deviation + (shares.cumsum() - shares / 2) * 12**0.5) / 2
        distances = np.abs(positions[:, None] - positions)
        # Mistakes that matter to a designer are large ones, and near numbers are equally plausible.
        replacements = shares * distances**2
        replacements /= replacements.sum(1, keepdims=True)
        indices = np.flatnonzero(~np.isnan(numbers))
        kernels = np.exp(-((distances[codes[indices]] / _KERNEL_WIDTH) ** 2) / 2)
        predicted = probabilities[indices, :count]
        odds = ((predicted @ replacements * kernels).sum(1) + _EPSILON) / (
            (predicted * kernels).sum(1) + _EPSILON
        )
        scores[indices] = np.log(odds) + np.abs(numbers[indices] - values[codes[indices]]) / deviation
    return np.where(codes == UNKNOWN, -np.inf, scores)


def _describe_expectation(column: ValueColumn, probabilities: Array, numbers: Array) -> Outlier:
    cumulative = probabilities[: column.number_count].cumsum()
    if column.number_count and cumulative[-1] > 0.5:
        tail = (1 - _EXPECTED_MASS) / 2
        bounds = numbers[cumulative.searchsorted(cumulative[-1] * np.array([tail, 1 - tail]))].tolist()
        expected = " to ".join(dict.fromkeys(map(format_number, bounds)))
        return Outlier(expected=expected, expected_minimum=bounds[0], expected_maximum=bounds[1])
    codes = np.argsort(-probabilities, kind="stable")[:_MAX_EXPECTED_VALUE_COUNT]
    codes = codes[: probabilities[codes].cumsum().searchsorted(_EXPECTED_MASS) + 1]
    return Outlier(expected=" or ".join(column.values[code][:60] or "(blank)" for code in codes))
