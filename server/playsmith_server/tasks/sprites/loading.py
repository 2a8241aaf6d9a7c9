"""Loads a sprites model for serving."""

from playsmith.arrays import Array
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.sprites.model import SpriteModel
from playsmith_server.tasks.sprites.splice.model import SpliceModel

ARCHITECTURE_REVISION = 1


def create_model(architecture: str, weights: dict[str, Array]) -> SpriteModel:
    if architecture == "gan":
        from playsmith_server.tasks.sprites.gan import GanModel

        return GanModel(weights)
    return SpliceModel(weights)


def load_model(stored_model: StoredModel) -> SpriteModel:
    stored_model.check_revision(ARCHITECTURE_REVISION)
    return create_model(stored_model.architecture, stored_model.load_weights())
