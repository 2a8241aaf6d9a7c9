"""Loads a levels model for serving."""

from playsmith.arrays import Array
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.model import LevelModel

ARCHITECTURE_REVISION = 1


def create_model(architecture: str, corpus: Corpus, weights: dict[str, Array]) -> LevelModel:
    if architecture == "vae":
        from playsmith_server.tasks.levels.vae import VaeModel

        return VaeModel(corpus, weights)
    from playsmith_server.tasks.levels.autoregressive.model import AutoregressiveModel

    return AutoregressiveModel(corpus, weights)


def load_model(stored_model: StoredModel) -> LevelModel:
    stored_model.check_revision(ARCHITECTURE_REVISION)
    weights = stored_model.load_weights()
    return create_model(stored_model.architecture, Corpus.load(stored_model.config, weights), weights)
