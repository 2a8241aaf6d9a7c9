"""Learns how the designer's camera moves."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from playsmith.arrays import Array
from playsmith.placement.objects import get_ground_positions
from playsmith_server.storage.model_format import TrainedModel
from playsmith_server.tasks.placement.dataset import UploadedRecording
from playsmith_server.tasks.placement.paths.generation import start_agents
from playsmith_server.tasks.placement.paths.model import (
    NORMAL_SCORES,
    QUANTILE_LEVELS,
    PathModel,
    encode_steps,
)
from playsmith_server.tasks.placement.paths.tracks import (
    SPEED,
    STEP_SIZE,
    TIME,
    compute_steps,
    decode_track,
    resample_track,
)
from playsmith_server.tasks.placement.scene_analysis import estimate_cell_size, infer_finished_region
from playsmith_server.training.context import TrainingContext

MIN_MOVING_STEPS = 16

# Shorter steps would spend the network's memory on motion that interpolation gives anyway.
_MIN_STEP_SECONDS = 0.25
_MAX_STEP_COUNT = 10**6
_CALIBRATION_AGENTS, _CALIBRATION_STEPS = 128, 300


def add_path_model(
    model: TrainedModel, recordings: Sequence[UploadedRecording], context: TrainingContext
) -> None:
    """Store the paths of `recordings` and of the base model with `model`, if their cameras move."""
    base = PathModel.load(context.base_model) if context.base_model else None
    if path_model := _train_path_model(recordings, base, context) or base:
        path_model.store(model)


def _train_path_model(
    recordings: Sequence[UploadedRecording], base: PathModel | None, context: TrainingContext
) -> PathModel | None:
    paths = [path for recording in recordings for path in recording.camera_paths if len(path.poses) > 2]
    if not paths:
        return None
    new_tracks = list(map(decode_track, paths))
    # A recording that the base model was trained on may be given again.
    tracks = list(
        {track.tobytes(): track for track in (base.list_tracks() if base else []) + new_tracks}.values()
    )
    intervals = np.concatenate([np.diff(track[:, TIME]) for track in tracks])
    step_seconds = float(max(np.median(intervals), _MIN_STEP_SECONDS, intervals.sum() / _MAX_STEP_COUNT))
    steps = np.vstack([compute_steps(resample_track(track, step_seconds)) for track in tracks])
    if np.count_nonzero(steps[:, SPEED]) < MIN_MOVING_STEPS:
        return None

    from playsmith_server.tasks.placement.paths.network import fit_network  # Imports torch.

    random = np.random.default_rng(context.seed)
    value_quantiles = np.quantile(steps, QUANTILE_LEVELS, axis=0).T
    weights = fit_network(encode_steps(steps, value_quantiles), _compute_scores(steps, random), context)
    model = PathModel(
        step_seconds,
        paths[0].poses[0].camera.vertical_field_of_view,
        _measure_finished_area(recordings) / float(sum(np.ptp(track[:, TIME]) for track in new_tracks)),
        np.vstack(tracks),
        np.array(list(map(len, tracks))),
        value_quantiles,
        np.tile(NORMAL_SCORES, (STEP_SIZE, 1)),
        *weights,
    )
    return _calibrate_scores(model, random)


def _compute_scores(steps: Array, random: np.random.Generator) -> Array:
    """Return normal scores with ties broken at random. Keyboards give many equal speeds and turns."""
    ranks = [np.lexsort((random.random(len(steps)), column)).argsort() for column in steps.T]
    return np.interp((np.transpose(ranks) + 0.5) / len(steps), QUANTILE_LEVELS, NORMAL_SCORES)


def _calibrate_scores(model: PathModel, random: np.random.Generator) -> PathModel:
    """A network that is fed its own samples drifts, so map what it does sample onto the recorded values."""
    states, scores = start_agents(model, _CALIBRATION_AGENTS, random), []
    for _ in range(_CALIBRATION_STEPS):
        scores.append(model.sample_scores(states, 1, random)[:, 0])
        states = model.advance_states(states, model.decode_scores(scores[-1], is_calibrated=False))
    quantiles = np.quantile(np.vstack(scores), QUANTILE_LEVELS, axis=0).T
    return dataclasses.replace(model, score_quantiles=quantiles)


def _measure_finished_area(recordings: Sequence[UploadedRecording]) -> float:
    area = 0.0
    for recording in recordings:
        if recording.camera_paths and recording.actions:
            positions = get_ground_positions(item for _, item in recording.actions)
            area += infer_finished_region(positions, estimate_cell_size([(positions, [])])).area
    return area
