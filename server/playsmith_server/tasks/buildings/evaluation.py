"""Scores a buildings model, and the nearest-neighbour baselines, on replays that it has not seen."""

import functools
from typing import Any

import numpy as np

from playsmith.arrays import Array
from playsmith.buildings.building_types import RACE_NAMES
from playsmith.errors import InvalidInputError
from playsmith.v1.buildings_pb2 import EvaluationOptions
from playsmith_server.tasks.buildings.architectures import (
    create_random_network,
    get_architecture,
    load_network,
)
from playsmith_server.tasks.buildings.baselines import score_baselines
from playsmith_server.tasks.buildings.dataset import SampleSet, read_samples
from playsmith_server.tasks.buildings.games import GAME_KEY
from playsmith_server.tasks.buildings.metrics import create_metrics, group_samples, score_samples
from playsmith_server.tasks.buildings.plots import plot_comparison, plot_heat_maps
from playsmith_server.tasks.buildings.query import NO_BUILDER
from playsmith_server.tasks.buildings.reference import SEEN_GAMES_KEY, ReferenceGames
from playsmith_server.training.context import Evaluation, EvaluationContext
from playsmith_server.training.dataset import UploadedDataset


def _select_unseen_samples(samples: SampleSet, seen_keys: Array, context: EvaluationContext) -> SampleSet:
    race_names = context.model.config["races"]
    races = [race for race, name in RACE_NAMES.items() if name in race_names]
    samples = samples.select_samples(np.isin(samples.games.races, races))
    if not len(samples):
        raise InvalidInputError(
            f"The model knows only {' and '.join(race_names)}, which no selected player uses."
        )
    game_keys = samples.games.samples[:, GAME_KEY]
    is_seen = np.isin(game_keys, seen_keys)
    if is_seen.all():
        raise InvalidInputError(
            "The model was trained on every one of these games. Evaluate it on other replays."
        )
    if is_seen.any():
        context.report_warning(
            f"Left out {len(np.unique(game_keys[is_seen]))} games that the model was trained on."
        )
    return samples.select_samples(~is_seen)


def evaluate_model(
    dataset: UploadedDataset, options: EvaluationOptions, context: EvaluationContext
) -> Evaluation:
    """The metrics of a group of samples are named "races/NAME/METRIC" and "building_types/NAME/METRIC"."""
    context.report_progress("Loading samples", 0)
    architecture, weights = get_architecture(context.model), context.model.load_weights()
    samples = _select_unseen_samples(read_samples(dataset, options.race)[0], weights[SEEN_GAMES_KEY], context)
    samples = samples.select_random_samples(options.max_samples or len(samples), context.seed)
    overrides: dict[str, Any] = {"rules": options.rules} | (
        {"builder": NO_BUILDER} if options.ignore_builder else {}
    )

    reference = ReferenceGames.from_weights(weights)
    scorer = architecture.load_scorer(context.model, load_network, reference)
    report_progress = functools.partial(context.report_progress, "Scoring the model")
    with_area, without_area = score_samples(scorer, samples, report_progress, **overrides)
    baselines = {}
    if not options.skip_baselines:
        scorers = {
            "random_network": architecture.load_scorer(context.model, create_random_network, reference),
            "trained_network": scorer,
        }
        report_progress = functools.partial(context.report_progress, "Scoring the baselines")
        baselines = score_baselines(reference, samples, scorers, report_progress, **overrides)

    metrics = create_metrics(with_area, without_area, baselines)
    groups = group_samples(samples)
    for kind, masks in groups.items():
        for name, mask in masks.items():
            group_baselines = {baseline: scores[mask] for baseline, scores in baselines.items()}
            metrics += create_metrics(with_area[mask], without_area[mask], group_baselines, f"{kind}/{name}/")
    images = {
        "comparison.png": plot_comparison({"model": with_area, **baselines}, groups["building_types"]),
        "heat-maps.png": plot_heat_maps(scorer, samples, **overrides),
    }
    return Evaluation(metrics, images)
