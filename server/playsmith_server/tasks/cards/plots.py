"""Draws the distribution of each column, for real and generated rows."""

import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from playsmith.arrays import Array
from playsmith_server.tasks.cards.rows import Rows
from playsmith_server.tasks.cards.vocabulary import ValueColumn, Vocabulary
from playsmith_server.training.plots import encode_figure

_MAX_PANEL_COUNT = 24
_MAX_BAR_COUNT = 14
_COLORS = ("0.6", "tab:blue")


def plot_distributions(vocabulary: Vocabulary, real: Rows, generated: Rows) -> bytes:
    columns = vocabulary.value_columns[:_MAX_PANEL_COUNT]
    grid_width = min(len(columns), 3 if len(columns) <= 9 else 4)
    grid_height = -(-len(columns) // grid_width)
    figure = Figure(figsize=(max(4.4 * grid_width, 6), 3.2 * grid_height + 0.4), layout="constrained")
    for index, column in enumerate(columns):
        axes = figure.add_subplot(grid_height, grid_width, index + 1)
        shares = [
            np.bincount(rows.codes[:, index], minlength=len(column)) * 100 / len(rows)
            for rows in (real, generated)
        ]
        (_draw_numbers if column.number_count else _draw_categories)(axes, column, shares)
        axes.spines[["top", "right"]].set_visible(False)
    labels = [f"Training table ({len(real):,} rows)", f"Generated ({len(generated):,} rows)"]
    handles = [Patch(color=color) for color in _COLORS]
    figure.legend(handles, labels, loc="outside upper center", ncols=2, frameon=False)
    with warnings.catch_warnings(action="ignore"):  # The font lacks some scripts.
        return encode_figure(figure)


def _draw_numbers(axes: Axes, column: ValueColumn, shares: list[Array]) -> None:
    count = column.number_count
    numbers = column.numbers[:count]
    if count <= 20:
        positions, heights, width = np.arange(count), [share[:count] for share in shares], 1.0
        axes.set_xticks(positions, column.values[:count], fontsize=8, rotation=90 * (count > 14))
    else:
        edges = np.histogram_bin_edges(numbers, 16)
        positions, width = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
        heights = [np.histogram(numbers, edges, weights=share[:count])[0] for share in shares]
    for offset, height, color in zip((-0.2, 0.2), heights, _COLORS, strict=True):
        axes.bar(positions + offset * width, height, 0.4 * width, color=color)
    if count < len(column):
        axes.set_xlabel(
            "No number: {:.0f}% real, {:.0f}% generated".format(*(s[count:].sum() for s in shares))
        )
    axes.set_ylabel("% of rows")
    axes.set_title(column.name[:40], parse_math=False)


def _draw_categories(axes: Axes, column: ValueColumn, shares: list[Array]) -> None:
    codes = np.argsort(-shares[0], kind="stable")[:_MAX_BAR_COUNT]
    for offset, share, color in zip((-0.2, 0.2), shares, _COLORS, strict=True):
        axes.barh(np.arange(len(codes)) + offset, share[codes], 0.4, color=color)
    labels = [" ".join(column.values[code].split())[:24] or "(blank)" for code in codes]
    axes.set_yticks(range(len(codes)), labels, fontsize=8, parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel("% of rows")
    suffix = f" ({len(codes)} of {len(column)} values)" if len(codes) < len(column) else ""
    axes.set_title(column.name[:24] + suffix, parse_math=False)
