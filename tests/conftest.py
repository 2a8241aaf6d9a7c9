import tempfile

import hypothesis
import pytest

from playsmith.task_client import TaskClient
from tests.processes import start_server

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each directory on one xdist worker, so that its models are trained and compiled once."""
    for item in items:
        if item.path.parent.name != "tests":
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with start_server(tmp_path_factory.mktemp("home")) as running_server:
        yield running_server


@pytest.fixture(scope="session")
def client(server):
    with server.connect_client() as connected_client:
        yield connected_client


@pytest.fixture
def user_directory(server, tmp_path, monkeypatch):
    """An empty working directory, where `Client()` finds the test server and training stops early."""
    train_model = TaskClient.train_model

    def train_briefly(*arguments, **options):
        return train_model(*arguments, **{**options, "max_minutes": 0.03})

    monkeypatch.setattr(TaskClient, "train_model", train_briefly)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("PLAYSMITH_HOME", str(server.home_directory))
    monkeypatch.delenv("PLAYSMITH_CONNECTION_FILE", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path
