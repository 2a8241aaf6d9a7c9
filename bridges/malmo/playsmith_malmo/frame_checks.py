"""Recognises blank, stale and moved frames. Drifting clouds and rippling water count as none of these."""

import numpy as np
from numpy.typing import NDArray

from playsmith.images import Pixels

# Water ripples by fewer levels than this.
_MIN_CHANGE = 24
# Of a frame's pixels. A villager eight blocks away covers about 1%.
_MIN_CHANGED_SHARE = 0.001
_MAX_FLAT_ROW_DEVIATION = 1.0
_MIN_EDGE_CONTRAST = 6
_MIN_KEPT_EDGE_SHARE = 0.35


def is_blank(frame: Pixels) -> bool:
    """Return whether sky or fog, whose rows have one colour, shows where the ground should be."""
    ground = frame[2 * len(frame) // 3 :]
    return bool((ground.std(axis=1).max(axis=1) < _MAX_FLAT_ROW_DEVIATION).mean() > 0.25)


def has_changed(first: Pixels, second: Pixels) -> bool:
    """Return whether something appeared or vanished. The edge of a drifting cloud is too thin to count."""
    is_changed = np.abs(_crop_sky(first) - _crop_sky(second)).max(axis=2) > _MIN_CHANGE
    is_changed = is_changed[:-2] & is_changed[1:-1] & is_changed[2:]
    is_changed = is_changed[:, :-2] & is_changed[:, 1:-1] & is_changed[:, 2:]
    return bool(is_changed.mean() > _MIN_CHANGED_SHARE)


def has_moved(without_mobs: Pixels, with_mobs: Pixels) -> bool:
    """Return whether the camera moved. Mobs hide some of the scenery's edges, but motion displaces most."""
    for axis in (0, 1):
        before, after = (np.diff(_crop_sky(frame)[..., 1], axis=axis) for frame in (without_mobs, with_mobs))
        is_edge = np.abs(before) >= _MIN_EDGE_CONTRAST
        is_kept = np.abs(after - before) <= np.abs(before) // 8
        if is_kept[is_edge].sum() < _MIN_KEPT_EDGE_SHARE * is_edge.sum():
            return True
    return False


def _crop_sky(frame: Pixels) -> NDArray[np.int16]:
    return frame[len(frame) // 3 :].astype(np.int16)
