"""Per-value parameters, and saving, restoring and transferring the parameters of any network."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from playsmith.arrays import Array
from playsmith.cards.cells import normalize_key
from playsmith.errors import InvalidInputError
from playsmith_server.tasks.cards.rows import Rows
from playsmith_server.tasks.cards.vocabulary import Vocabulary

_BUMP_COUNT = 6
_BASIS_SIZE = 2 + _BUMP_COUNT


class ValueStatistics:
    """For each value: its frequency in its column, its column, its number and the quantile of that number."""

    def __init__(self, vocabulary: Vocabulary, rows: Rows) -> None:
        columns = vocabulary.value_columns
        self.frequencies = np.maximum(vocabulary.count_values(rows), 0.5) / len(rows)
        self.columns = np.repeat(np.arange(len(columns)), [len(column) for column in columns])
        self.numbers = np.concatenate([column.numbers for column in columns])
        self.quantiles = np.full(vocabulary.value_count, np.nan)
        for offset, column in zip(vocabulary.offsets, columns, strict=True):
            shares = self.frequencies[offset : offset + column.number_count]
            self.quantiles[offset : offset + column.number_count] = (
                shares.cumsum() - shares / 2
            ) / shares.sum()
        self.column_count = len(columns)


class ValueTable(nn.Module):
    """A free vector for each value, plus a smooth function of its quantile that near numbers share."""

    basis: Tensor
    basis_indices: Tensor

    def __init__(self, statistics: ValueStatistics, width: int, initial_deviation: float) -> None:
        super().__init__()
        # A line and a parabola give a bell curve from few rows. Gaussian bumps add detail.
        quantiles = statistics.quantiles[:, None]
        scores = (quantiles - 0.5) * 12**0.5
        bumps = np.exp(-((quantiles * (_BUMP_COUNT - 1) - np.arange(_BUMP_COUNT)) ** 2) / 2)
        basis = np.nan_to_num(np.hstack([scores, scores**2 - 1, bumps]))
        register_constants(
            self,
            basis=basis,
            basis_indices=statistics.columns[:, None] * _BASIS_SIZE + np.arange(_BASIS_SIZE),
        )
        self.by_value = nn.Parameter(initial_deviation * torch.randn(len(basis), width))
        self.smooth = nn.Parameter(
            initial_deviation * torch.randn(statistics.column_count * _BASIS_SIZE, width)
        )

    def forward(self) -> Tensor:
        smooth = nn.functional.embedding_bag(
            self.basis_indices, self.smooth, mode="sum", per_sample_weights=self.basis
        )
        return self.by_value + smooth


def register_constants(module: nn.Module, **arrays: Array) -> None:
    """Add tensors that follow `module` between devices, and are derived again instead of being stored."""
    for name, array in arrays.items():
        tensor = torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None)
        module.register_buffer(name, tensor, persistent=False)


def export_parameters(network: nn.Module) -> dict[str, Array]:
    return {name: value.detach().cpu().half().numpy() for name, value in network.named_parameters()}


def restore_parameters(network: nn.Module, weights: dict[str, Array]) -> None:
    for name, parameter in network.named_parameters():
        if name not in weights or weights[name].shape != parameter.shape:
            raise InvalidInputError(
                f"The model is damaged: it has no weights {name!r} of the expected shape."
            )
        parameter.data.copy_(torch.from_numpy(weights[name]))


def transfer_parameters(
    network: nn.Module, vocabulary: Vocabulary, base_network: nn.Module, base_vocabulary: Vocabulary
) -> None:
    """Start from a network for the same columns, whose values may differ."""

    def list_values(source: Vocabulary) -> Iterable[tuple[int, str]]:
        columns = enumerate(source.value_columns)
        return ((index, normalize_key(value)) for index, column in columns for value in column.values)

    base_indices = {value: index for index, value in enumerate(list_values(base_vocabulary))}
    sources = torch.tensor([base_indices.get(value, -1) for value in list_values(vocabulary)])
    base_parameters = dict(base_network.named_parameters())
    for name, parameter in network.named_parameters():
        base_parameter = base_parameters[name].data.to(parameter.device)
        if name.endswith("by_value"):
            parameter.data[sources >= 0] = base_parameter[sources[sources >= 0]]
        else:
            parameter.data.copy_(base_parameter)
