"""What every architecture guarantees, shown on the saved models."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cards.saved_models import compute_outputs
from tests.cards.tables import ARCHITECTURES, HEADER, MODELS_DIRECTORY, create_cards, is_legal

TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="_"), max_size=30)
NUMBERS = st.one_of(st.none(), st.integers(-5, 50), st.sampled_from([2.5, "03", " 4 ", "X", "1e1"]))
GIVEN_ROWS = st.fixed_dictionaries(
    {"text": TEXTS},
    optional={
        "id": TEXTS,
        "name": TEXTS,
        "type": st.sampled_from(["Creature", "SPELL", " relic", "Hero", None]),
        "faction": st.sampled_from(["Ember", "void", ""]),
        **dict.fromkeys(("cost", "attack", "health", "total"), NUMBERS),
    },
)


@pytest.fixture(scope="module", params=ARCHITECTURES)
def architecture(request):
    return request.param


@pytest.fixture(scope="module")
def model(store_saved_model, architecture):
    return store_saved_model(architecture)


def test_saved_model_gives_its_recorded_outputs(client, model, architecture):
    expected = json.loads((MODELS_DIRECTORY / f"{architecture}.json").read_text())
    assert compute_outputs(client, model) == [
        item | {"probability": pytest.approx(item["probability"], rel=0.01)} for item in expected
    ]


@settings(max_examples=12)
@given(
    rows=st.lists(GIVEN_ROWS, min_size=2, max_size=6),
    greedy=st.booleans(),
    alternative_count=st.integers(0, 2),
)
def test_given_cells_come_back_exactly(client, model, rows, greedy, alternative_count):
    options = {"greedy": greedy, "alternative_count": alternative_count, "allow_unseen": True, "seed": 0}
    for row, card in zip(rows, client.cards.complete_rows(model, rows, **options), strict=True):
        for option in (card, *card.alternatives):
            assert {name: option[name] for name in row} == row
            assert option.keys() >= set(HEADER[1:])


def test_generated_cards_are_legal_and_newly_named(client, model):
    cards = client.cards.generate_rows(model, 100, given={"text": ""}, seed=0)
    assert all(map(is_legal, cards))
    assert {card["type"] for card in cards} == {"Creature", "Spell", "Relic"}
    training_names = {card["name"].lower() for card in create_cards()}
    assert all(card["name"] and card["name"].lower() not in training_names for card in cards)


def test_parts_of_a_name_are_completed(client, model):
    rows = [{"name": name, "text": ""} for name in ("Evil ___ King", "Zzyzx ____", "___ of ___")]
    first, second, third = (card["name"] for card in client.cards.complete_rows(model, rows, seed=0))
    assert first.startswith("Evil ") and first.endswith(" King") and first[5:-5].strip()
    assert second.startswith("Zzyzx ") and second[6:].strip()
    assert all(third.partition(" of ")) and "___" not in first + second + third


def test_a_given_total_is_reached(client, model):
    cards = client.cards.generate_rows(model, 20, given={"total": 11, "name": "A", "text": ""}, seed=0)
    assert all(is_legal(card) and card["type"] == "Creature" for card in cards)
    assert len({card["attack"] for card in cards}) > 1


def test_a_row_does_not_depend_on_the_rows_beside_it(client, model):
    rows = [{"name": name, "type": "Creature", "text": ""} for name in ("Imp", "A far longer name than that")]
    together = client.cards.complete_rows(model, rows, greedy=True)[0]
    alone = client.cards.complete_rows(model, rows[:1], greedy=True)[0]
    assert together == alone
    assert together.probability == pytest.approx(alone.probability, rel=1e-3)
