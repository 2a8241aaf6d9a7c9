"""Draws tile layers with the map's own tilesets."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import PIL.Image
import PIL.ImageColor
from numpy.typing import NDArray

from playsmith.errors import InvalidInputError, NotFoundError
from playsmith.images import read_image
from playsmith.levels.previews import BACKGROUND_COLOR, MAX_PREVIEW_SIDE
from playsmith.levels.tiled.documents import Document, Node
from playsmith.levels.tiled.encodings import Gids
from playsmith.levels.tiled.tilesets import FLAG_BITS, Tileset, TilesetTable
from playsmith.v1.levels_pb2 import Geometry


class LayerStyle(NamedTuple):
    opacity: float
    offset_x: float
    offset_y: float

    @classmethod
    def from_nodes(cls, document: Document, nodes: Sequence[Node]) -> Self:
        """Combine the attributes of a layer and its groups."""
        opacity = math.prod(
            document.read_number(node, key, 1) for node in nodes for key in ("opacity", "visible")
        )
        x, y = (sum(document.read_number(node, key, 0) for node in nodes) for key in ("offsetx", "offsety"))
        return cls(opacity, x, y)


def render_layers(
    document: Document, tilesets: TilesetTable, geometry: Geometry, gids: Gids, styles: Sequence[LayerStyle]
) -> PIL.Image.Image:
    tile_width, tile_height = (
        max(document.read_integer(document.root, key), 1) for key in ("tilewidth", "tileheight")
    )
    left, top = _compute_cell_corners(document, geometry, gids.shape[1:], tile_width, tile_height)
    size = np.array([left.max() + tile_width + abs(_read_skew(document)[0]), top.max() + tile_height])
    scale = min(1, 2 ** math.floor(math.log2(MAX_PREVIEW_SIDE / size.max())))
    canvas = PIL.Image.new("RGB", tuple(np.ceil(size * scale).astype(int).tolist()), BACKGROUND_COLOR)
    load_image = functools.cache(_load_image)

    @functools.cache
    def prepare_tile(gid: int, opacity: float) -> tuple[PIL.Image.Image, float, float]:
        """Return a tile's image and its offset from the cell's corner. Tiles stand on the cell."""
        tileset, tile_id = tilesets.find_tile(gid) or (None, 0)
        assert tileset
        source, node = tileset.document, tileset.node
        if source.get_image(node)[0] is None:  # An image collection.
            tiles = source.list_children(node, "tile")
            node = next((tile for tile in tiles if source.read_integer(tile, "id") == tile_id), node)
        path, transparent_color = source.get_image(node)
        if not path or not (source.path.parent / str(path)).is_file():
            raise NotFoundError(f"{source.describe_position(node)}: the tileset image {path!r} is missing.")
        image = load_image(source.path.parent / str(path), transparent_color)
        if node is tileset.node:
            image = _crop_tile(image, tileset, tile_id)
        else:  # A tile of a collection may be a rectangle of its image.
            left, top = source.read_integer(node, "x", 0), source.read_integer(node, "y", 0)
            width, height = (
                np.clip(source.read_integer(node, key, size), 1, size)
                for key, size in zip(("width", "height"), image.size, strict=True)
            )
            image = image.crop((left, top, left + width, top + height))
        image = _apply_flags(image, gid, geometry.hexagonal)
        image.putalpha(image.getchannel("A").point(lambda alpha: alpha * opacity))
        offsets = source.list_children(tileset.node, "tileoffset")
        x, y = (sum(source.read_number(offset, key, 0) for offset in offsets) for key in "xy")
        scaled_size = math.ceil(image.width * scale), math.ceil(image.height * scale)
        return image.resize(scaled_size, PIL.Image.Resampling.BOX), x, y + tile_height - image.height

    order = _compute_draw_order(document, left, top)
    corners = np.stack([left.ravel(), top.ravel()], axis=1)[order].tolist()
    for layer, style in zip(gids, styles, strict=True):
        for gid, (x, y) in zip(layer.ravel()[order].tolist(), corners, strict=True):
            if gid and style.opacity:
                image, dx, dy = prepare_tile(gid, style.opacity)
                corner = (
                    math.floor((x + dx + style.offset_x) * scale),
                    math.floor((y + dy + style.offset_y) * scale),
                )
                canvas.paste(image, corner, image)
    return canvas


def _compute_cell_corners(
    document: Document, geometry: Geometry, shape: tuple[int, ...], width: int, height: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the left and top pixel of each cell's bounding box."""
    y, x = np.indices(shape)
    if document.root.get("orientation") == "isometric":
        return (x - y + shape[0] - 1) * width // 2, (x + y) * height // 2
    side = document.read_integer(document.root, "hexsidelength", 0) if geometry.hexagonal else 0
    if geometry.stagger_axis == "y":
        return x * width + (y + geometry.stagger_even) % 2 * (width // 2), y * ((height + side) // 2)
    if geometry.stagger_axis == "x":
        return x * ((width + side) // 2), y * height + (x + geometry.stagger_even) % 2 * (height // 2)
    skew_x, skew_y = _read_skew(document)
    left, top = x * width + y * skew_x, y * height + x * skew_y
    return left - left.min(), top - top.min() + abs(skew_y)


def _read_skew(document: Document) -> tuple[int, int]:
    """Return an oblique map's offsets in pixels: to the right for each row, and down for each column."""
    if document.root.get("orientation") != "oblique":
        return 0, 0
    return document.read_integer(document.root, "skewx", 0), document.read_integer(document.root, "skewy", 0)


def _compute_draw_order(
    document: Document, left: NDArray[np.int64], top: NDArray[np.int64]
) -> NDArray[np.intp]:
    """Return the cells' flat indices from back to front, which matters where tiles exceed their cells."""
    if document.root.get("orientation") not in ("orthogonal", "oblique"):
        return np.lexsort((left.ravel(), top.ravel()))
    render_order = str(document.root.get("renderorder"))
    row_step, column_step = (-1 if direction in render_order else 1 for direction in ("up", "left"))
    return np.arange(left.size).reshape(left.shape)[::row_step, ::column_step].ravel()


def _load_image(path: Path, transparent_color: str | None) -> PIL.Image.Image:
    pixels = np.array(read_image(path).convert("RGBA"))
    if transparent_color:
        try:
            color = PIL.ImageColor.getrgb(f"#{transparent_color.lstrip('#')}")[:3]
        except ValueError:
            raise InvalidInputError(f"The transparent colour of {path} is {transparent_color!r}.") from None
        pixels[(pixels[..., :3] == color).all(axis=-1)] = 0
    return PIL.Image.fromarray(pixels)


def _crop_tile(sheet: PIL.Image.Image, tileset: Tileset, tile_id: int) -> PIL.Image.Image:
    width, height, spacing, margin = (
        max(tileset.document.read_integer(tileset.node, key, 0), minimum)
        for key, minimum in (("tilewidth", 1), ("tileheight", 1), ("spacing", 0), ("margin", 0))
    )
    row, column = divmod(tile_id, max((sheet.width - margin + spacing) // (width + spacing), 1))
    left, top = margin + column * (width + spacing), margin + row * (height + spacing)
    return sheet.crop((left, top, left + min(width, sheet.width), top + min(height, sheet.height)))


def _apply_flags(image: PIL.Image.Image, gid: int, is_hexagonal: bool) -> PIL.Image.Image:
    flags = {letter for letter, bit in FLAG_BITS.items() if gid & bit}
    if "d" in flags and not is_hexagonal:
        image = image.transpose(PIL.Image.Transpose.TRANSPOSE)
    if "h" in flags:
        image = image.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT)
    if "v" in flags:
        image = image.transpose(PIL.Image.Transpose.FLIP_TOP_BOTTOM)
    return image.rotate(-60 * ("d" in flags) - 120 * ("r" in flags)) if is_hexagonal else image
