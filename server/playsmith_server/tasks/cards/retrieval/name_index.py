"""What the training cards with similar names say about a card's values.

Cards with exactly the queried name are always left out. So a training card is treated like a new one, both
in training and when it is checked for outliers.
"""

import itertools
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from playsmith.arrays import Array
from playsmith.cards.cells import normalize_key
from playsmith_server.tasks.cards.rows import GAP, Rows
from playsmith_server.tasks.cards.vocabulary import Vocabulary

NEIGHBOR_COUNT = 32
SIMILARITY_FEATURE_COUNT = 7
# One for character n-grams, and one for words.
EVIDENCE_CHANNEL_COUNT = 2

_HASH_BITS = 20
# Commoner features are left to the evidence, which keeps the search linear in the size of the table.
_MAX_SEARCHED_FREQUENCY = 400
_AFFIX_LENGTH = 24
_EVIDENCE_SMOOTHING = 3
_BATCH_SIZE = 2048


@dataclass(frozen=True)
class NameContext:
    # [row, neighbour]: indices of training rows, most similar first.
    neighbors: Array
    # [row, neighbour, feature]. The first feature is the similarity, which is 0 for padding.
    similarities: Array
    # [row, channel, value]: how much more often than usual names with the same features have each value.
    evidence: Array

    @classmethod
    def create_empty(cls, row_count: int, value_count: int, neighbor_count: int = 0) -> "NameContext":
        return cls(
            np.zeros((row_count, neighbor_count), np.int32),
            np.zeros((row_count, neighbor_count, SIMILARITY_FEATURE_COUNT), np.float32),
            np.zeros((row_count, EVIDENCE_CHANNEL_COUNT, value_count), np.float16),
        )

    def select(self, indices: Array | slice) -> "NameContext":
        return NameContext(self.neighbors[indices], self.similarities[indices], self.evidence[indices])


class NameIndex:
    def __init__(self, vocabulary: Vocabulary, rows: Rows) -> None:
        names = [normalize_key(name) for name in rows.texts[:, 0]]
        self._name_ids = {name: index for index, name in enumerate(dict.fromkeys(names))}
        self._row_name_ids = np.array([self._name_ids[name] for name in names])
        self._affixes = _encode_affixes(names)
        row_indices = np.arange(len(rows))
        values = _create_indicators(
            row_indices.repeat(rows.codes.shape[1]),
            (rows.codes + vocabulary.offsets).ravel(),
            (len(rows), vocabulary.value_count),
        )
        self._value_shares = values.sum(0) / len(rows)
        # The extra, empty row stands for every name that is not a training name.
        rows_by_name = _create_indicators(
            self._row_name_ids, row_indices, (len(self._name_ids) + 1, len(rows))
        )
        self._name_value_counts, self._name_row_counts = rows_by_name @ values, rows_by_name.sum(1)

        features = _extract_features(names)
        self._frequencies = [matrix.sum(0) for matrix in features]
        self._feature_value_counts = [matrix.T.tocsr() @ values for matrix in features]
        weighted = self._weigh_features(features)
        self._weighted_words = weighted[1]
        self._postings = self._select_searched(weighted).T.tocsr()

    def _compute_rarity(self, channel: int, features: Array) -> Array:
        return np.log((len(self._row_name_ids) + 1) / np.maximum(self._frequencies[channel][features], 1))

    def _weigh_features(self, features: list[sparse.csr_array]) -> list[sparse.csr_array]:
        """Return TF-IDF vectors of unit length."""
        weighted = []
        for channel, matrix in enumerate(features):
            matrix = _replace_data(matrix, self._compute_rarity(channel, matrix.indices))
            norms = np.sqrt(matrix.power(2).sum(1)).repeat(np.diff(matrix.indptr))
            weighted.append(_replace_data(matrix, matrix.data / norms))
        return weighted

    def _select_searched(self, weighted: list[sparse.csr_array]) -> sparse.csr_array:
        parts = [
            _replace_data(matrix, matrix.data * (frequencies[matrix.indices] <= _MAX_SEARCHED_FREQUENCY))
            for matrix, frequencies in zip(weighted, self._frequencies, strict=True)
        ]
        searched = sparse.hstack(parts, format="csr") * np.float32(len(parts) ** -0.5)
        searched.eliminate_zeros()
        return searched

    def query_names(self, texts: Sequence[str | None]) -> NameContext:
        """Look up names, which may hold gaps. An unknown name gets no neighbours and no evidence."""
        names = [normalize_key((text or "").replace(GAP, " ")) for text in texts]
        context = NameContext.create_empty(len(names), len(self._value_shares), NEIGHBOR_COUNT)
        for start in range(0, len(names), _BATCH_SIZE):
            batch = names[start : start + _BATCH_SIZE]
            output = context.select(slice(start, start + _BATCH_SIZE))
            name_ids = np.array([self._name_ids.get(name, -1) for name in batch])
            features = _extract_features(batch)
            self._find_neighbors(batch, name_ids, features, output)
            for channel, matrix in enumerate(features):
                output.evidence[:, channel] = self._compute_evidence(channel, matrix, name_ids)
        return context

    def _find_neighbors(
        self, names: list[str], name_ids: Array, features: list[sparse.csr_array], output: NameContext
    ) -> None:
        weighted = self._weigh_features(features)
        scores = self._select_searched(weighted) @ self._postings
        scores.data[self._row_name_ids[scores.indices] == name_ids.repeat(np.diff(scores.indptr))] = 0
        similarities = np.zeros(output.neighbors.shape, np.float32)
        for row, (start, end) in enumerate(itertools.pairwise(scores.indptr.tolist())):
            best = start + np.argsort(-scores.data[start:end], kind="stable")[:NEIGHBOR_COUNT]
            output.neighbors[row, : len(best)] = scores.indices[best]
            similarities[row, : len(best)] = scores.data[best]

        is_equal = _encode_affixes(names)[:, None] == self._affixes[output.neighbors]
        affix_lengths = np.logical_and.accumulate(is_equal, axis=-1).sum(-1)
        query_indices, neighbors = np.arange(len(names)).repeat(NEIGHBOR_COUNT), output.neighbors.ravel()
        shared_words = weighted[1][query_indices] * self._weighted_words[neighbors]
        rarities = _replace_data(shared_words, self._compute_rarity(1, shared_words.indices))
        output.similarities[:] = np.stack(
            [
                similarities,
                np.log(similarities + 0.02) / 2 + 1,
                similarities / (similarities[:, :1] + 1e-6),
                *np.moveaxis(np.log1p(affix_lengths) / 2, -1, 0),
                shared_words.sum(1).reshape(similarities.shape),
                rarities.max(1).toarray().reshape(similarities.shape) / np.log(len(self._row_name_ids) + 1),
            ],
            axis=-1,
        )

    def _compute_evidence(self, channel: int, features: sparse.csr_array, name_ids: Array) -> Array:
        own_counts = self._name_row_counts[name_ids].repeat(np.diff(features.indptr))
        other_counts = self._frequencies[channel][features.indices] - own_counts
        weights = _replace_data(features, (other_counts > 0) / (other_counts + _EVIDENCE_SMOOTHING))
        observed = (weights @ self._feature_value_counts[channel]).toarray()
        observed -= weights.sum(1)[:, None] * self._name_value_counts[name_ids].toarray()
        expected = np.outer(_replace_data(features, weights.data * other_counts).sum(1), self._value_shares)
        feature_counts = _replace_data(features, other_counts > 0).sum(1)
        return (observed - expected) / np.sqrt(feature_counts + 1)[:, None] * (0.5, 1.0)[channel]


def _create_indicators(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    matrix = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)
    matrix.data[:] = 1
    return matrix


def _replace_data(matrix: sparse.csr_array, data: Array) -> sparse.csr_array:
    return sparse.csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def _encode_affixes(names: Sequence[str]) -> Array:
    """Return the code points at both ends of each name, as [name, end, position from that end]."""
    pairs = np.array([(name, name[::-1]) for name in names], f"U{_AFFIX_LENGTH}")
    return pairs.view(np.uint32).reshape(len(names), 2, _AFFIX_LENGTH)


def _extract_features(names: Sequence[str]) -> list[sparse.csr_array]:
    """Return hashed indicators of character 3- to 5-grams, and of words and word pairs."""
    shape = (len(names), 2**_HASH_BITS)
    word_lists = [re.findall(r"\w+", name) for name in names]
    padded = [f" {' '.join(words)} " for words in word_lists]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    owners = np.arange(len(names)).repeat([len(text) for text in padded])
    multiplier = np.uint64(0x9E3779B97F4A7C15)
    hashes, rows, columns = characters * multiplier, [], []
    for extra_length in range(1, 5):
        hashes = (hashes[:-1] + characters[extra_length:]) * multiplier
        if extra_length >= 2:
            is_within_name = owners[:-extra_length] == owners[extra_length:]
            rows.append(owners[extra_length:][is_within_name])
            columns.append((hashes[is_within_name] >> np.uint64(64 - _HASH_BITS)).astype(np.int32))

    term_lists = [
        [*words, *map(" ".join, itertools.pairwise(["^", *words, "$"]))] if words else []
        for words in word_lists
    ]
    term_hashes = np.array([zlib.crc32(term.encode()) for terms in term_lists for term in terms], np.int64)
    term_rows = np.arange(len(names)).repeat([len(terms) for terms in term_lists])
    return [
        _create_indicators(np.concatenate(rows), np.concatenate(columns), shape),
        _create_indicators(term_rows, term_hashes % shape[1], shape),
    ]
