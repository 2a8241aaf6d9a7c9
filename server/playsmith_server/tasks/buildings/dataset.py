"""Reads and splits an uploaded dataset."""

import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import zstandard
from google.protobuf.message import DecodeError

from playsmith.arrays import Array
from playsmith.buildings.building_types import RACE_NAMES
from playsmith.buildings.samples import MAX_BUILDING_COUNT
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1.buildings_pb2 import Map, PlayerGame, SampleChunk
from playsmith_server.tasks.buildings.games import END_STEP, GAME_KEY, MAP_INDEX, SAMPLE_COLUMN_COUNT, Games
from playsmith_server.tasks.buildings.query import Query, encode_buildings, encode_scalars
from playsmith_server.tasks.buildings.tables import RACES, X, Y
from playsmith_server.tasks.buildings.terrain import Terrain, analyze_map, check_tile
from playsmith_server.training.dataset import UploadedDataset

_MAX_CHUNK_BYTES = 512 * 2**20
_NEVER_REPLACED = 2**31 - 1
# Of every 20 games, one is for validation and one for testing, as in StarData.
_FOLD_COUNT = 20
_TEST_FOLD, _VALIDATION_FOLD = 0, 1


class MapSet:
    """A dataset's maps, each analysed on first use."""

    def __init__(self, maps: list[Map]) -> None:
        self.maps = maps
        self._terrains: dict[int, Terrain] = {}

    def get_terrain(self, index: int) -> Terrain:
        if index not in self._terrains:
            self._terrains[index] = analyze_map(self.maps[index])
        return self._terrains[index]


@dataclass(frozen=True)
class SampleSet:
    games: Games
    map_set: MapSet

    def __len__(self) -> int:
        return len(self.games)

    def select_samples(self, selection: Array) -> "SampleSet":
        return SampleSet(self.games.select_samples(selection), self.map_set)

    def select_random_samples(self, max_count: int, seed: int) -> "SampleSet":
        return self.select_samples(np.sort(np.random.default_rng(seed).permutation(len(self))[:max_count]))

    def get_terrain(self, index: int) -> Terrain:
        return self.map_set.get_terrain(int(self.games.samples[index, MAP_INDEX]))

    def create_query(self, index: int, **overrides: Any) -> Query:
        return self.games.create_query(index, self.get_terrain(index), **overrides)

    def get_target(self, index: int) -> tuple[int, int]:
        """Return the player's tile and its area."""
        terrain, sample = self.get_terrain(index), self.games.samples[index]
        return int(sample[Y] * terrain.width + sample[X]), int(terrain.areas[sample[Y], sample[X]])


def _iterate_chunks(dataset: UploadedDataset, prefix: str) -> Iterator[SampleChunk]:
    for name in dataset.list_names(prefix):
        data = bytearray()
        try:
            with dataset.get_path(name).open("rb") as file:
                reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
                while block := reader.read(2**22):
                    data += block
                    check_limit(f"The size of dataset file {name!r} in bytes", len(data), _MAX_CHUNK_BYTES)
            yield SampleChunk.FromString(bytes(data))
        except (zstandard.ZstdError, DecodeError):
            raise InvalidInputError(f"Dataset file {name!r} is not a compressed SampleChunk.") from None


class _GamesBuilder:
    def __init__(self, maps: dict[str, Map]) -> None:
        self._maps = maps
        self._map_indices = {map_hash: index for index, map_hash in enumerate(maps)}
        self._samples = array.array("i")
        self._versions = array.array("i")

    def append_game(self, game: PlayerGame, game_key: int) -> None:
        if game.map_hash not in self._maps:
            raise InvalidInputError(f"The dataset has no map with the hash {game.map_hash[:64]!r}.")
        check_limit("The number of samples in a game", len(game.samples), MAX_BUILDING_COUNT)
        width, height = self._maps[game.map_hash].width, self._maps[game.map_hash].height
        first_version = len(self._versions) // (END_STEP + 1)
        version_count = 0
        end_step_offsets: dict[int, int] = {}
        ordinals: Counter[int] = Counter()
        for step, sample in enumerate(game.samples):
            state, unit_id, tile, start = (
                sample.state,
                sample.unit_id,
                sample.tile,
                sample.state.start_location,
            )
            check_tile("A sample's tile", tile.x, tile.y, width, height)
            check_tile("A sample's start location", start.x, start.y, width, height)
            frame, enemy_race, builder = encode_scalars(state, unit_id)
            rows = encode_buildings(state.buildings, width, height)
            for building_index, row in zip(sample.building_indices, rows, strict=False):
                if building_index in end_step_offsets:
                    self._versions[end_step_offsets[building_index]] = step
                self._versions.extend((*row, _NEVER_REPLACED))
                end_step_offsets[building_index] = len(self._versions) - 1
                version_count += 1
            self._samples.extend((unit_id, tile.x, tile.y, frame, start.x, start.y, enemy_race, *builder))
            map_index = self._map_indices[game.map_hash]
            self._samples.extend((game_key, map_index, ordinals[unit_id], step, first_version, version_count))
            ordinals[unit_id] += 1

    def build_games(self) -> Games:
        return Games(
            np.frombuffer(self._samples, np.int32).reshape(-1, SAMPLE_COLUMN_COUNT),
            np.frombuffer(self._versions, np.int32).reshape(-1, END_STEP + 1),
        )


def read_samples(dataset: UploadedDataset, race: int) -> tuple[SampleSet, dict[str, list[int]]]:
    """Return the samples of `race`, or all if it is 0, and the game keys under each file prefix."""
    maps: dict[str, Map] = {}
    for chunk in _iterate_chunks(dataset, "maps/"):
        maps |= sorted(chunk.maps.items())
    builder = _GamesBuilder(maps)
    game_keys: dict[str, list[int]] = {"games": [], "train": [], "valid": []}
    for prefix, keys in game_keys.items():
        for chunk in _iterate_chunks(dataset, f"{prefix}/"):
            for game in chunk.games:
                if game.samples and race in (0, RACES.take(game.samples[0].unit_id, mode="clip")):
                    keys.append(game.game_id >> 33)
                    builder.append_game(game, keys[-1])
    games = builder.build_games()
    if not len(games):
        raise InvalidInputError(f"The replays have no buildings of a {RACE_NAMES.get(race, 'human')} player.")
    return SampleSet(games, MapSet(list(maps.values()))), game_keys


def split_samples(samples: SampleSet, game_keys: dict[str, list[int]]) -> tuple[SampleSet, SampleSet]:
    """Return the training and the validation samples. All recordings of one game are on one side."""
    unsplit_keys = set(game_keys["games"])
    test_keys = {key for key in unsplit_keys if key % _FOLD_COUNT == _TEST_FOLD}
    keys = {*game_keys["train"], *unsplit_keys} - test_keys
    validation_keys = set(game_keys["valid"]) or {
        key for key in keys if key % _FOLD_COUNT == _VALIDATION_FOLD
    }
    if not validation_keys or keys <= validation_keys:
        # There are too few games for the fixed shares.
        keys |= test_keys
        validation_keys = {min(keys | validation_keys)}
    if keys <= validation_keys:
        raise InvalidInputError("Training needs at least 2 different games, one of them for validation.")
    sample_keys = samples.games.samples[:, GAME_KEY]
    training, validation = (
        np.isin(sample_keys, list(side)) for side in (keys - validation_keys, validation_keys)
    )
    return samples.select_samples(training), samples.select_samples(validation)
