"""An ensemble of retrieval networks, with the name generator."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from playsmith.arrays import Array
from playsmith_server.tasks.cards.retrieval.name_generator import NameGenerator
from playsmith_server.tasks.cards.retrieval.name_index import NameContext, NameIndex
from playsmith_server.tasks.cards.retrieval.network import Batch, RetrievalNetwork
from playsmith_server.tasks.cards.rows import GAP, Rows
from playsmith_server.tasks.cards.value_table import ValueStatistics, export_parameters, restore_parameters
from playsmith_server.tasks.cards.vocabulary import Vocabulary

_BATCH_SIZE = 512
_MIN_DIVIDED_ROW_COUNT = 100


class RetrievalPredictor:
    def __init__(self, vocabulary: Vocabulary, rows: Rows, width: int, network_count: int) -> None:
        self.width = width
        self._vocabulary = vocabulary
        self._rows = rows
        statistics = ValueStatistics(vocabulary, rows)
        self.networks = torch.nn.ModuleList(RetrievalNetwork(statistics, width) for _ in range(network_count))
        self.networks.eval()
        # A request predicts each of its columns for the same names.
        self._recent_names: dict[str | None, int] = {}
        self._recent_context = NameContext.create_empty(0, vocabulary.value_count)

    @classmethod
    def load(
        cls, vocabulary: Vocabulary, rows: Rows, config: dict[str, Any], weights: dict[str, Array]
    ) -> "RetrievalPredictor":
        predictor = cls(vocabulary, rows, config["width"], config["network_count"])
        restore_parameters(predictor.networks, weights)
        return predictor

    def export_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"width": self.width, "network_count": len(self.networks)}, export_parameters(self.networks)

    @cached_property
    def _name_index(self) -> NameIndex:
        return NameIndex(self._vocabulary, self._rows)

    @cached_property
    def _name_generator(self) -> NameGenerator:
        return NameGenerator(self._vocabulary, self._rows)

    def query_names(self, rows: Rows) -> NameContext:
        names = rows.texts[:, 0].tolist() if self._vocabulary.has_name else []
        if all(name in (None, "", GAP) for name in names):
            return NameContext.create_empty(len(rows), self._vocabulary.value_count)
        if not self._recent_names.keys() >= set(names):
            recent_names = {name: index for index, name in enumerate(dict.fromkeys(names))}
            self._recent_context = self._name_index.query_names(list(recent_names))
            self._recent_names = recent_names
        return self._recent_context.select(np.array([self._recent_names[name] for name in names]))

    def create_batch(self, codes: Array, target_columns: Array, context: NameContext) -> Batch:
        arrays = (codes, target_columns, self._rows.codes[context.neighbors], context.similarities)
        return Batch(*map(torch.from_numpy, arrays), torch.from_numpy(context.evidence).float())  # type: ignore[call-arg]

    @torch.inference_mode()
    def predict_logits(self, rows: Rows, column: int, is_sampling: bool) -> Array:
        context, networks = self.query_names(rows), list(self.networks)
        value_count = len(self._vocabulary.value_columns[column])
        # The ensemble is a mixture, so a large sample divided among the networks has its distribution.
        is_divided = is_sampling and len(rows) >= _MIN_DIVIDED_ROW_COUNT
        groups = [[network] for network in networks] if is_divided else [networks]
        results = np.empty((len(rows), value_count), np.float32)
        for offset, group in enumerate(groups):
            for start in range(offset, len(rows), _BATCH_SIZE * len(groups)):
                part = slice(start, start + _BATCH_SIZE * len(groups), len(groups))
                codes = rows.codes[part]
                batch = self.create_batch(codes, np.full(len(codes), column), context.select(part))
                logits = torch.stack([network(batch)[:, :value_count] for network in group])
                results[part] = logits.log_softmax(2).logsumexp(0).numpy()
        return results

    def sample_texts(
        self, rows: Rows, column: int, temperature: float, random: np.random.Generator
    ) -> list[str]:
        return self._name_generator.sample_fills(rows, temperature, random)
