"""Finds the mobs of a pair, in which clouds and water may have moved between the two captures."""

import cv2
import numba
import numpy as np

from playsmith.arrays import Array
from playsmith.eraser.masks import Mask
from playsmith.images import Pixels
from playsmith_server.tasks.eraser.resampling import close_mask, dilate_mask, erode_mask, open_mask

# Differences up to this many levels may be compression noise or ripples.
NOISE_LEVEL = 16

# Moving scenery shows colours that the other frame has within this distance and tolerance. Mobs do not.
_SEARCH_RADIUS = 12
_COLOR_TOLERANCE = 6
_MIN_MOB_PIXEL_COUNT = 12
_MIN_NOVEL_SHARE = 0.2
# A region with this share of its pixels near novel ones is all mob, with no moving scenery attached.
_MIN_ISOLATED_SHARE = 0.7
_MIN_SHADOW_RATIO = 0.45


def compute_differences(first: Pixels, second: Pixels) -> Pixels:
    """Return each pixel's largest difference in any channel."""
    red, green, blue = cv2.split(cv2.absdiff(first, second))
    return np.maximum(np.maximum(red, green), blue)


def find_mob_mask(with_mobs: Pixels, without_mobs: Pixels) -> Mask:
    """Return the pixels of the mobs and their shadows. If nothing else moved, these are all that differ."""
    differences = compute_differences(with_mobs, without_mobs)
    is_changed = differences > 0
    is_novel = _find_novel_pixels(with_mobs, without_mobs, differences > NOISE_LEVEL)
    bodies = _select_regions(close_mask(is_novel, 1), is_novel, _MIN_MOB_PIXEL_COUNT)
    bodies = _select_regions(bodies, erode_mask(bodies, 1))
    isolated_mobs = _select_regions(is_changed, dilate_mask(bodies, 3), share=_MIN_ISOLATED_SHARE)
    bodies &= ~isolated_mobs
    if bodies.any():
        # Parts of a mob have the colours of the scenery. Unlike the edge of a cloud, they are thick.
        is_thick = open_mask(close_mask(differences > NOISE_LEVEL, 1), 2)
        parts = close_mask(bodies, 3) | (is_thick & dilate_mask(bodies, _SEARCH_RADIUS))
        parts |= dilate_mask(parts, 1) & (differences > NOISE_LEVEL)
        bodies = _select_regions(parts | _find_shadows(with_mobs, without_mobs, parts), bodies)
    return (isolated_mobs | bodies) & is_changed


def _find_shadows(with_mobs: Pixels, without_mobs: Pixels, bodies: Mask) -> Mask:
    """Return the pixels near `bodies` in which every channel is darkened by about the same factor."""
    ratios = (with_mobs + np.float32(4)) / (without_mobs + np.float32(4))
    lowest, highest = np.minimum.reduce(cv2.split(ratios)), np.maximum.reduce(cv2.split(ratios))
    is_darkened = (lowest > _MIN_SHADOW_RATIO) & (highest < 0.92) & (highest - lowest < 0.15)
    return open_mask(is_darkened | bodies, 1) & dilate_mask(bodies, 2 * _SEARCH_RADIUS)


def _select_regions(mask: Mask, seeds: Mask, min_count: int = 1, share: float = 0) -> Mask:
    """Keep the connected regions of `mask` that have at least `min_count` seeds, and `share` of seeds."""
    region_count, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    seed_counts = np.bincount(labels[seeds], minlength=region_count)
    is_kept = seed_counts >= np.maximum(min_count, share * statistics[:, cv2.CC_STAT_AREA])
    return is_kept[labels] & mask


@numba.njit(cache=True, nogil=True)
def _find_novel_pixels(frame: Array, reference: Array, candidates: Array) -> Array:
    height, width = candidates.shape
    is_novel = candidates.copy()
    for y, x in zip(*np.nonzero(candidates)):  # noqa: B905
        red, green, blue = np.int32(frame[y, x, 0]), np.int32(frame[y, x, 1]), np.int32(frame[y, x, 2])
        for row in range(max(y - _SEARCH_RADIUS, 0), min(y + _SEARCH_RADIUS + 1, height)):
            for column in range(max(x - _SEARCH_RADIUS, 0), min(x + _SEARCH_RADIUS + 1, width)):
                if (
                    abs(reference[row, column, 0] - red) <= _COLOR_TOLERANCE
                    and abs(reference[row, column, 1] - green) <= _COLOR_TOLERANCE
                    and abs(reference[row, column, 2] - blue) <= _COLOR_TOLERANCE
                ):
                    is_novel[y, x] = False
            if not is_novel[y, x]:
                break
    return is_novel
