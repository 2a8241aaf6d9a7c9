"""The constrained decoder that all architectures share.

It writes only the cells that it is asked for, one column at a time and conditioned on every known cell. So
given cells cannot change, and a rare condition takes as long as a common one.
"""

import numpy as np

from playsmith.arrays import Array
from playsmith.cards.cells import normalize_key
from playsmith_server.tasks.cards.model import CardModel
from playsmith_server.tasks.cards.rows import GAP, Rows

_MAX_VALUE_ATTEMPTS = 12
_MAX_NAME_ATTEMPTS = 40
# After this many attempts, a name may equal another generated one. It never equals a training name.
_MAX_DISTINCT_NAME_ATTEMPTS = 12
_NAME_TEMPERATURE_GROWTH = 1.06
# Where at least this share of the training rows is distinct, a generated row that equals one is a copy.
_MIN_DISTINCT_SHARE = 0.9
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Decoder:
    def __init__(
        self, model: CardModel, seed: int = 0, temperature: float = 1.0, is_strict: bool = True
    ) -> None:
        self._model = model
        self._random = np.random.default_rng(seed)
        self._temperature = temperature
        self._is_strict = is_strict
        self._generated_names: set[str] = set()

    def predict_values(self, rows: Rows, column: int) -> tuple[Array, Array]:
        """Return the [row, value] log-probabilities and numbers of an unknown column's values.

        Rows in which the rules allow no value have only -inf.
        """
        scores, numbers, contexts = self._predict_contexts(rows, column, is_sampling=False)
        return scores[contexts], numbers[contexts]

    def _predict_contexts(self, rows: Rows, column: int, is_sampling: bool) -> tuple[Array, Array, Array]:
        """Return `predict_values` of the distinct rows, and each row's index among those."""
        first_indices, contexts = rows.find_distinct()
        distinct_rows = rows.select(first_indices)
        logits = self._model.predictor.predict_logits(distinct_rows, column, is_sampling)
        offsets, numbers = self._model.rules.score_values(distinct_rows, column, self._is_strict)
        return _normalize_logits(logits + offsets), numbers, contexts

    def sample_values(self, rows: Rows, is_target: Array) -> tuple[Rows, Array]:
        """Sample the cells that `is_target` marks. Return the rows and their log-probabilities.

        A row that cannot be completed within the rules has the log-probability -inf.
        """
        model = self._model
        avoids_copies = len(model.training_combinations) >= _MIN_DISTINCT_SHARE * len(model.training_rows)
        pending = np.arange(len(rows))
        results, log_probabilities = rows.select(pending), np.full(len(rows), -np.inf)
        for _ in range(_MAX_VALUE_ATTEMPTS):
            samples = rows.select(pending)
            scores = self._sample_once(samples, is_target[pending])
            is_valid = np.isfinite(scores)
            results.assign(pending[is_valid], samples.select(is_valid))
            log_probabilities[pending[is_valid]] = scores[is_valid]
            if avoids_copies:
                is_valid &= ~(is_target[pending].all(1) & model.find_seen_rows(samples))
            if not len(pending := pending[~is_valid]):
                break
        return results, log_probabilities

    def _sample_once(self, rows: Rows, is_target: Array) -> Array:
        log_probabilities = np.zeros(len(rows))
        for column in self._model.rules.column_order:
            if len(indices := np.flatnonzero(is_target[:, column])):
                scores, numbers, contexts = self._predict_contexts(
                    rows.select(indices), column, is_sampling=True
                )
                tempered = scores if self._temperature == 1 else _normalize_logits(scores / self._temperature)
                cumulative = np.exp(tempered).cumsum(1)[contexts]
                thresholds = self._draw_stratified(contexts) * cumulative[:, -1]
                choices = (contexts, (cumulative > thresholds[:, None]).argmax(1))
                rows.codes[indices, column], rows.numbers[indices, column] = choices[1], numbers[choices]
                log_probabilities[indices] += scores[choices]
        return log_probabilities

    def _draw_stratified(self, contexts: Array) -> Array:
        """Draw a uniform number for each row, evenly spread over the rows that share a context.

        Each row's distribution is unchanged, but a set of rows has closer to the expected mix of values.
        """
        order = np.lexsort((self._random.random(len(contexts)), contexts))
        uniform = np.empty(len(contexts))
        uniform[order] = self._random.random() + _GOLDEN_RATIO * np.arange(len(contexts))
        return uniform % 1

    def search_values(self, rows: Rows, is_target: Array, beam_width: int) -> tuple[Rows, Array, Array]:
        """Find each row's likeliest completions by beam search.

        Return them, their log-probabilities and the index of the row that each completes, best first.
        """
        owners, log_probabilities = np.arange(len(rows)), np.zeros(len(rows))
        beams = rows.select(owners)
        for column in self._model.rules.column_order:
            is_active = is_target[owners, column]
            if not len(active := np.flatnonzero(is_active)):
                continue
            scores, numbers = self.predict_values(beams.select(active), column)
            best_codes = np.argsort(-scores, axis=1, kind="stable")[:, :beam_width]
            choices = (np.repeat(np.arange(len(active)), best_codes.shape[1]), best_codes.ravel())
            parents = np.concatenate([active[choices[0]], np.flatnonzero(~is_active)])
            beams, owners, log_probabilities = (
                beams.select(parents),
                owners[parents],
                log_probabilities[parents],
            )
            extended = slice(best_codes.size)
            beams.codes[extended, column], beams.numbers[extended, column] = choices[1], numbers[choices]
            log_probabilities[extended] += scores[choices]

            order = np.lexsort((-log_probabilities, owners))
            ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
            kept = order[(ranks < beam_width) & np.isfinite(log_probabilities[order])]
            beams, owners, log_probabilities = beams.select(kept), owners[kept], log_probabilities[kept]
        return beams, log_probabilities, owners

    def fill_texts(self, rows: Rows) -> None:
        """Fill every gap. A row for which no new name was found keeps the gaps of its name."""
        for column in range(rows.texts.shape[1]):
            pending = np.flatnonzero([GAP in (text or "") for text in rows.texts[:, column]])
            if column == 0 and self._model.vocabulary.has_name:
                self._fill_names(rows, pending)
            else:
                rows.texts[pending, column] = self._fill_gaps(rows.select(pending), column, self._temperature)

    def _fill_names(self, rows: Rows, pending: Array) -> None:
        for attempt in range(_MAX_NAME_ATTEMPTS):
            temperature = self._temperature * _NAME_TEMPERATURE_GROWTH**attempt
            names = self._fill_gaps(rows.select(pending), 0, temperature, allows_empty=False)
            is_rejected = np.ones(len(pending), bool)
            for index, name in enumerate(names):
                key = normalize_key(name)
                is_repeated = attempt < _MAX_DISTINCT_NAME_ATTEMPTS and key in self._generated_names
                if key and key not in self._model.training_names and not is_repeated:
                    self._generated_names.add(key)
                    rows.texts[pending[index], 0], is_rejected[index] = name, False
            if not len(pending := pending[is_rejected]):
                break

    def _fill_gaps(self, rows: Rows, column: int, temperature: float, allows_empty: bool = True) -> list[str]:
        texts = rows.texts[:, column]
        while len(indices := np.flatnonzero([GAP in text for text in texts])):
            fills = self._model.predictor.sample_texts(
                rows.select(indices), column, temperature, self._random
            )
            for index, fill in zip(indices, fills, strict=True):
                texts[index] = texts[index].replace(GAP, fill, 1) if fill or allows_empty else ""
        return texts.tolist()


def _normalize_logits(logits: Array) -> Array:
    shifted = logits - np.nan_to_num(logits.max(1, keepdims=True), neginf=0)
    return shifted - np.log(np.maximum(np.exp(shifted).sum(1, keepdims=True), 1))
