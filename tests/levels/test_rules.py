"""Constraints, novelty and metrics on levels whose answer is known."""

import numpy as np
import pytest

from playsmith import InvalidInputError
from playsmith.levels import Grid, read_constraints
from playsmith.v1.levels_pb2 import GridChunk
from playsmith_server.tasks.levels.constraints import Rules
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.draft import Draft
from playsmith_server.tasks.levels.geometry import Geometry, list_neighbors
from playsmith_server.tasks.levels.metrics import compute_pattern_kl, count_patterns
from playsmith_server.tasks.levels.novelty import is_copy
from playsmith_server.tasks.levels.validity import MEASURES_BY_GAME

GRAVITY = {"gravity": True, "ladders": "H", "ropes": "-", "diggable": "b"}


def create_corpus(*levels):
    return Corpus.from_chunks([GridChunk(grids=[Grid.from_rows(rows).to_message() for rows in levels])])


def describe_violation(level, constraints):
    corpus = create_corpus(level.split(), [".XPGH-b"])
    rules = Rules.from_message(
        read_constraints(constraints), Draft.create_empty(corpus, corpus.levels[0].shape), corpus
    )
    return rules.describe_violation(corpus.levels[0])


@pytest.mark.parametrize(
    ("level", "options", "is_reachable"),
    [
        ("PXG ...", {}, True),
        ("PXG .X.", {}, False),
        ("PX XG", {}, False),
        ("PGXP", {}, False),
        ("P.G XXX", GRAVITY, True),
        ("P.G X.X", GRAVITY, False),
        ("P-G X.X", GRAVITY, True),
        ("P.G X.X", GRAVITY | {"jump_height": 1}, True),
        ("P...G X...X", GRAVITY | {"jump_height": 1, "bottomless": True}, False),
        ("P...G X...X", GRAVITY | {"jump_distance": 4}, True),
        ("..G ..X P.X", GRAVITY | {"jump_height": 1}, False),
        ("..G ..X P.X", GRAVITY | {"jump_height": 2}, True),
        ("..G .HX PHX", GRAVITY, True),
        ("P. Xb XG", GRAVITY, True),
        ("PX bb GG", GRAVITY, False),
        ("P.G", GRAVITY, True),
        ("P.G", GRAVITY | {"bottomless": True}, False),
        ("..X X..", {"start": {"edge": "left"}, "goal": {"edge": "right"}}, True),
        (".X. .X.", {"start": {"edge": "left"}, "goal": {"edge": "right"}}, False),
        (".X. .X.", {"start": {"cell": [0, 0]}, "goal": {"cell": [0, 1]}}, True),
        (".X. .X.", {"start": {"cell": [0, 0]}, "goal": {"cell": [2, 1]}}, False),
    ],
)
def test_reachability_follows_the_movement_rules(level, options, is_reachable):
    violation = describe_violation(
        level, {"reachability": {"start": "P", "goal": "G", "solid": "X", **options}}
    )
    assert (violation is None) == is_reachable


def test_level_without_a_goal_fails():
    violation = describe_violation("P..", {"reachability": {"start": "P", "goal": "G", "solid": "X"}})
    assert violation == "the count of ['G'] is 0, but must be at least 1"


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"count": []}, 'no field named "count"'),
        ({"counts": {"tiles": "Z", "min": 1}}, "the tile 'Z'"),
        ({"counts": {"tiles": "P", "min": 2, "max": 1}}, "cannot be between 2 and 1"),
        ({"counts": {"tiles": "P", "exactly": None}}, "must set exactly, min or max"),
        ({"reachability": {"start": "P", "goal": "G"}}, "solid or walkable"),
        ({"reachability": {"start": "P", "goal": "G", "solid": "X", "ladders": "H"}}, "only if gravity"),
        ({"reachability": {"start": {"cell": [9, 0]}, "goal": "G", "solid": "X"}}, "in a 3x1 level"),
    ],
)
def test_bad_constraints_are_explained(constraints, message):
    with pytest.raises(InvalidInputError, match=message):
        describe_violation("P.G", constraints)


@pytest.mark.parametrize("axis", ["x", "y"])
@pytest.mark.parametrize("is_even", [False, True])
def test_hexagonal_neighbours_are_the_six_nearest_centres(axis, is_even):
    y, x = np.indices((6, 6)).reshape(2, -1)
    line, position = (y, x) if axis == "y" else (x, y)
    centers = position + 0.5 * (line % 2 != is_even) + 1j * line * 3**0.5 / 2
    neighbors = list_neighbors(Geometry(axis, is_even, hexagonal=True), 6, 6)
    for cell, row in enumerate(neighbors):
        assert set(row) - {-1} == set(np.flatnonzero(np.isclose(abs(centers - centers[cell]), 1)))
        assert all(
            other < 0 or neighbors[other, direction ^ 1] == cell for direction, other in enumerate(row)
        )


def test_part_of_a_training_level_is_a_copy_until_a_tenth_differs():
    corpus = create_corpus(np.random.default_rng(0).choice(list("...ab"), (30, 30)).tolist())
    tiles = corpus.levels[0][7:22, 5:20].copy()
    cells = np.flatnonzero(tiles != corpus.background)
    for count, cell in enumerate(cells[: len(cells) // 5], 1):
        tiles.flat[cell] = 3 - corpus.background - tiles.flat[cell]
        assert is_copy(tiles, corpus) == (count < len(cells) / 10)


def test_rare_pair_is_irregular_only_if_it_breaks_an_object():
    ordinary, odd = ["." * 40 + "[]..", "X" * 44], ["." * 39 + "X.].o", "X" * 44]
    corpus = create_corpus(*[ordinary] * 9, odd)
    irregular_pairs = np.argwhere(corpus.adjacency[0] & ~corpus.regular_adjacency[0])
    assert [corpus.stacks[left] + corpus.stacks[right] for left, right in irregular_pairs] == [(".", "]")]


def test_pattern_kl_matches_its_definition():
    first, second = (count_patterns([np.array([row])], 1) for row in ([0, 0, 0, 1], [0, 1, 1, 1]))
    assert compute_pattern_kl(first, second) == pytest.approx(np.log(3) / 2, abs=1e-4)


@pytest.mark.parametrize(
    ("game", "level", "expected_values"),
    [
        ("mario", "-<>- -[]-", [1, 0, 4]),
        ("mario", "-<-- -[]-", [0, 2 / 3, 3]),
        ("lode-runner", "MG.BG bbbBb", [1, 0, 0.5]),
        ("angry-birds", "4000 0010 0001", [0, 1 / 3, 1]),
        ("zelda", "WWWWW WWDWW WWFWW WWWWW WWWWW", [1]),
        ("zelda", "WWWWW WWFWW WWFWW WWWWW WWWWW", [0]),
    ],
)
def test_validity_measures(game, level, expected_values):
    levels = [np.array(list(map(list, level.split())))]
    assert [measure.compute_value(levels) for measure in MEASURES_BY_GAME[game]] == pytest.approx(
        expected_values
    )
