"""The tiny saved models, for tests that span the tasks."""

import shutil
import tempfile
from pathlib import Path

from playsmith_server.storage.model_store import ModelStore

_DEFAULT_ARCHITECTURES = {
    "placement": "point-process",
    "buildings": "ranker",
    "eraser": "inpaint",
    "levels": "autoregressive",
    "sprites": "splice",
    "cards": "retrieval",
}


def store_saved_model(server, task, name):
    """Store the newest revision of the task's default architecture. A push would load it once more."""
    source = max(Path(__file__).with_name(task).glob(f"*models/{_DEFAULT_ARCHITECTURES[task]}*/model.json"))
    with tempfile.TemporaryDirectory(dir=server.home_directory) as directory:
        copy = shutil.copytree(source.parent, Path(directory, "model"))
        ModelStore(server.home_directory).add_version(name, copy)
    return name
