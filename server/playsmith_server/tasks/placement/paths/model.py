"""The recorded paths and the network trained on them, as stored with a placement model."""

import dataclasses
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import check_format_version
from playsmith_server.storage.model_format import StoredModel, TrainedModel
from playsmith_server.tasks.placement.paths.tracks import STEP_SIZE, compute_steps, resample_track

REVISION = 1
QUANTILE_LEVELS = (np.arange(128) + 0.5) / 128
NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in QUANTILE_LEVELS])
MIN_LOG_DEVIATION = -3.0

_KEY = "camera_paths"


@dataclass(frozen=True)
class PathModel:
    """The network works on normal scores, so that any distribution of speeds or turns suits its Gaussians."""

    step_seconds: float
    field_of_view: float
    # The ground that the designer finished per second, in square metres.
    area_rate: float
    # The recorded tracks end to end, and the pose count of each.
    poses: Array
    track_lengths: Array
    # With shape (STEP_SIZE, quantile): those of the recorded steps, and those of the scores that are sampled.
    value_quantiles: Array
    score_quantiles: Array
    # A GRU and a linear layer, laid out as in torch, with the bias as the last column.
    input_weights: Array
    state_weights: Array
    output_weights: Array

    @classmethod
    def load(cls, stored_model: StoredModel) -> Self | None:
        if _KEY not in stored_model.config:
            return None
        values: dict[str, Any] = dict(stored_model.config[_KEY])
        check_format_version(f"The path model in {stored_model.directory}", values.pop("revision"), REVISION)
        weights = stored_model.load_weights()
        array_names = [field.name for field in dataclasses.fields(cls) if field.name not in values]
        values.update({name: weights[f"{_KEY}.{name}"] for name in array_names})
        return cls(**values)

    def store(self, model: TrainedModel) -> None:
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        model.weights.update({f"{_KEY}.{name}": array for name, array in arrays.items()})
        scalars = {name: value for name, value in vars(self).items() if name not in arrays}
        model.config[_KEY] = {"revision": REVISION, **scalars}

    def list_tracks(self) -> list[Array]:
        return np.split(self.poses, self.track_lengths.cumsum()[:-1])

    def list_steps(self) -> Array:
        return np.vstack(
            [compute_steps(resample_track(track, self.step_seconds)) for track in self.list_tracks()]
        )

    def advance_states(self, states: Array, steps: Array) -> Array:
        """Feed each agent's step to the GRU."""
        inputs = _apply_layer(self.input_weights, encode_steps(steps, self.value_quantiles))
        recurrent, size = _apply_layer(self.state_weights, states), states.shape[1]
        gates = 0.5 + 0.5 * np.tanh(0.5 * (inputs[:, : 2 * size] + recurrent[:, : 2 * size]))
        candidates = np.tanh(inputs[:, 2 * size :] + gates[:, :size] * recurrent[:, 2 * size :])
        return candidates + gates[:, size:] * (states - candidates)

    def sample_scores(self, states: Array, count: int, random: np.random.Generator) -> Array:
        """Draw next steps as scores, with shape (agent, count, STEP_SIZE)."""
        mixtures = _apply_layer(self.output_weights, states).reshape(len(states), -1, 1 + 2 * STEP_SIZE)
        noise = random.gumbel(size=(len(states), count, mixtures.shape[1]))
        components = mixtures[
            np.arange(len(states))[:, None], (mixtures[:, None, :, 0] + noise).argmax(axis=2)
        ]
        means, log_deviations = components[..., 1 : 1 + STEP_SIZE], components[..., 1 + STEP_SIZE :]
        return means + np.exp(log_deviations.clip(MIN_LOG_DEVIATION)) * random.standard_normal(means.shape)

    def decode_scores(self, scores: Array, *, is_calibrated: bool) -> Array:
        """Agents take calibrated steps. The network reads the others, since it amplifies corrections."""
        quantiles = self.score_quantiles if is_calibrated else np.tile(NORMAL_SCORES, (STEP_SIZE, 1))
        return _interpolate_columns(scores, quantiles, self.value_quantiles)


def encode_steps(steps: Array, value_quantiles: Array) -> Array:
    return _interpolate_columns(steps, value_quantiles, np.broadcast_to(NORMAL_SCORES, value_quantiles.shape))


def _interpolate_columns(values: Array, inputs: Array, outputs: Array) -> Array:
    result = np.empty_like(values)
    for column in range(STEP_SIZE):
        result[..., column] = np.interp(values[..., column], inputs[column], outputs[column])
    return result


def _apply_layer(weights: Array, inputs: Array) -> Array:
    return inputs @ weights[:, :-1].T + weights[:, -1]
