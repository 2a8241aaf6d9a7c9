"""Finds and reads screenshots."""

from pathlib import Path

from playsmith.errors import NotFoundError
from playsmith.files import PathLike
from playsmith.images import IMAGE_SUFFIXES, Pixels, convert_to_pixels, read_image

# An RGBA frame of this size and its mask fit in one message. A 5K screenshot has 14.7 million pixels.
MAX_FRAME_PIXELS = 16_000_000


def read_frame(path: PathLike) -> Pixels:
    """Return a uint8 array of shape (height, width, 3 or 4), oriented as an image viewer shows the file."""
    return convert_to_pixels(read_image(Path(path), MAX_FRAME_PIXELS))


def list_image_paths(directory: Path) -> list[Path]:
    """Return the images in `directory` and its subdirectories, sorted by name."""
    if not directory.is_dir():
        raise NotFoundError(f"{directory} is not a directory.")
    paths = [
        path
        for path in sorted(directory.rglob("*"), key=Path.as_posix)
        if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file() and not path.name.startswith(".")
    ]
    if not paths:
        raise NotFoundError(f"{directory} has no images ({', '.join(IMAGE_SUFFIXES)}).")
    return paths
