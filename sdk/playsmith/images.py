"""Conversions between image files, arrays and `Image` messages."""

import io
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from playsmith.errors import InvalidInputError, LimitExceededError, check_limit
from playsmith.files import check_file_exists, write_file
from playsmith.v1.common_pb2 import Image

Pixels: TypeAlias = NDArray[np.uint8]
ImageLike: TypeAlias = Pixels | PIL.Image.Image

MAX_IMAGE_PIXELS = 8193 * 8193
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tga", ".gif", ".tif", ".tiff")

_RAW_CHANNEL_COUNTS = {Image.ENCODING_RGB: 3, Image.ENCODING_RGBA: 4}
_FILE_FORMATS = {Image.ENCODING_JPEG: "JPEG", Image.ENCODING_PNG: "PNG"}


def read_image(path: Path, max_pixels: int = MAX_IMAGE_PIXELS) -> PIL.Image.Image:
    """Return the image, oriented as a viewer shows it."""
    check_file_exists(path)
    with path.open("rb") as file:
        image = _decode_file(file, str(path), None, max_pixels)
        PIL.ImageOps.exif_transpose(image, in_place=True)
    return image


def _decode_file(file: IO[bytes], name: str, formats: list[str] | None, max_pixels: int) -> PIL.Image.Image:
    try:
        image = PIL.Image.open(file, formats=formats)
        check_limit(f"The pixel count of {name}", image.width * image.height, max_pixels)
        image.load()
    except PIL.Image.DecompressionBombError:
        raise LimitExceededError(f"{name} has more pixels than the limit of {max_pixels:,}.") from None
    except PIL.UnidentifiedImageError:
        raise InvalidInputError(f"{name} is not a readable image.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InvalidInputError(f"{name} is damaged: {error}.") from None
    return image


def scale_to_8_bits(image: PIL.Image.Image) -> PIL.Image.Image:
    """Scale a 16-bit greyscale image, whose values Pillow's own conversions clip. Others are unchanged."""
    if image.mode.startswith("I"):
        return PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image


def convert_to_pixels(image: ImageLike) -> Pixels:
    """Return a uint8 array of shape (height, width, 3 or 4), top row first."""
    if isinstance(image, PIL.Image.Image):
        return np.asarray(scale_to_8_bits(image).convert("RGBA" if image.has_transparency_data else "RGB"))
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
        raise InvalidInputError(
            "An image must be a PIL image or a uint8 array of shape (height, width, 3 or 4), "
            f"not {pixels.dtype} of shape {pixels.shape}."
        )
    return pixels


def encode_png(image: ImageLike) -> bytes:
    buffer = io.BytesIO()
    pil_image = image if isinstance(image, PIL.Image.Image) else PIL.Image.fromarray(image)
    pil_image.save(buffer, "PNG", compress_level=2)
    return buffer.getvalue()


def write_png(path: Path, image: ImageLike) -> None:
    write_file(path, encode_png(image), durable=False)


def encode_image(image: ImageLike) -> Image:
    """Return a message with raw pixels, which cost less than any codec on loopback."""
    pixels = convert_to_pixels(image)
    height, width, channel_count = pixels.shape
    encoding = Image.ENCODING_RGB if channel_count == 3 else Image.ENCODING_RGBA
    return Image(encoding=encoding, width=width, height=height, data=pixels.tobytes())


def decode_image(message: Image, max_pixels: int = MAX_IMAGE_PIXELS) -> Pixels:
    """Return a read-only array of shape (height, width, 3 or 4), top row first."""
    data = message.data
    if message.encoding in _FILE_FORMATS:
        file_format = _FILE_FORMATS[message.encoding]
        pixels = convert_to_pixels(
            _decode_file(io.BytesIO(data), f"The {file_format} data", [file_format], max_pixels)
        )
    elif message.encoding in _RAW_CHANNEL_COUNTS:
        width, height, channel_count = message.width, message.height, _RAW_CHANNEL_COUNTS[message.encoding]
        check_limit("The pixel count of the image", width * height, max_pixels)
        if not data or len(data) != width * height * channel_count:
            raise InvalidInputError(
                f"The image has {len(data):,} bytes, but width {width}, height {height} and "
                f"{channel_count} channels require {max(width * height * channel_count, 1):,}."
            )
        pixels = np.frombuffer(data, np.uint8).reshape(height, width, channel_count)
    else:
        raise InvalidInputError(f"Image encoding {message.encoding} is unknown.")
    return pixels[::-1] if message.bottom_row_first else pixels
