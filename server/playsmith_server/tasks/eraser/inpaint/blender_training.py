"""Trains the blender on pixels of the holes that the trained detector finds."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from playsmith.arrays import Array
from playsmith.eraser.masks import Mask
from playsmith.images import Pixels
from playsmith_server.tasks.eraser.inpaint.candidates import gather_candidates
from playsmith_server.tasks.eraser.inpaint.composites import Compositor
from playsmith_server.tasks.eraser.inpaint.model import InpaintModel, convert_to_logits
from playsmith_server.tasks.eraser.inpaint.regions import find_holes
from playsmith_server.tasks.eraser.training_setup import TrainingSetup, measure_errors
from playsmith_server.training.loop import run_training_loop, set_learning_rate

_MAX_STEP_COUNT = 3000
_LEARNING_RATE = 0.01
_MIN_FRAME_COUNT, _MAX_FRAME_COUNT = 16, 2000
_PIXELS_PER_FRAME = 256
_BATCH_SHAPE = (32, 32)
# Of the stage's time, for running the detector.
_COLLECTION_TIME_SHARE = 0.6
# These frames have the exact mask, as when a caller supplies one.
_EXACT_MASK_SHARE = 0.1
_BACKGROUND_WEIGHT = 0.3
# Keeps frames of plain sky from dominating the logarithm.
_MSE_FLOOR = 5e-4


def fit_blender(setup: TrainingSetup, model: InpaintModel, compositor: Compositor) -> None:
    context, blender = setup.context, setup.networks["blender"]
    examples = _collect_examples(setup, model, compositor)
    optimizer = torch.optim.AdamW(blender.parameters(), weight_decay=0.05, fused=True)

    def run_step(fraction: float) -> dict[str, Tensor]:
        frames = torch.randint(len(examples[0]), (_BATCH_SHAPE[0], 1))
        pixels = torch.randint(_PIXELS_PER_FRAME, _BATCH_SHAPE)
        # The frames are joined into one row of pixels.
        candidates, features, colors, targets, weights = (
            tensor[frames, pixels].flatten(0, 1).movedim(0, -1).contiguous()[None] for tensor in examples
        )
        fill, opacities = blender(candidates, features).split([3, 1], dim=1)
        errors = torch.lerp(colors, fill, opacities) - targets
        # The logarithm per frame makes this the negative of the mean PSNR.
        frame_errors = (weights * errors.square()).view(3, *_BATCH_SHAPE).mean(dim=(0, 2))
        loss = (frame_errors + _MSE_FLOOR).log().mean()
        optimizer.zero_grad()
        loss.backward()
        set_learning_rate(optimizer, _LEARNING_RATE, fraction)
        optimizer.step()
        return measure_errors(errors[0].T)

    run_training_loop(
        context,
        "Training the blender",
        blender,
        run_step,
        max_steps=min(setup.max_steps or _MAX_STEP_COUNT, _MAX_STEP_COUNT),
        max_seconds=setup.get_remaining_seconds(),
        optimizers=[optimizer],
    )


def _collect_examples(setup: TrainingSetup, model: InpaintModel, compositor: Compositor) -> list[Tensor]:
    """Return candidates, features, colours, targets and loss weights, of shape (frames, pixels, ...)."""
    random = np.random.default_rng(setup.context.batch_seed)
    frame_count = max(_MIN_FRAME_COUNT, min(setup.max_steps or _MAX_FRAME_COUNT, _MAX_FRAME_COUNT))
    end_seconds = (1 - _COLLECTION_TIME_SHARE) * setup.get_remaining_seconds()
    examples: list[tuple[Array, ...]] = []
    for image, background, mask in _iterate_frames(setup, compositor, random):
        setup.context.report_progress("Collecting holes", len(examples) / frame_count)
        logits = model.compute_logits(image)
        hole = find_holes(logits, threshold=1)
        if random.random() < _EXACT_MASK_SHARE or not (hole & mask).any():
            hole, logits = mask, convert_to_logits(mask)
        indices = random.choice(np.flatnonzero(hole), _PIXELS_PER_FRAME)
        inputs = (np.moveaxis(array, -1, 0) for array in gather_candidates(image, logits, hole, indices))
        colors = (frame.reshape(-1, 3)[indices] / np.float32(255) for frame in (image, background))
        weights = np.where(mask.take(indices), 1, np.float32(_BACKGROUND_WEIGHT))
        examples.append((*inputs, *colors, weights))
        is_late = len(examples) >= _MIN_FRAME_COUNT and setup.get_remaining_seconds() < end_seconds
        if is_late or len(examples) == frame_count:
            break
    return [
        torch.from_numpy(np.stack(arrays)).to(setup.context.device) for arrays in zip(*examples, strict=True)
    ]


def _iterate_frames(
    setup: TrainingSetup, compositor: Compositor, random: np.random.Generator
) -> Iterator[tuple[Pixels, Pixels, Mask]]:
    """Yield frames with mobs, their backgrounds and their masks: each real pair once, among composites."""
    pairs = [sample for sample in setup.training if sample.mask.any()]
    for index in itertools.chain(random.permutation(len(pairs)), itertools.repeat(None)):
        if index is not None:
            yield pairs[index].with_mobs, pairs[index].without_mobs, pairs[index].mask
        image, background, coverage = compositor.render_crop(compositor.draw_recipe(), setup.resolution)
        if (mask := coverage > 64).any():
            yield image, background, mask
