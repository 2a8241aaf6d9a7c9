"""Coins names with a variable-order character model that favours the names of cards with similar values.

The positions in the training names are sorted by the characters before them. So the positions that follow any
context are one range of that order, and a step is a binary search and a random choice within the range.
"""

import re

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.cards.rows import GAP, UNKNOWN, Rows
from playsmith_server.tasks.cards.vocabulary import Vocabulary

_MAX_ORDER = 6
_CANDIDATE_COUNT = 8
# After a space, the probability of going on with any word instead of one that has followed the last word.
_NEW_WORD_PROBABILITY = 0.4
# A context must occur `temperature` to this power times. Higher counts mean shorter contexts and newer words.
_COUNT_EXPONENT = 6
_MAX_VALUE_AFFINITY = 3.0
# The symbol that ends a name, and that pads a context before the name's start.
_END = 0


class NameGenerator:
    def __init__(self, vocabulary: Vocabulary, rows: Rows) -> None:
        self._offsets = vocabulary.offsets
        rows = rows.select(rows.texts[:, 0] != "")
        names = [" ".join(name.split()) for name in rows.texts[:, 0]]
        self._min_length, max_length = np.quantile([len(name) for name in names], [0.02, 0.98])
        self._max_length = max(12, int(1.2 * max_length))
        # Where names are in title case, a lower-case word such as "of" cannot end one.
        is_title_case = np.mean([name.rpartition(" ")[2][:1].islower() for name in names]) < 0.1
        lower_case_patterns = r"| [a-z]+$| [a-z]+ (?:of|and) " if is_title_case else ""
        self._malformed = re.compile(r"[-,:&]$|(?i:\b(\w{3,})\b.* \1\b)" + lower_case_patterns)
        self._index_positions(names)

        self._codes = rows.codes.astype(np.int16)
        self._value_counts = vocabulary.count_values(rows)
        rarities = np.log(len(rows) / np.maximum(self._value_counts, 1))
        self._affinities = np.minimum(rarities, _MAX_VALUE_AFFINITY).astype(np.float32)
        self._rows_by_value = np.argsort((rows.codes + self._offsets).ravel(), kind="stable") // len(
            self._offsets
        )

    def _index_positions(self, names: list[str]) -> None:
        code_points = np.frombuffer("".join(name + "\0" for name in names).encode("utf-32-le"), np.uint32)
        self._alphabet, symbols = np.unique(code_points, return_inverse=True)
        self._symbols = {chr(point): symbol for symbol, point in enumerate(self._alphabet.tolist())}
        self._symbol_bits = len(self._alphabet).bit_length()
        self._order = min(_MAX_ORDER, 62 // self._symbol_bits)
        lengths = np.array([len(name) + 1 for name in names])
        starts, owners = lengths.cumsum() - lengths, np.arange(len(names)).repeat(lengths)
        offsets = np.arange(len(symbols)) - starts[owners]
        contexts = self._pack_contexts(
            [np.roll(symbols, distance) * (offsets >= distance) for distance in range(1, self._order + 1)]
        )
        order = np.argsort(contexts, kind="stable")
        ranks = np.argsort(order)
        self._contexts, self._next_symbols, self._owners = contexts[order], symbols[order], owners[order]
        self._successors, self._start_positions = np.roll(ranks, -1)[order], ranks[starts]

    def _pack_contexts(self, symbols_by_distance: list[Array]) -> Array:
        """Return integers that have the latest symbol in their highest bits."""
        contexts = np.zeros(len(symbols_by_distance[0]), np.int64)
        for symbols in symbols_by_distance:
            contexts = (contexts << self._symbol_bits) | symbols
        return contexts

    def _encode_character(self, character: str) -> int:
        """Return the symbol after the last one for a character that no name has."""
        return self._symbols.get(character or "\0", len(self._alphabet))

    def sample_fills(self, rows: Rows, temperature: float, random: np.random.Generator) -> list[str]:
        """Return a text for the first gap of each row's name, or "" where the result is malformed."""
        prefixes, _, suffixes = zip(*(text.partition(GAP) for text in rows.texts[:, 0]), strict=True)
        symbols_by_prefix = {
            prefix: list(map(self._encode_character, prefix[::-1].ljust(self._order, "\0")[: self._order]))
            for prefix in set(prefixes)
        }
        contexts = self._pack_contexts(list(np.array([symbols_by_prefix[prefix] for prefix in prefixes]).T))
        # A gap with text after it is one word, or a few letters if that text is the end of a word.
        stop_symbols = np.array([self._encode_character(suffix[:1]) for suffix in suffixes])
        is_inner, space = np.array(list(map(bool, suffixes))), self._encode_character(" ")
        is_word_start = np.array([suffix[:1].islower() for suffix in suffixes])
        max_lengths = np.where(is_word_start, random.integers(3, 7, len(rows)), self._max_length + 1)
        codes = rows.codes.astype(np.int16)
        affinities = np.where(codes == UNKNOWN, 0, self._affinities[rows.codes + self._offsets])
        min_count = min(round(max(temperature, 1) ** _COUNT_EXPONENT), len(self._contexts))

        output = np.full((len(rows), self._max_length + 1), _END)
        active = np.arange(len(rows))
        positions = self._start_positions[self._draw_similar_rows(codes, affinities, random)]
        for step in range(self._max_length + 1):
            candidates, is_full_match = self._draw_candidates(contexts, min_count, random)
            # The name that has been followed so far competes with the others that have its context.
            is_followed = is_full_match & (self._contexts[positions] == contexts)
            candidates[is_followed, 0] = positions[is_followed]
            choices = self._choose_similar(
                self._owners[candidates], codes[active], affinities[active], random
            )
            chosen = candidates[np.arange(len(active)), choices]
            next_symbols = self._next_symbols[chosen]
            is_stop = is_inner[active] & ((next_symbols == space) | (next_symbols == stop_symbols[active]))
            is_continued = (next_symbols != _END) & ~(is_stop & (step > 0)) & (step < max_lengths[active])
            active, positions = active[is_continued], self._successors[chosen[is_continued]]
            if not len(active):
                break
            output[active, step], contexts = next_symbols[is_continued], self._contexts[positions]
        output[active] = _END
        fills = self._alphabet[output].view(f"U{output.shape[1]}")[:, 0].tolist()
        min_lengths = np.where(rows.texts[:, 0] == GAP, self._min_length, 0)
        return [
            fill if len(fill) >= min_length and self._is_well_formed(prefix[-1:] + fill) else ""
            for prefix, fill, min_length in zip(prefixes, fills, min_lengths, strict=True)
        ]

    def _draw_candidates(
        self, contexts: Array, min_count: int, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """Draw positions that follow the longest frequent suffix of each context. Flag the whole contexts."""
        is_after_space = contexts >> (self._symbol_bits * (self._order - 1)) == self._encode_character(" ")
        orders = np.where(
            is_after_space & (random.random(len(contexts)) < _NEW_WORD_PROBABILITY), 1, self._order
        )
        starts, counts = np.zeros((2, len(contexts)), int)
        pending = np.arange(len(contexts))
        while len(pending):
            ignored_bits = (1 << (self._symbol_bits * (self._order - orders[pending]))) - 1
            starts[pending] = self._contexts.searchsorted(contexts[pending] & ~ignored_bits)
            counts[pending] = (
                self._contexts.searchsorted(contexts[pending] | ignored_bits, "right") - starts[pending]
            )
            pending = pending[counts[pending] < min_count]
            orders[pending] -= 1
        offsets = random.random((len(contexts), _CANDIDATE_COUNT)) * counts[:, None]
        return starts[:, None] + offsets.astype(int), orders == self._order

    def _draw_similar_rows(self, codes: Array, affinities: Array, random: np.random.Generator) -> Array:
        """Choose among training rows that share one of a row's values, however rare that value is."""
        shape = (len(codes), 4 * _CANDIDATE_COUNT)
        values = np.take_along_axis(codes + self._offsets, random.integers(codes.shape[1], size=shape), 1)
        starts = self._value_counts.cumsum() - self._value_counts
        indices = starts[values] + (random.random(shape) * self._value_counts[values]).astype(int)
        candidates = self._rows_by_value.take(indices, mode="clip")
        return candidates[np.arange(len(codes)), self._choose_similar(candidates, codes, affinities, random)]

    def _choose_similar(
        self, candidate_rows: Array, codes: Array, affinities: Array, random: np.random.Generator
    ) -> Array:
        is_shared = self._codes[candidate_rows] == codes[:, None]
        scores = np.einsum("rkc,rc->rk", is_shared, affinities)
        return (scores + random.gumbel(size=scores.shape)).argmax(1)

    def _is_well_formed(self, text: str) -> bool:
        is_balanced = text.count('"') % 2 == 0 and all(
            text.count(a) == text.count(b) for a, b in ("()", "[]")
        )
        return is_balanced and not self._malformed.search(text)
