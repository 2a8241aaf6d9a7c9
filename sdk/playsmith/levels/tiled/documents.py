"""The two syntaxes of a Tiled file behind one interface. A document keeps all that is not edited."""

import abc
import copy
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from lxml import etree

from playsmith.errors import InvalidInputError, check_limit
from playsmith.files import MAX_TEXT_FILE_BYTES, check_file_exists, read_json_object
from playsmith.levels.tiled.encodings import Gids, encode_base64

# An XML element or a JSON object. Both have `get(attribute_name, default)`.
Node: TypeAlias = Any


class Block(NamedTuple):
    """A finite layer's cells, or one chunk of an infinite layer."""

    x: int
    y: int
    gids: Gids


class Document(abc.ABC):
    def __init__(self, root: Node, path: Path) -> None:
        self.root = root
        self.path = path

    def read_number(self, node: Node, name: str, default: float | None = None) -> float:
        value = node.get(name, default)
        try:
            if abs(number := float(value)) < 2**32:
                return number
        except (TypeError, ValueError):
            pass
        raise InvalidInputError(f"{self.describe_position(node)}: {name} must be a number, not {value!r}.")

    def read_integer(self, node: Node, name: str, default: int | None = None) -> int:
        return int(self.read_number(node, name, default))

    def describe_position(self, node: Node) -> str:
        line = f", line {node.sourceline}" if getattr(node, "sourceline", None) else ""
        return f"{self.path}{line}" + (f", in {node.get('name')!r}" if node.get("name") else "")

    @abc.abstractmethod
    def list_children(self, node: Node, kind: str) -> list[Node]:
        """Return the children of one `kind`, which is an XML tag name such as "tileset"."""

    @abc.abstractmethod
    def list_layers(self, node: Node) -> list[tuple[str, Node]]:
        """Return the direct layers of a map or a group, each with its JSON type name."""

    @abc.abstractmethod
    def get_data_node(self, layer: Node) -> Node:
        """Return the node that holds a tile layer's encoding, compression and chunks."""

    @abc.abstractmethod
    def get_data(self, node: Node) -> object:
        """Return the text or the numbers of a data node or a chunk."""

    @abc.abstractmethod
    def get_image(self, node: Node) -> tuple[str | None, str | None]:
        """Return the path and the transparent colour of a tileset's or a tile's image."""

    @abc.abstractmethod
    def set_attributes(self, node: Node, **values: int | str) -> None: ...

    @abc.abstractmethod
    def write_blocks(self, layer: Node, blocks: Sequence[Block], is_infinite: bool) -> None:
        """Replace a layer's cells, in its present encoding."""

    @abc.abstractmethod
    def clear_objects(self, layer: Node) -> None: ...

    @abc.abstractmethod
    def append_tileset(self, tileset: Node) -> None: ...

    @abc.abstractmethod
    def convert_paths(self, convert_path: Callable[[str], str]) -> None: ...

    @abc.abstractmethod
    def format_text(self) -> str: ...


class XmlDocument(Document):
    _LAYER_TYPES = (("layer", "tilelayer"), ("objectgroup", "objectgroup"), ("group", "group"))
    # A file is the value of a property, or of an item of a list property.
    _PATH_ATTRIBUTES = (
        '//tileset/@source | //image/@source | //@template | //properties//*[@type="file"]/@value'
    )

    @classmethod
    def parse_bytes(cls, content: bytes, path: Path) -> "XmlDocument":
        parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False)
        try:
            root = etree.fromstring(content.lstrip(), parser)
        except etree.XMLSyntaxError as error:
            raise InvalidInputError(f"{path} is not valid XML: {error.msg}.") from None
        declarations = root.getroottree().docinfo.internalDTD
        if declarations is not None and declarations.entities():
            raise InvalidInputError(f"{path} declares XML entities, which are not supported.")
        return cls(root, path)

    def list_children(self, node: Node, kind: str) -> list[Node]:
        return node.findall(kind)

    def list_layers(self, node: Node) -> list[tuple[str, Node]]:
        types = dict(self._LAYER_TYPES)
        return [(types[child.tag], child) for child in node if child.tag in types]

    def get_data_node(self, layer: Node) -> Node:
        if (data := layer.find("data")) is None:
            raise InvalidInputError(f"{self.describe_position(layer)}: the layer has no <data> element.")
        return data

    def get_data(self, node: Node) -> object:
        return [tile.get("gid", 0) for tile in node.iterfind("tile")] or node.text or ""

    def get_image(self, node: Node) -> tuple[str | None, str | None]:
        image = node.find("image")
        return (None, None) if image is None else (image.get("source"), image.get("trans"))

    def set_attributes(self, node: Node, **values: int | str) -> None:
        node.attrib.update({name: str(value) for name, value in values.items()})

    def write_blocks(self, layer: Node, blocks: Sequence[Block], is_infinite: bool) -> None:
        data = self.get_data_node(layer)
        data[:], data.text = [], "\n"
        for x, y, gids in blocks:
            node = data
            if is_infinite:
                node = etree.SubElement(data, "chunk")
                node.tail = "\n"
                self.set_attributes(node, x=x, y=y, width=gids.shape[1], height=gids.shape[0])
            if data.get("encoding") == "base64":
                node.text = f"\n{encode_base64(gids, data.get('compression', ''))}\n"
            elif data.get("encoding") == "csv":
                node.text = "\n" + ",\n".join(",".join(map(str, row)) for row in gids.tolist()) + "\n"
            else:
                for gid in gids.ravel().tolist():
                    etree.SubElement(node, "tile", {"gid": str(gid)} if gid else {}).tail = "\n"

    def clear_objects(self, layer: Node) -> None:
        layer[:] = [child for child in layer if child.tag != "object"]

    def append_tileset(self, tileset: Node) -> None:
        tilesets = self.root.findall("tileset")
        self.root.insert(self.root.index(tilesets[-1]) + 1 if tilesets else 0, tileset)

    def convert_paths(self, convert_path: Callable[[str], str]) -> None:
        for value in self.root.xpath(self._PATH_ATTRIBUTES):
            value.getparent().set(value.attrname, convert_path(str(value)))
        # Otherwise, exporting this map would overwrite the export of the original.
        etree.strip_elements(self.root, "export")

    def format_text(self) -> str:
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{etree.tostring(self.root, encoding="unicode")}\n'


class JsonDocument(Document):
    def list_children(self, node: Node, kind: str) -> list[Node]:
        if kind == "tileoffset":
            return [node[kind]] if isinstance(node.get(kind), dict) else []
        children = node.get(f"{kind}s", [])
        if kind == "tile" and isinstance(children, dict):  # Before Tiled 1.2, tiles were keyed by id.
            return [{"id": key, **tile} for key, tile in children.items() if isinstance(tile, dict)]
        if not isinstance(children, list) or not all(isinstance(child, dict) for child in children):
            raise InvalidInputError(f"{self.describe_position(node)}: {kind}s must be a list of objects.")
        return children

    def list_layers(self, node: Node) -> list[tuple[str, Node]]:
        return [(layer.get("type"), layer) for layer in self.list_children(node, "layer")]

    def get_data_node(self, layer: Node) -> Node:
        return layer

    def get_data(self, node: Node) -> object:
        return node.get("data", [])

    def get_image(self, node: Node) -> tuple[str | None, str | None]:
        return node.get("image"), node.get("transparentcolor")

    def set_attributes(self, node: Node, **values: int | str) -> None:
        node.update(values)

    def write_blocks(self, layer: Node, blocks: Sequence[Block], is_infinite: bool) -> None:
        def encode_data(gids: Gids) -> object:
            is_base64 = layer.get("encoding") == "base64"
            return encode_base64(gids, layer.get("compression") or "") if is_base64 else gids.ravel().tolist()

        if is_infinite:
            layer["chunks"] = [
                {"data": encode_data(gids), "x": x, "y": y, "width": gids.shape[1], "height": gids.shape[0]}
                for x, y, gids in blocks
            ]
            layer["startx"] = min((block.x for block in blocks), default=0)
            layer["starty"] = min((block.y for block in blocks), default=0)
        else:
            layer["data"] = encode_data(blocks[0].gids)

    def clear_objects(self, layer: Node) -> None:
        layer["objects"] = []

    def append_tileset(self, tileset: Node) -> None:
        self.root.setdefault("tilesets", []).append(tileset)

    def convert_paths(self, convert_path: Callable[[str], str]) -> None:
        for node in _iterate_objects(self.root):
            keys = ["value"] if node.get("type") == "file" else ["source", "image", "template"]
            node.update({key: convert_path(node[key]) for key in keys if isinstance(node.get(key), str)})
        self.root.get("editorsettings", {}).pop("export", None)

    def format_text(self) -> str:
        return json.dumps(self.root, ensure_ascii=False) + "\n"


def _iterate_objects(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    for key in ("layers", "tilesets", "tiles", "objects", "objectgroup", "properties", "value"):
        children = node.get(key)
        # As objects, these two hold the user's own keys.
        if isinstance(children, dict) and key not in ("properties", "value"):
            children = children.values() if key == "tiles" else [children]
        elif not isinstance(children, list):
            continue
        for child in children:
            if isinstance(child, dict):
                yield from _iterate_objects(child)


def read_document(path: Path) -> Document:
    if path.suffix.lower() in (".json", ".tmj", ".tsj"):
        return JsonDocument(read_json_object(path), path)
    check_file_exists(path)
    check_limit(f"The size of {path} in bytes", path.stat().st_size, MAX_TEXT_FILE_BYTES)
    return XmlDocument.parse_bytes(path.read_bytes(), path)


def parse_document(text: str, path: Path) -> Document:
    """Parse the result of `format_text`. Relative paths start at the directory of `path`."""
    return (
        JsonDocument(json.loads(text), path)
        if text.startswith("{")
        else XmlDocument.parse_bytes(text.encode(), path)
    )


def copy_document(document: Document) -> Document:
    return type(document)(copy.deepcopy(document.root), document.path)
