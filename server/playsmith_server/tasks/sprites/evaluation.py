"""Compares generated sprites with real ones that the model was not trained on."""

from collections.abc import Sequence

import numpy as np
from google.protobuf.message import Message

from playsmith.arrays import Array
from playsmith.images import encode_png
from playsmith.sprites.canvas import pad_sprite
from playsmith.sprites.sheets import render_preview
from playsmith_server.tasks.sprites.dataset import read_sprites
from playsmith_server.tasks.sprites.loading import load_model
from playsmith_server.tasks.sprites.metrics import create_metrics
from playsmith_server.tasks.sprites.model import SpriteModel
from playsmith_server.tasks.sprites.silhouettes import compute_silhouettes
from playsmith_server.training.context import Evaluation, EvaluationContext, JobContext
from playsmith_server.training.dataset import UploadedDataset

PREVIEW_COUNT = 64
_MAX_SAMPLE_COUNT = 300


def evaluate_model(dataset: UploadedDataset, options: Message, context: EvaluationContext) -> Evaluation:
    return compare_sprites(load_model(context.model), read_sprites(dataset, min_count=2), context)


def compare_sprites(model: SpriteModel, real_sprites: Sequence[Array], context: JobContext) -> Evaluation:
    """Generate as many sprites as there are real ones, and score both sets."""
    random = np.random.default_rng(context.seed)
    indices = np.sort(random.permutation(len(real_sprites))[:_MAX_SAMPLE_COUNT])
    real = np.array([pad_sprite(real_sprites[index], model.sprites.shape[1:3]) for index in indices])
    generated = np.empty_like(real)
    for index, sprite in enumerate(model.generate_sprites(len(real), context.seed)):
        context.report_progress("Generating sprites", index / len(real))
        generated[index] = sprite
    metrics = create_metrics(
        compute_silhouettes(generated), compute_silhouettes(real), model.silhouettes, random
    )
    images = {"samples.png": generated, "real.png": real}
    return Evaluation(
        metrics,
        {name: encode_png(render_preview(sprites[:PREVIEW_COUNT])) for name, sprites in images.items()},
    )
