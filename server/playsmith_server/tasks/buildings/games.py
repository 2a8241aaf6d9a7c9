"""Many players' samples in two arrays, from which the state before any sample can be rebuilt."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.buildings.query import Query
from playsmith_server.tasks.buildings.tables import BUILDING_COLUMN_COUNT, RACES, UNIT_ID
from playsmith_server.tasks.buildings.terrain import Terrain

# The columns of Games.samples after UNIT_ID, X and Y. ORDINAL counts the player's earlier samples of the
# type, and STEP all of them. The player's versions so far are the VERSION_COUNT rows from FIRST_VERSION.
(
    FRAME,
    START_X,
    START_Y,
    ENEMY_RACE,
    BUILDER_X,
    BUILDER_Y,
    BUILDER_FRAME,
    GAME_KEY,
    MAP_INDEX,
    ORDINAL,
    STEP,
    FIRST_VERSION,
    VERSION_COUNT,
) = range(3, 16)
SAMPLE_COLUMN_COUNT = 16
# The extra column of Games.building_versions: the STEP at which a newer version replaces this one.
END_STEP = BUILDING_COLUMN_COUNT


@dataclass(frozen=True)
class Games:
    # Each player's samples are consecutive and in order.
    samples: Array
    building_versions: Array

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def races(self) -> Array:
        return RACES[self.samples[:, UNIT_ID]]

    def select_samples(self, selection: Array) -> Self:
        """Return the selected samples, which share this object's building versions."""
        return type(self)(self.samples[selection], self.building_versions)

    def remove_unused_versions(self) -> Self:
        """Requires that each player's samples are all present."""
        is_first = self.samples[:, STEP] == 0
        last_samples = self.samples[np.roll(is_first, -1)]
        counts = last_samples[:, VERSION_COUNT]
        new_starts = np.cumsum(counts) - counts
        rows = np.repeat(last_samples[:, FIRST_VERSION] - new_starts, counts) + np.arange(counts.sum())
        samples = self.samples.copy()
        samples[:, FIRST_VERSION] = new_starts[np.cumsum(is_first) - 1]
        return type(self)(samples, self.building_versions[rows])

    def get_buildings(self, index: int) -> Array:
        step, first_version, version_count = self.samples[index, STEP:].tolist()
        versions = self.building_versions[first_version : first_version + version_count]
        return np.ascontiguousarray(versions[versions[:, END_STEP] > step, :END_STEP])

    def create_query(self, index: int, terrain: Terrain, **overrides: Any) -> Query:
        row = self.samples[index].tolist()
        fields = {
            "start_location": (row[START_X], row[START_Y]),
            "enemy_race": row[ENEMY_RACE],
            "builder": (row[BUILDER_X], row[BUILDER_Y], row[BUILDER_FRAME]),
            "buildings": self.get_buildings(index),
            "neutral_units": terrain.neutral_units,
            "game_key": row[GAME_KEY],
        }
        return Query(terrain, row[UNIT_ID], row[FRAME], **(fields | overrides))
