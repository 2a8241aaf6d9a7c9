"""Turns the detector's logits into the holes to fill."""

import cv2
import numpy as np

from playsmith.arrays import Array
from playsmith.eraser.masks import Mask
from playsmith_server.tasks.eraser.resampling import dilate_mask

_PIXEL_THRESHOLD = 0.0
# A region's score is the logit that this share of a square frame's pixels reach: 30 pixels at 256x256.
_EVIDENCE_SHARE = 30 / 256**2
_MIN_EVIDENCE_COUNT = 4
# In a large region, this share of it must reach the score, since scenery can resemble a mob in a few pixels.
_MIN_REGION_SHARE = 0.25


def score_regions(logits: Array) -> tuple[Array, Array]:
    """Return each pixel's region, and each region's score. Region 0 is the background."""
    is_mob = logits > _PIXEL_THRESHOLD
    region_count, labels, statistics, _ = cv2.connectedComponentsWithStats(is_mob.view(np.uint8))
    evidence_count = max(_MIN_EVIDENCE_COUNT, round(_EVIDENCE_SHARE * min(logits.shape) ** 2))
    scores = np.full(region_count, -np.inf)
    for label, (left, top, width, height, area) in enumerate(statistics):
        if label and area >= evidence_count:
            window = np.s_[top : top + height, left : left + width]
            rank = -max(evidence_count, int(_MIN_REGION_SHARE * area))
            scores[label] = np.partition(logits[window][labels[window] == label], rank)[rank]
    return labels, scores


def find_holes(logits: Array, threshold: float) -> Mask:
    """Return the regions that score above `threshold`, with a margin of one pixel."""
    labels, scores = score_regions(logits)
    return dilate_mask((scores > threshold).take(labels), 1)
