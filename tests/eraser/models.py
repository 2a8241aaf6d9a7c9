"""The saved models, which were trained on the scripted frames of examples/eraser.py."""

from pathlib import Path

import pytest

from examples.eraser import draw_frame


def get_model_directory(architecture):
    return Path(__file__).parent / "saved_models" / f"{architecture}-1"


def compute_output(client, model):
    return client.eraser.erase_mobs(model, draw_frame(1000))


def push_saved_model(client, architecture):
    client.models.push_model(f"eraser-{architecture}", get_model_directory(architecture))
    return f"eraser-{architecture}"


@pytest.fixture(scope="session")
def eraser_model(client):
    return push_saved_model(client, "inpaint")
