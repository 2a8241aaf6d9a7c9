"""Features that count how often the players of the reference games chose each tile."""

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.games import (
    ENEMY_RACE,
    FRAME,
    GAME_KEY,
    ORDINAL,
    START_X,
    START_Y,
    STEP,
)
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.tables import HEIGHTS, UNIT_ID, WIDTHS, X, Y, compile_kernel

# Each count after SAME_TYPE is of the same type too. A player is "similar" by the number of buildings that
# stand on the same tiles as the query's: anywhere, or near the tile.
(
    ANY_TYPE,
    SAME_FOOTPRINT,
    SAME_FOOTPRINT_AND_START,
    SAME_TYPE,
    SAME_START,
    SAME_START_AND_TIME,
    SAME_START_AND_ENEMY,
    SAME_START_AND_ORDINAL,
    SAME_PREVIOUS_BUILDING,
    SIMILAR_PLAYER,
    SIMILAR_PLAYER_AND_TIME,
    SIMILAR_NEARBY,
    VERY_SIMILAR_NEARBY,
    ADJACENT,
    NEARBY_AT_SAME_TIME,
    FREQUENCY_COUNT,
) = range(16)

_START_TOLERANCE = 8
_NEARBY_DISTANCE = 7


def write_frequencies(query: Query, reference_samples: Array, tiles: Array, output: Array) -> tuple[int, int]:
    """Fill the first columns. Return the number of players, and of those with the same start location."""
    return _write_frequencies(
        (query.terrain.height, query.terrain.width),
        query.buildings,
        (query.unit_id, query.frame, query.enemy_race, query.game_key, *query.start_location),
        reference_samples,
        tiles,
        output,
    )


@compile_kernel
def _write_frequencies(
    shape: tuple[int, int],
    buildings: Array,
    scalars: tuple[int, ...],
    samples: Array,
    tiles: Array,
    output: Array,
) -> tuple[int, int]:
    unit_id, frame, enemy_race, game_key, start_x, start_y = scalars
    height, width = shape
    rows = np.full(shape, -1, np.int32)
    for index in range(len(tiles)):
        rows[tiles[index] // width, tiles[index] % width] = index
    own_types = np.zeros(shape, np.uint8)
    ordinal, latest_frame, latest_x, latest_y = 0, 0, -1, -1
    for building in buildings:
        if not building[tables.IS_FOREIGN] and building[tables.START_FRAME] > 0:
            own_types[building[Y], building[X]] = building[UNIT_ID]
            ordinal += building[UNIT_ID] == unit_id
            if building[tables.START_FRAME] >= latest_frame:
                latest_frame, latest_x, latest_y = building[tables.START_FRAME], building[X], building[Y]

    player_count = same_start_count = shared_count = 0
    shared_indices = np.empty(len(samples), np.int32)
    for index in range(len(samples)):
        if samples[index, GAME_KEY] == game_key or samples[index, X] >= width or samples[index, Y] >= height:
            continue
        sample = samples[index]
        x, y, other_id = sample[X], sample[Y], sample[UNIT_ID]
        has_same_start = abs(sample[START_X] - start_x) + abs(sample[START_Y] - start_y) <= _START_TOLERANCE
        if sample[STEP] == 0:
            shared_count = 0
            player_count += 1
            same_start_count += has_same_start
        row = rows[y, x]
        time_weight = (
            1 / (1 + ((sample[FRAME] - frame) / (500 + 0.2 * frame)) ** 2) if other_id == unit_id else 0.0
        )
        if other_id == unit_id and has_same_start:
            for near_y in range(max(0, y - 3), min(height, y + 4)):
                for near_x in range(max(0, x - 3), min(width, x + 4)):
                    near_row = rows[near_y, near_x]
                    if near_row >= 0:
                        output[near_row, NEARBY_AT_SAME_TIME] += time_weight
                        output[near_row, ADJACENT] += max(abs(near_x - x), abs(near_y - y)) == 1
        if row >= 0:
            counts = output[row]
            counts[ANY_TYPE] += 1
            if WIDTHS[other_id] == WIDTHS[unit_id] and HEIGHTS[other_id] == HEIGHTS[unit_id]:
                counts[SAME_FOOTPRINT] += 1
                counts[SAME_FOOTPRINT_AND_START] += has_same_start
            if other_id == unit_id:
                nearby_count = 0
                for other in shared_indices[:shared_count]:
                    nearby_count += (
                        max(abs(samples[other, X] - x), abs(samples[other, Y] - y)) <= _NEARBY_DISTANCE
                    )
                follows_latest = (
                    index > 0 and samples[index - 1, X] == latest_x and samples[index - 1, Y] == latest_y
                )
                counts[SAME_TYPE] += 1
                counts[SAME_START] += has_same_start
                counts[SAME_START_AND_TIME] += has_same_start * time_weight
                counts[SAME_START_AND_ENEMY] += has_same_start and sample[ENEMY_RACE] == enemy_race
                counts[SAME_START_AND_ORDINAL] += has_same_start and sample[ORDINAL] == ordinal
                counts[SAME_PREVIOUS_BUILDING] += follows_latest
                counts[SIMILAR_PLAYER] += 0.1 * shared_count**2
                counts[SIMILAR_PLAYER_AND_TIME] += 0.1 * shared_count**2 * time_weight
                counts[SIMILAR_NEARBY] += nearby_count > 0
                counts[VERY_SIMILAR_NEARBY] += nearby_count * (nearby_count - 1)
        if own_types[y, x] == other_id:
            shared_indices[shared_count] = index
            shared_count += 1
    for row in range(len(tiles)):
        for column in range(FREQUENCY_COUNT):
            if output[row, column] > 0:
                output[row, column] = np.log1p(2 * output[row, column])
    return player_count, same_start_count
