"""Searches for the cells that a player can reach."""

import numba
import numpy as np

from playsmith.arrays import Array

# Bits of a cell's properties.
SOLID, LADDER, ROPE, DIGGABLE = 1, 2, 4, 8


@numba.njit(cache=True, nogil=True)
def label_components(properties: Array, neighbors: Array) -> Array:
    """Number the connected areas of a flat grid from 1. Solid cells get 0."""
    labels = np.zeros(len(properties), np.int32)
    stack = np.empty(len(properties), np.int32)
    label = 0
    for origin in range(len(properties)):
        if labels[origin] or properties[origin] & SOLID:
            continue
        label += 1
        labels[origin], stack[0], stack_size = label, origin, 1
        while stack_size:
            stack_size -= 1
            for cell in neighbors[stack[stack_size]]:
                if cell >= 0 and not labels[cell] and not properties[cell] & SOLID:
                    labels[cell], stack[stack_size] = label, cell
                    stack_size += 1
    return labels


@numba.njit(cache=True, nogil=True)
def _push_cell(cell: int, is_reached: Array, stack: Array, stack_size: int) -> int:
    if is_reached[cell]:
        return stack_size
    is_reached[cell], stack[stack_size] = True, cell
    return stack_size + 1


@numba.njit(cache=True, nogil=True)
def search_with_gravity(
    properties: Array, width: int, starts: Array, jump_height: int, jump_distance: int, is_bottomless: bool
) -> Array:
    """Mark the cells of a flat grid that are reachable from any of `starts`."""
    is_reached = np.zeros(len(properties), np.bool_)
    stack = np.empty(len(properties), np.int64)
    stack_size = np.int64(0)
    for start in starts:
        if not properties[start] & SOLID:
            stack_size = _push_cell(start, is_reached, stack, stack_size)
    while stack_size:
        stack_size -= 1
        cell = stack[stack_size]
        x, below = cell % width, cell + width
        has_row_below = below < len(properties)
        if has_row_below and not properties[below] & SOLID:
            stack_size = _push_cell(below, is_reached, stack, stack_size)
        has_floor = properties[below] & (SOLID | LADDER) != 0 if has_row_below else not is_bottomless
        if not has_floor and not properties[cell] & (LADDER | ROPE):
            continue
        if properties[cell] & LADDER and cell >= width and not properties[cell - width] & SOLID:
            stack_size = _push_cell(cell - width, is_reached, stack, stack_size)
        for rise in range(min(jump_height, cell // width) + 1):
            apex = cell - rise * width
            if rise and properties[apex] & SOLID:
                break
            stack_size = _push_cell(apex, is_reached, stack, stack_size)
            for side in (-1, 1):
                for distance in range(1, max(jump_distance, 0 if rise else 1) + 1):
                    target = apex + side * distance
                    if not 0 <= x + side * distance < width or properties[target] & SOLID:
                        break
                    stack_size = _push_cell(target, is_reached, stack, stack_size)
                    if target == cell + side and has_row_below and properties[target + width] & DIGGABLE:
                        stack_size = _push_cell(target + width, is_reached, stack, stack_size)
    return is_reached
