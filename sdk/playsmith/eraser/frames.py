"""Finds and reads screenshots."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from playsmith.errors import NotFoundError
from playsmith.files import PathLike
from playsmith.images import Pixels, convert_to_pixels, read_image

# An RGBA frame of this size and its mask fit in one message. A 5K screenshot has 14.7 million pixels.
MAX_FRAME_PIXELS = 16_000_000

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tga", ".gif", ".tif", ".tiff")


def read_frame(path: PathLike) -> Pixels:
    """Return a uint8 array of shape (height, width, 3 or 4), oriented as an image viewer shows the file."""
    image = read_image(Path(path), MAX_FRAME_PIXELS)
    PIL.ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):  # Pillow would clip the values instead of scaling them.
        image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return convert_to_pixels(image)


def list_image_paths(directory: Path) -> list[Path]:
    """Return the images in `directory` and its subdirectories, sorted by name."""
    if not directory.is_dir():
        raise NotFoundError(f"{directory} is not a directory.")
    paths = [
        path
        for path in sorted(directory.rglob("*"), key=Path.as_posix)
        if path.suffix.lower() in _IMAGE_SUFFIXES and path.is_file() and not path.name.startswith(".")
    ]
    if not paths:
        raise NotFoundError(f"{directory} has no images ({', '.join(_IMAGE_SUFFIXES)}).")
    return paths
