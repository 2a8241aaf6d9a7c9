"""Trains an eraser model."""

import numpy as np
import torch
from torch import nn

from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1.eraser_pb2 import TrainingOptions
from playsmith_server.storage.model_format import TrainedModel
from playsmith_server.tasks.eraser.dataset import Sample, infer_resolution, iterate_samples, split_samples
from playsmith_server.tasks.eraser.evaluation import score_model
from playsmith_server.tasks.eraser.inpaint import training as inpaint_training
from playsmith_server.tasks.eraser.model import ARCHITECTURE_REVISION
from playsmith_server.tasks.eraser.networks import create_networks, load_networks
from playsmith_server.tasks.eraser.plots import render_grid
from playsmith_server.tasks.eraser.training_setup import TrainingSetup
from playsmith_server.tasks.eraser.translation import training as translation_training
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.dataset import UploadedDataset

# At the working resolution: 20,000 pairs of 256x256, which take 9 GB.
MAX_DATASET_PIXELS = 20_000 * 256**2

_RESOLUTIONS = (32, 64, 128, 256, 512)
_MIN_WIDTH, _MAX_WIDTH = 2, 128
_INPAINT_WIDTH, _TRANSLATION_WIDTH = 24, 64
# A larger mask means that the camera moved, or that the frames do not belong together.
_MAX_MASK_SHARE = 0.6
_LABEL_PREVIEW_COUNT = 7
_LABEL_COLOR = np.array([255, 0, 255], np.uint8)


def train_model(dataset: UploadedDataset, options: TrainingOptions, context: TrainingContext) -> TrainedModel:
    torch.manual_seed(context.seed)
    torch.set_flush_denormal(True)
    networks, resolution, width = _prepare_networks(dataset, options, context)
    training, validation = split_samples(_read_samples(dataset, resolution, context), context.seed)
    networks.to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    setup = TrainingSetup(context, networks, training, validation, resolution, options.max_steps)
    model, config = (
        inpaint_training if context.architecture == "inpaint" else translation_training
    ).fit_model(setup)
    context.report_progress("Validating", 0)
    evaluation = score_model(model, validation, context.seed)
    return TrainedModel(
        ARCHITECTURE_REVISION,
        {name: tensor.cpu().numpy() for name, tensor in networks.state_dict().items()},
        {"resolution": resolution, "width": width, **config},
        evaluation.metrics,
        evaluation.images | {"labels.png": _render_labels(training)},
    )


def _prepare_networks(
    dataset: UploadedDataset, options: TrainingOptions, context: TrainingContext
) -> tuple[nn.ModuleDict, int, int]:
    """Return the initial networks, their resolution and their width."""
    if base_model := context.base_model:
        base_model.check_revision(ARCHITECTURE_REVISION)
        if base_model.architecture != context.architecture:
            raise InvalidInputError(
                f"The base model's architecture is {base_model.architecture}, not {context.architecture}."
            )
        return load_networks(base_model), base_model.config["resolution"], base_model.config["width"]
    resolution = options.resolution or infer_resolution(dataset)
    width = options.width or (_INPAINT_WIDTH if context.architecture == "inpaint" else _TRANSLATION_WIDTH)
    if resolution not in _RESOLUTIONS:
        raise InvalidInputError(f"resolution must be one of {_RESOLUTIONS}, not {resolution}.")
    if not _MIN_WIDTH <= width <= _MAX_WIDTH:
        raise InvalidInputError(f"width must be between {_MIN_WIDTH} and {_MAX_WIDTH}, not {width}.")
    return create_networks(context.architecture, resolution, width), resolution, width


def _read_samples(dataset: UploadedDataset, resolution: int, context: TrainingContext) -> list[Sample]:
    samples, skipped_names, pixel_count = [], [], 0
    for sample in iterate_samples(dataset, context, "Finding the mobs", resolution):
        pixel_count += sample.mask.size
        check_limit(
            "The pixel count of the dataset at the working resolution", pixel_count, MAX_DATASET_PIXELS
        )
        if sample.mask.mean() > _MAX_MASK_SHARE:
            skipped_names.append(sample.name)
        else:
            samples.append(sample)
    if skipped_names:
        context.report_warning(
            f"Skipped {len(skipped_names)} pairs whose frames differ in over {_MAX_MASK_SHARE:.0%} of their "
            f"pixels, such as {', '.join(skipped_names[:5])}."
        )
    return samples


def _render_labels(samples: list[Sample]) -> bytes:
    """Show what training took to be mobs, so that a user can check it."""
    samples = [sample for sample in samples if sample.mask.any()]
    columns = [
        (sample.with_mobs, np.where(sample.mask[..., None], _LABEL_COLOR, sample.with_mobs))
        for sample in samples[:: -(-len(samples) // _LABEL_PREVIEW_COUNT)]
    ]
    return render_grid(("input", "mobs"), columns)
