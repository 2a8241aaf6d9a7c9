"""What every row of a table obeys, learnt from the table alone."""

from dataclasses import dataclass

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.cards.exclusions import Exclusions
from playsmith_server.tasks.cards.rows import UNKNOWN, Rows
from playsmith_server.tasks.cards.sums import find_sum_rules
from playsmith_server.tasks.cards.vocabulary import Vocabulary

# Where rules may be broken, this replaces the infinite penalty.
_VIOLATION_PENALTY = 100.0


@dataclass(frozen=True)
class Violation:
    columns: tuple[int, ...]
    description: str


class Rules:
    def __init__(self, vocabulary: Vocabulary, rows: Rows) -> None:
        self._vocabulary = vocabulary
        self._exclusions = Exclusions(vocabulary, rows)
        self.sums = find_sum_rules(vocabulary, rows)
        # Columns with few values come first, so that many rows share a context. Totals come last.
        totals = [rule.total for rule in self.sums]
        by_size = np.argsort([len(column) for column in vocabulary.value_columns], kind="stable").tolist()
        self.column_order: list[int] = [column for column in by_size if column not in totals] + totals

    def find_violations(self, rows: Rows) -> dict[int, Violation]:
        """Return a rule that the known cells break, by row index."""
        violations = {
            row: Violation(pair, self._exclusions.describe_pair(rows.codes[row], *pair))
            for row, pair in self._exclusions.find_violations(rows.codes).items()
        }
        for rule in self.sums:
            for row, description in rule.find_violations(rows).items():
                violations.setdefault(row, Violation((rule.total, *rule.terms), description))
        return dict(sorted(violations.items()))

    def score_values(self, rows: Rows, column: int, is_strict: bool) -> tuple[Array, Array]:
        """Return logit offsets for the values of the unknown `column`, and the numbers that those stand for.

        A value that breaks a rule gets -inf if `is_strict`, and otherwise a finite penalty.
        """
        value_column = self._vocabulary.value_columns[column]
        scores = -self._exclusions.rate_values(rows.codes, column)
        numbers = np.tile(value_column.numbers, (len(rows), 1))
        for rule in self.sums:
            if column in rule.terms:
                scores += rule.score_term_values(rows, column)
            if column == rule.total or column in rule.terms:
                derived = rule.derive_numbers(rows, column)
                indices = np.flatnonzero(~np.isnan(derived))
                codes = value_column.find_nearest_codes(derived[indices])
                numbers[indices, codes] = derived[indices]
                if (
                    column != rule.total
                    and value_column.blank_code != UNKNOWN
                    and 0 not in value_column.numbers
                ):
                    codes[derived[indices] == 0] = value_column.blank_code
                if not is_strict:
                    scores[indices, codes] = 0
                is_other = np.arange(len(value_column)) != codes[:, None]
                scores[indices] = np.where(is_other, -np.inf, scores[indices])
        return (scores if is_strict else np.nan_to_num(scores, neginf=-_VIOLATION_PENALTY)), numbers

    def explain_conflict(self, row: Rows) -> str:
        """Name the rules that leave no value for an unknown cell of a single row."""
        for column in np.flatnonzero(row.codes[0] == UNKNOWN).tolist():
            if np.isinf(self.score_values(row, column, is_strict=True)[0]).all():
                value_column = self._vocabulary.value_columns[column]
                trials = row.select(np.zeros(len(value_column), int))
                trials.codes[:, column], trials.numbers[:, column] = range(len(trials)), value_column.numbers
                reasons = dict.fromkeys(item.description for item in self.find_violations(trials).values())
                return f"no value of {value_column.name} fits ({'; '.join(list(reasons)[:3])})"
        return "no combination of the remaining values fits"
