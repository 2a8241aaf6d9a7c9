"""The scene directory: `map.json`, `height.png`, `ground.png` and `placements.csv`."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import PIL.Image

from playsmith.delimited import DelimitedTable, format_table, read_table, unescape_formula
from playsmith.errors import InvalidInputError, NotFoundError, check_format_version, check_limit
from playsmith.files import PathLike, read_json_object, write_file
from playsmith.images import read_image, scale_to_8_bits, write_png
from playsmith.placement.objects import MAX_OBJECT_COUNT, SceneObject
from playsmith.placement.region import Region
from playsmith.placement.terrain import Terrain
from playsmith.placement.vectors import MAX_COORDINATE

FORMAT_VERSION = 1
DECIMAL_COUNT = 4

_Cell: TypeAlias = str | float | None

_REQUIRED_COLUMNS = ("asset", "x", "z")
_POSE_COLUMNS, _UP_COLUMNS = ("x", "y", "z", "yaw", "scale"), ("up_x", "up_y", "up_z")
_NUMBER_COLUMNS = (*_POSE_COLUMNS, "footprint_radius", *_UP_COLUMNS)
_MAX_HEIGHT_VALUE = 2**16 - 1


@dataclass(frozen=True, eq=False)
class Scene:
    terrain: Terrain
    objects: list[SceneObject]


def read_scene(directory: PathLike) -> Scene:
    directory = Path(directory)
    if not directory.is_dir():
        raise NotFoundError(
            f"{directory} is not a directory. A scene is a directory with map.json, height.png, "
            "ground.png and placements.csv."
        )
    terrain = _read_terrain(directory)
    return Scene(terrain, read_objects(directory / "placements.csv", terrain))


def _read_terrain(directory: Path) -> Terrain:
    map_path, height_path = directory / "map.json", directory / "height.png"
    document = read_json_object(map_path)
    check_format_version(map_path, document.get("format_version", 1), FORMAT_VERSION)

    def get_number(key: str, minimum: float) -> float:
        value: Any = document.get(key)
        if type(value) not in (int, float) or not minimum < value <= MAX_COORDINATE:
            raise InvalidInputError(
                f"{map_path}: {key!r} must be a number above {minimum:,.0f} and at most "
                f"{MAX_COORDINATE:,.0f}, not {value!r}."
            )
        return float(value)

    size = get_number("size_m", 0)
    if (is_circular := document.get("circular", False)) not in (True, False):
        raise InvalidInputError(f"{map_path}: 'circular' must be true or false, not {is_circular!r}.")
    height_image = read_image(height_path)
    if not height_image.mode.startswith("I"):
        raise InvalidInputError(
            f"{height_path} has the pixel format {height_image.mode}. "
            "Export the height map as a 16-bit greyscale PNG."
        )
    sample_count = max(2, height_image.width)
    if "metres_per_pixel" in document:
        sample_count = max(2, round(size / get_number("metres_per_pixel", 0)) + 1)
    if height_image.size != (sample_count, sample_count):
        raise InvalidInputError(
            f"{height_path} is {height_image.width}x{height_image.height} pixels, but must be "
            f"{sample_count}x{sample_count}: size_m / metres_per_pixel + 1 a side."
        )
    return Terrain(
        size=size,
        heights=np.asarray(height_image, np.float32) * np.float32(get_number("height_scale_m", 0)),
        colors=np.asarray(_read_square_image(directory / "ground.png").convert("RGB")),
        water_level=None
        if document.get("water_level_m") is None
        else get_number("water_level_m", -MAX_COORDINATE),
        is_circular=bool(is_circular),
    )


def _read_square_image(path: Path) -> PIL.Image.Image:
    image = read_image(path)
    if image.width != image.height:
        raise InvalidInputError(f"{path} is {image.width}x{image.height} pixels, but scenes are square.")
    return scale_to_8_bits(image)


def _read_object_table(path: Path) -> DelimitedTable:
    """Accept "Footprint Radius" for footprint_radius, and drop a spreadsheet's closing row of totals."""
    table = read_table(path, _REQUIRED_COLUMNS).drop_total_row("asset")
    known_names = {name.replace("_", ""): name for name in _NUMBER_COLUMNS}
    columns = {
        known_names.get(re.sub(r"[ _-]", "", name), name): cells for name, cells in table.columns.items()
    }
    return DelimitedTable(path, columns, table.line_numbers)


def read_objects(path: Path, terrain: Terrain) -> list[SceneObject]:
    """Read a table of objects. Those with no `y` are put on the ground."""
    table = _read_object_table(path)
    assets = table.columns["asset"]
    check_limit(f"The object count of {path}", len(assets), MAX_OBJECT_COUNT)
    for column in _REQUIRED_COLUMNS:
        if "" in table.columns[column]:
            raise table.create_cell_error(column, table.columns[column].index(""), "filled in")
    numbers = table.parse_numbers(_NUMBER_COLUMNS)
    xs, ys, zs, yaws, scales, radii, *up_axes = (
        np.array(numbers.get(column, [None] * len(assets)), float) for column in _NUMBER_COLUMNS
    )
    for column, is_invalid, expectation in (
        ("x", np.abs(xs) > MAX_COORDINATE, f"within ±{MAX_COORDINATE:,.0f}"),
        ("z", np.abs(zs) > MAX_COORDINATE, f"within ±{MAX_COORDINATE:,.0f}"),
        ("yaw", np.abs(yaws) > 4 * math.pi, "in radians, within ±4 pi"),
        ("scale", scales <= 0, "positive"),
        ("footprint_radius", radii < 0, "at least 0"),
    ):
        if is_invalid.any():
            raise table.create_cell_error(column, int(is_invalid.argmax()), expectation)
    ground_heights = terrain.sample_heights(xs, zs)
    offsets = np.nan_to_num(ys - ground_heights)
    columns = (xs, ground_heights + offsets, zs, yaws, np.nan_to_num(scales, nan=1), offsets, radii, *up_axes)
    rows = np.nan_to_num(np.column_stack(columns)).tolist()
    # Categories are typed by hand, so "Tree" is "tree". An asset's name is the engine's, and stays exact.
    spellings: dict[str, str] = {}
    categories = [
        spellings.setdefault(name.casefold(), name)
        for name in table.columns.get("category", [""] * len(assets))
    ]
    return [
        SceneObject(
            unescape_formula(asset),
            (x, y, z),
            yaw,
            scale,
            unescape_formula(category),
            offset,
            (up[0], up[1], up[2]) if any(up) else None,
            radius,
        )
        for asset, category, (x, y, z, yaw, scale, offset, radius, *up) in zip(
            assets, categories, rows, strict=True
        )
    ]


def read_mask(path: PathLike, terrain: Terrain, *, allow_empty: bool = False) -> Region:
    """Return the playable ground that is white in an image oriented like `ground.png`, of any size."""
    luminance, alpha = np.moveaxis(np.asarray(_read_square_image(Path(path)).convert("LA")), -1, 0)
    mask = Region(0, 0, terrain.size / len(luminance), (luminance >= 128) & (alpha >= 128))
    # A whole multiple of the mask's resolution keeps its edges exact.
    cell_count = len(luminance) * math.ceil((len(terrain.heights) - 1) / len(luminance))
    region = terrain.compute_playable_region(cell_count).intersect(mask)
    if not allow_empty and not region.cells.any():
        raise InvalidInputError(f"{path} is empty: it has no white pixel on playable ground.")
    return region


def write_objects(path: Path, objects: Sequence[SceneObject]) -> None:
    _write_rows(path, ("asset", "category", *_POSE_COLUMNS), list(map(_create_row, objects)))


def update_objects(path: Path, kept_rows: Iterable[int], new_objects: Sequence[SceneObject]) -> None:
    """Reduce a table to `kept_rows`, with all their columns, and append `new_objects`."""
    table = _read_object_table(path)
    columns: dict[str, Sequence[_Cell]] = {
        name: list(map(_parse_other_cell, cells)) for name, cells in table.columns.items()
    }
    columns.update(table.parse_numbers(_NUMBER_COLUMNS))
    rows = [{name: cells[index] for name, cells in columns.items()} for index in kept_rows]
    _write_rows(path, list(columns), rows + list(map(_create_row, new_objects)))


def _parse_other_cell(cell: str) -> _Cell:
    """Keep a negative number from being escaped as a formula."""
    if match := re.fullmatch(r"-\d+(\.\d+)?", cell):
        return float(cell) if match[1] else int(cell)
    return unescape_formula(cell)


def _create_row(item: SceneObject) -> dict[str, _Cell]:
    numbers = dict(zip(_POSE_COLUMNS, (*item.position, item.yaw, item.scale), strict=True))
    if item.footprint_radius:
        numbers["footprint_radius"] = item.footprint_radius
    if item.up:
        numbers.update(zip(_UP_COLUMNS, item.up, strict=True))
    rounded_numbers = {name: round(float(value), DECIMAL_COUNT) for name, value in numbers.items()}
    return {"asset": item.asset, "category": item.category, **rounded_numbers}


def _write_rows(path: Path, columns: Sequence[str], rows: Sequence[dict[str, _Cell]]) -> None:
    header = list(dict.fromkeys(itertools.chain(columns, *rows)))
    cells = (["" if (cell := row.get(name)) is None else cell for name in header] for row in rows)
    write_file(path, format_table(header, cells))


def write_scene(directory: PathLike, scene: Scene) -> None:
    directory, terrain = Path(directory), scene.terrain
    if terrain.heights.min() < 0:
        raise InvalidInputError(f"Scene files hold heights of at least 0, not {terrain.heights.min()}.")
    height_scale = max(float(terrain.heights.max()), 1) / _MAX_HEIGHT_VALUE
    document = {
        "format_version": FORMAT_VERSION,
        "size_m": terrain.size,
        "metres_per_pixel": terrain.sample_spacing,
        "height_scale_m": height_scale,
        "water_level_m": terrain.water_level,
        "circular": terrain.is_circular,
    }
    height_values = np.round(terrain.heights / height_scale).astype(np.uint16)
    write_file(directory / "map.json", json.dumps(document, indent=2) + "\n")
    write_png(directory / "height.png", PIL.Image.fromarray(height_values))
    write_png(directory / "ground.png", terrain.colors)
    write_objects(directory / "placements.csv", scene.objects)
