"""Divides a map into areas at its chokepoints, with the watershed that BWEM uses."""

import numpy as np
from scipy import ndimage

from playsmith.arrays import Array
from playsmith_server.tasks.buildings.tables import compile_kernel

# In walk tiles, of which a build tile has 4x4.
_MAX_OBSTACLE_SIZE = 300
_MAX_OBSTACLE_EXTENT = 32
_MIN_AREA_SIZE = 80
_START_LOCATION_RADIUS = 12
# In pixels.
_MIN_PEAK_ALTITUDE = 80
_MAX_CHOKEPOINT_RATIO = 0.9


def compute_altitudes(walkable: Array) -> Array:
    """Return each walk tile's distance in pixels to unwalkable terrain, ignoring small obstacles."""
    labels, _ = ndimage.label(np.pad(~walkable, 1, constant_values=True))
    is_open = np.bincount(labels.ravel()) <= _MAX_OBSTACLE_SIZE
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        is_open[label] &= max(rows.stop - rows.start, columns.stop - columns.start) <= _MAX_OBSTACLE_EXTENT
    is_open[0], is_open[labels[0, 0]] = True, False
    return (8 * ndimage.distance_transform_edt(is_open[labels])[1:-1, 1:-1] + 0.5).astype(np.int16)


def find_areas(walkable: Array, altitudes: Array, start_locations: Array) -> tuple[Array, Array]:
    """Return each build tile's area number, and the (x, y) of each chokepoint in build tiles."""
    is_near_start = np.zeros_like(walkable)
    for x, y in 4 * start_locations + (8, 6):
        radius = _START_LOCATION_RADIUS
        is_near_start[max(0, y - radius) : y + radius, max(0, x - radius) : x + radius] = True
    padded_altitudes = np.pad(altitudes * walkable, 1)
    height, width = padded_altitudes.shape
    order = np.argsort(-padded_altitudes.ravel(), kind="stable")[: np.count_nonzero(padded_altitudes)]
    labels, is_frontier = _flood_areas(
        order, padded_altitudes.ravel(), np.pad(is_near_start, 1).ravel(), width
    )

    # A tile outside every area belongs to the nearest one.
    tile_labels = labels.reshape(height, width)[3:-1:4, 3:-1:4]
    rows, columns = ndimage.distance_transform_edt(
        tile_labels == 0, return_distances=False, return_indices=True
    )
    areas = np.unique(tile_labels[rows, columns], return_inverse=True)[1].reshape(tile_labels.shape)

    # A chokepoint is the highest walk tile of a connected frontier.
    frontier_labels = ndimage.label(is_frontier.reshape(height, width), np.ones((3, 3)))[0].ravel()
    frontier = order[is_frontier[order]]
    peaks = frontier[np.unique(frontier_labels[frontier], return_index=True)[1]]
    return areas, (np.stack([peaks % width, peaks // width], axis=1) - 0.5) / 4


@compile_kernel
def _find_root(parents: Array, label: int) -> int:
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label


@compile_kernel
def _flood_areas(order: Array, altitudes: Array, is_near_start: Array, width: int) -> tuple[Array, Array]:
    """Grow areas from their peaks, and merge two that meet anywhere but at a narrow passage."""
    labels = np.zeros(len(altitudes), np.int32)
    is_frontier = np.zeros(len(altitudes), np.bool_)
    parents = np.zeros(len(order) + 1, np.int32)
    sizes = np.zeros(len(order) + 1, np.int32)
    peaks = np.zeros(len(order) + 1, np.int32)
    label_count = 0
    for cell in order:
        larger = smaller = 0
        for neighbor in (cell - width, cell - 1, cell + 1, cell + width):
            label = _find_root(parents, labels[neighbor])
            if larger == 0:
                larger = label
            elif label != 0 and label != larger:
                smaller = label
        if sizes[smaller] > sizes[larger]:
            larger, smaller = smaller, larger
        if larger == 0:
            label_count += 1
            larger = parents[label_count] = label_count
            peaks[larger] = altitudes[cell]
        elif smaller != 0:
            if (
                sizes[smaller] < _MIN_AREA_SIZE
                or peaks[smaller] < _MIN_PEAK_ALTITUDE
                or altitudes[cell] >= _MAX_CHOKEPOINT_RATIO * min(peaks[smaller], peaks[larger])
                or is_near_start[cell]
            ):
                parents[smaller] = larger
                sizes[larger] += sizes[smaller]
                peaks[larger] = max(peaks[larger], peaks[smaller])
            else:
                is_frontier[cell] = True
                if (cell + cell // width) % 2:  # Alternating keeps the border in the middle of the passage.
                    larger = smaller
        labels[cell] = larger
        sizes[larger] += 1
    for cell in order:
        label = _find_root(parents, labels[cell])
        labels[cell] = label if sizes[label] >= 64 else 0
    return labels, is_frontier
