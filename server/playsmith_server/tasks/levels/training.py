"""Trains a levels model."""

import numpy as np
import torch

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1.common_pb2 import Metric
from playsmith.v1.levels_pb2 import Constraints, GridChunk, TrainingOptions
from playsmith_server.storage.model_format import StoredModel, TrainedModel
from playsmith_server.tasks.levels import metrics
from playsmith_server.tasks.levels.autoregressive.training import create_networks, train_networks
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.draft import Draft
from playsmith_server.tasks.levels.generation import solve_draft
from playsmith_server.tasks.levels.holes import HOLE_SIDE, Hole, draw_holes, list_holes
from playsmith_server.tasks.levels.loading import ARCHITECTURE_REVISION, create_model
from playsmith_server.tasks.levels.model import LevelModel
from playsmith_server.tasks.levels.plots import PREVIEW_COUNT, plot_levels
from playsmith_server.tasks.levels.vae import VaeModel, VaeNetwork, select_shape
from playsmith_server.tasks.levels.vae_training import crop_level, train_vae
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.dataset import UploadedDataset

_MIN_HOLE_COUNT = 4
_MAX_VALIDATION_HOLE_COUNT = 200
_VALIDATION_HOLE_SHARE = 0.05
_MAX_PREVIEW_CELLS = 128
_MAX_HIDDEN_SIZE = 512


def train_model(dataset: UploadedDataset, options: TrainingOptions, context: TrainingContext) -> TrainedModel:
    corpus = Corpus.from_chunks(list(dataset.iterate_messages(GridChunk)))
    if len(holes := list_holes(corpus.levels)) < _MIN_HOLE_COUNT:
        raise InvalidInputError(
            f"The levels hold {len(holes)} blocks of {HOLE_SIDE}x{HOLE_SIDE} cells, but training needs "
            f"at least {_MIN_HOLE_COUNT}. Add levels, or use a larger one."
        )
    check_limit("hidden_size", options.hidden_size, _MAX_HIDDEN_SIZE)
    random = np.random.default_rng(context.seed)
    torch.manual_seed(context.seed)
    network = (
        VaeNetwork(corpus) if context.architecture == "vae" else create_networks(corpus, options.hidden_size)
    )
    if context.base_model:
        corpus = _load_base_model(network, corpus, context.base_model)

    if isinstance(network, VaeNetwork):
        order = random.permutation(len(corpus.levels))
        held_out, kept = (
            [corpus.levels[index] for index in part] for part in np.split(order, [-(-len(order) // 10)])
        )
        if not kept:
            context.report_warning("There is only one level, so the metrics are measured on training data.")
        train_vae(network, corpus, kept or held_out, context)
    else:
        hole_count = min(int(_VALIDATION_HOLE_SHARE * len(holes)) + 1, _MAX_VALIDATION_HOLE_COUNT)
        holes = draw_holes(holes, hole_count, random)
        train_networks(network, corpus, holes, context)

    context.report_progress("Validating", 0)
    weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    model = create_model(context.architecture, corpus, weights)
    if isinstance(model, VaeModel):
        scores = _score_reconstructions(model, held_out, random)
    else:
        scores = _score_holes(model, holes)
    draft = Draft.create_empty(
        corpus, model.fixed_shape or tuple(np.minimum(corpus.median_shape, _MAX_PREVIEW_CELLS))
    )
    samples = [solve_draft(model, draft, Constraints(), 1, random) for _ in range(PREVIEW_COUNT)]
    return TrainedModel(
        ARCHITECTURE_REVISION,
        weights | corpus.export_weights(),
        corpus.export_config(),
        scores,
        {"samples.png": plot_levels(samples, corpus)},
    )


def _load_base_model(network: torch.nn.Module, corpus: Corpus, base_model: StoredModel) -> Corpus:
    """Load the base model's weights, and return `corpus` with the same stack indices as that model."""
    base_model.check_revision(ARCHITECTURE_REVISION)
    weights = base_model.load_weights()
    stacks = list(map(tuple, base_model.config["stacks"]))
    if difference := set(stacks) ^ set(corpus.stacks):
        raise InvalidInputError(
            f"The levels must use the same tiles as the base model, but {list(min(difference))} is in only "
            "one of them. Add the base model's levels, or train without --base-model."
        )
    try:
        network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    except (KeyError, RuntimeError):
        raise InvalidInputError("The base model has another architecture or level size.") from None
    indices = {stack: index for index, stack in enumerate(stacks)}
    lookup = np.array([indices[stack] for stack in corpus.stacks], np.int16)
    return Corpus(
        corpus.layer_names,
        stacks,
        [lookup[level] for level in corpus.levels],
        corpus.geometry,
        corpus.template,
    )


def _score_holes(model: LevelModel, holes: list[Hole]) -> list[Metric]:
    corpus = model.corpus
    truth = np.array([corpus.levels[index][box] for index, box in holes])
    prediction = np.array(
        [
            metrics.restore_hole(model, Draft.from_tiles(corpus, corpus.levels[index]), box)
            for index, box in holes
        ]
    )
    return metrics.create_hole_metrics(truth, {metrics.MODEL: prediction}, corpus.background)


def _score_reconstructions(model: VaeModel, levels: list[Array], random: np.random.Generator) -> list[Metric]:
    drafts = [
        Draft.from_tiles(model.corpus, crop_level(level, select_shape(model.corpus), random))
        for level in levels
    ]
    return [metrics.create_reconstruction_metric(model, drafts)]
