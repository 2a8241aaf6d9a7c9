"""Restores the grain of grass, sand and leaves, which a weighted mean of colours lacks."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playsmith.arrays import Array
from playsmith.eraser.masks import Mask
from playsmith.images import Pixels
from playsmith_server.tasks.eraser.resampling import resize_image

# Patches are compared by the mean colours of cells. Lengths are in pixels at the working resolution.
_CELL_SIZE = 4
_BLOCK_CELL_COUNT = 2
_PATCH_CELL_COUNT = _BLOCK_CELL_COUNT + 2
# The cost of one cell of displacement, in levels. Texture changes with depth, and so with the row.
_ROW_COST, _COLUMN_COST = 8.0, 1.0
_MAX_SOURCE_COUNT = 2048
# Only frequencies above this blur are copied, and only up to this amplitude, so that edges leave no ghosts.
_DETAIL_SIGMA = 1.0
_MAX_DETAIL = 8
_DETAIL_GAIN = 1.2


def add_texture(image: Pixels, mask: Mask, working_image: Pixels, hole: Mask) -> Pixels:
    """Add to `mask` in `image` the fine detail of similar patches outside it.

    `working_image` and `hole` are the same image and a superset of the mask, at the working resolution.
    """
    offsets = _match_blocks(working_image, hole)
    if offsets is None:
        return image
    height, width = mask.shape
    row_scale, column_scale = np.divide(mask.shape, hole.shape)
    indices = np.flatnonzero(mask)
    rows, columns = np.divmod(indices, width)
    block_size = _CELL_SIZE * _BLOCK_CELL_COUNT
    offsets = np.rint(offsets * (row_scale, column_scale)).astype(int)
    row_offsets, column_offsets = offsets[
        (rows / (row_scale * block_size)).astype(int), (columns / (column_scale * block_size)).astype(int)
    ].T
    sources = (rows + row_offsets).clip(0, height - 1) * width + (columns + column_offsets).clip(0, width - 1)
    blurred = resize_image(cv2.GaussianBlur(working_image, (0, 0), _DETAIL_SIGMA), image.shape).reshape(-1, 3)
    pixels = image.reshape(-1, 3).copy()
    details = pixels.take(sources, axis=0).astype(np.float32) - blurred.take(sources, axis=0)
    details = _DETAIL_GAIN * details.clip(-_MAX_DETAIL, _MAX_DETAIL)
    pixels[indices] = (pixels.take(indices, axis=0) + details + 0.5).clip(0, 255)
    return pixels.reshape(image.shape)


def _match_blocks(image: Pixels, hole: Mask) -> Array | None:
    """Return each block's offset in pixels to the most similar patch outside `hole`, if there is one."""
    block_counts = -(-np.array(hole.shape) // (_CELL_SIZE * _BLOCK_CELL_COUNT))
    cell_counts = tuple(block_counts * _BLOCK_CELL_COUNT + 2)
    bottom, right = np.multiply(cell_counts, _CELL_SIZE) - hole.shape - _CELL_SIZE
    padding = (_CELL_SIZE, bottom, _CELL_SIZE, right)
    colors = resize_image(cv2.copyMakeBorder(image, *padding, cv2.BORDER_REFLECT), cell_counts)
    coverage = cv2.copyMakeBorder(hole * np.uint8(255), *padding, cv2.BORDER_REFLECT)
    patch_shape = (_PATCH_CELL_COUNT, _PATCH_CELL_COUNT)
    patches = sliding_window_view(colors, patch_shape, axis=(0, 1))
    block_coverage = cv2.dilate(resize_image(coverage, cell_counts), np.ones((2, 2)), anchor=(0, 0))
    overlaps_hole = block_coverage[1:-2, 1:-2] > 0
    sources = np.argwhere(~overlaps_hole)
    targets = np.argwhere(overlaps_hole[::_BLOCK_CELL_COUNT, ::_BLOCK_CELL_COUNT]) * _BLOCK_CELL_COUNT
    if not len(sources) or not len(targets):
        return None
    sources = sources[:: -(-len(sources) // _MAX_SOURCE_COUNT)]

    def describe_patches(positions: Array) -> Array:
        values = patches[*positions.T].reshape(len(positions), -1) - np.float32(128)
        return np.hstack([values, positions * (_ROW_COST, _COLUMN_COST)], dtype=np.float32)

    source_vectors = describe_patches(sources)
    # The squared distance, less the term that is equal for all sources.
    costs = np.square(source_vectors).sum(axis=1) - 2 * describe_patches(targets) @ source_vectors.T
    offsets = np.zeros((*block_counts, 2), int)
    offsets[*(targets // _BLOCK_CELL_COUNT).T] = (sources[costs.argmin(axis=1)] - targets) * _CELL_SIZE
    return offsets
