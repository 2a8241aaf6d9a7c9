"""Fits the stages of the point process in turn, and validates the result."""

from collections.abc import Sequence

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.placement.objects import get_ground_positions
from playsmith.v1.common_pb2 import Metric
from playsmith.v1.placement_pb2 import TrainingOptions
from playsmith_server.storage.model_format import TrainedModel
from playsmith_server.tasks.placement import metrics
from playsmith_server.tasks.placement.dataset import UploadedRecording
from playsmith_server.tasks.placement.metrics import Layout
from playsmith_server.tasks.placement.plots import plot_layouts
from playsmith_server.tasks.placement.point_process.assets_training import fit_assets
from playsmith_server.tasks.placement.point_process.density import WITH_CONTEXT
from playsmith_server.tasks.placement.point_process.density_training import (
    draw_checkerboard,
    fit_density,
    predict_held_out,
)
from playsmith_server.tasks.placement.point_process.features import ALL_FEATURES
from playsmith_server.tasks.placement.point_process.intensity_training import fit_intensity
from playsmith_server.tasks.placement.point_process.model import ARCHITECTURE_REVISION, PointProcess
from playsmith_server.tasks.placement.point_process.sampler_training import fit_spacing, simulate_layout
from playsmith_server.tasks.placement.point_process.tiles import TILE_SIZE
from playsmith_server.tasks.placement.point_process.training_area import TrainingArea, build_training_area
from playsmith_server.tasks.placement.point_process.training_scene import (
    TrainingScene,
    export_training_scenes,
    load_training_scenes,
    read_training_scene,
)
from playsmith_server.tasks.placement.point_process.vocabulary import MAX_GROUP_COUNT
from playsmith_server.tasks.placement.scene_analysis import estimate_cell_size
from playsmith_server.training.context import TrainingContext

MIN_OBJECT_COUNT = 30
_DEFAULT_CLUSTER_COUNT = 6


def train_point_process(
    recordings: Sequence[UploadedRecording], options: TrainingOptions, context: TrainingContext
) -> TrainedModel:
    check_limit("group_count", options.group_count, MAX_GROUP_COUNT)
    random = np.random.default_rng(context.seed)
    scenes, cell_size = _read_scenes(recordings, context)
    area = build_training_area(
        scenes, cell_size, options.group_count or _DEFAULT_CLUSTER_COUNT, context, random
    )
    ensemble, intensity_scales, intensities = fit_intensity(area, context, random)
    context.report_progress("Calibrating density", 0)
    density = fit_density(area, intensities, intensity_scales, random)
    checkerboard = draw_checkerboard(area, TILE_SIZE, random)
    prediction = predict_held_out(
        area, intensities[ALL_FEATURES], density.context_weights[ALL_FEATURES], checkerboard
    )
    held_out_density = density.draw_density(prediction, ALL_FEATURES, WITH_CONTEXT, random)
    context.report_progress("Calibrating spacing", 0)
    model = PointProcess(
        cell_size=cell_size,
        has_water=any(scene.water_level is not None for scene in scenes),
        vocabulary=area.vocabulary,
        materials=area.materials,
        scaler=area.scaler,
        intensity=ensemble,
        density=density,
        spacing=fit_spacing(area, held_out_density, random),
        assets=fit_assets(area, random),
        structures=area.structures,
    )
    context.report_progress("Validating", 0)
    validation_metrics, image = _validate_model(model, area, checkerboard, held_out_density, random)
    scene_config, scene_weights = export_training_scenes(scenes, area.vocabulary.assets)
    return TrainedModel(
        ARCHITECTURE_REVISION,
        model.export_weights() | scene_weights,
        model.export_config() | {"scenes": scene_config},
        validation_metrics,
        {"validation.png": image},
    )


def _read_scenes(
    recordings: Sequence[UploadedRecording], context: TrainingContext
) -> tuple[list[TrainingScene], float]:
    """Return the base model's scenes and the new ones, and their cell size."""
    recordings = [recording for recording in recordings if recording.objects or recording.finished_regions]
    if context.base_model:
        context.base_model.check_revision(ARCHITECTURE_REVISION)
        scenes, cell_size = load_training_scenes(context.base_model), context.base_model.config["cell_size"]
    else:
        _check_object_count(sum(len(recording.objects) for recording in recordings), "The training data has")
        layouts = [(get_ground_positions(item.objects), item.finished_regions) for item in recordings]
        scenes, cell_size = [], estimate_cell_size(layouts)
    for recording in recordings:
        scene = read_training_scene(recording, cell_size, context)
        if scene.finished_cells:
            scenes.append(scene)
        else:
            context.report_warning(
                f"{recording.name} was skipped: no terrain frame shows its finished ground."
            )
    _check_object_count(
        sum(len(scene.objects) for scene in scenes), "The finished ground in the terrain frames has"
    )
    return scenes, cell_size


def _check_object_count(object_count: int, subject: str) -> None:
    if object_count < MIN_OBJECT_COUNT:
        raise InvalidInputError(f"{subject} {object_count} objects, but training needs {MIN_OBJECT_COUNT}.")


def _validate_model(
    model: PointProcess, area: TrainingArea, checkerboard: Array, density: Array, random: np.random.Generator
) -> tuple[list[Metric], bytes]:
    """Hide each colour of a checkerboard in turn, repopulate it from held-out `density`, and score it."""
    scores, uniform_scores, layouts = [], [], []
    for is_hidden in (checkerboard, area.is_finished & ~checkerboard):
        real, known = (area.layout.select(mask[area.object_cells]) for mask in (is_hidden, ~is_hidden))
        if not len(real):
            continue
        layouts.append(simulate_layout(area, is_hidden, density, model.spacing, random)[0])
        cells = area.list_cells(is_hidden)
        squares, cell_counts = np.unique(cells // metrics.SQUARE_CELLS, axis=0, return_counts=True)
        # Squares that the mask cuts would correlate through their area alone.
        grid = (squares[cell_counts == metrics.SQUARE_CELLS**2], metrics.SQUARE_CELLS)
        categories = metrics.select_scored_categories(real, known)
        scores.append(metrics.score_layout(real, layouts[-1], categories, *grid))
        uniform = metrics.scatter_uniformly(real, cells, 1, random)
        uniform_scores.append(metrics.score_layout(real, uniform, categories, *grid))

    panels = {
        title: Layout(layout.positions * model.cell_size, layout.categories)
        for title, layout in (("Designer", area.layout), ("Model", Layout.concatenate(layouts)))
    }
    return metrics.create_metrics(scores, uniform_scores), plot_layouts(panels, area.vocabulary.groups)
