"""Brings sprites into the form that models see: RGBA on one canvas, with nothing under transparent pixels."""

from collections.abc import Sequence

import numpy as np
import PIL.Image

from playsmith.errors import InvalidInputError, check_limit
from playsmith.images import ImageLike, Pixels, convert_to_pixels, scale_to_8_bits

MAX_SPRITE_SIDE = 256
MAX_DATASET_PIXELS = 2**25


def convert_to_sprite(image: ImageLike) -> Pixels:
    if not isinstance(image, PIL.Image.Image):
        image = PIL.Image.fromarray(convert_to_pixels(image))
    pixels = np.array(scale_to_8_bits(image).convert("RGBA"))
    pixels[pixels[..., 3] == 0] = 0
    return pixels


def pad_sprite(sprite: Pixels, canvas_shape: Sequence[int]) -> Pixels:
    """Stand `sprite` at the bottom centre of a canvas of (height, width)."""
    spare_rows, spare_columns = np.subtract(canvas_shape, sprite.shape[:2])
    if min(spare_rows, spare_columns) < 0:
        raise InvalidInputError(
            f"A sprite of {sprite.shape[1]}x{sprite.shape[0]} pixels does not fit the model's canvas of "
            f"{canvas_shape[1]}x{canvas_shape[0]}."
        )
    return np.pad(sprite, ((spare_rows, 0), (spare_columns // 2, spare_columns - spare_columns // 2), (0, 0)))


def pad_sprites(sprites: Sequence[Pixels]) -> Pixels:
    """Stack sprites on the smallest canvas that fits them all."""
    height, width = np.max([sprite.shape[:2] for sprite in sprites], axis=0).tolist()
    check_limit("The longest side of a sprite", max(height, width), MAX_SPRITE_SIDE)
    description = f"The pixel count of {len(sprites)} sprites on a {width}x{height} canvas"
    check_limit(description, len(sprites) * height * width, MAX_DATASET_PIXELS)
    return np.array([pad_sprite(sprite, (height, width)) for sprite in sprites])
