"""Resolves a Constraints message against a level's vocabulary, and checks levels against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1 import levels_pb2
from playsmith_server.tasks.levels import reachability
from playsmith_server.tasks.levels.corpus import Corpus, Stack
from playsmith_server.tasks.levels.draft import UNSET, Draft
from playsmith_server.tasks.levels.geometry import Geometry, list_neighbors

MAX_RULE_COUNT = 100
MAX_JUMP_CELLS = 32

_EDGES: dict[str, Any] = {"left": np.s_[:, 0], "right": np.s_[:, -1], "top": np.s_[0], "bottom": np.s_[-1]}


def match_stacks(stacks: Sequence[Stack], names: Sequence[str]) -> Array:
    """Mark the stacks that hold one of `names`, flipped or not."""
    is_match = np.zeros(len(stacks), bool)
    for name in dict.fromkeys(names):
        prefix = f"{name}~"
        has_name = [
            name in stack or bool(name and any(tile and tile.startswith(prefix) for tile in stack))
            for stack in stacks
        ]
        if not any(has_name):
            examples = sorted({tile for stack in stacks for tile in stack if tile})[:20]
            raise InvalidInputError(
                f"The constraints name the tile {name!r}, which is not in the model's training levels. "
                f"Known tiles include {', '.join(map(repr, examples))}."
            )
        is_match |= has_name
    return is_match


@dataclass(frozen=True)
class CountRule:
    names: list[str]
    is_counted: Array
    minimum: int
    maximum: int

    def measure_excess(self, tiles: Array) -> int:
        """Return the count above `maximum`, or as a negative number, the count below `minimum`."""
        count = int(np.count_nonzero(self.is_counted[tiles]))
        return count - min(max(count, self.minimum), self.maximum)

    def describe_violation(self, tiles: Array) -> str | None:
        if not (excess := self.measure_excess(tiles)):
            return None
        bound, limit = ("at most", self.maximum) if excess > 0 else ("at least", self.minimum)
        return f"the count of {self.names} is {limit + excess}, but must be {bound} {limit}"


class Location:
    def __init__(self, message: levels_pb2.Location, draft: Draft, field_name: str) -> None:
        if sum(map(bool, (message.tiles, message.edge, message.cell))) != 1:
            raise InvalidInputError(f"Reachability's {field_name} must set one of tiles, edge and cell.")
        self.names = list(message.tiles)
        self.is_listed = match_stacks(draft.stacks, self.names)
        self.is_edge = bool(message.edge)
        self._is_included = np.zeros(draft.tiles.shape, bool)
        self.description = str(self.names)
        if message.edge:
            if message.edge not in _EDGES:
                raise InvalidInputError(f"edge must be one of {', '.join(_EDGES)}, not {message.edge!r}.")
            self._is_included[_EDGES[message.edge]] = True
            self.description = f"the {message.edge} edge"
        if message.cell:
            height, width = draft.tiles.shape
            self.description = f"cell {list(message.cell)}"
            if len(message.cell) != 2 or message.cell[0] >= width or message.cell[1] >= height:
                raise InvalidInputError(f"{self.description} must be [x, y] in a {width}x{height} level.")
            self._is_included[message.cell[1], message.cell[0]] = True

    def find_cells(self, tiles: Array) -> Array:
        return self.is_listed[tiles] if self.names else self._is_included


class ReachabilityRule:
    def __init__(self, message: levels_pb2.Reachability, draft: Draft, geometry: Geometry) -> None:
        if bool(message.solid) == bool(message.walkable):
            raise InvalidInputError("Reachability must list either solid or walkable tiles.")
        gravity_fields = ("jump_height", "jump_distance", "ladders", "ropes", "diggable", "bottomless")
        for name in gravity_fields:
            if getattr(message, name) and not message.gravity:
                raise InvalidInputError(f"Reachability's {name} applies only if gravity is true.")
        if message.gravity and geometry.stagger_axis:
            raise InvalidInputError("Reachability's gravity needs a square grid, but the maps are staggered.")
        check_limit("A jump's size", max(message.jump_height, message.jump_distance), MAX_JUMP_CELLS)
        self.start = Location(message.start, draft, "start")
        self.goal = Location(message.goal, draft, "goal")
        self._message = message
        default_distance = message.jump_height and message.jump_height + 1
        self._jump_distance = message.jump_distance if message.HasField("jump_distance") else default_distance
        self._geometry = geometry
        if message.solid:
            is_solid = match_stacks(draft.stacks, message.solid)
        else:
            is_solid = ~match_stacks(draft.stacks, [*message.walkable, *message.ladders, *message.ropes])
        is_solid &= ~(self.start.is_listed | self.goal.is_listed)
        is_diggable = match_stacks(draft.stacks, message.diggable)
        self._properties = (
            reachability.SOLID * (is_solid | is_diggable)
            + reachability.LADDER * match_stacks(draft.stacks, message.ladders)
            + reachability.ROPE * match_stacks(draft.stacks, message.ropes)
            + reachability.DIGGABLE * is_diggable
        ).astype(np.uint8)

    def search_cells(self, tiles: Array, is_start: Array | None = None) -> Array:
        """Mark the cells that every start reaches. `is_start` replaces the level's own starts."""
        starts = np.flatnonzero(self.start.find_cells(tiles) if is_start is None else is_start)
        properties = self._properties[tiles.ravel()]
        if not len(starts):
            return np.zeros(tiles.shape, bool)
        if self._message.gravity:
            movement = (self._message.jump_height, self._jump_distance, self._message.bottomless)
            is_reached = np.ones(tiles.size, bool)
            for group in [starts] if self.start.is_edge else starts[:, None]:
                is_reached &= reachability.search_with_gravity(properties, tiles.shape[1], group, *movement)
                if not is_reached.any():
                    break
            return is_reached.reshape(tiles.shape)
        labels = reachability.label_components(properties, list_neighbors(self._geometry, *tiles.shape))
        # Walking is symmetric, so starts outside the largest area count as unreached goals.
        has_start = np.bincount(labels[starts], minlength=labels.max() + 1) > 0
        has_start[0] = False
        if not self.start.is_edge:
            sizes = np.bincount(labels) * has_start
            has_start &= np.arange(len(sizes)) == sizes.argmax()
        return has_start[labels].reshape(tiles.shape)

    def find_unreached(self, tiles: Array, is_reached: Array) -> Array:
        is_goal = self.goal.find_cells(tiles)
        is_unreached = is_goal & ~is_reached
        if self.goal.is_edge and (is_goal & is_reached).any():
            is_unreached[:] = False
        if self.start.names and not self._message.gravity:
            is_unreached |= self.start.find_cells(tiles) & ~is_reached
        return is_unreached

    def describe_violation(self, tiles: Array) -> str | None:
        is_unreached = self.find_unreached(tiles, self.search_cells(tiles))
        if not is_unreached.any():
            return None
        y, x = np.argwhere(is_unreached)[0]
        return (
            f"reachability of {self.goal.description} from {self.start.description} fails at "
            f"{np.count_nonzero(is_unreached)} cells, such as x={x}, y={y}"
        )


@dataclass(frozen=True)
class Rules:
    counts: list[CountRule]
    reachability: list[ReachabilityRule]
    requires_adjacency: bool
    corpus: Corpus
    is_free: Array

    @classmethod
    def from_message(cls, message: levels_pb2.Constraints, draft: Draft, corpus: Corpus) -> Self:
        check_limit(
            "The number of constraints", len(message.counts) + len(message.reachability), MAX_RULE_COUNT
        )
        counts = []
        for count in message.counts:
            if not count.min and not count.HasField("max"):
                raise InvalidInputError(f"The count of {list(count.tiles)} must set exactly, min or max.")
            maximum = count.max if count.HasField("max") else draft.tiles.size
            if not count.tiles or count.min > min(maximum, draft.tiles.size):
                raise InvalidInputError(
                    f"The count of {list(count.tiles)} cannot be between {count.min} and {maximum} in a "
                    f"level of {draft.tiles.size} cells."
                )
            counts.append(
                CountRule(list(count.tiles), match_stacks(draft.stacks, count.tiles), count.min, maximum)
            )
        searches = [ReachabilityRule(search, draft, corpus.geometry) for search in message.reachability]
        counts += [
            CountRule(location.names, location.is_listed, 1, draft.tiles.size)
            for search in searches
            for location in (search.start, search.goal)
            if location.names
        ]
        return cls(counts, searches, message.training_adjacencies, corpus, draft.tiles == UNSET)

    def describe_violation(self, tiles: Array) -> str | None:
        rules: list[CountRule | ReachabilityRule] = [*self.counts, *self.reachability]
        for rule in rules:
            if violation := rule.describe_violation(tiles):
                return violation
        return self._describe_adjacency_violation(tiles) if self.requires_adjacency else None

    def _describe_adjacency_violation(self, tiles: Array) -> str | None:
        cells = np.flatnonzero(self.is_free)
        all_neighbors = list_neighbors(self.corpus.geometry, *tiles.shape)[cells]
        for adjacency, neighbors in zip(self.corpus.adjacency, all_neighbors.T, strict=True):
            first, second = tiles.flat[cells], tiles.flat[neighbors]
            # A pinned stack that no training level has cannot constrain its neighbours.
            is_checked = (neighbors >= 0) & (np.maximum(first, second) < len(adjacency))
            violations = cells[is_checked][~adjacency[first[is_checked], second[is_checked]]]
            if len(violations):
                y, x = divmod(violations[0], tiles.shape[1])
                return f"training_adjacencies fails between x={x}, y={y} and one of its neighbours"
        return None
