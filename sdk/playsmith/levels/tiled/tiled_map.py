"""Reads a Tiled map's tile layers into a grid, and writes grids back into a copy of the map."""

import itertools
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import PIL.Image

from playsmith.errors import InvalidInputError, check_limit
from playsmith.files import PathLike, write_file
from playsmith.levels.grid import MAX_CELL_COUNT, MAX_LAYER_COUNT, Grid, check_size
from playsmith.levels.tiled.documents import Block, Document, Node, copy_document, read_document
from playsmith.levels.tiled.encodings import Gids, decode_gids
from playsmith.levels.tiled.rendering import LayerStyle, render_layers
from playsmith.levels.tiled.tilesets import TilesetTable
from playsmith.v1.levels_pb2 import Geometry

_ORIENTATIONS = ("orthogonal", "isometric", "staggered", "hexagonal", "oblique")
_CHUNK_SIDE = 16
_MAX_GROUP_DEPTH = 64


class _Layer(NamedTuple):
    type: str
    # With the names of its groups, as in "Town/Roofs".
    name: str
    node: Node
    groups: tuple[Node, ...]


class TiledMap:
    def __init__(self, document: Document) -> None:
        self._document = document
        root, self.suffix = document.root, document.path.suffix
        if getattr(root, "tag", root.get("type", "map")) != "map" or root.get("orientation") is None:
            raise InvalidInputError(f"{document.path} is not a Tiled map.")
        if root.get("orientation") not in _ORIENTATIONS:
            raise InvalidInputError(
                f"{document.describe_position(root)}: the orientation {root.get('orientation')!r} is not "
                f"supported. Use one of {', '.join(_ORIENTATIONS)}."
            )
        self.is_orthogonal: bool = root.get("orientation") == "orthogonal"
        self.is_infinite = bool(document.read_integer(root, "infinite", 0))
        self.tilesets = TilesetTable(document)
        self._tile_layers: dict[str, _Layer] = {}
        self._object_layers: list[_Layer] = []
        for layer in self._iterate_layers(root, ()):
            if layer.type == "objectgroup":
                self._object_layers.append(layer)
            elif layer.type == "tilelayer":
                check_limit(
                    f"The layer count of {document.path}", len(self._tile_layers) + 1, MAX_LAYER_COUNT
                )
                name = layer.name
                while name in self._tile_layers:
                    name += "+"
                self._tile_layers[name] = layer

    @classmethod
    def read_file(cls, path: Path) -> Self:
        return cls(read_document(path))

    @property
    def object_layer_names(self) -> list[str]:
        return [layer.name for layer in self._object_layers]

    @property
    def geometry(self) -> Geometry:
        root = self._document.root
        if root.get("orientation") not in ("staggered", "hexagonal"):
            return Geometry()
        axis = "x" if root.get("staggeraxis") == "x" else "y"
        is_even = (root.get("staggerindex") == "even") ^ bool(self.origin["xy".index(axis)] % 2)
        return Geometry(
            stagger_axis=axis, stagger_even=is_even, hexagonal=root.get("orientation") == "hexagonal"
        )

    @property
    def origin(self) -> tuple[int, int]:
        """Tiled's coordinates of the grid's top left cell, which are not (0, 0) in some infinite maps."""
        return self._bounds[:2]

    @cached_property
    def gids(self) -> Gids:
        """The cells of all tile layers, in the shape (layers, height, width)."""
        left, top, width, height = self._bounds
        gids = np.zeros((len(self._tile_layers), height, width), np.uint32)
        for layer_gids, blocks in zip(gids, self._blocks, strict=True):
            for x, y, block in blocks:
                layer_gids[y - top :, x - left :][: block.shape[0], : block.shape[1]] = block
        return gids

    @cached_property
    def grid(self) -> Grid:
        distinct_gids, indices = np.unique(self.gids, return_inverse=True)
        names = np.array([self.tilesets.format_name(gid) for gid in distinct_gids.tolist()], dtype=object)
        cells = names[indices].reshape(self.gids.shape)
        if None in names:
            layer, y, x = np.argwhere(np.equal(cells, np.array(None)))[0]
            position = self._document.describe_position(list(self._tile_layers.values())[layer].node)
            raise InvalidInputError(
                f"{position}: the tile at x={x + self.origin[0]}, y={y + self.origin[1]} has the GID "
                f"{self.gids[layer, y, x]}, which is in no tileset."
            )
        return Grid(cells, tuple(self._tile_layers), str(self._document.path))

    def write_grid(self, path: PathLike, grid: Grid, *, keep_paths: bool = False) -> None:
        """Write this map with the cells of `grid`. Its objects stay, and its paths still resolve.

        `keep_paths` leaves them unchanged, for a file that will be moved beside the original.
        """
        output = self._create_copy((self._document.path if keep_paths else Path(path)).parent)
        output._replace_cells(self._encode_grid(grid), self.origin)
        write_file(Path(path), output._document.format_text(), durable=False)

    def render_grid(self, grid: Grid) -> PIL.Image.Image:
        styles = [
            LayerStyle.from_nodes(self._document, (*layer.groups, layer.node))
            for layer in self._tile_layers.values()
        ]
        return render_layers(self._document, self.tilesets, self.geometry, self._encode_grid(grid), styles)

    def export_template(self, other_maps: Sequence["TiledMap"] = ()) -> dict[str, Any]:
        """Return this map without cells and objects, and with the tilesets of `other_maps` too."""
        path = self._document.path.resolve()
        template = self._create_copy(path.parent)
        for layer in template._object_layers:
            template._document.clear_objects(layer.node)
        template._replace_cells(np.zeros((len(self._tile_layers), 1, 1), np.uint32), (0, 0))
        for other in other_maps:
            if other.tilesets.by_name.keys() - template.tilesets.by_name.keys():
                template._add_tilesets(other._create_copy(path.parent))
        return {"path": str(path), "document": template._document.format_text()}

    def _iterate_layers(self, node: Node, groups: tuple[Node, ...]) -> Iterator[_Layer]:
        check_limit(f"The depth of the groups in {self._document.path}", len(groups), _MAX_GROUP_DEPTH)
        for layer_type, layer in self._document.list_layers(node):
            if layer_type == "group":
                yield from self._iterate_layers(layer, (*groups, layer))
            else:
                name = "/".join(str(item.get("name", "")) for item in (*groups, layer))
                yield _Layer(layer_type, name, layer, groups)

    @cached_property
    def _blocks(self) -> list[list[Block]]:
        return [list(self._read_blocks(layer.node)) for layer in self._tile_layers.values()]

    def _read_blocks(self, layer: Node) -> Iterator[Block]:
        document, position = self._document, self._document.describe_position(layer)
        data = document.get_data_node(layer)
        encoding, compression = str(data.get("encoding") or "csv"), str(data.get("compression") or "")
        chunks = document.list_children(data, "chunk")
        if chunks and not self.is_infinite:
            raise InvalidInputError(f"{position}: the layer has chunks, but the map is not infinite.")
        cell_count = 0
        for node, extent in (
            [(chunk, chunk) for chunk in chunks] if self.is_infinite else [(data, document.root)]
        ):
            width, height = document.read_integer(extent, "width"), document.read_integer(extent, "height")
            check_size(width, height, position)
            cell_count += width * height
            check_limit(f"The cell count of {position}", cell_count, MAX_CELL_COUNT)
            gids = decode_gids(document.get_data(node), encoding, compression, (height, width), position)
            yield Block(document.read_integer(extent, "x", 0), document.read_integer(extent, "y", 0), gids)

    @cached_property
    def _bounds(self) -> tuple[int, int, int, int]:
        """X, y, width and height. An infinite map's stated size says nothing about where its cells are."""
        document = self._document
        if blocks := list(itertools.chain(*self._blocks)):
            left, top = min(block.x for block in blocks), min(block.y for block in blocks)
            width = max(block.x + block.gids.shape[1] for block in blocks) - left
            height = max(block.y + block.gids.shape[0] for block in blocks) - top
        else:
            left, top, width, height = (
                0,
                0,
                *(document.read_integer(document.root, key) for key in ("width", "height")),
            )
        check_size(width, height, str(document.path))
        return left, top, width, height

    def _encode_grid(self, grid: Grid) -> Gids:
        """Return the GIDs of this map's layers, in its order."""
        gids = np.zeros((len(self._tile_layers), grid.height, grid.width), np.uint32)
        layer_names = list(self._tile_layers)
        for layer_name, cells in zip(grid.layer_names, grid.cells, strict=True):
            names = cells.ravel().tolist()
            lookup = {name: self.tilesets.parse_name(name) for name in set(names)}
            if layer_name in layer_names:
                gids[layer_names.index(layer_name)].flat = [lookup[name] for name in names]
            elif any(lookup):
                raise InvalidInputError(f"{self._document.path} has no tile layer named {layer_name!r}.")
        return gids

    def _create_copy(self, directory: Path) -> "TiledMap":
        """Return a copy whose paths are relative to `directory`."""
        output = TiledMap(copy_document(self._document))
        output._document.convert_paths(lambda text: _rebase_path(text, self._document.path.parent, directory))
        return output

    def _replace_cells(self, gids: Gids, origin: tuple[int, int]) -> None:
        document, (_, height, width) = self._document, gids.shape
        keeps_size = self.is_infinite and (width, height) == self._bounds[2:]
        for node in (
            () if keeps_size else (document.root, *(layer.node for layer in self._tile_layers.values()))
        ):
            document.set_attributes(node, width=width, height=height)
        for layer, layer_gids in zip(self._tile_layers.values(), gids, strict=True):
            blocks = [Block(0, 0, layer_gids)]
            if self.is_infinite:
                blocks = [
                    Block(origin[0] + x, origin[1] + y, layer_gids[y : y + _CHUNK_SIDE, x : x + _CHUNK_SIDE])
                    for y, x in itertools.product(range(0, height, _CHUNK_SIDE), range(0, width, _CHUNK_SIDE))
                ]
                # The corner chunks are kept even if empty, since they define the extent.
                blocks = [
                    block for block in blocks if block.gids.any() or block is blocks[0] or block is blocks[-1]
                ]
            document.write_blocks(layer.node, blocks, self.is_infinite)

    def _add_tilesets(self, other: "TiledMap") -> None:
        for name, tileset in other.tilesets.by_name.items():
            if name in self.tilesets.by_name:
                continue
            if type(other._document) is not type(self._document):
                raise InvalidInputError(
                    f"{other._document.path} uses the tileset {name!r}, but {self._document.path} does not. "
                    "Add it there, or save both maps in one format."
                )
            ends = (known.first_gid + known.id_count for known in self.tilesets.by_name.values())
            self._document.set_attributes(tileset.reference, firstgid=max(ends, default=1))
            self._document.append_tileset(tileset.reference)
            self.tilesets = TilesetTable(self._document)


def _rebase_path(text: str, old_directory: Path, new_directory: Path) -> str:
    if not text or "://" in text or Path(text).is_absolute():
        return text
    path = os.path.normpath(old_directory.resolve() / text)
    try:
        return Path(os.path.relpath(path, new_directory.resolve())).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return Path(path).as_posix()
