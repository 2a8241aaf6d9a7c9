"""Turns an architecture's scores into ranked legal tiles."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.buildings.exits import ExitChecker
from playsmith_server.tasks.buildings.legality import find_legal_tiles
from playsmith_server.tasks.buildings.query import Query


class Scorer(Protocol):
    def select_shortlist(self, query: Query, tiles: Array) -> Array:
        """Return the subset of `tiles` that is worth scoring. It is not empty."""

    def score_tiles(self, query: Query, tiles: Array) -> Array:
        """Return a logit for each of `tiles`."""


@dataclass(frozen=True)
class Ranking:
    # The most probable first.
    tiles: Array
    probabilities: Array
    scored_tiles: Array
    logits: Array


def compute_softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(initial=-np.inf))
    return weights / weights.sum()


def rank_tiles(scorer: Scorer, query: Query, count: int) -> Ranking:
    """Return the `count` best legal tiles, or all of them if there are fewer."""
    unscored_tiles = find_legal_tiles(query)
    tiles, logits, best_indices = unscored_tiles[:0], np.zeros(0, np.float32), unscored_tiles[:0]
    exit_checker = ExitChecker(query)
    # This repeats only if nearly all of a shortlist traps units.
    while len(unscored_tiles):
        shortlist = scorer.select_shortlist(query, unscored_tiles)
        shortlist_logits = scorer.score_tiles(query, shortlist)
        order = np.argsort(-shortlist_logits, kind="stable")
        selected_indices = order[exit_checker.select_tiles(shortlist[order], count - len(best_indices))]
        best_indices = np.concatenate([best_indices, len(tiles) + selected_indices])
        tiles, logits = np.concatenate([tiles, shortlist]), np.concatenate([logits, shortlist_logits])
        if len(best_indices) == count:
            break
        unscored_tiles = np.setdiff1d(unscored_tiles, shortlist, assume_unique=True)
    best_indices = best_indices[np.argsort(-logits[best_indices], kind="stable")]
    return Ranking(tiles[best_indices], compute_softmax(logits)[best_indices], tiles, logits)
