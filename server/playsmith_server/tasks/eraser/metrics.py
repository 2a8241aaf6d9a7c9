"""Scores erased frames against the frames without mobs, beside two baselines."""

import time
from collections import defaultdict
from collections.abc import Callable

import cv2
import numpy as np

from playsmith.arrays import Array
from playsmith.eraser.masks import Mask
from playsmith.images import Pixels
from playsmith.v1.common_pb2 import Metric
from playsmith_server.tasks.eraser.dataset import Sample
from playsmith_server.tasks.eraser.pair_masks import NOISE_LEVEL, compute_differences
from playsmith_server.tasks.eraser.resampling import dilate_mask, open_mask

# A pixel is accurate if no channel is off by more than this.
TOLERATED_ERROR = 8

_MAX_PSNR = 60
_TELEA_DILATION, _TELEA_RADIUS = 2, 3
# Scenery has moved if more than this share of a frame differs beyond this margin around its mobs.
_MAX_STATIC_SHARE, _MOB_MARGIN = 0.001, 8
_DESCRIPTIONS = {
    "mask_psnr": "dB on the mobs' pixels, averaged over pairs. Higher is better, but blur also raises it.",
    "mask_psnr_error": "The standard error of mask_psnr, if pairs were independent.",
    "pooled_mask_psnr": "dB from one mean squared error over the mobs' pixels of all pairs.",
    "frame_psnr": "dB on whole frames.",
    "texture_ratio": "Detail where the mobs were, relative to the real scenery's. 1 is best.",
    "outside_mae": "Mean absolute error outside the mobs, in levels of 255.",
    "outside_damaged_percent": f"Pixels outside the mobs that are off by more than {TOLERATED_ERROR} levels.",
    "cpu_milliseconds": "Median processor time per frame.",
}


def find_true_mask(sample: Sample) -> Mask:
    """Return all pixels that differ or, where scenery moved, the areas that differ clearly."""
    differences = compute_differences(sample.with_mobs, sample.without_mobs)
    clear_mask = open_mask(differences > NOISE_LEVEL, 1)
    if ((differences > 0) & ~dilate_mask(sample.mask | clear_mask, _MOB_MARGIN)).mean() <= _MAX_STATIC_SHARE:
        return differences > 0
    return clear_mask if clear_mask.any() else sample.mask


def inpaint_with_telea(image: Pixels, mask: Mask) -> Pixels:
    hole = dilate_mask(mask, _TELEA_DILATION).view(np.uint8)
    return cv2.inpaint(image, hole, _TELEA_RADIUS, cv2.INPAINT_TELEA)


class MethodScores:
    """The running scores of one way to erase."""

    def __init__(self, erase_mobs: Callable[[Pixels, Mask], Pixels]) -> None:
        self._erase_mobs = erase_mobs
        self._values: dict[str, list[float]] = defaultdict(list)

    def score_pair(self, sample: Sample, mask: Mask) -> Pixels:
        """Record the method's scores on a pair whose true `mask` is not empty, and return its output."""
        start_time = time.process_time()
        output = self._erase_mobs(sample.with_mobs, mask)
        seconds = time.process_time() - start_time
        errors = cv2.absdiff(output, sample.without_mobs)
        outside_count = max(1, int((~mask).sum()))
        is_damaged = compute_differences(output, sample.without_mobs) > TOLERATED_ERROR
        for name, value in {
            "seconds": seconds,
            "frame_mse": cv2.norm(errors, cv2.NORM_L2SQR) / errors.size,
            "mask_mse": np.square(errors[mask], dtype=float).mean(),
            "mask_area": mask.sum(),
            "outside_mae": cv2.mean(errors.mean(axis=2), (~mask).view(np.uint8))[0],
            "outside_damage": np.count_nonzero(is_damaged & ~mask) / outside_count,
            "texture": _measure_texture(output, mask),
            "true_texture": _measure_texture(sample.without_mobs, mask),
        }.items():
            self._values[name].append(float(value))
        return output

    def summarize_scores(self) -> dict[str, float]:
        values = {name: np.array(items) for name, items in self._values.items()}
        mask_psnrs = _compute_psnr(values["mask_mse"])
        return {
            "mask_psnr": mask_psnrs.mean(),
            "mask_psnr_error": mask_psnrs.std() / max(1, len(mask_psnrs) - 1) ** 0.5,
            "pooled_mask_psnr": float(
                _compute_psnr(np.average(values["mask_mse"], weights=values["mask_area"]))
            ),
            "frame_psnr": _compute_psnr(values["frame_mse"]).mean(),
            "texture_ratio": values["texture"].sum() / max(1, values["true_texture"].sum()),
            "outside_mae": values["outside_mae"].mean(),
            "outside_damaged_percent": 100 * values["outside_damage"].mean(),
            "cpu_milliseconds": 1000 * float(np.median(values["seconds"])),
        }


def create_metrics(model_scores: MethodScores, baselines: dict[str, MethodScores]) -> list[Metric]:
    baseline_values = {name: scores.summarize_scores() for name, scores in baselines.items()}
    return [
        Metric(
            name=name,
            value=value,
            baselines={baseline: values[name] for baseline, values in baseline_values.items()},
            description=_DESCRIPTIONS[name],
        )
        for name, value in model_scores.summarize_scores().items()
    ]


def _compute_psnr(mse: Array) -> Array:
    return np.minimum(10 * np.log10(255**2 / np.maximum(mse, 1e-9)), _MAX_PSNR)


def _measure_texture(image: Pixels, mask: Mask) -> float:
    """Sum the absolute differences of adjacent pixels that are both in `mask`."""
    neighbors = ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]))
    return sum(
        np.abs(image[first].astype(np.int16) - image[second])[mask[first] & mask[second]].sum()
        for first, second in neighbors
    )
