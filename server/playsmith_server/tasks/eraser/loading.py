"""Loads an eraser model for serving."""

from typing import TYPE_CHECKING

import numpy as np

from playsmith_server.inference.networks import create_runner
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.eraser.inpaint.candidates import CANDIDATES, FEATURE_SIZES
from playsmith_server.tasks.eraser.inpaint.model import InpaintModel
from playsmith_server.tasks.eraser.model import ARCHITECTURE_REVISION, EraserModel
from playsmith_server.tasks.eraser.translation.model import TranslationModel

if TYPE_CHECKING:
    from torch import nn


def load_model(stored_model: StoredModel) -> EraserModel:
    stored_model.check_revision(ARCHITECTURE_REVISION)
    resolution = stored_model.config["resolution"]
    images = np.zeros((1, resolution, resolution, 3), np.uint8)
    if stored_model.architecture != "inpaint":
        generator = create_runner(stored_model, "generator", _load_generator, [images])
        return TranslationModel(generator.run_blocking, resolution)
    detector = create_runner(stored_model, "detector", _load_detector, [images], dynamic_axes={0: (1, 2)})
    pixels = [np.ones((1, *shape, 2), np.float32) for shape in ((4, len(CANDIDATES)), (sum(FEATURE_SIZES),))]
    blender = create_runner(stored_model, "blender", _load_blender, pixels, dynamic_axes={0: (3,), 1: (2,)})
    return InpaintModel(
        detector.run_blocking, blender.run_blocking, resolution, stored_model.config["threshold"]
    )


def _load_detector(stored_model: StoredModel) -> "nn.Module":
    return _load_network(stored_model, "detector")


def _load_blender(stored_model: StoredModel) -> "nn.Module":
    return _load_network(stored_model, "blender")


def _load_generator(stored_model: StoredModel) -> "nn.Module":
    from playsmith_server.tasks.eraser.translation.networks import PixelGenerator, freeze_spectral_norm

    generator = _load_network(stored_model, "generator")
    freeze_spectral_norm(generator)
    return PixelGenerator(generator)


def _load_network(stored_model: StoredModel, name: str) -> "nn.Module":
    from playsmith_server.tasks.eraser.networks import load_networks

    return load_networks(stored_model)[name]
