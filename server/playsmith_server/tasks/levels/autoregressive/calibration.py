"""Matches the sampler's tile frequencies to the training levels'.

A sampler that sees only adjacent cells drifts: it starts a rare structure too seldom, or never ends one.
"""

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.autoregressive.sampler import Level, Sampler
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.draft import Draft

_ROUND_COUNT = 12
_LEVEL_COUNT = 6
_MAX_SIDE = 40
_STEP_SIZE = 0.15


def calibrate_output_bias(corpus: Corpus, weights: dict[str, Array], random: np.random.Generator) -> Array:
    """Return the output bias, among those tried, whose samples have the closest frequencies."""
    sampler = Sampler(corpus, weights)
    height, width = np.minimum(corpus.median_shape, _MAX_SIDE).tolist()
    draft, bias = Draft.create_empty(corpus, (height, width)), sampler.network.output_bias
    best_distance, best_bias = np.inf, bias.copy()
    for _ in range(_ROUND_COUNT):
        counts = np.ones(len(corpus.stacks))
        for level in (Level(sampler, draft, random) for _ in range(_LEVEL_COUNT)):
            if level.sample_box((slice(0, height), slice(0, width))):
                counts += np.bincount(level.tiles.ravel(), minlength=len(counts))
        frequencies = counts / counts.sum()
        if (distance := np.abs(frequencies - corpus.frequencies).sum()) < best_distance:
            best_distance, best_bias = distance, bias.copy()
        bias += _STEP_SIZE * np.clip(np.log(corpus.frequencies / frequencies), -1.5, 1.5)
    return best_bias
