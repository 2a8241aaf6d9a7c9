"""Converts and checks the rows of a request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playsmith.arrays import Array
from playsmith.cards.cells import create_unknown_column_error, describe_nearest, format_number, normalize_key
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1.cards_pb2 import COLUMN_TYPE_TEXT
from playsmith_server.tasks.cards.model import CardModel
from playsmith_server.tasks.cards.rows import GAP, UNKNOWN, Rows
from playsmith_server.tasks.cards.vocabulary import ValueColumn, Vocabulary

MAX_REQUEST_ROW_COUNT = 100_000
_MAX_TEXT_LENGTH = 20_000
_MAX_NAME_LENGTH = 1000
_MAX_GAP_COUNT = 16
_MAX_LISTED_ROW_COUNT = 4


@dataclass(frozen=True)
class PartialRows:
    # By the model's column names, without the cells to complete.
    given_cells: list[dict[str, str]]
    rows: Rows
    # [row, value column]
    is_target: Array

    def select(self, indices: Array) -> "PartialRows":
        given_cells = [self.given_cells[index] for index in indices]
        return PartialRows(given_cells, self.rows.select(indices), self.is_target[indices])


def rename_cells(vocabulary: Vocabulary, rows: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """Return `rows` with the model's spelling of each column name."""
    check_limit("The number of rows in the request", len(rows), MAX_REQUEST_ROW_COUNT)
    names = {normalize_key(column.name): column.name for column in vocabulary.columns}
    spellings = {}
    for key in sorted({key for row in rows for key in row}):
        if normalize_key(key) not in names:
            raise create_unknown_column_error("The model", key, names.values())
        spellings[key] = names[normalize_key(key)]
    renamed = [{spellings[key]: cell for key, cell in row.items()} for row in rows]
    for number, (row, cells) in enumerate(zip(rows, renamed, strict=True), 1):
        if len(row) != len(cells):
            raise InvalidInputError(f"Row {number}: two column names differ only in letter case.")
        for index, name in enumerate(vocabulary.text_columns):
            limit = _MAX_NAME_LENGTH if index == 0 and vocabulary.has_name else _MAX_TEXT_LENGTH
            check_limit(f"The length of {name!r} in row {number}", len(cells.get(name, "")), limit)
    return renamed


def encode_cells(vocabulary: Vocabulary, rows: Sequence[Mapping[str, str]]) -> Rows:
    cells: dict[str, list[Any]] = {
        column.name: [row.get(column.name) for row in rows] for column in vocabulary.columns
    }
    return vocabulary.encode_rows(cells, len(rows))


def parse_partial_rows(
    vocabulary: Vocabulary,
    rows: Sequence[Mapping[str, str]],
    mask_pattern: re.Pattern[str],
    masked_only: bool,
) -> PartialRows:
    given_cells = rename_cells(vocabulary, rows)
    is_target = np.zeros((len(rows), len(vocabulary.value_columns)), bool)
    templates = {}
    unwritten_columns = [
        c for c in vocabulary.columns if not c.values and c.name not in vocabulary.text_columns
    ]
    for row, cells in enumerate(given_cells):
        for index, column in enumerate(vocabulary.value_columns):
            is_masked = bool(mask_pattern.fullmatch(cells.get(column.name, "").strip()))
            if is_masked or (column.name not in cells and not masked_only):
                is_target[row, index] = True
                cells.pop(column.name, None)
        for index, name in enumerate(vocabulary.text_columns):
            if mask_pattern.search(cells.get(name, "")):
                templates[row, index] = mask_pattern.sub(GAP, cells.pop(name).replace(GAP, "")).strip()
                gap_count = templates[row, index].count(GAP)
                check_limit(
                    f"The number of mask tokens in {name!r} of row {row + 1}", gap_count, _MAX_GAP_COUNT
                )
            elif name not in cells and not masked_only:
                templates[row, index] = GAP
        for unwritten in unwritten_columns:
            if mask_pattern.search(cells.get(unwritten.name, "")):
                reason = "free text, which only `--arch gpt` writes"
                reason = (
                    reason if unwritten.type == COLUMN_TYPE_TEXT else "an identifier, which no model writes"
                )
                raise InvalidInputError(f"Row {row + 1}: {unwritten.name!r} is masked, but it is {reason}.")
    encoded = encode_cells(vocabulary, given_cells)
    for position, template in templates.items():
        encoded.texts[position] = template
    return PartialRows(given_cells, encoded, is_target)


def iterate_invalid_cells(
    model: CardModel, cells: Sequence[Mapping[str, str]], rows: Rows
) -> Iterator[tuple[int, int, str]]:
    """Yield the row index, the column index and a description of each value that its column never holds."""
    for index, column in enumerate(model.vocabulary.value_columns):
        is_invalid = (rows.codes[:, index] == UNKNOWN) | _find_impossible_numbers(
            column, rows.numbers[:, index]
        )
        descriptions: dict[str, str] = {}
        for row in np.flatnonzero(is_invalid).tolist():
            if (cell := cells[row].get(column.name)) is not None:
                if cell not in descriptions:
                    descriptions[cell] = _describe_invalid_cell(column, cell, len(descriptions) < 20)
                yield row, index, descriptions[cell]


def check_given_cells(model: CardModel, partial: PartialRows) -> None:
    problems = {row: item.description for row, item in model.rules.find_violations(partial.rows).items()}
    problems = {row: f"in the training table, {description}" for row, description in problems.items()}
    problems |= {
        row: text for row, _, text in iterate_invalid_cells(model, partial.given_cells, partial.rows)
    }
    if problems:
        raise create_rows_error(problems)


def create_rows_error(problems: Mapping[int, str]) -> InvalidInputError:
    lines = [f"Row {row + 1}: {problems[row]}." for row in sorted(problems)[:_MAX_LISTED_ROW_COUNT]]
    if len(problems) > len(lines):
        lines.append(f"{len(problems) - len(lines):,} more rows have such problems.")
    return InvalidInputError("\n".join([*lines, "To go on regardless, pass --allow-unseen (allow_unseen)."]))


def _find_impossible_numbers(column: ValueColumn, numbers: Array) -> Array:
    """A designer may go beyond the training range by as much as its width, but not across zero."""
    if not column.number_count:
        return np.zeros(len(numbers), bool)
    values = column.numbers[: column.number_count]
    margin = values[-1] - values[0]
    minimum = values[0] - margin if values[0] < -1 else max(values[0] - margin, min(values[0], 0))
    is_fractional = (numbers % 1 > 0) & (values % 1 == 0).all()
    return (numbers < minimum) | (numbers > values[-1] + margin) | is_fractional


def _describe_invalid_cell(column: ValueColumn, cell: str, lists_nearest: bool) -> str:
    if not cell.strip():
        return f"{column.name} is blank, which it never is in the training table"
    problem = f"{column.name} cannot be {cell[:60]!r}"
    if not column.number_count:
        return (
            f"{problem}; the nearest values are {describe_nearest(cell, column.values)}"
            if lists_nearest
            else problem
        )
    values = column.numbers[: column.number_count]
    kind = "whole numbers" if (values % 1 == 0).all() else "numbers"
    symbols = "".join(f" or {value!r}" for value in column.values[column.number_count :][:6] if value)
    bounds = f"from {format_number(values[0])} to {format_number(values[-1])}"
    return f"{problem}; its values are {kind} {bounds}{symbols}"
