"""The ranker's inputs: a vector for each candidate tile, and one for the query as a whole.

Distances are in tiles, and every feature is scaled to about ±3. `signs` mirrors the map, for augmentation.
"""

import numpy as np

from playsmith.arrays import Array
from playsmith.buildings.building_types import BUILDING_TYPES, CREEP_COLONY, PYLON, UNIT_TYPE_COUNT
from playsmith_server.tasks.buildings import tables, terrain
from playsmith_server.tasks.buildings.grid import CREEP_RADIUS_X, CREEP_RADIUS_Y
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.ranker.frequencies import FREQUENCY_COUNT, write_frequencies
from playsmith_server.tasks.buildings.tables import (
    ABANDONED,
    HEIGHTS,
    IS_FOREIGN,
    PADDING,
    START_FRAME,
    STATUS,
    TRAITS,
    UNIT_ID,
    WIDTHS,
    X,
    Y,
    compile_kernel,
)

# The own buildings that each tile is described against. "Support" is a Pylon or a colony.
_LATEST, _SECOND_LATEST, _NEAREST, _SECOND_NEAREST, _DEPOT, _SAME_TYPE, _SUPPORT, _ABANDONED = range(8)
_ANCHOR_COUNT = 8
_OFFSET_SIZE = 6
_ANCHOR_SIZE = _OFFSET_SIZE + 11
_POINT_COUNT = 5
_STRIP_DEPTH = 3
# The lowest bits of the grid: unbuildable, unwalkable, neutral unit, building and creep.
_STRIP_CHANNEL_COUNT = 5
# Spreads those bits to 4 bits each, so that one sum counts all channels.
_SPREAD_BITS = np.array([int(f"{value:b}", 16) for value in range(2**_STRIP_CHANNEL_COUNT)])

_ANCHORS_START = FREQUENCY_COUNT
_POINTS_START = _ANCHORS_START + _ANCHOR_COUNT * _ANCHOR_SIZE
_STRIPS_START = _POINTS_START + _POINT_COUNT * _OFFSET_SIZE
_CORNERS_START = _STRIPS_START + 4 * _STRIP_DEPTH * _STRIP_CHANNEL_COUNT
_DENSITIES_START = _CORNERS_START + 4
_TERRAIN_START = _DENSITIES_START + 11
# The columns from here on, and from BUILDER_CONTEXT_START on, are zero without a builder.
BUILDER_FEATURES_START = _TERRAIN_START + 17
FEATURE_COUNT = BUILDER_FEATURES_START + _OFFSET_SIZE + 1

# Placeable types count from 1, and all others share 0.
_PLACEABLE_IDS = sorted(unit_id for unit_id, item in BUILDING_TYPES.items() if item.is_placeable)
_TYPE_INDICES = np.zeros(UNIT_TYPE_COUNT, np.int32)
_TYPE_INDICES[_PLACEABLE_IDS] = np.arange(len(_PLACEABLE_IDS)) + 1
_TYPE_COUNT = len(_PLACEABLE_IDS) + 1
_SCALARS_START = 3 * _TYPE_COUNT + 8
BUILDER_CONTEXT_START = _SCALARS_START + 9
CONTEXT_SIZE = BUILDER_CONTEXT_START + 3


def write_features(
    query: Query,
    reference_samples: Array,
    tiles: Array,
    features: Array,
    context: Array,
    signs: tuple[float, float] = (1.0, 1.0),
) -> None:
    """Fill a row of `features` for each of `tiles`, and `context`. Both arrays must hold zeros."""
    land, unit_id = query.terrain, query.unit_id
    player_counts = write_frequencies(query, reference_samples, tiles, features)
    _write_context(
        query.buildings, unit_id, query.frame, query.enemy_race, query.builder, player_counts, signs, context
    )
    _write_building_features(query.buildings, land.tile_values, unit_id, query.frame, tiles, signs, features)
    _write_strips(query.grid, unit_id, tiles, signs, features)
    _write_terrain_features(
        land.tile_values,
        (land.minerals, land.geysers, land.chokepoints, land.bases),
        land.start_locations,
        land.start_distances,
        query.footprint_flags,
        (unit_id, *query.start_location, *query.builder),
        tiles,
        signs,
        features,
    )


@compile_kernel
def _encode_age(frame_count: int) -> float:
    return np.log1p(max(frame_count, 0) / 8) / 2 - 2


@compile_kernel
def _find_latest_buildings(buildings: Array) -> tuple[int, int]:
    latest = second_latest = -1
    for index in range(len(buildings)):
        frame = buildings[index, START_FRAME]
        if buildings[index, IS_FOREIGN]:
            continue
        if latest < 0 or frame >= buildings[latest, START_FRAME]:
            latest, second_latest = index, latest
        elif second_latest < 0 or frame >= buildings[second_latest, START_FRAME]:
            second_latest = index
    return latest, second_latest


@compile_kernel
def _write_context(
    buildings: Array,
    unit_id: int,
    frame: int,
    enemy_race: int,
    builder: tuple[int, int, int],
    player_counts: tuple[int, int],
    signs: tuple[float, float],
    context: Array,
) -> None:
    for building in buildings:
        if building[STATUS] != ABANDONED and not building[IS_FOREIGN]:
            context[_TYPE_INDICES[building[UNIT_ID]]] += 1
    for index in range(_TYPE_COUNT):
        context[index] = np.log1p(context[index]) / 2
    context[_TYPE_COUNT + _TYPE_INDICES[unit_id]] = 3
    context[3 * _TYPE_COUNT + enemy_race] = context[3 * _TYPE_COUNT + 4 + tables.RACES[unit_id]] = 1
    scalars = context[_SCALARS_START:]
    scalars[0], scalars[1] = signs
    scalars[2] = np.log(min(max(frame, 500), 100_000) / 8000)
    scalars[3], scalars[4] = np.log1p(player_counts[0]) / 2, np.log1p(player_counts[1]) / 2
    scalars[5], scalars[6] = WIDTHS[unit_id] - 3, HEIGHTS[unit_id] - 2
    if builder[2] >= 0:
        scalars[9], scalars[10] = 1, _encode_age(frame - builder[2])
    latest = _find_latest_buildings(buildings)[0]
    if latest >= 0:
        context[2 * _TYPE_COUNT + _TYPE_INDICES[buildings[latest, UNIT_ID]]] = 1
        scalars[7] = _encode_age(frame - buildings[latest, START_FRAME])
        scalars[8] = buildings[latest, STATUS] == ABANDONED
        scalars[11] = builder[2] == buildings[latest, START_FRAME]


@compile_kernel
def _write_offset(output: Array, row: int, column: int, dx: float, dy: float) -> None:
    """Write an offset between centres at a coarse and at a fine scale."""
    distance = np.sqrt(dx * dx + dy * dy)
    output[row, column] = 2.5 * dx / (distance + 8)
    output[row, column + 1] = 2.5 * dy / (distance + 8)
    output[row, column + 2] = min(max(dx, -4.0), 4.0) * 4 / (distance + 6)
    output[row, column + 3] = min(max(dy, -4.0), 4.0) * 4 / (distance + 6)
    output[row, column + 4] = 6 / (distance + 2)
    output[row, column + 5] = 3 * distance / (distance + 16) - 1.5


@compile_kernel
def _write_building_features(
    buildings: Array,
    tile_values: Array,
    unit_id: int,
    frame: int,
    tiles: Array,
    signs: tuple[float, float],
    output: Array,
) -> None:
    map_height, map_width = tile_values.shape[:2]
    half_width, half_height = WIDTHS[unit_id] / 2, HEIGHTS[unit_id] / 2
    # Per building: the centre, the distances between centres at which the footprints touch, and the age.
    geometry = np.empty((len(buildings), 5))
    area_counts = np.zeros((2, tile_values.size // tile_values.shape[2]), np.int16)
    for index, building in enumerate(buildings):
        other_id = building[UNIT_ID]
        geometry[index, 0], geometry[index, 1] = (
            building[X] + WIDTHS[other_id] / 2,
            building[Y] + HEIGHTS[other_id] / 2,
        )
        geometry[index, 2], geometry[index, 3] = (
            half_width + WIDTHS[other_id] / 2,
            half_height + HEIGHTS[other_id] / 2,
        )
        geometry[index, 4] = _encode_age(frame - building[START_FRAME])
        if building[STATUS] != ABANDONED and not building[IS_FOREIGN]:
            area = tile_values[building[Y], building[X], terrain.AREA]
            area_counts[0, area] += 1
            area_counts[1, area] += other_id == unit_id
    anchors, distances = np.empty(_ANCHOR_COUNT, np.int64), np.empty(_ANCHOR_COUNT)
    latest, second_latest = _find_latest_buildings(buildings)

    for row in range(len(tiles)):
        tile_x, tile_y = tiles[row] % map_width, tiles[row] // map_width
        x, y = tile_x + half_width, tile_y + half_height
        for anchor in range(_ANCHOR_COUNT):
            anchors[anchor], distances[anchor] = -1, 1e9
        anchors[_LATEST], anchors[_SECOND_LATEST] = latest, second_latest
        density = same_type_density = support_density = creep_margin = spread_margin = 0.0
        touching_count = aligned_count = 0
        for index in range(len(buildings)):
            if buildings[index, IS_FOREIGN]:
                continue
            other_id = buildings[index, UNIT_ID]
            dx, dy = abs(x - geometry[index, 0]), abs(y - geometry[index, 1])
            gap_x, gap_y = dx - geometry[index, 2], dy - geometry[index, 3]
            distance = max(gap_x, 0.0) + max(gap_y, 0.0) + 0.05 * (dx + dy)
            is_support = (other_id == PYLON) | (other_id == CREEP_COLONY)
            if buildings[index, STATUS] == ABANDONED:
                if distance < distances[_ABANDONED]:
                    anchors[_ABANDONED], distances[_ABANDONED] = index, distance
                continue
            if distance < distances[_NEAREST]:
                anchors[_SECOND_NEAREST], distances[_SECOND_NEAREST] = anchors[_NEAREST], distances[_NEAREST]
                anchors[_NEAREST], distances[_NEAREST] = index, distance
            elif distance < distances[_SECOND_NEAREST]:
                anchors[_SECOND_NEAREST], distances[_SECOND_NEAREST] = index, distance
            if TRAITS[other_id] & tables.RESOURCE_DEPOT and distance < distances[_DEPOT]:
                anchors[_DEPOT], distances[_DEPOT] = index, distance
            if other_id == unit_id and distance < distances[_SAME_TYPE]:
                anchors[_SAME_TYPE], distances[_SAME_TYPE] = index, distance
            if is_support and distance < distances[_SUPPORT]:
                anchors[_SUPPORT], distances[_SUPPORT] = index, distance
            if distance >= 12:
                continue
            weight = (1 - distance / 12) ** 2
            density += weight
            same_type_density += weight * (other_id == unit_id)
            support_density += weight * is_support
            touching_count += max(gap_x, gap_y) == 0
            aligned_count += other_id == unit_id and min(dx, dy) == 0
            if TRAITS[other_id] & tables.SPREADS_CREEP and buildings[index, STATUS] == tables.COMPLETED:
                # Creep spreads outwards over time, so the footprint's far corner may not have it yet.
                radius = np.hypot(
                    (dx + half_width - 0.5) / CREEP_RADIUS_X, (dy + half_height - 0.5) / CREEP_RADIUS_Y
                )
                age = frame - buildings[index, START_FRAME] - tables.BUILD_FRAMES[other_id]
                extent = (
                    1.0 if buildings[index, START_FRAME] == 0 else np.sqrt(min(max(age, 0) / 1500, 0.8) + 0.2)
                )
                creep_margin, spread_margin = (
                    max(creep_margin, 1.2 - radius),
                    max(spread_margin, extent + 0.4 - radius),
                )

        for anchor in range(_ANCHOR_COUNT):
            index, column = anchors[anchor], _ANCHORS_START + anchor * _ANCHOR_SIZE
            if index < 0:
                output[row, column + _OFFSET_SIZE - 1] = 2
                continue
            dx, dy = signs[0] * (x - geometry[index, 0]), signs[1] * (y - geometry[index, 1])
            _write_offset(output, row, column, dx, dy)
            column += _OFFSET_SIZE
            gap_x, gap_y = abs(dx) - geometry[index, 2], abs(dy) - geometry[index, 3]
            edge_x, edge_y = geometry[index, 2] - 2 * half_width, geometry[index, 3] - 2 * half_height
            proximity = 8 / (max(gap_x, gap_y, 0.0) + 4)
            output[row, column] = min(gap_x, 3.0) / 2 - 1.5
            output[row, column + 1] = min(gap_y, 3.0) / 2 - 1.5
            output[row, column + 2] = proximity * (dx == edge_x)
            output[row, column + 3] = proximity * (dx == -edge_x)
            output[row, column + 4] = proximity * (dy == edge_y)
            output[row, column + 5] = proximity * (dy == -edge_y)
            output[row, column + 6] = 2 * (max(gap_x, gap_y) == 0)
            output[row, column + 7] = 2 * (dx == 0 and dy == 0)
            output[row, column + 8] = geometry[index, 4] * proximity / 2
            output[row, column + 9] = proximity / 2 * (buildings[index, UNIT_ID] == unit_id)
            output[row, column + 10] = buildings[index, STATUS] / 2

        area = tile_values[tile_y, tile_x, terrain.AREA]
        shares_area = (
            latest >= 0 and tile_values[buildings[latest, Y], buildings[latest, X], terrain.AREA] == area
        )
        values = (
            np.sqrt(density),
            np.sqrt(same_type_density),
            np.sqrt(support_density),
            min(touching_count, 6) / 2,
            min(aligned_count, 6) / 2,
            3 * creep_margin,
            3 * spread_margin,
            np.log1p(np.float64(area_counts[0, area])) / 2,
            np.log1p(np.float64(area_counts[1, area])) / 2,
            np.float64(shares_area),
            np.float64(
                min(tile_x, tile_y, map_width - x - half_width, map_height - 1 - y - half_height) == 0
            ),
        )
        for index in range(len(values)):
            output[row, _DENSITIES_START + index] = values[index]


@compile_kernel
def _write_strips(grid: Array, unit_id: int, tiles: Array, signs: tuple[float, float], output: Array) -> None:
    """Write what lies along each side of the footprint at each depth, and at its corners."""
    map_width, width, height = grid.shape[1] - 2 * PADDING, WIDTHS[unit_id], HEIGHTS[unit_id]
    for row in range(len(tiles)):
        x, y = tiles[row] % map_width + PADDING, tiles[row] // map_width + PADDING
        column = _STRIPS_START
        for side in range(4):
            is_vertical = side < 2
            is_before = (side % 2 == 0) == ((signs[0] if is_vertical else signs[1]) > 0)
            length, extent = (height, width) if is_vertical else (width, height)
            for depth in range(_STRIP_DEPTH):
                offset, counts = -1 - depth if is_before else extent + depth, 0
                for step in range(length):
                    flags = grid[y + step, x + offset] if is_vertical else grid[y + offset, x + step]
                    counts += _SPREAD_BITS[flags % len(_SPREAD_BITS)]
                for channel in range(_STRIP_CHANNEL_COUNT):
                    output[row, column] = (counts >> 4 * channel & 15) * (1 / length)
                    column += 1
        for corner in range(4):
            corner_x = x - 1 if (corner % 2 == 0) == (signs[0] > 0) else x + width
            corner_y = y - 1 if (corner < 2) == (signs[1] > 0) else y + height
            obstacles = tables.UNBUILDABLE | tables.NEUTRAL_UNIT | tables.BUILDING
            output[row, _CORNERS_START + corner] = grid[corner_y, corner_x] & obstacles != 0


@compile_kernel
def _write_terrain_features(
    tile_values: Array,
    landmarks: tuple[Array, Array, Array, Array],
    start_locations: Array,
    start_distances: Array,
    footprint_flags: Array,
    scalars: tuple[int, ...],
    tiles: Array,
    signs: tuple[float, float],
    output: Array,
) -> None:
    minerals, geysers, chokepoints, bases = landmarks
    unit_id, start_x, start_y, builder_x, builder_y, builder_frame = scalars
    map_height, map_width = tile_values.shape[:2]
    start = 0
    for index in range(len(start_locations)):
        if start_distances[index, start_y, start_x] < start_distances[start, start_y, start_x]:
            start = index
    own_distances = start_distances[start]
    base_ranks = np.zeros(len(bases))
    for index, base in enumerate(bases):
        for other in bases:
            base_ranks[index] += (
                own_distances[int(other[1]), int(other[0])] < own_distances[int(base[1]), int(base[0])]
            )
    builder_area = -1
    if builder_frame >= 0 and 0 <= builder_x < 32 * map_width and 0 <= builder_y < 32 * map_height:
        builder_area = tile_values[builder_y // 32, builder_x // 32, terrain.AREA]

    for row in range(len(tiles)):
        tile_x, tile_y = tiles[row] % map_width, tiles[row] // map_width
        x, y = tile_x + WIDTHS[unit_id] / 2, tile_y + HEIGHTS[unit_id] / 2
        center_x, center_y = min(int(x), map_width - 1), min(int(y), map_height - 1)
        values = tile_values[center_y, center_x]
        base = bases[values[terrain.NEAREST_BASE]]
        base_x, base_y = int(base[terrain.BASE_X]), int(base[terrain.BASE_Y])
        mineral, geyser = values[terrain.NEAREST_MINERAL], values[terrain.NEAREST_GEYSER]
        chokepoint = values[terrain.NEAREST_CHOKEPOINT]
        offsets = (
            (x - minerals[mineral, 0], y - minerals[mineral, 1]),
            (x - geysers[geyser, 0], y - geysers[geyser, 1]),
            (x - chokepoints[chokepoint, 0], y - chokepoints[chokepoint, 1]),
            (x - base_x - 2, y - base_y - 1.5),
            (x - base[terrain.RESOURCE_X], y - base[terrain.RESOURCE_Y]),
        )
        for index in range(_POINT_COUNT):
            dx, dy = offsets[index]
            _write_offset(output, row, _POINTS_START + index * _OFFSET_SIZE, signs[0] * dx, signs[1] * dy)
        if builder_frame >= 0:
            dx, dy = x - builder_x / 32, y - builder_y / 32
            _write_offset(output, row, BUILDER_FEATURES_START, signs[0] * dx, signs[1] * dy)
            output[row, FEATURE_COUNT - 1] = values[terrain.AREA] == builder_area

        # Averaged over the other start locations: how much closer the tile is than its base, and how far it
        # is from the direct path.
        own_distance = own_distances[center_y, center_x] / terrain.DISTANCE_SCALE
        enemy_distance = advance = detour = 0.0
        weight = 1 / terrain.DISTANCE_SCALE / max(len(start_locations) - 1, 1)
        for index in range(len(start_locations)):
            if index != start:
                distance = weight * start_distances[index, center_y, center_x]
                enemy_distance += distance
                advance += (
                    weight
                    * start_distances[index, min(base_y + 1, map_height - 1), min(base_x + 2, map_width - 1)]
                    - distance
                )
                detour += distance - weight * start_distances[index, start_y, start_x]
        flags, base_rank = footprint_flags[tile_y, tile_x], base_ranks[values[terrain.NEAREST_BASE]]
        terrain_values = (
            np.log1p(own_distance / 4) - 2,
            min(enemy_distance / 60, 5.0) - 2,
            min(max(advance / 5, -3.0), 3.0),
            np.log1p(max(detour + own_distance, 0.0) / 3) - 2,
            np.log1p(base_rank),
            np.float64(base_rank == 1),
            2.0 * (tile_x == base_x and tile_y == base_y),
            min(base[terrain.MINERAL_COUNT] / 8, 3.0),
            min(np.float64(base[terrain.GEYSER_COUNT]), 2.0),
            np.sqrt(values[terrain.ALTITUDE] / 64) - 1.5,
            (values[terrain.GROUND_HEIGHT] - tile_values[start_y, start_x, terrain.GROUND_HEIGHT]) / 2,
            np.float64(values[terrain.AREA] == tile_values[start_y, start_x, terrain.AREA]),
            np.float64(values[terrain.AREA] == tile_values[base_y, base_x, terrain.AREA]),
            np.float64(flags & tables.MINERAL_LINE != 0),
            np.float64(flags & tables.ADDON_SITE != 0),
            np.float64(flags & tables.NO_ADDON_ROOM != 0),
            np.float64(flags & tables.ABANDONED_SITE != 0),
        )
        for index in range(len(terrain_values)):
            output[row, _TERRAIN_START + index] = terrain_values[index]
