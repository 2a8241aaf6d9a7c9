"""Scores a model on levels that it was not trained on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.v1.common_pb2 import Metric
from playsmith.v1.levels_pb2 import Constraints, EvaluationOptions, GridChunk
from playsmith_server.tasks.levels import metrics
from playsmith_server.tasks.levels.baselines import MarkovChain, NearestPatch
from playsmith_server.tasks.levels.constraints import Rules
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.draft import Draft
from playsmith_server.tasks.levels.generation import solve_draft
from playsmith_server.tasks.levels.holes import draw_holes, list_holes
from playsmith_server.tasks.levels.loading import load_model
from playsmith_server.tasks.levels.metrics import MODEL, create_metric, measure_sets
from playsmith_server.tasks.levels.model import LevelModel
from playsmith_server.tasks.levels.novelty import is_copy
from playsmith_server.tasks.levels.plots import plot_levels
from playsmith_server.tasks.levels.validity import MEASURES_BY_GAME
from playsmith_server.training.context import Evaluation, EvaluationContext
from playsmith_server.training.dataset import UploadedDataset

if TYPE_CHECKING:
    from playsmith_server.tasks.levels.vae import VaeModel

_MAX_SET_COUNT = 10
_MAX_HOLE_COUNT = 2000
# Larger datasets get fewer sets and fewer holes.
_MAX_GENERATED_CELL_COUNT = 400_000
_MAX_HOLE_CELL_PRODUCT = 200_000_000

# By method: sets of levels, each with one level per test level.
LevelSets = dict[str, list[list[Array]]]


def evaluate_model(
    dataset: UploadedDataset, options: EvaluationOptions, context: EvaluationContext
) -> Evaluation:
    if options.game and options.game not in MEASURES_BY_GAME:
        raise InvalidInputError(f"game must be one of {', '.join(MEASURES_BY_GAME)}, not {options.game!r}.")
    model = load_model(context.model)
    corpus, random = model.corpus, np.random.default_rng(context.seed)
    drafts = _read_drafts(dataset, model)
    sets = _generate_sets(model, drafts, options.constraints, context, random)
    scores = _score_holes(model, drafts, context, random) + _score_patterns(corpus, sets)
    if model.fixed_shape:
        scores.append(metrics.create_reconstruction_metric(cast("VaeModel", model), drafts))
    if options.constraints.ListFields():
        scores.append(_score_constraints(corpus, sets, options.constraints))
    if options.game:
        scores += _score_validity(corpus, sets, options.game)
    images = {f"{method}.png": plot_levels(sets[method][0], corpus) for method in (MODEL, "real")}
    return Evaluation(scores, images)


def _read_drafts(dataset: UploadedDataset, model: LevelModel) -> list[Draft]:
    drafts = [
        Draft.from_message(model.corpus, grid, allow_unknown_tiles=True)
        for chunk in dataset.iterate_messages(GridChunk)
        for grid in chunk.grids
    ]
    if model.fixed_shape:
        height, width = model.fixed_shape
        drafts = [
            draft.crop_cells((slice(y, y + height), slice(x, x + width)))
            for draft in drafts
            for y in range(0, draft.tiles.shape[0] - height + 1, height)
            for x in range(0, draft.tiles.shape[1] - width + 1, width)
        ]
    if any(draft.tiles.min() < 0 for draft in drafts):
        raise InvalidInputError("The levels to evaluate on must have no masked cells.")
    if not list_holes([draft.tiles for draft in drafts]):
        height, width = np.maximum(model.fixed_shape or 4, (4, 4))
        raise InvalidInputError(f"Evaluation needs a level of at least {width}x{height} cells.")
    return drafts


def _generate_sets(
    model: LevelModel,
    drafts: Sequence[Draft],
    constraints: Constraints,
    context: EvaluationContext,
    random: np.random.Generator,
) -> LevelSets:
    corpus = model.corpus
    markov_chain = MarkovChain(corpus.levels)
    generators = {
        MODEL: lambda shape: solve_draft(
            model, Draft.create_empty(corpus, shape), constraints, 1, random, True
        ),
        "markov": lambda shape: markov_chain.sample_level(shape, random),
        "independent": lambda shape: random.choice(corpus.cells, shape),
    }
    set_count = min(
        max(_MAX_GENERATED_CELL_COUNT // sum(draft.tiles.size for draft in drafts), 1), _MAX_SET_COUNT
    )
    sets: LevelSets = {method: [] for method in generators}
    for index in range(set_count):
        context.report_progress("Generating levels", index / set_count)
        for method, generate_level in generators.items():
            sets[method].append([generate_level(draft.tiles.shape) for draft in drafts])
    return sets | {"real": [[draft.substitute_tiles(draft.tiles) for draft in drafts]]}


def _score_holes(
    model: LevelModel, drafts: Sequence[Draft], context: EvaluationContext, random: np.random.Generator
) -> list[Metric]:
    corpus, levels = model.corpus, [draft.tiles for draft in drafts]
    max_count = min(_MAX_HOLE_COUNT, _MAX_HOLE_CELL_PRODUCT // max(level.size for level in levels))
    holes = draw_holes(list_holes(levels), max_count, random)
    nearest_patch = NearestPatch(corpus.levels)
    rows = []
    for index, (level_index, box) in enumerate(holes):
        context.report_progress("Restoring holes", index / len(holes))
        level = levels[level_index]
        rows.append(
            (
                level[box],
                metrics.restore_hole(model, drafts[level_index], box),
                nearest_patch.fill_hole(level, box),
            )
        )
    truth, restored, copied = np.swapaxes(rows, 0, 1)
    return metrics.create_hole_metrics(truth, {MODEL: restored, "nearest_patch": copied}, corpus.background)


def _score_patterns(corpus: Corpus, sets: LevelSets) -> list[Metric]:
    def score_side(side: int) -> Metric:
        reference = metrics.count_patterns(corpus.levels, side)
        return create_metric(
            f"pattern_kl_{side}x{side}",
            f"Divergence of the {side}x{side} tile patterns from the training levels'; lower is closer",
            measure_sets(
                sets,
                lambda levels: metrics.compute_pattern_kl(reference, metrics.count_patterns(levels, side)),
            ),
        )

    copy_shares = measure_sets(
        sets, lambda levels: float(np.mean([is_copy(level, corpus) for level in levels]))
    )
    description = "Share of levels that differ from a training level in under 10% of their tiles"
    return [score_side(2), score_side(3), create_metric("copy_share", description, copy_shares)]


def _score_constraints(corpus: Corpus, sets: LevelSets, constraints: Constraints) -> Metric:
    def is_valid(level: Array) -> bool:
        rules = Rules.from_message(constraints, Draft.create_empty(corpus, level.shape), corpus)
        return rules.describe_violation(level) is None

    shares = measure_sets(sets, lambda levels: float(np.mean(list(map(is_valid, levels)))))
    return create_metric("constraints_met", "Share of levels that satisfy the constraints", shares)


def _score_validity(corpus: Corpus, sets: LevelSets, game: str) -> list[Metric]:
    characters = np.array([stack[0] for stack in corpus.stacks], "U1")
    character_sets = {
        method: [[characters[level] for level in levels] for levels in level_sets]
        for method, level_sets in sets.items()
    }
    return [
        create_metric(name, description, measure_sets(character_sets, compute_value))
        for name, description, compute_value in MEASURES_BY_GAME[game]
    ]
