"""Converts between a frame's own resolution and the one that the networks work at."""

import cv2
import numpy as np

from playsmith.arrays import Array
from playsmith.eraser.masks import Mask

# Bounds the work for a panorama.
_MAX_ASPECT_RATIO = 8


def compute_working_shape(shape: tuple[int, ...], resolution: int) -> tuple[int, int]:
    """Scale the shorter side to `resolution`. A mob's size relative to it is the same on every screen."""
    height, width = shape[:2]
    scale = resolution / max(min(height, width), max(height, width) / _MAX_ASPECT_RATIO)
    return max(1, round(height * scale)), max(1, round(width * scale))


def resize_image(image: Array, shape: tuple[int, ...]) -> Array:
    if image.shape[:2] == shape[:2]:
        return image
    interpolation = cv2.INTER_AREA if shape[0] < len(image) else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=interpolation)


def resize_mask(mask: Mask, shape: tuple[int, ...]) -> Mask:
    """Select every pixel that overlaps `mask`."""
    return mask if mask.shape == shape[:2] else resize_image(mask.astype(np.float32), shape) > 0


def dilate_mask(mask: Mask, radius: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)).view(bool)


def erode_mask(mask: Mask, radius: int) -> Mask:
    return ~dilate_mask(~mask, radius)


def open_mask(mask: Mask, radius: int) -> Mask:
    return dilate_mask(erode_mask(mask, radius), radius)


def close_mask(mask: Mask, radius: int) -> Mask:
    return erode_mask(dilate_mask(mask, radius), radius)
