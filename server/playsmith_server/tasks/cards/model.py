"""A cards model of any architecture: a predictor, and what is learnt from the table without a network."""

import json
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from playsmith.arrays import Array
from playsmith.cards.cells import normalize_key
from playsmith_server.tasks.cards.rows import Rows
from playsmith_server.tasks.cards.rules import Rules
from playsmith_server.tasks.cards.vocabulary import Vocabulary

ARCHITECTURE_REVISION = 1


class Predictor(Protocol):
    """What an architecture provides. The decoder does the rest."""

    def predict_logits(self, rows: Rows, column: int, is_sampling: bool) -> Array:
        """Return [row, value] logits for the value column `column`, which is unknown in every row.

        If `is_sampling`, an ensemble may answer each row with one of its members.
        """

    def sample_texts(
        self, rows: Rows, column: int, temperature: float, random: np.random.Generator
    ) -> list[str]:
        """Return a text for the first gap of the text column `column` in each row. "" is a failed name."""

    def export_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the config and the arrays that loading needs."""


class CardModel:
    def __init__(self, vocabulary: Vocabulary, training_rows: Rows, predictor: Predictor) -> None:
        self.vocabulary = vocabulary
        self.training_rows = training_rows
        self.predictor = predictor

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.vocabulary, self.training_rows)

    @cached_property
    def training_names(self) -> frozenset[str]:
        names = self.training_rows.texts[:, 0] if self.vocabulary.has_name else ()
        return frozenset(map(normalize_key, names))

    @cached_property
    def training_combinations(self) -> frozenset[bytes]:
        return frozenset(map(bytes, self.training_rows.codes))

    def find_seen_rows(self, rows: Rows) -> Array:
        """Return whether each row's category and number values occur together in a training row."""
        return np.array([bytes(codes) in self.training_combinations for codes in rows.codes], bool)


def encode_json_array(value: Any) -> Array:
    """Pack text for the weights file. The manifest is read often, so it must stay small."""
    return np.frombuffer(json.dumps(value, ensure_ascii=False).encode(), np.uint8)


def decode_json_array(array: Array) -> Any:
    return json.loads(array.tobytes())


def export_training_rows(vocabulary: Vocabulary, rows: Rows) -> dict[str, Array]:
    return {
        "rows.codes": rows.codes.astype(np.int16),
        "rows.numbers": rows.numbers,
        "rows.names": encode_json_array(rows.texts[:, 0].tolist() if vocabulary.has_name else []),
    }


def restore_training_rows(vocabulary: Vocabulary, weights: dict[str, Array]) -> Rows:
    rows = vocabulary.create_unknown_rows(len(weights["rows.codes"]))
    rows.codes[:], rows.numbers[:] = weights["rows.codes"], weights["rows.numbers"]
    if vocabulary.has_name:
        rows.texts[:, 0] = decode_json_array(weights["rows.names"])
    return rows
