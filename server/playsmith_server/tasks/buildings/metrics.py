"""Compares ranked tiles with the tiles that players chose."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from playsmith.arrays import Array
from playsmith.buildings.building_types import BUILDING_TYPES, RACE_NAMES
from playsmith.v1.common_pb2 import Metric
from playsmith_server.tasks.buildings.dataset import SampleSet
from playsmith_server.tasks.buildings.legality import find_legal_tiles
from playsmith_server.tasks.buildings.placer import Ranking, Scorer, rank_tiles
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.tables import UNIT_ID

TOP_COUNT = 5
# The columns of an array of scores, which has a row per sample.
DESCRIPTIONS = {
    "top1_error": "The first tile is not the player's.",
    "top5_error": "The player's tile is not among the first five.",
    "d1_error": "The first tile is outside the 3x3 square around the player's.",
    "d3_error": "The first tile is outside the 7x7 square around the player's.",
    "loss": "Negative log-likelihood of the player's tile, where it is legal.",
}


def compute_errors(tiles: Array, target_tile: int, map_width: int) -> list[float]:
    """Return the four errors of ranked `tiles`. No tile counts as wrong."""
    if not len(tiles):
        return [1.0] * 4
    (y, x), (target_y, target_x) = divmod(int(tiles[0]), map_width), divmod(target_tile, map_width)
    distance = max(abs(x - target_x), abs(y - target_y))
    return [distance > 0, target_tile not in tiles[:TOP_COUNT], distance > 1, distance > 3]


def _compute_loss(scorer: Scorer, query: Query, ranking: Ranking, target_tile: int) -> float:
    logits, is_target = ranking.logits, ranking.scored_tiles == target_tile
    if not is_target.any():
        if target_tile not in find_legal_tiles(query):
            return np.nan
        logits = np.append(logits, scorer.score_tiles(query, np.array([target_tile])))
        is_target = np.append(is_target, True)
    return np.log(np.exp(logits - logits.max()).sum()) + logits.max() - logits[is_target][0]


def score_samples(
    scorer: Scorer, samples: SampleSet, report_progress: Callable[[float], None], **overrides: Any
) -> tuple[Array, Array]:
    """Return the scores with and without the area, of the same rankings that a bot would get."""
    scores = np.empty((2, len(samples), len(DESCRIPTIONS)))
    for index in range(len(samples)):
        report_progress(index / len(samples))
        target_tile, target_area = samples.get_target(index)
        for row, area in zip(scores[:, index], (target_area, None), strict=True):
            query = samples.create_query(index, area=area, **overrides)
            ranking = rank_tiles(scorer, query, TOP_COUNT)
            row[:-1] = compute_errors(ranking.tiles, target_tile, query.terrain.width)
            row[-1] = _compute_loss(scorer, query, ranking, target_tile)
    return scores[0], scores[1]


def average_scores(scores: Array) -> dict[str, float]:
    counts = np.isfinite(scores).sum(axis=0)
    means = np.nansum(scores, axis=0) / np.where(counts, counts, np.nan)
    return dict(zip(DESCRIPTIONS, means.tolist(), strict=False))


def create_metrics(
    with_area: Array, without_area: Array, baselines: Mapping[str, Array], prefix: str = ""
) -> list[Metric]:
    """`baselines` have the error columns only, and are given the area."""
    baseline_means = {name: average_scores(scores) for name, scores in baselines.items()}
    metrics = [
        Metric(
            name=prefix + name,
            value=value,
            baselines={baseline: means[name] for baseline, means in baseline_means.items() if name in means},
            description=DESCRIPTIONS[name],
        )
        for name, value in average_scores(with_area).items()
    ]
    metrics += (
        Metric(
            name=f"{prefix}{name}_without_area",
            value=value,
            description=f"{name}, with no target area given.",
        )
        for name, value in average_scores(without_area).items()
    )
    illegal_fraction = np.isnan(with_area[:, -1]).mean()
    description = "The rules forbid the player's tile in the inferred state, which counts as an error."
    metrics.append(Metric(name=f"{prefix}illegal_fraction", value=illegal_fraction, description=description))
    return [
        *metrics,
        Metric(name=f"{prefix}sample_count", value=len(with_area), description="Samples scored."),
    ]


def group_samples(samples: SampleSet) -> dict[str, dict[str, Array]]:
    """Return a mask of the samples of each race, and of each building type."""
    races, unit_ids = samples.games.races, samples.games.samples[:, UNIT_ID]
    return {
        "races": {name: races == race for race, name in RACE_NAMES.items() if race in races},
        "building_types": {
            BUILDING_TYPES[unit_id].name: unit_ids == unit_id for unit_id in np.unique(unit_ids)
        },
    }
