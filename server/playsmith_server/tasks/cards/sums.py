"""Learns which number columns are sums of others. A blank term counts as zero."""

import numpy as np
from scipy.optimize import nnls

from playsmith.arrays import Array
from playsmith.cards.cells import format_number
from playsmith_server.tasks.cards.rows import UNKNOWN, Rows
from playsmith_server.tasks.cards.vocabulary import Vocabulary

_MIN_ROW_COUNT = 10
_MAX_FITTED_ROW_COUNT = 2000
_EXCEPTION_SHARE = 0.02
_TOLERANCE = 1e-6


class SumRule:
    def __init__(self, vocabulary: Vocabulary, total: int, terms: list[int], rows: Rows) -> None:
        self.total = total
        self.terms = terms
        self._vocabulary = vocabulary
        columns = vocabulary.value_columns
        self.description = f"{columns[total].name} = {' + '.join(columns[term].name for term in terms)}"
        numbers = _get_addends(vocabulary, rows, terms)[~np.isnan(rows.numbers[:, total])]
        self._minima, self._maxima = np.nanmin(numbers, 0), np.nanmax(numbers, 0)
        # Each term as a linear function of the total, with the variance that this leaves.
        numbers = numbers[~np.isnan(numbers).any(1)]
        totals = numbers.sum(1)
        self._slopes, self._intercepts = np.polyfit(totals, numbers, 1)
        self._variances = (numbers - np.outer(totals, self._slopes)).var(0)

    def _compute_remainders(self, rows: Rows) -> tuple[Array, Array]:
        """Return the total minus the known terms, or NaN where the rule is silent, and the unknown terms."""
        is_unknown = rows.codes[:, self.terms] == UNKNOWN
        known_sums = np.where(is_unknown, 0, _get_addends(self._vocabulary, rows, self.terms)).sum(1)
        return (rows.numbers[:, self.total] - known_sums).round(9), is_unknown

    def find_violations(self, rows: Rows) -> dict[int, str]:
        """Describe, by row index, each total that the terms do not or cannot add up to."""
        remainders, is_unknown = self._compute_remainders(rows)
        minima, maxima = is_unknown @ self._minima, is_unknown @ self._maxima
        violations = {}
        for row in np.flatnonzero((remainders < minima - _TOLERANCE) | (remainders > maxima + _TOLERANCE)):
            known_sum = rows.numbers[row, self.total] - remainders[row]
            bounds = dict.fromkeys(format_number(known_sum + bound[row]) for bound in (minima, maxima))
            violations[int(row)] = f"{self.description}, which gives {' to '.join(bounds)}"
        return violations

    def derive_numbers(self, rows: Rows, column: int) -> Array:
        """Return the number that the unknown `column` must have in each row, or NaN if it is still free."""
        if column == self.total:
            has_number = ~np.isnan(rows.numbers[:, self.terms]).all(1)
            sums = _get_addends(self._vocabulary, rows, self.terms).sum(1).round(9)
            return np.where(has_number, sums, np.nan)
        remainders, is_unknown = self._compute_remainders(rows)
        return np.where(is_unknown.sum(1) == 1, remainders, np.nan)

    def score_term_values(self, rows: Rows, column: int) -> Array:
        """For each value of a term, return the log-likelihood that the other terms complete the total."""
        value_column = self._vocabulary.value_columns[column]
        values = np.where(np.arange(len(value_column)) == value_column.blank_code, 0, value_column.numbers)
        remainders, is_unknown = self._compute_remainders(rows)
        is_unknown[:, self.terms.index(column)] = False
        rests = remainders[:, None] - values
        minima, maxima, slopes, intercepts, variances = (
            (is_unknown @ statistic)[:, None]
            for statistic in (self._minima, self._maxima, self._slopes, self._intercepts, self._variances)
        )
        means = slopes * rows.numbers[:, self.total, None] + intercepts
        is_reachable = (rests >= minima - _TOLERANCE) & (rests <= maxima + _TOLERANCE)
        scores = np.where(is_reachable, -((rests - means) ** 2) / (2 * variances + _TOLERANCE), -np.inf)
        return np.where((np.isnan(remainders) | ~is_unknown.any(1))[:, None], 0, scores)


def find_sum_rules(vocabulary: Vocabulary, rows: Rows) -> list[SumRule]:
    """Return the rules with the smaller totals first, so that a subtotal precedes its total."""
    number_columns = [index for index, column in enumerate(vocabulary.value_columns) if column.number_count]
    rules = []
    for total in number_columns:
        others = [index for index in number_columns if index != total]
        is_usable = ~np.isnan(rows.numbers[:, total])
        totals = rows.numbers[is_usable, total]
        if len(others) >= 2 and len(totals) >= _MIN_ROW_COUNT and len(np.unique(totals)) > 2:
            is_term = _find_terms(_get_addends(vocabulary, rows, others)[is_usable], totals)
            if is_term.sum() >= 2:
                rules.append(SumRule(vocabulary, total, np.array(others)[is_term].tolist(), rows))
    return sorted(rules, key=lambda rule: float(np.nanmean(rows.numbers[:, rule.total])))


def _get_addends(vocabulary: Vocabulary, rows: Rows, columns: list[int]) -> Array:
    """Return numbers, with zero for blank cells, and NaN for symbols and unknown cells."""
    codes = rows.codes[:, columns]
    is_blank = (codes == [vocabulary.value_columns[index].blank_code for index in columns]) & (
        codes != UNKNOWN
    )
    return np.where(is_blank, 0, rows.numbers[:, columns])


def _find_terms(addends: Array, totals: Array) -> Array:
    """Return which columns of `addends` add up to `totals`."""
    fitted = np.arange(0, len(totals), -(-len(totals) // _MAX_FITTED_ROW_COUNT))
    # Each further fit leaves out the worst rows of the one before, in case they hold typing errors.
    for _ in range(3):
        inputs = np.nan_to_num(addends[fitted])
        coefficients = nnls(inputs, totals[fitted], maxiter=100 * inputs.shape[1])[0]
        is_term = coefficients > 0.5
        errors = np.abs(addends[:, is_term].sum(1) - totals)
        checked_count = np.isfinite(errors).sum()
        exception_count = (errors > _TOLERANCE).sum()
        if checked_count >= _MIN_ROW_COUNT and exception_count <= max(1, _EXCEPTION_SHARE * checked_count):
            return is_term
        residuals = np.abs(inputs @ coefficients - totals[fitted])
        fitted = fitted[np.argsort(residuals)[: len(fitted) * 9 // 10]]
    return np.zeros(addends.shape[1], bool)
