"""Samples new paths that stay inside regions."""

from collections.abc import Sequence

import numpy as np

from playsmith.arrays import Array
from playsmith.placement.region import Region, RegionUnion
from playsmith_server.tasks.placement.paths.model import PathModel
from playsmith_server.tasks.placement.paths.tracks import (
    GAZE,
    SPEED,
    STEP_HEIGHT,
    STEP_PITCH,
    STEP_SIZE,
    TURN,
    X,
    Z,
    resample_track,
)

_WARM_UP_STEPS = 8
_SAMPLE_COUNT = 6
# Along a step, as fractions of it, and then beyond it, in typical steps.
_STEP_PROBES = np.array([0.25, 0.5, 0.75, 1.0])
_LOOKAHEAD_PROBES = np.array([1, 2, 4, 7])


def start_agents(model: PathModel, agent_count: int, random: np.random.Generator) -> Array:
    """Return GRU states that have read random segments of the recording."""
    steps = model.list_steps()
    starts = random.integers(len(steps), size=agent_count)
    states = np.zeros((agent_count, model.state_weights.shape[1] - 1))
    for offset in range(_WARM_UP_STEPS):
        states = model.advance_states(states, steps.take(starts + offset, axis=0, mode="wrap"))
    return states


def generate_tracks(
    model: PathModel, regions: Sequence[Region], agent_count: int, duration: float, interval: float, seed: int
) -> list[Array]:
    """Return a track of `duration` seconds for each agent, with a pose every `interval` seconds.

    An agent avoids the border by turning left instead of right or the reverse, which changes neither its
    speed nor the size of its turns. Only if both would leave the regions does it take another sample.
    """
    random, union = np.random.default_rng(seed), RegionUnion(regions)

    def is_inside(points: Array) -> Array:
        # As the messages will hold them.
        return union.contains(*(part.astype(np.float32).astype(float) for part in (points.imag, points.real)))

    # Ground positions are complex numbers z + ix, whose argument is a yaw.
    positions = _choose_starts(regions, agent_count, random)
    headings = random.uniform(-np.pi, np.pi, agent_count)
    states = start_agents(model, agent_count, random)
    speeds = model.value_quantiles[SPEED]
    lookahead = _LOOKAHEAD_PROBES * np.average(speeds, weights=speeds + 1e-9) * model.step_seconds
    signs = np.ones((2 * _SAMPLE_COUNT, STEP_SIZE))
    signs[1::2, [TURN, GAZE]] = -1
    agents, poses = np.arange(agent_count), []
    for index in range(int(np.ceil(duration / model.step_seconds)) + 1):
        # Each sample is followed by its mirror image.
        scores = model.sample_scores(states, _SAMPLE_COUNT, random).repeat(2, axis=1)
        candidates = model.decode_scores(scores, is_calibrated=True) * signs
        # The last pair is for dead ends: a turn in any direction, or else a halt.
        candidates[:, -2, TURN] = random.uniform(-np.pi, np.pi, agent_count)
        candidates[:, -1, SPEED] = 0
        directions = np.exp(1j * (headings[:, None] + candidates[..., TURN]))
        lengths = candidates[..., SPEED, None] * model.step_seconds
        distances = np.concatenate([lengths * _STEP_PROBES, lengths + lookahead], axis=2)
        clearances = is_inside(positions[:, None, None] + directions[..., None] * distances).cumprod(2).sum(2)
        clearances[:, -1] = len(_STEP_PROBES)
        pairs = clearances.reshape(agent_count, -1, 2)
        first_valid = (pairs.max(axis=2) >= len(_STEP_PROBES)).argmax(axis=1)
        chosen = 2 * first_valid + pairs[agents, first_valid].argmax(axis=1)

        steps = candidates[agents, chosen]
        headings = headings + steps[:, TURN]
        positions = positions + directions[agents, chosen] * lengths[agents, chosen, 0]
        states = model.advance_states(
            states, model.decode_scores(scores[agents, chosen], is_calibrated=False) * signs[chosen]
        )
        times = np.full(agent_count, index * model.step_seconds)
        yaws = headings + steps[:, GAZE]
        poses.append(
            (times, positions.imag, steps[:, STEP_HEIGHT], positions.real, yaws, steps[:, STEP_PITCH])
        )

    tracks = [resample_track(track, interval) for track in np.transpose(poses, (2, 0, 1))]
    for track in tracks:
        # Interpolation can cut a corner between two probes.
        indices = np.where(is_inside(track[:, Z] + 1j * track[:, X]), np.arange(len(track)), 0)
        track[:, [X, Z]] = track[np.maximum.accumulate(indices)][:, [X, Z]]
    return tracks


def _choose_starts(regions: Sequence[Region], count: int, random: np.random.Generator) -> Array:
    """Return the centres of cells that are spread evenly over the regions."""
    areas = np.array([region.area for region in regions])
    targets = (np.arange(count) + random.random(count)) / count * areas.sum()
    indices = areas.cumsum().searchsorted(targets, side="right").clip(max=len(regions) - 1)
    starts = np.empty(count, complex)
    for index in np.unique(indices):
        region, is_selected = regions[index], indices == index
        cells = np.flatnonzero(region.cells)
        ranks = ((targets[is_selected] - areas[:index].sum()) / region.cell_size**2).astype(int)
        rows, columns = np.divmod(cells.take(ranks, mode="clip"), region.cells.shape[1])
        origin = complex(region.origin_z, region.origin_x)
        starts[is_selected] = origin + (rows + 0.5 + 1j * (columns + 0.5)) * region.cell_size
    return starts
