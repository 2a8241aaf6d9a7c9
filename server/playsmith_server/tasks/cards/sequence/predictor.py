"""Predicts values and writes text with a sequence network."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith_server.devices import select_device
from playsmith_server.tasks.cards.model import decode_json_array, encode_json_array
from playsmith_server.tasks.cards.rows import GAP, Rows
from playsmith_server.tasks.cards.sequence.gpt import GptNetwork
from playsmith_server.tasks.cards.sequence.network import SequenceNetwork
from playsmith_server.tasks.cards.sequence.pretrained import LanguageModel, build_language_model
from playsmith_server.tasks.cards.sequence.recurrent import LstmNetwork, Seq2SeqNetwork
from playsmith_server.tasks.cards.sequence.serialization import ByteTokenizer, Serializer, pad_sequences
from playsmith_server.tasks.cards.sequence.transformer import TransformerNetwork
from playsmith_server.tasks.cards.value_table import ValueStatistics, export_parameters, restore_parameters
from playsmith_server.tasks.cards.vocabulary import Vocabulary

_BYTE_NETWORKS: dict[str, Any] = {
    "lstm": LstmNetwork,
    "seq2seq": Seq2SeqNetwork,
    "transformer": TransformerNetwork,
}
_MAX_BYTE_SEQUENCE_LENGTH = 1024
_TEXT_TEMPERATURE = 0.8
_TEXT_CANDIDATE_COUNT = 40
_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class SequencePredictor:
    def __init__(
        self, architecture: str, vocabulary: Vocabulary, rows: Rows, source: int | LanguageModel
    ) -> None:
        """`source` is the pretrained model for "gpt", and the network's width for the others."""
        self.source = source
        self.device = select_device()
        statistics = ValueStatistics(vocabulary, rows)
        self.network: SequenceNetwork
        if isinstance(source, LanguageModel):
            max_length = source.network.config.max_position_embeddings
            self.serializer = Serializer(vocabulary, source.tokenizer, max_length)
            if self.serializer.get_max_token_count(0) < 8:
                raise InvalidInputError(
                    f"These columns do not fit in {max_length} tokens. Select fewer with --columns."
                )
            self.network = GptNetwork(self.serializer, statistics, source)
        else:
            self.serializer = Serializer(vocabulary, ByteTokenizer(), _MAX_BYTE_SEQUENCE_LENGTH)
            self.network = _BYTE_NETWORKS[architecture](self.serializer, statistics, source)
        self.network.to(self.device).eval()
        self._batch_size = 32 if isinstance(source, LanguageModel) else 256

    @classmethod
    def load(
        cls,
        architecture: str,
        vocabulary: Vocabulary,
        rows: Rows,
        config: dict[str, Any],
        weights: dict[str, Array],
    ) -> "SequencePredictor":
        if architecture == "gpt":
            pretrained_weights = {
                name.removeprefix("language_model."): torch.from_numpy(array).float()
                for name, array in weights.items()
                if name.startswith("language_model.")
            }
            source = build_language_model(config, decode_json_array(weights["tokenizer"]), pretrained_weights)
        else:
            source = config["width"]
        predictor = cls(architecture, vocabulary, rows, source)
        restore_parameters(predictor.network, weights)
        return predictor

    def export_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        weights = export_parameters(self.network)
        if isinstance(self.source, LanguageModel):
            return self.source.config, weights | {
                "tokenizer": encode_json_array(self.source.tokenizer.definition)
            }
        return {"width": self.source}, weights

    def _iterate_batches(self, rows: Rows, markers: Array) -> Iterator[tuple[Array, torch.Tensor, Any]]:
        """Yield batches of similar prompt lengths: row indices, and the outputs and state after `markers`."""
        prompts = [self.serializer.encode_prompt(rows, row) for row in range(len(rows))]
        order = np.argsort([len(prompt) for prompt in prompts], kind="stable")
        for start in range(0, len(rows), self._batch_size):
            indices = order[start : start + self._batch_size]
            tokens = pad_sequences([prompts[index] for index in indices], at_start=True, device=self.device)
            marker_tokens = torch.from_numpy(markers[indices, None]).to(self.device)
            outputs, state = self.network.decode_tokens(marker_tokens, self.network.encode_prompts(tokens))
            yield indices, outputs[:, 0], state

    @torch.inference_mode()
    def predict_logits(self, rows: Rows, column: int, is_sampling: bool) -> Array:
        vocabulary = self.serializer.vocabulary
        logits = np.empty((len(rows), len(vocabulary.value_columns[column])))
        for indices, outputs, _ in self._iterate_batches(
            rows, np.full(len(rows), self.serializer.get_value_marker(column))
        ):
            logits[indices] = (
                self.network.predict_values(outputs)[:, vocabulary.get_value_slice(column)].cpu().numpy()
            )
        return logits

    @cached_property
    def _token_classes(self) -> torch.Tensor:
        """Return three masks of the text tokens: unprintable, with a line break, and blank."""
        classes = [
            (not piece or bool(_CONTROL_CHARACTER.search(piece)), "\n" in piece, not piece.strip())
            for piece in self.serializer.tokenizer.list_pieces()
        ]
        classes[self.serializer.tokenizer.end_id] = (False, False, True)
        return torch.tensor(classes, device=self.device).T

    @torch.inference_mode()
    def sample_texts(
        self, rows: Rows, column: int, temperature: float, random: np.random.Generator
    ) -> list[str]:
        serializer, texts = self.serializer, [""] * len(rows)
        end_id = serializer.tokenizer.end_id
        is_unprintable, has_line_break, is_blank = self._token_classes
        is_name = serializer.is_name_column(column)
        is_banned = is_unprintable | (has_line_break & is_name)
        markers = np.array(
            [serializer.get_text_marker(column, text != GAP) for text in rows.texts[:, column]]
        )
        for indices, outputs, state in self._iterate_batches(rows, markers):
            ids = np.full((len(indices), serializer.get_max_token_count(column) + 1), end_id)
            is_active = np.ones(len(indices), bool)
            for step in range(ids.shape[1] - 1):
                logits = self.network.predict_text(outputs[torch.from_numpy(is_active)])
                logits = logits.masked_fill(is_banned | (is_blank & is_name & (step == 0)), -torch.inf)
                scores, candidates = (part.cpu().numpy() for part in logits.topk(_TEXT_CANDIDATE_COUNT))
                choices = (
                    scores / (_TEXT_TEMPERATURE * temperature) + random.gumbel(size=scores.shape)
                ).argmax(1)
                ids[is_active, step] = candidates[np.arange(len(choices)), choices]
                if not (is_active := ids[:, step] != end_id).any():
                    break
                tokens = torch.from_numpy(ids[:, step, None] + serializer.first_text_token).to(self.device)
                outputs, state = self.network.decode_tokens(tokens, state)
                outputs = outputs[:, 0]
            for index, row_ids, is_cut_off in zip(indices, ids.tolist(), is_active, strict=True):
                text = serializer.tokenizer.decode_ids(row_ids[: row_ids.index(end_id)]).strip()
                # A text that reached the token limit ends at its last full sentence.
                texts[index] = (text[: text.rfind(".") + 1] or text) if is_cut_off else text
        return texts
