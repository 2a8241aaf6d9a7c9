"""Writes the saved models and their expected outputs: `python -m tests.cards.saved_models [ARCHITECTURE...]`.

Run it only for a new architecture revision, because the files show that stored models keep working.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.cards.tables import ARCHITECTURES, MODELS_DIRECTORY, train_tiny_model
from tests.processes import start_server

REQUEST_ROWS = [
    {"name": "Molten Wyrm", "type": "Creature", "cost": 5},
    {"name": "Evil ___ King", "faction": "Void"},
    {"name": "Coral Wave", "attack": None, "faction": "Tide"},
]


def compute_outputs(client, model):
    cards = client.cards.complete_rows(model, REQUEST_ROWS, greedy=True, seed=1)
    return [{"card": card, "probability": round(card.probability, 6)} for card in cards]


def save_models(architectures):
    with tempfile.TemporaryDirectory() as directory, start_server(Path(directory, "home")) as server:
        for architecture in architectures:
            with server.connect_client() as client:
                model = train_tiny_model(
                    client,
                    architecture,
                    Path(directory),
                    architecture,
                    300 if architecture in ("retrieval", "lstm") else 150,
                ).model
                outputs = compute_outputs(client, model)
            target = MODELS_DIRECTORY / architecture
            target.mkdir(parents=True, exist_ok=True)
            for file_name in ("model.json", "weights.safetensors"):
                shutil.copyfile(
                    next(server.home_directory.glob(f"models/{architecture}/*/{file_name}")),
                    target / file_name,
                )
            target.with_suffix(".json").write_text(json.dumps(outputs, indent=1) + "\n")


if __name__ == "__main__":
    save_models(sys.argv[1:] or ARCHITECTURES)
