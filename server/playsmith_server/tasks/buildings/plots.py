"""The comparison chart, and heat maps on the terrain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from playsmith.arrays import Array
from playsmith.buildings.building_types import BUILDING_TYPES, GEYSER
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.dataset import SampleSet
from playsmith_server.tasks.buildings.placer import Scorer, compute_softmax, rank_tiles
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.tables import UNIT_ID
from playsmith_server.tasks.buildings.terrain import GROUND_HEIGHT
from playsmith_server.training.plots import encode_figure

_MAX_TYPE_COUNT = 14
_HEAT_MAP_COUNT = 6
_VIEW_RADIUS = 22
_MIN_PROBABILITY = 1e-3


def plot_comparison(scores: Mapping[str, Array], type_masks: Mapping[str, Array]) -> bytes:
    """Draw each method's errors, for all samples and for the commonest building types."""
    names = sorted(type_masks, key=lambda name: -type_masks[name].sum())[:_MAX_TYPE_COUNT]
    masks = {"All": np.ones(len(scores["model"]), bool)} | {name: type_masks[name] for name in names}
    labels = [f"{name.replace('_', ' ')} ({mask.sum():,})" for name, mask in masks.items()]
    figure = Figure(figsize=(15, 1.5 + 0.6 * len(masks)), layout="constrained")
    panels = figure.subplots(1, 4, sharey=True)
    bar_height = 0.8 / len(scores)
    for column, (axes, title) in enumerate(
        zip(panels, ("Top-1", "Top-5", "D-1 (3x3)", "D-3 (7x7)"), strict=True)
    ):
        for index, (method, errors) in enumerate(scores.items()):
            positions = np.arange(len(masks)) + (index + 0.5) * bar_height - 0.4
            values = [errors[mask, column].mean() for mask in masks.values()]
            axes.barh(positions, values, bar_height, label=method.replace("_", " "))
        axes.set(
            title=f"{title} error, with the area", xlim=(0, 1), ylim=(len(masks) - 0.5, -0.5), axisbelow=True
        )
        axes.set_yticks(range(len(masks)), labels)
        axes.grid(axis="x", alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(scores))
    return encode_figure(figure)


def _draw_footprint(axes: Axes, unit_id: int, x: int, y: int, **style: Any) -> None:
    axes.add_patch(Rectangle((x, y), tables.WIDTHS[unit_id], tables.HEIGHTS[unit_id], **style))


def _draw_state(axes: Axes, query: Query) -> None:
    terrain = query.terrain
    colors = (0.62 + 0.06 * terrain.tile_values[:, :, GROUND_HEIGHT, None]) * np.array([1.0, 0.97, 0.88])
    colors[terrain.get_flags(tables.UNBUILDABLE)] *= 0.75
    colors[terrain.get_flags(tables.UNWALKABLE)] = 0.2
    axes.imshow(colors, extent=(0, terrain.width, terrain.height, 0), interpolation="nearest")
    for unit_id, x, y in query.neutral_units.tolist():
        _draw_footprint(
            axes, unit_id, x, y, facecolor="seagreen" if unit_id == GEYSER else "skyblue", zorder=2
        )
    for unit_id, x, y, status, *_ in query.buildings.tolist():
        if status != tables.ABANDONED:
            _draw_footprint(axes, unit_id, x, y, facecolor="slategray", edgecolor="white", zorder=2)


def plot_heat_maps(scorer: Scorer, samples: SampleSet, **overrides: Any) -> bytes:
    """Draw the probabilities, with no area given, for the middle sample of each of the commonest types."""
    unit_ids = samples.games.samples[:, UNIT_ID]
    counts = np.bincount(unit_ids)
    figure = Figure(figsize=(15, 10), layout="constrained")
    figure.suptitle("Probability of each top-left tile. Red: the model's choice. Dashed green: the player's.")
    for position, unit_id in enumerate(
        np.argsort(-counts)[: min(_HEAT_MAP_COUNT, np.count_nonzero(counts))].tolist(), 1
    ):
        index = np.flatnonzero(unit_ids == unit_id)[counts[unit_id] // 2]
        query = samples.create_query(index, **overrides)
        width, height = query.terrain.width, query.terrain.height
        ranking = rank_tiles(scorer, query, 1)
        probabilities = np.zeros(height * width)
        probabilities[ranking.scored_tiles] = compute_softmax(ranking.logits)
        axes = figure.add_subplot(2, _HEAT_MAP_COUNT // 2, position)
        _draw_state(axes, query)
        heat = np.ma.masked_less(probabilities.reshape(height, width), _MIN_PROBABILITY)
        image = axes.imshow(
            heat,
            "inferno_r",
            LogNorm(_MIN_PROBABILITY, 1),
            extent=(0, width, height, 0),
            interpolation="nearest",
        )
        y, x = divmod(samples.get_target(index)[0], width)
        for tile in ranking.tiles:
            _draw_footprint(
                axes, unit_id, tile % width, tile // width, fill=False, edgecolor="red", linewidth=3, zorder=3
            )
        _draw_footprint(
            axes, unit_id, x, y, fill=False, edgecolor="lime", linewidth=2, linestyle="--", zorder=4
        )
        left, top = (
            max(0, min(value - _VIEW_RADIUS, size - 2 * _VIEW_RADIUS))
            for value, size in ((x, width), (y, height))
        )
        title = f"{BUILDING_TYPES[unit_id].name.replace('_', ' ')}, frame {query.frame:,}"
        axes.set(title=title, xlim=(left, left + 2 * _VIEW_RADIUS), ylim=(top + 2 * _VIEW_RADIUS, top))
    figure.colorbar(image, ax=figure.axes, shrink=0.5)
    return encode_figure(figure)
