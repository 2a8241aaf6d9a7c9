"""The saved models, which were trained on the scripted frames of examples/eraser.py."""

from pathlib import Path

import pytest


def get_model_directory(architecture):
    return Path(__file__).parent / "saved_models" / f"{architecture}-1"


@pytest.fixture(scope="session")
def eraser_model(client):
    client.models.push_model("eraser-meadow", get_model_directory("inpaint"))
    return "eraser-meadow"
