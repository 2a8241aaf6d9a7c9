"""Trains the detector, then the blender on the detector's real holes, then calibrates the threshold."""

import numpy as np

from playsmith_server.tasks.eraser.dataset import Sample
from playsmith_server.tasks.eraser.inpaint.blender_training import fit_blender
from playsmith_server.tasks.eraser.inpaint.composites import Compositor
from playsmith_server.tasks.eraser.inpaint.detector_training import fit_detector
from playsmith_server.tasks.eraser.inpaint.model import InpaintModel
from playsmith_server.tasks.eraser.inpaint.regions import score_regions
from playsmith_server.tasks.eraser.model import EraserModel
from playsmith_server.tasks.eraser.networks import wrap_network
from playsmith_server.tasks.eraser.resampling import resize_mask
from playsmith_server.tasks.eraser.training_setup import TrainingSetup

_DETECTOR_TIME_SHARE = 0.92
_INITIAL_THRESHOLD = 1.0
# The few held-out frames may lack scenery that resembles mobs, so the threshold starts here.
_CAUTIOUS_THRESHOLD = 4.0
_MAX_FALSE_ERASURE_SHARE = 0.04
_MAX_LOST_PIXEL_SHARE = 0.02
_SCORE_MARGIN = 0.9


def fit_model(setup: TrainingSetup) -> tuple[EraserModel, dict[str, float]]:
    run_detector, run_blender = (wrap_network(setup.networks[name]) for name in ("detector", "blender"))
    setup.networks.eval()
    model = InpaintModel(run_detector, run_blender, setup.resolution, _INITIAL_THRESHOLD)
    compositor = Compositor(setup.training, setup.resolution, np.random.default_rng(setup.context.batch_seed))
    fit_detector(setup, model, compositor, _DETECTOR_TIME_SHARE * setup.get_remaining_seconds())
    fit_blender(setup, model, compositor)
    threshold = calibrate_threshold(model, setup.validation)
    return InpaintModel(run_detector, run_blender, setup.resolution, threshold), {"threshold": threshold}


def calibrate_threshold(model: InpaintModel, samples: list[Sample]) -> float:
    """Return a region score that few mob-free frames reach, unless that would lose the mobs too."""
    false_scores, mob_scores = [], []
    for sample in samples:
        _, scores = score_regions(model.compute_logits(model.scale_image(sample.without_mobs)))
        false_scores.append(scores.max(initial=0))
        if sample.mask.any():
            labels, scores = score_regions(model.compute_logits(model.scale_image(sample.with_mobs)))
            pixel_scores = scores[labels[resize_mask(sample.mask, labels.shape)]]
            mob_scores.append(pixel_scores[pixel_scores > 0])
    threshold = max(_CAUTIOUS_THRESHOLD, np.quantile(false_scores, 1 - _MAX_FALSE_ERASURE_SHARE))
    if len(detected_scores := np.concatenate(mob_scores)):
        threshold = min(threshold, _SCORE_MARGIN * np.quantile(detected_scores, _MAX_LOST_PIXEL_SHARE))
    return float(threshold)
