"""Detects and fills at the working resolution, then composites and adds texture at the frame's own."""

import cv2
import numpy as np

from playsmith.arrays import Array
from playsmith.eraser.masks import Mask
from playsmith.errors import InvalidInputError
from playsmith.images import Pixels
from playsmith_server.tasks.eraser.inpaint.candidates import MAX_LOGIT, gather_candidates
from playsmith_server.tasks.eraser.inpaint.regions import find_holes
from playsmith_server.tasks.eraser.inpaint.texture import add_texture
from playsmith_server.tasks.eraser.model import EraserModel, RunNetwork
from playsmith_server.tasks.eraser.resampling import (
    compute_working_shape,
    erode_mask,
    resize_image,
    resize_mask,
)

_DETECTOR_STRIDE = 32
_WINDOW_MARGIN = 10
# Below this opacity a pixel is left alone.
_MIN_OPACITY = 0.1
_CERTAIN_LOGIT = 2
_KEY_PIXEL_SPACING = 6


class InpaintModel(EraserModel):
    def __init__(
        self, run_detector: RunNetwork, run_blender: RunNetwork, resolution: int, threshold: float
    ) -> None:
        self._run_detector = run_detector
        self._run_blender = run_blender
        self._resolution = resolution
        self._threshold = threshold

    def erase_mobs(self, image: Pixels, mask: Mask | None = None) -> tuple[Pixels, Mask]:
        working_image = self.scale_image(image)
        if mask is None:
            logits = self.compute_logits(working_image)
            hole = find_holes(logits, self._threshold)
        elif mask.all():
            raise InvalidInputError("The mask selects every pixel, which leaves nothing to fill it from.")
        else:
            hole = resize_mask(mask, working_image.shape)
            logits = convert_to_logits(hole)
        if not hole.any():
            return image, np.zeros(image.shape[:2], bool)
        # Partial opacity in a reduced frame would enlarge to a visible outline of the mob.
        is_matted = mask is None and len(image) <= len(working_image)
        filled_image, opacities = self._fill_hole(working_image, logits, hole, is_matted)
        hole = opacities > 0
        mask = resize_mask(hole, image.shape) if mask is None else mask
        output = cv2.copyTo(resize_image(filled_image, image.shape), mask.view(np.uint8), image.copy())
        # A pixel that is mostly its own has its own texture, and the outermost ones are often scenery.
        textured_mask = mask & resize_mask(erode_mask(opacities > 0.5, 1), image.shape) if is_matted else mask
        return add_texture(output, textured_mask, filled_image, hole), mask

    def scale_image(self, image: Pixels) -> Pixels:
        return resize_image(image, compute_working_shape(image.shape, self._resolution))

    def compute_logits(self, working_image: Pixels) -> Array:
        """Average two detections where the first finds anything. The second sees the image mirrored."""
        logits = self._detect_mobs(working_image)
        if window := _find_window(logits > _CERTAIN_LOGIT):
            logits[window] += self._detect_mobs(cv2.flip(working_image[window], 1))[:, ::-1]
            logits[window] /= 2
        return logits

    def _detect_mobs(self, image: Pixels) -> Array:
        height, width = image.shape[:2]
        padding = (0, -height % _DETECTOR_STRIDE, 0, -width % _DETECTOR_STRIDE)
        (logits,) = self._run_detector(cv2.copyMakeBorder(image, *padding, cv2.BORDER_REFLECT)[None])
        return logits[0, :height, :width].clip(-MAX_LOGIT, MAX_LOGIT)

    def _fill_hole(self, image: Pixels, logits: Array, hole: Mask, is_matted: bool) -> tuple[Pixels, Array]:
        """Return the filled image, and the opacity of the fill in each pixel."""
        filled_image, opacity_map = image.copy(), np.zeros(hole.shape, np.float32)
        indices, key_indices = np.flatnonzero(hole), np.flatnonzero(_select_key_pixels(logits, hole))
        candidates, features = gather_candidates(image, logits, hole, key_indices)
        ((key_values,),) = self._run_blender(candidates[None], features[None])
        values = np.stack([np.interp(indices, key_indices, channel) for channel in key_values], axis=1)
        colors, opacities = 255 * values[:, :3], values[:, 3:]
        opacities = opacities * (opacities >= _MIN_OPACITY) if is_matted else np.ones_like(opacities)
        colors = opacities * colors + (1 - opacities) * image.reshape(-1, 3).take(indices, axis=0)
        filled_image.reshape(-1, 3)[indices] = (colors + 0.5).clip(0, 255)
        opacity_map.put(indices, opacities)
        return filled_image, opacity_map


def _find_window(mask: Mask) -> tuple[slice, slice] | None:
    """Return the rows and the columns that hold all of `mask` with a margin, unless it is empty."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return None
    rows, columns = (
        slice(max(start - _WINDOW_MARGIN, 0), start + size + _WINDOW_MARGIN)
        for start, size in ((top, height), (left, width))
    )
    return rows, columns


def _select_key_pixels(logits: Array, hole: Mask) -> Mask:
    """Return the pixels that the blender computes. The others are interpolated along their row."""
    is_certain = (hole & (logits > _CERTAIN_LOGIT)).view(np.uint8)
    is_skipped = cv2.erode(is_certain, np.ones((1, 3)), borderValue=0).view(bool)
    is_skipped[:, ::_KEY_PIXEL_SPACING] = False
    return hole & ~is_skipped


def convert_to_logits(hole: Mask) -> Array:
    """Return the logits of a detector that is certain of `hole`."""
    return np.where(hole, np.float32(MAX_LOGIT), np.float32(-MAX_LOGIT))
