"""Masks, and their form in messages."""

from typing import TypeAlias

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError

Mask: TypeAlias = NDArray[np.bool_]
MaskLike: TypeAlias = Array | PIL.Image.Image


def convert_to_mask(mask: MaskLike, shape: tuple[int, ...]) -> Mask:
    """Select the nonzero elements of a 2D array, or the bright, opaque pixels of an image."""
    if isinstance(mask, PIL.Image.Image):
        # Twice, because only the conversion to RGBA applies a palette's transparency.
        mask = np.asarray(mask.convert("RGBA").convert("LA")).min(axis=2) >= 128
    if np.shape(mask) != shape:
        raise InvalidInputError(
            f"The mask must have the image's height and width, {shape}, but has the shape {np.shape(mask)}."
        )
    return np.asarray(mask, bool)


def encode_mask(mask: Mask) -> bytes:
    return np.packbits(mask).tobytes()


def decode_mask(data: bytes, shape: tuple[int, ...]) -> Mask:
    height, width = shape
    if len(data) != (byte_count := -(-height * width // 8)):
        raise InvalidInputError(
            f"The mask has {len(data):,} bytes, but width {width} and height {height} require {byte_count:,}."
        )
    return np.unpackbits(np.frombuffer(data, np.uint8), count=height * width).view(bool).reshape(shape)
