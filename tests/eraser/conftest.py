import pytest

from examples.eraser import write_pairs
from tests.eraser.models import eraser_model as eraser_model


@pytest.fixture(scope="session")
def pair_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pairs")
    write_pairs(directory, range(2000, 2032))
    return directory
