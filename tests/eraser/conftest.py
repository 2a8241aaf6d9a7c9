import pytest

from examples.eraser import write_pairs
from tests.saved_models import store_saved_model


@pytest.fixture(scope="session")
def pair_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pairs")
    write_pairs(directory, range(2000, 2032))
    return directory


@pytest.fixture(scope="session")
def eraser_model(server):
    """A tiny model of the scripted frames in examples/eraser.py."""
    return store_saved_model(server, "eraser", "eraser-meadow")
