import importlib.util

import pytest

from playsmith import InvalidInputError
from playsmith.cards import build_dataset
from playsmith.v1.cards_pb2 import TrainingOptions
from tests.cards.tables import create_cards, is_legal, train_tiny_model, write_csv
from tests.requirements import REPOSITORY_DIRECTORY, require_condition


@pytest.mark.parametrize(
    "architecture",
    ["transformer", *(pytest.param(name, marks=pytest.mark.extended) for name in ("lstm", "seq2seq", "gpt"))],
)
def test_sequence_architectures_learn(client, tmp_path, architecture):
    if architecture == "gpt":
        require_condition(importlib.util.find_spec("transformers"), "The gpt extra is not installed.")
    job = train_tiny_model(client, f"new-{architecture}", tmp_path, architecture, max_steps=60)
    assert job.metrics[0].value > job.metrics[0].baselines["mode"]
    cards = client.cards.generate_rows(job.model, 5, seed=0)
    assert all(is_legal(card) and ("text" in card) == (architecture == "gpt") for card in cards)


def test_a_base_model_carries_over_to_a_table_with_new_values(client, store_saved_model, tmp_path):
    base_model = store_saved_model("lstm")
    cards = [{name: card[name] for name in card if name != "text"} for card in create_cards(60, seed=2)]
    cards[0]["faction"] = "Aether"
    dataset = build_dataset([write_csv(tmp_path / "a.csv", cards)])
    job = client.cards.train_model(
        "continued", dataset, base_model=base_model, options=TrainingOptions(max_steps=1)
    )
    assert "Aether" in client.cards.get_schema(job.model).columns[3].values
    # One step cannot learn to spell, so known words come from the base model.
    known_words = {word for card in create_cards() for word in card["name"].split()}
    names = [card["name"] for card in client.cards.generate_rows(job.model, 40, seed=0)]
    assert sum(word in known_words for name in names for word in name.split()) >= 10


@pytest.mark.extended
def test_a_table_without_names_copies_no_row(client, tmp_path):
    cards = [
        {"weight": round(index * 0.37 % 5, 2), "size": "SML"[index % 3], "value": index * 7 % 40}
        for index in range(60)
    ]
    job = client.cards.train_model("unnamed", build_dataset([write_csv(tmp_path / "a.csv", cards)]))
    assert not any(card in cards for card in client.cards.generate_rows(job.model, 300, seed=0))


@pytest.mark.extended
def test_too_few_rows_are_refused(client, tmp_path):
    with pytest.raises(InvalidInputError, match="has 5 rows, but training needs at least 20"):
        client.cards.train_model("few", build_dataset([write_csv(tmp_path / "a.csv", create_cards(5))]))


def test_pickled_weights_are_refused(tmp_path):
    for name in ("config.json", "tokenizer.json", "pytorch_model.bin"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(InvalidInputError, match=r"no \.safetensors file"):
        build_dataset([write_csv(tmp_path / "a.csv", create_cards(30))], pretrained_directory=tmp_path)


@pytest.mark.extended
def test_distilgpt2_writes_rules_text(client):
    require_condition(importlib.util.find_spec("transformers"), "The gpt extra is not installed.")
    dataset = build_dataset([REPOSITORY_DIRECTORY / "examples" / "cards.csv"])
    job = client.cards.train_model(
        "distilgpt2", dataset, architecture="gpt", options=TrainingOptions(max_steps=20)
    )
    cards = client.cards.generate_rows(job.model, 8, given={"Name": "Evil ___ King"}, seed=0)
    print(*cards, sep="\n")
    assert sum(" " in (card["Text"] or "") for card in cards) >= 3
