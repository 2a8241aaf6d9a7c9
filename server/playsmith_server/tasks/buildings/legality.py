"""Which tiles a query allows, and why none does. A tile is the index y * width + x."""

import functools

import numpy as np

from playsmith.arrays import Array
from playsmith.buildings.building_types import BUILDING_TYPES
from playsmith.v1.buildings_pb2 import RACE_ZERG, PlacementRules
from playsmith_server.tasks.buildings import tables
from playsmith_server.tasks.buildings.query import Query

# Training applies only these. Players break the optional rules, and those samples still show what they
# prefer.
GAME_RULES = PlacementRules(allow_wall=True, ignore_addons=True)

_TRAPS_UNITS_REASON = "every remaining tile traps the units of a production building (see allow_wall)"


@functools.cache
def _list_rules(unit_id: int, allow_wall: bool, ignore_addons: bool) -> dict[int, str]:
    """Return the footprint flags that forbid a tile, each with the reason to give if no tile remains."""
    traits = tables.TRAITS[unit_id]
    reserved_rule = {tables.RESERVED: "every remaining tile is reserved"}
    if traits & tables.NEEDS_GEYSER:
        return {
            tables.NO_GEYSER: "there is no geyser",
            tables.BUILDING: "every geyser is taken",
        } | reserved_rule
    rules = {
        tables.UNBUILDABLE: "the buildable terrain is too small",
        tables.NO_PSI: "no completed Pylon gives psi",
    }
    if traits & tables.NEEDS_CREEP:
        rules[tables.NO_CREEP] = "there is not enough creep"
    elif tables.RACES[unit_id] != RACE_ZERG:
        rules[tables.CREEP] = "every remaining tile has creep"
    rules[tables.NEUTRAL_UNIT | tables.BUILDING] = "every remaining tile is occupied"
    rules[tables.NEAR_RESOURCES] = "every remaining tile is too close to resources"
    rules |= reserved_rule
    if not ignore_addons:
        rules[tables.ADDON_SITE | tables.NO_ADDON_ROOM] = (
            "no remaining tile leaves room for add-ons (see ignore_addons)"
        )
    if not allow_wall:
        rules[tables.MINERAL_LINE] = "every remaining tile blocks a mineral line (see allow_wall)"
    return rules


def _get_rules(query: Query) -> dict[int, str]:
    return _list_rules(query.unit_id, query.rules.allow_wall, query.rules.ignore_addons)


def find_legal_tiles(query: Query) -> Array:
    """Apply every rule except the one on trapped units, which `ExitChecker` applies to single tiles."""
    is_legal = query.footprint_flags & sum(_get_rules(query)) == 0
    if query.area is not None:
        is_legal &= query.terrain.areas == query.area
    return np.flatnonzero(is_legal)


def explain_empty_result(query: Query) -> str:
    flags = query.footprint_flags
    if query.area is not None:
        flags = flags[query.terrain.areas == query.area]
    reason = _TRAPS_UNITS_REASON
    for forbidden_flags, rule_reason in _get_rules(query).items():
        flags = flags[flags & forbidden_flags == 0]
        if not flags.size:
            reason = rule_reason
            break
    region = "on the map" if query.area is None else "in the area"
    return f"No tile {region} is legal for {BUILDING_TYPES[query.unit_id].name}: {reason}."
