"""The serialisation that all sequence architectures share.

A cell is its column's marker, followed by one value token, or by text tokens and an end token. Training
shuffles the cells, so any subset of them can be the prompt. A partial text stays in the prompt with a gap
token, and what belongs in the gap is written after the column's fill marker:

    START [level] 4 [name] E v i l _ GAP _ K i n g END   ->   [fill name] D r a g o n END
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch

from playsmith.arrays import Array
from playsmith_server.tasks.cards.rows import GAP, UNKNOWN, Rows
from playsmith_server.tasks.cards.vocabulary import Vocabulary

PADDING_TOKEN, START_TOKEN, GAP_TOKEN, _FIRST_MARKER = range(4)

_MAX_NAME_TOKEN_COUNT = 96
_MAX_TEXT_TOKEN_COUNT = 192
_GAP_PROBABILITY = 0.3
# Generation writes free text last, so training mostly does too.
_FREE_TEXT_LAST_PROBABILITY = 0.8


class TextTokenizer(Protocol):
    size: int
    end_id: int

    def encode_text(self, text: str) -> list[int]: ...

    def decode_ids(self, ids: list[int]) -> str: ...

    def list_pieces(self) -> list[str]:
        """Return the text of each id."""


class ByteTokenizer:
    """UTF-8 bytes, so that any word can be read and any word can be coined."""

    size = 256
    end_id = 0

    def encode_text(self, text: str) -> list[int]:
        return list(text.encode())

    def decode_ids(self, ids: list[int]) -> str:
        return bytes(ids).decode(errors="ignore")

    def list_pieces(self) -> list[str]:
        return [bytes([index]).decode(errors="replace") for index in range(self.size)]


class Cell(NamedTuple):
    tokens: list[int]
    # Whether training predicts the tokens after the marker.
    is_predicted: bool = True


class Serializer:
    """Numbers tokens in three ranges: markers, then values, then text."""

    def __init__(self, vocabulary: Vocabulary, tokenizer: TextTokenizer, max_length: int) -> None:
        self.vocabulary = vocabulary
        self.tokenizer = tokenizer
        value_column_count, text_column_count = len(vocabulary.value_columns), len(vocabulary.text_columns)
        self._first_text_marker = _FIRST_MARKER + value_column_count
        self.first_value_token = self._first_text_marker + 2 * text_column_count
        self.first_text_token = self.first_value_token + vocabulary.value_count
        # Every text column may be in the prompt while a gap of the same length is written.
        self._token_limit = (max_length - 2 * value_column_count - 1) // (text_column_count + 1) - 2

    def list_marker_names(self) -> list[str]:
        names = [column.name for column in self.vocabulary.value_columns]
        return ["", "card", "...", *names, *(name for name in self.vocabulary.text_columns for _ in range(2))]

    def is_name_column(self, column: int) -> bool:
        return column == 0 and self.vocabulary.has_name

    def get_max_token_count(self, column: int) -> int:
        return min(
            self._token_limit,
            _MAX_NAME_TOKEN_COUNT if self.is_name_column(column) else _MAX_TEXT_TOKEN_COUNT,
        )

    def get_value_marker(self, column: int) -> int:
        return _FIRST_MARKER + column

    def get_text_marker(self, column: int, is_fill: bool = False) -> int:
        return self._first_text_marker + 2 * column + is_fill

    def encode_prompt(self, rows: Rows, row: int) -> list[int]:
        cells = self._encode_values(rows, row) + [
            self._encode_text(column, text)
            for column, text in enumerate(rows.texts[row])
            if text not in (None, GAP)
        ]
        return [START_TOKEN, *(token for cell in cells for token in cell.tokens)]

    def draw_training_cells(self, rows: Rows, row: int, random: np.random.Generator) -> list[Cell]:
        """Return a row's cells in a random order, with a random part of some texts moved to a fill."""
        keyed_cells = [(random.random(), cell) for cell in self._encode_values(rows, row)]
        for column, text in enumerate(rows.texts[row]):
            is_name = self.is_name_column(column)
            key = random.random() + (not is_name and random.random() < _FREE_TEXT_LAST_PROBABILITY)
            if text and random.random() < _GAP_PROBABILITY:
                start, end = _draw_span(text, random)
                keyed_cells.append((key, self._encode_text(column, text[:start] + GAP + text[end:])))
                keyed_cells.append((key + 1, self._encode_text(column, text[start:end], is_fill=True)))
            elif text or not is_name:
                keyed_cells.append((key, self._encode_text(column, text)))
        return [cell for _, cell in sorted(keyed_cells, key=lambda item: item[0])]

    def _encode_values(self, rows: Rows, row: int) -> list[Cell]:
        tokens = (rows.codes[row] + self.vocabulary.offsets + self.first_value_token).tolist()
        return [
            Cell([self.get_value_marker(column), token])
            for column, token in enumerate(tokens)
            if rows.codes[row, column] != UNKNOWN
        ]

    def _encode_text(self, column: int, text: str, is_fill: bool = False) -> Cell:
        tokens = []
        for part in text.split(GAP):
            tokens += [
                *(self.first_text_token + index for index in self.tokenizer.encode_text(part)),
                GAP_TOKEN,
            ]
        tokens[-1] = self.first_text_token + self.tokenizer.end_id
        marker = self.get_text_marker(column, is_fill)
        return Cell([marker, *tokens[: self.get_max_token_count(column)]], GAP not in text)


def pad_sequences(sequences: Sequence[list[int]], at_start: bool, device: str) -> torch.Tensor:
    padded: Array = np.full((len(sequences), max(map(len, sequences))), PADDING_TOKEN)
    for row, sequence in zip(padded, sequences, strict=True):
        start = len(row) - len(sequence) if at_start else 0
        row[start : start + len(sequence)] = sequence
    return torch.from_numpy(padded).to(device)


def _draw_span(text: str, random: np.random.Generator) -> tuple[int, int]:
    """Return a word, the words from one to the end, or any characters."""
    words = list(re.finditer(r"\S+", text))
    word = words[random.integers(len(words))]
    kind = random.random()
    if kind < 0.8 and len(words) > 1:
        return word.start(), word.end() if kind < 0.55 or word is words[0] else len(text)
    middle = int(random.integers(word.start(), word.end()))
    return (middle, word.end()) if random.random() < 0.5 else (word.start(), middle + 1)
