"""The array layouts and type tables that the compiled kernels share."""

import numba
import numpy as np

from playsmith.arrays import Array
from playsmith.buildings.building_types import BUILDING_TYPES, UNIT_TYPE_COUNT, Trait
from playsmith.v1.buildings_pb2 import Building

compile_kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

# The columns of an int32 array of buildings. An array of neutral units has the first three.
UNIT_ID, X, Y, STATUS, START_FRAME, IS_FOREIGN = range(6)
BUILDING_COLUMN_COUNT = 6
COMPLETED, ABANDONED = int(Building.STATUS_COMPLETED), int(Building.STATUS_ABANDONED)

NEEDS_CREEP = Trait.NEEDS_CREEP.value
NEEDS_PSI = Trait.NEEDS_PSI.value
NEEDS_GEYSER = Trait.NEEDS_GEYSER.value
RESOURCE_DEPOT = Trait.RESOURCE_DEPOT.value
SPREADS_CREEP = Trait.SPREADS_CREEP.value
PRODUCES_GROUND_UNITS = Trait.PRODUCES_GROUND_UNITS.value
BUILDS_ADDON = Trait.BUILDS_ADDON.value

# The bits of a tile grid. A footprint's flags are the union of its tiles' flags, and of the last four.
UNBUILDABLE = 1
UNWALKABLE = 2
NEUTRAL_UNIT = 4
BUILDING = 8
CREEP = 16
NO_CREEP = 32
RESERVED = 64
MINERAL_LINE = 128
ADDON_SITE = 256
ABANDONED_SITE = 512
NEAR_RESOURCES = 1024
NO_PSI = 2048
NO_GEYSER = 4096
NO_ADDON_ROOM = 8192

# A tile grid has this many unbuildable, unwalkable tiles on each side, so kernels need no bounds checks.
PADDING = 16


def _tabulate_types(field_name: str) -> Array:
    table = np.zeros(UNIT_TYPE_COUNT, np.int32)
    table[list(BUILDING_TYPES)] = [getattr(item, field_name) for item in BUILDING_TYPES.values()]
    return table


# By unit id.
WIDTHS, HEIGHTS, TRAITS, RACES, BUILD_FRAMES = map(
    _tabulate_types, ("width", "height", "traits", "race", "build_frames")
)
