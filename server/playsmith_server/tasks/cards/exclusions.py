"""Learns which pairs of values never occur in one row.

The evidence against a pair is the negative log-probability that no row would have it if its two columns were
independent. Strong evidence makes a rule, which given cells must obey too. Weak evidence only steers
generation.
"""

import itertools

import numpy as np
from scipy.special import gammaln

from playsmith.arrays import Array
from playsmith_server.tasks.cards.rows import UNKNOWN, Rows
from playsmith_server.tasks.cards.vocabulary import ValueColumn, Vocabulary

# What a pair subtracts from the logit of the value that would complete it.
_AVOIDED, _FORBIDDEN = 12, 255
_DISCOURAGED = 3

_EVIDENCE_TO_DISCOURAGE = 0.6
_EVIDENCE_TO_AVOID = 2
_EVIDENCE_TO_FORBID_VALUES = 20
# There are far fewer pairs of a value and "blank" or "not blank", so less evidence rules out chance.
_EVIDENCE_TO_FORBID_PRESENCE = 9
# A presence rule survives this share of the rows that independence would predict.
_EXCEPTION_SHARE = 0.01
# In standard deviations.
_SIGNIFICANCE = 6
# In a column with more numbers, the absence of one of them says little.
_MAX_DISCRETE_NUMBER_COUNT = 16


class Exclusions:
    def __init__(self, vocabulary: Vocabulary, rows: Rows) -> None:
        self._vocabulary = vocabulary
        # The penalty of each pair of values. The last row and column stand for unknown cells.
        self._penalties = np.zeros((vocabulary.value_count + 1,) * 2, np.uint8)
        columns, codes = vocabulary.value_columns, np.ascontiguousarray(rows.codes.T)
        for first, second in itertools.combinations(range(len(columns)), 2):
            counts = _count_pairs(codes[first], len(columns[first]), codes[second], len(columns[second]))
            self._raise_penalties(first, second, _rate_value_pairs(columns[first], columns[second], counts))
        self._learn_presence_rules(codes)

    def _raise_penalties(self, first: int, second: int, penalties: Array) -> None:
        first_slice, second_slice = map(self._vocabulary.get_value_slice, (first, second))
        self._penalties[first_slice, second_slice] = np.maximum(
            self._penalties[first_slice, second_slice], penalties
        )
        self._penalties[second_slice, first_slice] = self._penalties[first_slice, second_slice].T

    def _learn_presence_rules(self, codes: Array) -> None:
        """Learn rules such as "a spell never has an attack value", despite a few mistaken rows."""
        columns = self._vocabulary.value_columns
        # For each column, 1 for each value that is not blank.
        presence = [(np.arange(len(column)) != column.blank_code).astype(int) for column in columns]
        row_presence = [presence[index][column_codes] for index, column_codes in enumerate(codes)]
        # By pair of columns: whether a category of the first strongly predicts each presence of the second.
        predictors: dict[tuple[int, int], Array] = {}
        candidates = []
        for source, target in itertools.permutations(range(len(columns)), 2):
            if columns[target].blank_code == UNKNOWN:
                continue
            groups = presence[source] if columns[source].is_number else np.arange(len(columns[source]))
            counts = _count_pairs(groups[codes[source]], groups.max() + 1, row_presence[target], 2)
            evidence = _compute_evidence(counts)
            is_rule = (counts == 0) & (evidence >= _EVIDENCE_TO_FORBID_PRESENCE)
            penalties = np.where(is_rule, _FORBIDDEN, _compute_penalties(counts, evidence))
            self._raise_penalties(source, target, penalties[np.ix_(groups, presence[target])])

            expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
            if not columns[source].is_number:
                is_rare = (counts < expected / 2) & (expected - counts > _SIGNIFICANCE * np.sqrt(expected))
                predictors[source, target] = (is_rule | is_rare)[:, ::-1] & (presence[source][:, None] > 0)
            is_candidate = (counts > 0) & (counts <= np.maximum(1, _EXCEPTION_SHARE * expected))
            for group, state in np.argwhere(is_candidate & (evidence >= 2 * _EVIDENCE_TO_FORBID_PRESENCE)):
                candidates.append((source, target, groups == group, presence[target] == state))

        def is_explained(row: int, column: int, is_covered: Array) -> bool:
            """A dragon without an attack value is no mistake if it is a token, as tokens never have one."""
            state = row_presence[column][row]
            return any(
                predictors[other, column][codes[other, row], state]
                and np.mean(row_presence[column][is_covered & (codes[other] == codes[other, row])] == state)
                > 0.5
                for other in range(len(columns))
                if (other, column) in predictors
            )

        for source, target, source_values, target_values in candidates:
            has_source, has_target = source_values[codes[source]], target_values[codes[target]]
            if not any(
                is_explained(row, target, has_source)
                or (columns[source].is_number and is_explained(row, source, has_target))
                for row in np.flatnonzero(has_source & has_target).tolist()
            ):
                self._raise_penalties(source, target, _FORBIDDEN * np.outer(source_values, target_values))

    def _get_value_indices(self, codes: Array) -> Array:
        return np.where(codes == UNKNOWN, -1, codes + self._vocabulary.offsets)

    def rate_values(self, codes: Array, column: int) -> Array:
        """Return the [row, value] penalties of `column` with each row's known cells: inf where forbidden."""
        penalties = self._penalties[:, self._vocabulary.get_value_slice(column)]
        totals = np.zeros((len(codes), penalties.shape[1]), np.uint16)
        maxima = np.zeros(totals.shape, np.uint8)
        for indices in self._get_value_indices(codes).T:
            if (indices >= 0).any():
                totals += (column_penalties := penalties[indices])
                np.maximum(maxima, column_penalties, out=maxima)
        return np.where(maxima == _FORBIDDEN, np.inf, totals)

    def find_violations(self, codes: Array) -> dict[int, tuple[int, int]]:
        """Return a pair of columns whose values are forbidden together, by the index of its row."""
        indices = self._get_value_indices(codes)
        violations: dict[int, tuple[int, int]] = {}
        for column in range(indices.shape[1] - 1):
            is_forbidden = self._penalties[indices[:, column, None], indices[:, column + 1 :]] == _FORBIDDEN
            for row, offset in np.argwhere(is_forbidden).tolist():
                violations.setdefault(row, (column, column + 1 + offset))
        return violations

    def describe_pair(self, codes: Array, first: int, second: int) -> str:
        """Describe the rule that two cells of the row `codes` break."""

        def describe_cell(index: int) -> str:
            column = self._vocabulary.value_columns[index]
            if codes[index] == column.blank_code:
                return f"a blank {column.name}"
            if column.is_number:
                return f"a value for {column.name}"
            return f"{column.name} {column.values[codes[index]][:60]!r}"

        return f"{describe_cell(first)} never occurs with {describe_cell(second)}"


def _count_pairs(first_codes: Array, first_count: int, second_codes: Array, second_count: int) -> Array:
    counts = np.bincount(first_codes * second_count + second_codes, minlength=first_count * second_count)
    return counts.reshape(first_count, second_count)


def _compute_evidence(counts: Array) -> Array:
    """Return -log P(count = 0) for each cell of a contingency table, by the hypergeometric distribution."""
    total, first, second = counts.sum(), counts.sum(1, keepdims=True), counts.sum(0, keepdims=True)
    remainder = total - first - second
    evidence = gammaln(np.maximum(remainder, 0) + 1) + gammaln(total + 1)
    return np.where(
        remainder < 0, np.inf, evidence - gammaln(total - first + 1) - gammaln(total - second + 1)
    )


def _compute_penalties(counts: Array, evidence: Array) -> Array:
    thresholds = (evidence >= _EVIDENCE_TO_AVOID, evidence >= _EVIDENCE_TO_DISCOURAGE)
    return np.select(thresholds, (_AVOIDED, _DISCOURAGED)) * (counts == 0)


def _rate_value_pairs(first: ValueColumn, second: ValueColumn, counts: Array) -> Array:
    penalties = _AVOIDED * (counts == 0) * (_is_function(counts) or _is_function(counts.T))
    if max(first.number_count, second.number_count) <= _MAX_DISCRETE_NUMBER_COUNT:
        evidence = _compute_evidence(counts)
        penalties = np.maximum(penalties, _compute_penalties(counts, evidence))
        if not first.is_number and not second.is_number:
            penalties[(counts == 0) & (evidence >= _EVIDENCE_TO_FORBID_VALUES)] = _FORBIDDEN
    return penalties


def _is_function(counts: Array) -> bool:
    """Return whether the first column determines the second, as a monster's level determines its reward."""
    row_totals = counts.sum(1)
    # The first row with a value cannot disagree, so only the further ones count.
    further_count = row_totals.sum() - np.count_nonzero(row_totals)
    disagreement_count = (row_totals - counts.max(1)).sum()
    expected_count = further_count * (1 - counts.sum(0).max() / counts.sum())
    return bool(expected_count >= 20 and disagreement_count <= 0.03 * expected_count)
