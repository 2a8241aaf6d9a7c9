"""Predicts one cell from any subset of the others, and from the cards with similar names."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from playsmith.arrays import Array
from playsmith_server.tasks.cards.retrieval.name_index import EVIDENCE_CHANNEL_COUNT, SIMILARITY_FEATURE_COUNT
from playsmith_server.tasks.cards.rows import UNKNOWN
from playsmith_server.tasks.cards.value_table import ValueStatistics, ValueTable, register_constants

# Each attention head weighs the neighbours, which then vote for their own value of the target column.
_DIRECT_HEAD_COUNT = 4
# Further heads vote by analogy with the target's partner, the number column on the most similar scale:
# for the value that gives the neighbour's sum of the two, for its difference, and for its partner's value.
_ANALOGY_HEAD_COUNT = 3
_HEAD_COUNT = _DIRECT_HEAD_COUNT + _ANALOGY_HEAD_COUNT
_ATTENTION_WIDTH = 32
_VOTE_WIDTH = 16
# The attention score of voting for nothing.
_ABSTENTION_SCORE = 2.0


class Batch(NamedTuple):
    # [row, column]. The target column is UNKNOWN.
    codes: Tensor
    # [row]
    target_columns: Tensor
    # [row, neighbour, column]
    neighbor_codes: Tensor
    # As in NameContext.
    similarities: Tensor
    evidence: Tensor


class RetrievalNetwork(nn.Module):
    offsets: Tensor
    frequencies: Tensor
    numbers: Tensor
    positions: Tensor
    partners: Tensor
    # [column, code], padded to the longest column.
    value_indices: Tensor
    is_padding: Tensor
    sorted_numbers: Tensor

    def __init__(self, statistics: ValueStatistics, width: int) -> None:
        super().__init__()
        self._register_statistics(statistics)
        column_count, value_count = statistics.column_count, len(statistics.columns)
        self.inputs = ValueTable(statistics, width, 0.1)
        self.target_embedding = nn.Parameter(0.3 * torch.randn(column_count, width))
        self.evidence_by_value = nn.Parameter(torch.randn(value_count, width) / (3 * value_count) ** 0.5)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, width),
                nn.GELU(),
                nn.Dropout(0.1),
                nn.Linear(width, width),
            )
            for _ in range(2)
        )
        self.attention_keys = nn.Linear(SIMILARITY_FEATURE_COUNT + 2 * column_count + 3, _ATTENTION_WIDTH)
        self.attention_query = nn.Linear(width, _ATTENTION_WIDTH)
        self.attention_heads = nn.Parameter(0.2 * torch.randn(column_count, _HEAD_COUNT, _ATTENTION_WIDTH))
        self.similarity_weights = nn.Parameter(torch.full((column_count, _HEAD_COUNT, 1), 2.0))
        self.vote_values = ValueTable(statistics, _VOTE_WIDTH, 0.3)
        self.vote_projection = nn.Linear(_DIRECT_HEAD_COUNT * _VOTE_WIDTH + _HEAD_COUNT, width)
        self.output_norm = nn.LayerNorm(width)
        self.outputs = ValueTable(statistics, width, 0.0)
        self.bias_by_value = nn.Parameter(torch.zeros(value_count))
        gate_count = 2 * _HEAD_COUNT + EVIDENCE_CHANNEL_COUNT + 1
        self.gates = nn.Linear(width, gate_count)
        self.gates.weight.data *= 0.1
        self.target_gates = nn.Parameter(torch.zeros(column_count, gate_count))

    def _register_statistics(self, statistics: ValueStatistics) -> None:
        sizes = np.bincount(statistics.columns)
        offsets, codes = sizes.cumsum() - sizes, np.arange(sizes.max())
        is_padding = codes >= sizes[:, None]
        value_indices = np.where(is_padding, 0, offsets[:, None] + codes)
        has_numbers = np.isfinite(statistics.numbers[offsets])[statistics.columns]
        register_constants(
            self,
            offsets=offsets,
            frequencies=statistics.frequencies,
            numbers=statistics.numbers,
            # A blank is far from every number. Categories have no distance.
            positions=np.where(has_numbers, np.nan_to_num(statistics.quantiles, nan=-1), np.nan),
            partners=_find_partners(statistics),
            value_indices=value_indices,
            is_padding=is_padding,
            sorted_numbers=np.where(
                is_padding, np.inf, np.nan_to_num(statistics.numbers, nan=np.inf)[value_indices]
            ),
        )

    def forward(self, batch: Batch) -> Tensor:
        """Return [row, code] logits for each row's target column, padded to the longest column."""
        targets, is_known = batch.target_columns, batch.codes != UNKNOWN
        values = batch.codes.clamp(min=0) + self.offsets
        hidden = functional.embedding_bag(
            values, self.inputs(), mode="sum", per_sample_weights=is_known.float()
        )
        hidden = hidden + functional.embedding(targets, self.target_embedding)
        has_neighbors = batch.neighbor_codes.shape[1] > 0
        if has_neighbors:
            hidden = (
                hidden
                + functional.dropout(batch.evidence.sum(1), 0.3, self.training) @ self.evidence_by_value
            )
        hidden = hidden + self.blocks[0](hidden)

        candidates = self.value_indices[targets]
        known_numbers = self.numbers[values].masked_fill(~is_known, torch.nan)
        partner_numbers = known_numbers.gather(1, self.partners[targets, None])
        features = [(self.sorted_numbers[targets] == partner_numbers)[:, None].float()]
        if has_neighbors:
            votes, summary = self._collect_votes(batch, hidden, values, partner_numbers)
            hidden = hidden + self.vote_projection(summary)
            features += [
                3 * votes,
                torch.log1p(votes / (self.frequencies[candidates][:, None] + 0.02)) / 2,
                batch.evidence.gather(2, candidates[:, None].expand(-1, EVIDENCE_CHANNEL_COUNT, -1)),
            ]
        else:
            hidden = hidden + self.vote_projection.bias
        hidden = self.output_norm(hidden + self.blocks[1](hidden))

        logits = (hidden @ self.outputs().T + (self.bias_by_value + self.frequencies.log())).gather(
            1, candidates
        )
        gates = self.gates(hidden) + functional.embedding(targets, self.target_gates)
        stacked = torch.cat(features, 1)
        logits = logits + torch.bmm(gates[:, None, : stacked.shape[1]], stacked)[:, 0]
        return logits.masked_fill(self.is_padding[targets], -1e4)

    def _collect_votes(
        self, batch: Batch, hidden: Tensor, values: Tensor, partner_numbers: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return [row, head, code] votes, and a summary of them that is zero for a row without neighbours."""
        targets, (row_count, neighbor_count, _) = batch.target_columns, batch.neighbor_codes.shape
        neighbor_values = batch.neighbor_codes + self.offsets
        pair_columns = torch.stack([targets, self.partners[targets]], 1)
        pair_values = neighbor_values.gather(2, pair_columns[:, None].expand(-1, neighbor_count, -1))
        target_numbers, other_numbers = self.numbers.take(pair_values).unbind(2)

        distances = (self.positions.take(neighbor_values) - self.positions[values][:, None]).abs()
        key_features = [
            batch.similarities,
            batch.neighbor_codes == batch.codes[:, None],
            torch.exp(-5 * distances).nan_to_num() * (batch.codes != UNKNOWN)[:, None],
            torch.stack(
                [target_numbers.isnan(), target_numbers == partner_numbers, target_numbers == other_numbers],
                2,
            ),
        ]
        keys = self.attention_keys(torch.cat([part.float() for part in key_features], 2))
        keys = torch.relu(keys + self.attention_query(hidden)[:, None])
        scores = torch.bmm(self.attention_heads.index_select(0, targets), keys.transpose(1, 2))
        scores = scores + self.similarity_weights.index_select(0, targets) * batch.similarities[:, None, :, 1]
        scores = scores.masked_fill(batch.similarities[:, None, :, 0] == 0, -30)
        weights = functional.pad(scores, (0, 1), value=_ABSTENTION_SCORE).softmax(2)[..., :-1]

        # Where the partners are equal, the first two analogies would repeat the direct vote.
        shifts = (other_numbers - partner_numbers).masked_fill(other_numbers == partner_numbers, torch.nan)
        analogies = torch.cat([target_numbers + shifts, target_numbers - shifts, other_numbers], 1)
        sorted_numbers = self.sorted_numbers[targets]
        code_count = sorted_numbers.shape[1]
        analogy_codes = torch.searchsorted(sorted_numbers, analogies).clamp(max=code_count - 1)
        analogy_codes = analogy_codes.masked_fill(
            sorted_numbers.gather(1, analogy_codes) != analogies, code_count
        )
        direct_codes = (pair_values[..., 0] - self.offsets[targets, None]).repeat(1, _DIRECT_HEAD_COUNT)
        voted_codes = torch.cat([direct_codes, analogy_codes], 1).view_as(weights)
        votes = weights.new_zeros(row_count, _HEAD_COUNT, code_count + 1).scatter_add(2, voted_codes, weights)

        vote_vectors = functional.embedding(pair_values[..., 0], self.vote_values())
        means = torch.bmm(weights[:, :_DIRECT_HEAD_COUNT], vote_vectors)
        return votes[..., :-1], torch.cat([means.flatten(1), weights.sum(2)], 1)


def _find_partners(statistics: ValueStatistics) -> Array:
    """Return the column whose numbers overlap most with each column's, or the column itself if none does."""
    is_number = np.isfinite(statistics.numbers)
    distinct, indices = np.unique(statistics.numbers[is_number], return_inverse=True)
    shares = np.zeros((statistics.column_count, len(distinct)))
    shares[statistics.columns[is_number], indices] = statistics.frequencies[is_number]
    overlaps = np.sqrt(shares) @ np.sqrt(shares).T
    np.fill_diagonal(overlaps, 1e-9)
    return overlaps.argmax(1)
