"""Preview images of levels. The server has no tilesets, so tiles are drawn as colours."""

from collections.abc import Sequence

import PIL.Image

from playsmith.arrays import Array
from playsmith.images import encode_png
from playsmith.levels.grid import Grid
from playsmith.levels.previews import MAX_PREVIEW_SIDE, render_grid
from playsmith_server.tasks.levels.corpus import Corpus, create_grid_message

PREVIEW_COUNT = 6
_GAP = 12
_TARGET_WIDTH = MAX_PREVIEW_SIDE // 2.5


def plot_levels(levels: Sequence[Array], corpus: Corpus) -> bytes:
    images = [
        render_grid(Grid.from_message(create_grid_message(level, corpus.stacks, corpus.layer_names)))
        for level in levels[:PREVIEW_COUNT]
    ]
    width, height = (max(sizes) + _GAP for sizes in zip(*(image.size for image in images), strict=True))
    column_count = min(max(int(_TARGET_WIDTH // width), 1), len(images))
    sheet = PIL.Image.new("RGB", (column_count * width, -(-len(images) // column_count) * height), "white")
    for index, image in enumerate(images):
        row, column = divmod(index, column_count)
        sheet.paste(image, (column * width + _GAP // 2, row * height + _GAP // 2))
    return encode_png(sheet)
