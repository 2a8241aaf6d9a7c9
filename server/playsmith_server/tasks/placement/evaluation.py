"""Scores what a bridge generated against what the designer placed."""

import numpy as np
from google.protobuf.message import Message

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.placement.dataset import ACTION_ARCHITECTURES
from playsmith.placement.objects import SceneObject, get_ground_positions
from playsmith.placement.region import Region
from playsmith.v1.placement_pb2 import EvaluationScene
from playsmith_server.tasks.placement import metrics
from playsmith_server.tasks.placement.dataset import read_recordings
from playsmith_server.tasks.placement.metrics import Layout
from playsmith_server.tasks.placement.plots import plot_layouts
from playsmith_server.tasks.placement.point_process.vocabulary import Vocabulary
from playsmith_server.training.context import Evaluation, EvaluationContext
from playsmith_server.training.dataset import UploadedDataset


def evaluate_model(dataset: UploadedDataset, options: Message, context: EvaluationContext) -> Evaluation:
    if context.model.architecture in ACTION_ARCHITECTURES:
        from playsmith_server.tasks.placement.actions.evaluation import evaluate_action_model

        return evaluate_action_model(read_recordings(dataset), context)
    return _evaluate_layouts(dataset, context)


def _evaluate_layouts(dataset: UploadedDataset, context: EvaluationContext) -> Evaluation:
    vocabulary = Vocabulary(**context.model.config["vocabulary"])
    square_size = metrics.SQUARE_CELLS * context.model.config["cell_size"]
    random = np.random.default_rng(context.seed)
    scores, uniform_scores, images = [], [], {}
    for index, scene in enumerate(dataset.iterate_messages(EvaluationScene)):
        context.report_progress("Scoring", index / len(dataset.list_names()))
        region = Region.from_message(scene.region)
        all_real, generated = (
            _create_layout(list(map(SceneObject.from_message, messages)), vocabulary)
            for messages in (scene.real_objects, scene.generated_objects)
        )
        is_hidden = region.contains(*all_real.positions.T)
        real = all_real.select(is_hidden)
        if len(real) < 2:
            raise InvalidInputError(f"Scene {index + 1} has {len(real)} objects in the evaluated region.")
        categories = metrics.select_scored_categories(real, all_real.select(~is_hidden))
        squares = list_squares(region, square_size)
        corners = np.argwhere(region.cells.T) * region.cell_size + region.bounds[:2]
        uniform = metrics.scatter_uniformly(real, corners, region.cell_size, random)
        scores.append(metrics.score_layout(real, generated, categories, squares, square_size))
        uniform_scores.append(metrics.score_layout(real, uniform, categories, squares, square_size))
        layouts = {"Designer": real, "Model": generated}
        images[f"layout-{index + 1}.png"] = plot_layouts(layouts, [*vocabulary.groups, "other"])
    return Evaluation(metrics.create_metrics(scores, uniform_scores), images)


def list_squares(region: Region, square_size: float) -> Array:
    """Return the (x, z) indices of the grid squares whose centres are in `region`."""
    min_x, min_z, max_x, max_z = (int(value // square_size) for value in region.bounds)
    squares = np.mgrid[min_x : max_x + 1, min_z : max_z + 1].reshape(2, -1)
    return squares.T[region.contains(*((squares + 0.5) * square_size))]


def _create_layout(objects: list[SceneObject], vocabulary: Vocabulary) -> Layout:
    return Layout(get_ground_positions(objects), vocabulary.encode_objects(objects)[1])
