"""Samples cells in scan order while keeping every cell's candidates arc-consistent with its neighbours'.

Grids are flat here. A domain is a bit set of the stacks that a cell may still hold.
"""

from typing import NamedTuple

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from playsmith.arrays import Array
from playsmith_server.tasks.levels.autoregressive.features import (
    FIRST_STACK_TOKEN,
    OUTSIDE_TOKEN,
    SAMPLER_OFFSETS,
)

_MAX_ERASURE_RADIUS = 24
# Beyond the erased cells, the domains that they had narrowed are restored over this distance.
_RESTORATION_MARGIN = 4
_ONE = np.uint64(1)


class Network(NamedTuple):
    """The sampler's weights, with the embedding folded into the first layer."""

    # What a token at an offset adds to the first layer, relative to a hidden cell.
    table: Array
    # Transposed, so that the rows of inactive units can be skipped.
    hidden_weight: Array
    hidden_bias: Array
    output_weight: Array
    output_bias: Array


class Canvas(NamedTuple):
    # -1 where unset.
    tiles: Array
    # Their sum at a cell is the first layer's input when all its surroundings are hidden.
    row_inputs: Array
    column_inputs: Array


class Problem(NamedTuple):
    is_free: Array
    domains: Array
    neighbors: Array
    # From `create_support_table`.
    supports: Array
    # A tile to try first, or -1.
    preferences: Array


class _Workspace(NamedTuple):
    domains: Array
    # A ring buffer of the cells whose neighbours must be revised.
    queue: Array
    is_queued: Array
    # The cells that the current assignment has narrowed, and their domains before it.
    trail: Array
    is_on_trail: Array
    saved_domains: Array
    allowed: Array


def pack_domains(is_allowed: Array) -> Array:
    """Convert the last axis from one bool per stack to 64-bit words."""
    stack_count = is_allowed.shape[-1]
    padded = np.zeros((*is_allowed.shape[:-1], -(-stack_count // 64) * 64), bool)
    padded[..., :stack_count] = is_allowed
    return np.packbits(padded, axis=-1, bitorder="little").view(np.uint64)


def create_support_table(adjacency: Array) -> Array:
    """Return, for each subset of each group of stacks, the domains that it allows in all directions.

    A domain's supports are then the union of one row per group, and not of one per stack.
    """
    stack_count = adjacency.shape[1]
    group_size = 8 if stack_count <= 1024 else 4  # Bounds the table at 50 MB.
    rows = pack_domains(adjacency).swapaxes(0, 1).reshape(stack_count, -1)
    groups = np.pad(rows, ((0, -stack_count % 64), (0, 0))).reshape(-1, group_size, rows.shape[1])
    table = np.zeros_like(groups[:, :1])
    for bit in range(group_size):
        table = np.concatenate([table, table | groups[:, bit, None]], axis=1)
    return np.ascontiguousarray(table)


def fill_cells(
    network: Network,
    canvas: Canvas,
    problem: Problem,
    temperature: float,
    random: np.random.Generator,
    is_strict: bool,
) -> bool:
    """Set the free cells of `canvas.tiles`, and return whether that succeeded.

    At a dead end, a strict solver erases the cells around it, up to a limit. A lenient one always
    succeeds, since it drops each adjacency that it cannot keep.
    """
    domains, cell_count = problem.domains, len(problem.domains)
    workspace = _Workspace(
        domains.copy(),
        np.arange(cell_count),
        np.ones(cell_count, bool),
        np.empty(cell_count, np.int64),
        np.zeros(cell_count, bool),
        np.empty_like(domains),
        np.empty_like(problem.supports[0, 0]),
    )
    max_erasure_count = 20 + np.count_nonzero(problem.is_free) // 10
    seed = int(random.integers(2**32))
    return _fill_cells(
        network, canvas, problem, workspace, float(temperature), seed, is_strict, max_erasure_count
    )


@numba.njit(cache=True, nogil=True, fastmath=True)
def _compute_activations(network: Network, canvas: Canvas, cell: int, first: Array, second: Array) -> None:
    """Write the last hidden layer for `cell` to `second`. `first` is scratch space."""
    height, width = len(canvas.row_inputs), len(canvas.column_inputs)
    y, x = cell // width, cell % width
    for unit in range(len(first)):
        first[unit] = canvas.row_inputs[y, unit] + canvas.column_inputs[x, unit]
        second[unit] = network.hidden_bias[unit]
    for slot in range(len(SAMPLER_OFFSETS)):
        row, column, token = y + SAMPLER_OFFSETS[slot, 0], x + SAMPLER_OFFSETS[slot, 1], OUTSIDE_TOKEN
        if 0 <= row < height and 0 <= column < width:
            if canvas.tiles[row * width + column] < 0:
                continue
            token = canvas.tiles[row * width + column] + FIRST_STACK_TOKEN
        for unit in range(len(first)):
            first[unit] += network.table[slot, token, unit]
    for source in range(len(first)):
        activation = first[source]
        if activation > 0:
            for unit in range(len(second)):
                second[unit] += activation * network.hidden_weight[source, unit]
    for unit in range(len(second)):
        second[unit] = max(first[unit], np.float32(0)) + max(second[unit], np.float32(0))


@numba.njit(cache=True, nogil=True)
def compute_batch_activations(network: Network, canvas: Canvas, cells: Array) -> Array:
    first = np.empty_like(network.hidden_bias)
    activations = np.empty((len(cells), len(first)), np.float32)
    for index in range(len(cells)):
        _compute_activations(network, canvas, cells[index], first, activations[index])
    return activations


@numba.njit(cache=True, nogil=True)
def _propagate_domains(problem: Problem, workspace: _Workspace, queue_size: int, is_strict: bool) -> bool:
    """Narrow the domains around the queued cells. If one would become empty, undo it all and fail."""
    domains, queue, allowed, supports = (
        workspace.domains,
        workspace.queue,
        workspace.allowed,
        problem.supports,
    )
    word_count, group_size = domains.shape[1], 64 * domains.shape[1] // len(supports)
    words, group_mask = range(word_count), np.uint64(supports.shape[1] - 1)
    head, trail_size, is_consistent = 0, 0, True
    while queue_size:
        cell = queue[head]
        head, queue_size = (head + 1) % len(queue), queue_size - 1
        workspace.is_queued[cell] = False
        if not is_consistent:
            continue
        for index in range(len(allowed)):
            allowed[index] = 0
        for group in range(len(supports)):
            first_stack = group * group_size
            subset = domains[cell, first_stack >> 6] >> np.uint64(first_stack & 63) & group_mask
            if subset != 0:
                for index in range(len(allowed)):
                    allowed[index] |= supports[group, subset, index]
        for direction in range(problem.neighbors.shape[1]):
            neighbor, offset = problem.neighbors[cell, direction], direction * word_count
            if neighbor < 0 or not problem.is_free[neighbor]:
                continue
            kept_bits, removed_bits = np.uint64(0), np.uint64(0)
            for word in words:
                kept_bits |= domains[neighbor, word] & allowed[offset + word]
                removed_bits |= domains[neighbor, word] & ~allowed[offset + word]
            if kept_bits == 0 and is_strict:
                is_consistent = False
            if kept_bits == 0 or removed_bits == 0:
                continue
            for word in words:
                if not workspace.is_on_trail[neighbor]:
                    workspace.saved_domains[neighbor, word] = domains[neighbor, word]
                domains[neighbor, word] &= allowed[offset + word]
            if not workspace.is_on_trail[neighbor]:
                workspace.is_on_trail[neighbor], workspace.trail[trail_size] = True, neighbor
                trail_size += 1
            if not workspace.is_queued[neighbor]:
                workspace.is_queued[neighbor], queue[(head + queue_size) % len(queue)] = True, neighbor
                queue_size += 1
    for index in range(trail_size):
        cell = workspace.trail[index]
        workspace.is_on_trail[cell] = False
        if not is_consistent:
            for word in words:
                domains[cell, word] = workspace.saved_domains[cell, word]
    return is_consistent


@numba.njit(cache=True, nogil=True)
def _erase_cells(canvas: Canvas, problem: Problem, workspace: _Workspace, center: int, radius: int) -> int:
    """Unset the free cells around `center`, restore the domains there, and return the queue's size."""
    height, width = len(canvas.row_inputs), len(canvas.column_inputs)
    y, x, reach = center // width, center % width, radius + _RESTORATION_MARGIN
    queue_size = 0
    for row in range(max(y - reach, 0), min(y + reach + 1, height)):
        for column in range(max(x - reach, 0), min(x + reach + 1, width)):
            cell, distance = row * width + column, max(abs(row - y), abs(column - x))
            if distance <= radius and problem.is_free[cell]:
                canvas.tiles[cell] = -1
            if distance < reach and canvas.tiles[cell] < 0:
                for word in range(problem.domains.shape[1]):
                    workspace.domains[cell, word] = problem.domains[cell, word]
            workspace.is_queued[cell], workspace.queue[queue_size] = True, cell
            queue_size += 1
    return queue_size


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _fill_cells(
    network: Network,
    canvas: Canvas,
    problem: Problem,
    workspace: _Workspace,
    temperature: float,
    seed: int,
    is_strict: bool,
    max_erasure_count: int,
) -> bool:
    np.random.seed(seed)
    height, width, domains = len(canvas.row_inputs), len(canvas.column_inputs), workspace.domains
    first, activations = np.empty_like(network.hidden_bias), np.empty_like(network.hidden_bias)
    scores, candidates = np.empty(len(network.output_bias)), np.empty(len(network.output_bias), np.int64)
    if not _propagate_domains(problem, workspace, height * width, is_strict):
        return False
    step, last_failed_step, failure_count, erasure_count = -1, -1, 0, 0
    while step + 1 < height * width:
        step += 1
        cell = (height - 1 - step // width) * width + step % width  # Bottom row first, as things are built.
        if canvas.tiles[cell] >= 0:
            continue
        _compute_activations(network, canvas, cell, first, activations)
        candidate_count = 0
        for word in range(domains.shape[1]):
            bits = domains[cell, word]
            while bits:
                stack = 64 * word + np.int64(trailing_zeros(bits))
                bits &= bits - _ONE
                logit = network.output_bias[stack]
                for unit in range(len(activations)):
                    logit += activations[unit] * network.output_weight[stack, unit]
                # With Gumbel noise, descending order is sampling without replacement.
                score = logit - temperature * np.log(1e-300 - np.log(1 - np.random.random()))
                scores[candidate_count] = np.inf if stack == problem.preferences[cell] else score
                candidates[candidate_count] = stack
                candidate_count += 1
        for _ in range(candidate_count):
            choice = scores[:candidate_count].argmax()
            stack, scores[choice] = candidates[choice], -np.inf
            for word in range(domains.shape[1]):
                domains[cell, word] = _ONE << np.uint64(stack % 64) if word == stack // 64 else np.uint64(0)
            workspace.queue[0] = cell
            if _propagate_domains(problem, workspace, np.int64(1), is_strict):
                canvas.tiles[cell] = stack
                break
        if canvas.tiles[cell] < 0:
            # The radius grows until the scan gets past the dead end.
            failure_count = failure_count + 1 if step <= last_failed_step + 2 else 1
            last_failed_step, erasure_count = max(step, last_failed_step), erasure_count + 1
            radius = min(1 + failure_count // 2, _MAX_ERASURE_RADIUS)
            queue_size = _erase_cells(canvas, problem, workspace, cell, radius)
            if erasure_count > max_erasure_count or not _propagate_domains(
                problem, workspace, queue_size, is_strict
            ):
                return False
            step = max(step // width - radius, 0) * width - 1
    return True
