"""A cheap estimate of where a player might build. It picks a query's shortlist and a sample's negatives."""

from typing import Any

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.games import GAME_KEY
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.tables import HEIGHTS, TRAITS, UNIT_ID, WIDTHS, X, Y, compile_kernel
from playsmith_server.tasks.buildings.terrain import BASE_X, BASE_Y


def compute_priorities(query: Query, reference_samples: Array, tiles: Array) -> Array:
    """Return a positive weight for each of `tiles`."""
    terrain = query.terrain
    return _compute_priorities(
        (terrain.height, terrain.width),
        terrain.bases,
        query.buildings,
        query.builder,
        reference_samples,
        query.game_key,
        query.unit_id,
        tiles,
    )


@compile_kernel
def _raise_priorities(
    plane: Array, unit_id: int, rectangle: tuple[Any, ...], gap: int, priority: float
) -> None:
    """Raise each footprint within `gap` tiles of the (x, y, width, height) `rectangle` to `priority`."""
    x, y, width, height = rectangle
    first_column, end_column = max(0, x - WIDTHS[unit_id] - gap), max(0, x + width + gap + 1)
    for row in range(max(0, y - HEIGHTS[unit_id] - gap), min(plane.shape[0], y + height + gap + 1)):
        values = plane[row, first_column:end_column]
        for column in range(len(values)):
            values[column] = max(values[column], np.float32(priority))


@compile_kernel
def _compute_priorities(
    shape: tuple[int, int],
    bases: Array,
    buildings: Array,
    builder: tuple[int, int, int],
    reference_samples: Array,
    game_key: int,
    unit_id: int,
    tiles: Array,
) -> Array:
    plane = np.full(shape, 0.02, np.float32)
    for base in bases:
        rectangle = (int(base[BASE_X]), int(base[BASE_Y]), 4, 3)
        _raise_priorities(plane, unit_id, rectangle, np.int64(3), 0.05)
        if TRAITS[unit_id] & tables.RESOURCE_DEPOT:
            _raise_priorities(plane, unit_id, rectangle, np.int64(-2), 1.0)
            plane[rectangle[1], rectangle[0]] = 20.0
    latest_frame = 0
    for building in buildings:
        latest_frame = max(latest_frame, building[tables.START_FRAME] * (1 - building[tables.IS_FOREIGN]))
    for building in buildings:
        if not building[tables.IS_FOREIGN]:
            other_id = building[UNIT_ID]
            footprint = (
                np.int64(building[X]),
                np.int64(building[Y]),
                np.int64(WIDTHS[other_id]),
                np.int64(HEIGHTS[other_id]),
            )
            scale = (
                4.0 if building[tables.START_FRAME] == latest_frame else 1.5 if other_id == unit_id else 1.0
            )
            for gap, priority in ((0, 1.5), (2, 0.6), (6, 0.2)):
                _raise_priorities(plane, unit_id, footprint, gap, scale * priority)
    if builder[2] >= 0:
        for gap, priority in ((0, 3.0), (3, 1.3), (8, 0.4)):
            _raise_priorities(plane, unit_id, (builder[0] // 32, builder[1] // 32, 1, 1), gap, priority)

    counts = np.zeros(shape, np.float32)
    for sample in reference_samples:
        if sample[UNIT_ID] == unit_id and sample[GAME_KEY] != game_key:
            counts[min(sample[Y], shape[0] - 1), min(sample[X], shape[1] - 1)] += 1
    priorities = np.empty(len(tiles), np.float32)
    flat_plane, flat_counts = plane.ravel(), counts.ravel()
    for index in range(len(tiles)):
        priorities[index] = (
            flat_plane[tiles[index]] * (1 + flat_counts[tiles[index]]) + 0.1 * flat_counts[tiles[index]]
        )
    return priorities


@compile_kernel
def sample_negatives(weights: Array, count: int, offset: float) -> tuple[Array, Array]:
    """Return at most `count` systematically sampled indices, and their inclusion probabilities.

    `offset` is uniform in [0, 1). Probabilities are proportional to `weights`, up to 1.
    """
    scale = 0.0
    for _ in range(3):  # Each pass gives what the saturated indices cannot use to the others.
        saturated_count, remaining_weight = 0, 1e-9
        for weight in weights:
            is_saturated = weight * scale >= 1
            saturated_count += is_saturated
            remaining_weight += weight * (1 - is_saturated)
        scale = max(scale, (count - saturated_count) / remaining_weight)
    indices, probabilities = np.empty(count, np.int64), np.empty(count, np.float32)
    drawn_count, total = 0, offset
    for index in range(len(weights)):
        probability = min(1.0, weights[index] * scale)
        total += probability
        if total >= drawn_count + 1 and drawn_count < count:
            indices[drawn_count], probabilities[drawn_count] = index, probability
            drawn_count += 1
    return indices[:drawn_count], probabilities[:drawn_count]
