"""Scores predicted actions beside a Markov chain that sees no frames."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from playsmith.arrays import Array
from playsmith.v1.common_pb2 import Metric
from playsmith_server.training.plots import encode_figure

_PRIOR_STRENGTHS = 2.0 ** np.arange(-2, 8)
_MAX_PLOTTED_ACTIONS = 16


def compute_frequencies(actions: Array, action_count: int) -> Array:
    counts = np.bincount(actions, minlength=action_count) + 0.5
    return counts / counts.sum()


def fit_markov_chain(previous_actions: Array, actions: Array, action_count: int) -> Array:
    """Return P(action | previous action), smoothed towards the frequencies by leave-one-out likelihood."""
    frequencies = compute_frequencies(actions, action_count)
    counts = np.zeros((action_count, action_count))
    np.add.at(counts, (previous_actions, actions), 1)
    totals = counts.sum(axis=1)

    def compute_likelihood(strength: float) -> float:
        numerators = counts[previous_actions, actions] - 1 + strength * frequencies[actions]
        return np.log(numerators / (totals[previous_actions] - 1 + strength)).sum()

    strength = max(_PRIOR_STRENGTHS, key=compute_likelihood)
    return ((counts + strength * frequencies) / (totals[:, None] + strength)).astype(np.float32)


def compute_log_loss(log_probabilities: Array, actions: Array) -> float:
    return -float(log_probabilities[np.arange(len(actions)), actions].mean())


def create_metrics(log_probabilities: Array, markov_probabilities: Array, actions: Array) -> list[Metric]:
    return [
        Metric(
            name=name,
            value=compute(log_probabilities, actions),
            baselines={"markov_chain": compute(np.log(markov_probabilities), actions)},
            description=description,
        )
        for name, compute, description in (
            ("log_loss", compute_log_loss, "Of the designer's action, in nats per frame. Lower is better."),
            ("accuracy", _compute_accuracy, "The share of frames whose likeliest action was taken."),
        )
    ]


def _compute_accuracy(log_probabilities: Array, actions: Array) -> float:
    return float(np.mean(log_probabilities.argmax(axis=1) == actions))


def plot_confusion(log_probabilities: Array, actions: Array, assets: Sequence[str]) -> bytes:
    """Draw the mean predicted probabilities for each of the commonest actions."""
    present_actions, counts = np.unique(actions, return_counts=True)
    shown = np.sort(present_actions[np.argsort(-counts)[:_MAX_PLOTTED_ACTIONS]])
    matrix = [np.exp(log_probabilities[actions == action]).mean(axis=0)[shown] for action in shown]
    labels = [["none", *assets][action][-28:] for action in shown]
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes = figure.add_subplot()
    figure.colorbar(axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1), label="mean predicted probability")
    axes.set_xticks(range(len(shown)), labels, rotation=90, parse_math=False)
    axes.set_yticks(range(len(shown)), labels, parse_math=False)
    axes.set(xlabel="Model", ylabel="Designer")
    return encode_figure(figure)
