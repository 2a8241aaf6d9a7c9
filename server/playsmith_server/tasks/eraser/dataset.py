"""Reads uploaded pairs and backgrounds, and holds out whole sites."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from playsmith.eraser.frames import MAX_FRAME_PIXELS
from playsmith.eraser.masks import Mask
from playsmith.errors import InvalidInputError
from playsmith.images import Pixels, decode_image
from playsmith.v1 import eraser_pb2
from playsmith.v1.common_pb2 import Image
from playsmith_server.tasks.eraser.model import drop_alpha
from playsmith_server.tasks.eraser.pair_masks import find_mob_mask
from playsmith_server.tasks.eraser.resampling import compute_working_shape, resize_image
from playsmith_server.training.context import JobContext
from playsmith_server.training.dataset import UploadedDataset

_VALIDATION_SHARE = 0.12
_MAX_VALIDATION_COUNT = 200
_BACKGROUND_RUN_COUNT = 8


@dataclass(frozen=True)
class Sample:
    name: str
    site: str
    # For a background, the same array as `without_mobs`.
    with_mobs: Pixels
    without_mobs: Pixels
    mask: Mask

    @property
    def is_pair(self) -> bool:
        return self.with_mobs is not self.without_mobs


def iterate_samples(
    dataset: UploadedDataset, context: JobContext, stage: str, resolution: int | None = None
) -> Iterator[Sample]:
    """Yield samples whose shorter side is at most `resolution`, with their mobs' masks."""
    names = dataset.list_names()
    for chunk_index, chunk in enumerate(dataset.iterate_messages(eraser_pb2.SampleChunk)):
        for index, message in enumerate(chunk.samples):
            context.report_progress(stage, (chunk_index + index / len(chunk.samples)) / len(names))
            yield _decode_sample(message, resolution)


def infer_resolution(dataset: UploadedDataset) -> int:
    """Return the power of two that is nearest to the shorter side of the first frame, from 32 to 256."""
    for chunk in dataset.iterate_messages(eraser_pb2.SampleChunk):
        for message in chunk.samples:
            side = min(decode_image(message.without_mobs, MAX_FRAME_PIXELS).shape[:2])
            return int(np.clip(2 ** round(np.log2(side)), 32, 256))
    raise InvalidInputError("The dataset has no frames.")


def split_samples(samples: Sequence[Sample], seed: int) -> tuple[list[Sample], list[Sample]]:
    """Return the training and the validation samples. A site is in only one of them."""
    mob_sites = {sample.site for sample in samples if sample.mask.any()}
    if len(mob_sites) < 2:
        raise InvalidInputError(
            f"Mobs were found at {len(mob_sites)} of the dataset's sites, but training needs at least 2, to "
            "hold one out. Check that with/ shows the mobs, and that manifest.csv names several sites."
        )
    # Ordering by hash keeps the split nearly the same when sites are added.
    sites = sorted(mob_sites, key=lambda site: hashlib.sha256(f"{seed}:{site}".encode()).digest())
    pair_counts = Counter(sample.site for sample in samples)
    fits_limit = np.cumsum([pair_counts[site] for site in sites]) <= _MAX_VALIDATION_COUNT
    held_out_sites = set(sites[: max(1, min(round(_VALIDATION_SHARE * len(sites)), fits_limit.sum()))])
    pairs = [sample for sample in samples if sample.is_pair]
    backgrounds = [sample for sample in samples if not sample.is_pair]
    # Consecutive screenshots resemble each other, so backgrounds are held out in runs.
    run_length = (
        min(int(_VALIDATION_SHARE * len(backgrounds)), _MAX_VALIDATION_COUNT) // _BACKGROUND_RUN_COUNT
    )
    period = max(1, -(-len(backgrounds) // _BACKGROUND_RUN_COUNT))
    is_held_out = [sample.site in held_out_sites for sample in pairs]
    is_held_out += [index % period < run_length for index in range(len(backgrounds))]
    training, validation = (
        [sample for sample, flag in zip(pairs + backgrounds, is_held_out, strict=True) if flag == side]
        for side in (False, True)
    )
    return training, validation


def _decode_sample(message: eraser_pb2.Sample, resolution: int | None) -> Sample:
    def decode_frame(image: Image) -> Pixels:
        pixels = drop_alpha(decode_image(image, MAX_FRAME_PIXELS))
        shape = compute_working_shape(pixels.shape, resolution) if resolution else pixels.shape
        return resize_image(pixels, shape) if shape[0] < len(pixels) else pixels

    without_mobs = decode_frame(message.without_mobs)
    if not message.HasField("with_mobs"):
        return Sample(message.name, "", without_mobs, without_mobs, np.zeros(without_mobs.shape[:2], bool))
    with_mobs = decode_frame(message.with_mobs)
    if with_mobs.shape != without_mobs.shape:
        raise InvalidInputError(f"The two frames of {message.name[:100]!r} differ in size.")
    return Sample(message.name, message.site, with_mobs, without_mobs, find_mob_mask(with_mobs, without_mobs))
