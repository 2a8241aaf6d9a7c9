"""Reads constraints from a TOML or JSON file, or from a dictionary of the same shape."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import json_format

from playsmith.errors import InvalidInputError
from playsmith.files import PathLike, read_json_object, read_text
from playsmith.v1.levels_pb2 import Constraints

ConstraintsLike: TypeAlias = Constraints | Mapping[str, Any] | PathLike

_TILE_LIST_KEYS = ("tiles", "solid", "walkable", "ladders", "ropes", "diggable")


def read_constraints(source: ConstraintsLike) -> Constraints:
    """The keys are the fields of the Constraints message, with the shorthands of `_expand_shorthands`."""
    if isinstance(source, Constraints):
        return source
    name = "constraints" if isinstance(source, Mapping) else str(source)
    try:
        if isinstance(source, Mapping):
            document = source
        elif Path(source).suffix.lower() == ".json":
            document = read_json_object(Path(source))
        else:
            document = tomllib.loads(read_text(Path(source)))
        if not document and document is not source:
            raise InvalidInputError(f"{name} holds no constraint.")
        return json_format.ParseDict(_expand_shorthands("", document), Constraints())
    except (tomllib.TOMLDecodeError, json_format.ParseError, RecursionError) as error:
        raise InvalidInputError(f"{name} is invalid: {' '.join(str(error).split())}") from None


def _expand_shorthands(key: str, value: Any) -> Any:
    """Accept one item for a list, a number for a tile, tiles for a location, and `exactly`."""
    if key in _TILE_LIST_KEYS:
        return [str(tile) for tile in (value if isinstance(value, list | tuple) else [value])]
    if key in ("start", "goal") and not isinstance(value, Mapping):
        return _expand_shorthands(key, {"tiles": value})
    if key in ("counts", "reachability"):
        return [
            _expand_shorthands("", item) for item in (value if isinstance(value, list | tuple) else [value])
        ]
    if not isinstance(value, Mapping):
        return list(value) if isinstance(value, tuple) else value
    fields = {name: _expand_shorthands(name, item) for name, item in value.items()}
    if "exactly" in fields and not fields.keys() & {"min", "max"}:
        fields["min"] = fields["max"] = fields.pop("exactly")
    return fields
