"""Image grids."""

from collections.abc import Sequence

import PIL.Image
import PIL.ImageDraw

from playsmith.images import Pixels, encode_png
from playsmith_server.tasks.eraser.resampling import resize_image

_CELL_SIZE = 256
_GAP = 4
_LABEL_WIDTH = 60


def render_grid(labels: Sequence[str], columns: Sequence[Sequence[Pixels]]) -> bytes:
    """Return a PNG image with one row per label. Each of `columns` holds one image per row."""
    pitch = _CELL_SIZE + _GAP
    row_pitch = _GAP + max(_CELL_SIZE * len(images[0]) // max(images[0].shape[:2]) for images in columns)
    grid = PIL.Image.new("RGB", (_LABEL_WIDTH + pitch * len(columns), row_pitch * len(labels)), "white")
    for row, label in enumerate(labels):
        PIL.ImageDraw.Draw(grid).text((_GAP, int((row + 0.5) * row_pitch)), label, "black")
        for column, images in enumerate(columns):
            grid.paste(
                PIL.Image.fromarray(fit_cell(images[row])), (_LABEL_WIDTH + column * pitch, row * row_pitch)
            )
    return encode_png(grid)


def fit_cell(image: Pixels) -> Pixels:
    shape = [max(1, side * _CELL_SIZE // max(image.shape[:2])) for side in image.shape[:2]]
    return resize_image(image, tuple(shape))
