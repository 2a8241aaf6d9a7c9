"""Draws a placer's probabilities on a StarCraft map."""

import math
from collections.abc import Sequence

import numpy as np
import PIL.Image
import PIL.ImageDraw

from playsmith.buildings import Building, BuildTile, Map, Tile
from playsmith.buildings.building_types import BUILDING_TYPES, GEYSER
from playsmith.v1.buildings_pb2 import Sample

_TILE_SIDE = 16
_CHARACTERS_PER_TILE = 3
_VIEW_TILE_COUNT = 40
_MIN_PROBABILITY = 1e-3
_GROUND_COLOR, _UNWALKABLE_COLOR = (74, 80, 88), (22, 26, 34)
_HEAT_COLORS = ((88, 40, 130), (200, 60, 90), (250, 150, 40), (255, 245, 150))
_GRADIENT_STOPS = ", ".join(f"rgb{color}" for color in _HEAT_COLORS)
_MODEL_COLOR, _PLAYER_COLOR = "#ffffff", "#4ade80"
_BUILDING_COLOR, _MINERAL_COLOR, _GEYSER_COLOR = "#3b6fc4", "#7dd3fc", "#2f9e75"

LEGEND = "".join(
    f'<span class="legend"><i style="{style}"></i>{label}</span>'
    for label, style in (
        (
            "Top-left tile, from 0.1% to 100%",
            f"width: 5em; background: linear-gradient(90deg, {_GRADIENT_STOPS})",
        ),
        ("Model", f"border: 3px solid {_MODEL_COLOR}; background: rgb{_GROUND_COLOR}"),
        ("Player", f"border: 3px solid {_PLAYER_COLOR}; background: rgb{_GROUND_COLOR}"),
        ("Buildings", f"background: {_BUILDING_COLOR}"),
        ("Minerals", f"background: {_MINERAL_COLOR}"),
        ("Geysers", f"background: {_GEYSER_COLOR}"),
    )
)


def draw_heat_map(sample: Sample, tiles: Sequence[BuildTile]) -> PIL.Image.Image:
    state = sample.state
    image = _draw_terrain(state.map)
    draw = PIL.ImageDraw.Draw(image)

    def draw_footprint(unit_id: int, x: int, y: int, fill: str | None, outline: str, width: int = 1) -> None:
        size = BUILDING_TYPES[unit_id]
        draw.rectangle(_get_box(x, y, size.width, size.height), fill, outline, width)

    for unit in state.map.neutral_units:
        draw_footprint(
            unit.unit_id, unit.x, unit.y, _GEYSER_COLOR if unit.unit_id == GEYSER else _MINERAL_COLOR, "black"
        )
    for building in state.buildings:
        if building.status != Building.STATUS_ABANDONED:
            draw_footprint(building.unit_id, building.x, building.y, _BUILDING_COLOR, "black")
            building_type = BUILDING_TYPES[building.unit_id]
            name = building_type.name.rpartition("_")[2][: building_type.width * _CHARACTERS_PER_TILE - 1]
            draw.text((building.x * _TILE_SIDE + 3, building.y * _TILE_SIDE + 2), name)
    for x, y, probability in tiles:
        if probability >= _MIN_PROBABILITY:
            draw.rectangle(_get_box(x, y, 1, 1), _get_heat_color(probability))
    draw_footprint(sample.unit_id, sample.tile.x, sample.tile.y, None, _PLAYER_COLOR, 4)
    for x, y, _ in tiles[:1]:
        draw_footprint(sample.unit_id, x, y, None, _MODEL_COLOR, 2)
    return image


def crop_to_tile(image: PIL.Image.Image, tile: Tile) -> PIL.Image.Image:
    side = min(_VIEW_TILE_COUNT * _TILE_SIDE, *image.size)
    left, top = (
        min(max(value * _TILE_SIDE - side // 2, 0), size - side)
        for value, size in ((tile.x, image.width), (tile.y, image.height))
    )
    return image.crop((left, top, left + side, top + side))


def _draw_terrain(game_map: Map) -> PIL.Image.Image:
    shape = (game_map.height, game_map.width)
    is_buildable = np.frombuffer(game_map.buildable, np.uint8).reshape(shape)
    levels = np.frombuffer(game_map.ground_height, np.uint8).reshape(shape) // 2
    colors = (0.75 + 0.25 * is_buildable + 0.2 * levels)[..., None] * _GROUND_COLOR
    # Each tile has 4x4 walk tiles.
    colors = colors.astype(np.uint8).repeat(4, axis=0).repeat(4, axis=1)
    is_walkable = np.unpackbits(np.frombuffer(game_map.walkable, np.uint8), bitorder="little")
    colors[is_walkable.reshape(*shape, 4, 4).swapaxes(1, 2).reshape(colors.shape[:2]) == 0] = (
        _UNWALKABLE_COLOR
    )
    size = (game_map.width * _TILE_SIDE, game_map.height * _TILE_SIDE)
    return PIL.Image.fromarray(colors).resize(size, PIL.Image.Resampling.NEAREST)


def _get_box(x: int, y: int, width: int, height: int) -> tuple[int, int, int, int]:
    return x * _TILE_SIDE, y * _TILE_SIDE, (x + width) * _TILE_SIDE - 1, (y + height) * _TILE_SIDE - 1


def _get_heat_color(probability: float) -> tuple[int, ...]:
    position = 1 - math.log(probability) / math.log(_MIN_PROBABILITY)
    stops = np.linspace(0, 1, len(_HEAT_COLORS))
    return tuple(round(np.interp(position, stops, channel)) for channel in np.transpose(_HEAT_COLORS))
