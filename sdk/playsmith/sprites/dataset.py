"""Reads sprite files and sheets, and converts them into the files that training reads."""

import statistics
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import PIL.Image

from playsmith.datasets import Dataset, ProgressCallback, ignore_progress
from playsmith.errors import InvalidInputError, NotFoundError, check_limit
from playsmith.files import PathLike
from playsmith.images import IMAGE_SUFFIXES, ImageLike, Pixels, encode_image, read_image
from playsmith.sprites.canvas import MAX_DATASET_PIXELS, MAX_SPRITE_SIDE, convert_to_sprite
from playsmith.sprites.sheets import cut_sheet, detect_cell_size
from playsmith.v1.sprites_pb2 import SpriteChunk

_CHUNK_BYTES = 4 * 2**20
# With fewer images than this, or at this many times the median area, an image may be a sheet.
_MIN_IMAGE_COUNT = 16
_MIN_SHEET_AREA_RATIO = 6
_MIN_KEY_COLOR_SHARE = 0.6


@dataclass
class SpriteSet:
    sprites: list[Pixels] = field(default_factory=list)
    # What was cut, padded or left out.
    warnings: list[str] = field(default_factory=list)


def read_sprites(
    sources: Iterable[PathLike | ImageLike],
    cell_size: tuple[int, int] | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> SpriteSet:
    """Read images, files and directories. Sheets are cut into cells of `cell_size`, or of a detected size."""
    if cell_size and not 0 < min(cell_size) <= max(cell_size) <= MAX_SPRITE_SIDE:
        raise InvalidInputError(
            f"Each side of cell_size must be between 1 and {MAX_SPRITE_SIDE}, not {cell_size}."
        )
    result = SpriteSet()
    images = _read_images(sources, on_progress)
    if keyed_names := [name for name, pixels in images if remove_key_color(pixels)]:
        result.warnings.append(f"Made the background colour transparent in {_list_names(keyed_names)}.")
    if opaque_names := [name for name, pixels in images if pixels[..., 3].min() == 255]:
        result.warnings.append(
            f"Found no transparency and no single background colour in {_list_names(opaque_names)}, so every "
            "pixel counts as part of a sprite. JPEG keeps neither; save such sprites as PNG."
        )
    median_size = statistics.median(pixels.size for _, pixels in images)
    distinct_sprites: dict[object, Pixels] = {}
    skipped_names: dict[str, list[str]] = {"are empty or faint": [], "repeat another sprite": []}
    for name, pixels in images:
        may_be_sheet = len(images) < _MIN_IMAGE_COUNT or pixels.size >= _MIN_SHEET_AREA_RATIO * median_size
        for sprite in _cut_image(name, pixels, cell_size, may_be_sheet, result.warnings):
            if sprite[..., 3].max() < 128:
                skipped_names["are empty or faint"].append(name)
            elif distinct_sprites.setdefault((sprite.shape, sprite.tobytes()), sprite) is not sprite:
                skipped_names["repeat another sprite"].append(name)
    result.sprites = list(distinct_sprites.values())
    result.warnings += [
        f"Skipped sprites that {reason}, in {_list_names(names)}."
        for reason, names in skipped_names.items()
        if names
    ]
    if not result.sprites:
        raise InvalidInputError("Every sprite is transparent.")
    sizes = Counter(f"{sprite.shape[1]}x{sprite.shape[0]}" for sprite in result.sprites)
    if len(sizes) > 1:
        summary = ", ".join(f"{count} of {size}" for size, count in sizes.most_common(4))
        result.warnings.append(f"Padded sprites of {len(sizes)} sizes ({summary}) to one canvas.")
    return result


def build_dataset(
    sources: Iterable[PathLike | ImageLike],
    cell_size: tuple[int, int] | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Dataset:
    """Pack the result of `read_sprites` for training or evaluation."""
    sprite_set, dataset = read_sprites(sources, cell_size, on_progress), Dataset()
    dataset.warnings += sprite_set.warnings
    sprites = sprite_set.sprites
    chunk_length = _CHUNK_BYTES // max(sprite.nbytes for sprite in sprites)
    for start in range(0, len(sprites), chunk_length):
        dataset.add_file(
            str(start), SpriteChunk(images=map(encode_image, sprites[start : start + chunk_length]))
        )
    return dataset


def remove_key_color(pixels: Pixels) -> bool:
    """In an image with no transparency, clear the colour that covers most of its border, if one does."""
    colors = pixels.view(np.uint32)[..., 0]
    values, counts = np.unique(
        np.concatenate([colors[0], colors[-1], colors[:, 0], colors[:, -1]]), return_counts=True
    )
    is_keyed = pixels[..., 3].min() == 255 and counts.max() >= _MIN_KEY_COLOR_SHARE * counts.sum()
    if is_keyed:
        colors[colors == values[counts.argmax()]] = 0
    return bool(is_keyed)


def _read_images(
    sources: Iterable[PathLike | ImageLike], on_progress: ProgressCallback
) -> list[tuple[str, Pixels]]:
    items: list[Path | ImageLike] = []
    for source in sources:
        item = source if isinstance(source, np.ndarray | PIL.Image.Image) else Path(source)
        items += _list_image_paths(item) if isinstance(item, Path) and item.is_dir() else [item]
    if not items:
        raise InvalidInputError("There are no images to read.")
    images, pixel_count = [], 0
    for index, item in enumerate(items):
        on_progress("Reading sprites", index / len(items))
        name, image = (str(item), read_image(item)) if isinstance(item, Path) else (f"image {index}", item)
        images.append((name, convert_to_sprite(image)))
        pixel_count += images[-1][1].size // 4
        check_limit("The pixel count of the images", pixel_count, 2 * MAX_DATASET_PIXELS)
    return images


def _list_image_paths(directory: Path) -> list[Path]:
    paths = [
        path
        for path in sorted(directory.rglob("*"), key=Path.as_posix)
        if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file() and not path.name.startswith(".")
    ]
    if not paths:
        raise NotFoundError(f"{directory} has no images ({', '.join(IMAGE_SUFFIXES)}).")
    return paths


def _cut_image(
    name: str, pixels: Pixels, cell_size: tuple[int, int] | None, may_be_sheet: bool, warnings: list[str]
) -> list[Pixels]:
    height, width = pixels.shape[:2]
    if not cell_size:
        cell_size = detect_cell_size(pixels) if may_be_sheet else (width, height)
        # A small sprite in a wide margin also has grid lines that cross nothing.
        if max(cell_size) <= MAX_SPRITE_SIDE and len(cut_sheet(pixels, cell_size, name)) < 2:
            cell_size = width, height
        if max(cell_size) > MAX_SPRITE_SIDE:
            raise InvalidInputError(
                f"{name} is {width}x{height} pixels, above the limit of {MAX_SPRITE_SIDE} per side for a "
                "sprite. If it is a sheet, pass --cell-size WxH."
            )
        if cell_size != (width, height):
            warnings.append(
                f"Cut {name} into cells of {cell_size[0]}x{cell_size[1]}. --cell-size overrides this."
            )
    return (
        [pixels] if width <= cell_size[0] and height <= cell_size[1] else cut_sheet(pixels, cell_size, name)
    )


def _list_names(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
