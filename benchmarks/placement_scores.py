"""Scores a generated layout on a real map, also by statistics that the sampler is not calibrated on."""

import numpy as np
from scipy.spatial import KDTree
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from playsmith.arrays import Array
from playsmith.placement import Region, Scene, SceneObject
from playsmith.placement.objects import get_ground_positions
from playsmith_server.tasks.placement import metrics
from playsmith_server.tasks.placement.evaluation import list_squares
from playsmith_server.tasks.placement.metrics import Layout

CATEGORIES = ("tree", "bush", "grass", "rock", "building", "prop")
DENSITY_SQUARE_SIZE = 16
PATCH_SIZE = 32
ISOLATION_DISTANCE = 12


def split_objects(scene: Scene, objects: list[SceneObject], region: Region) -> list[list[SceneObject]]:
    """Return the objects on playable ground inside `region`, and those outside it."""
    x, z = get_ground_positions(objects).T
    is_playable, is_inside = scene.terrain.is_playable(x, z), region.contains(x, z)
    return [
        [objects[index] for index in np.flatnonzero(is_playable & side)] for side in (is_inside, ~is_inside)
    ]


def score_objects(scene: Scene, generated_objects: list[SceneObject], region: Region) -> dict[str, float]:
    real, known, generated = (
        Layout(
            get_ground_positions(objects),
            np.array([CATEGORIES.index(item.category) for item in objects], int),
        )
        for objects in (
            *split_objects(scene, scene.objects, region),
            split_objects(scene, generated_objects, region)[0],
        )
    )
    squares = list_squares(region, DENSITY_SQUARE_SIZE)
    squares = squares[scene.terrain.is_playable(*((squares.T + 0.5) * DENSITY_SQUARE_SIZE))]
    categories = metrics.select_scored_categories(real, known)
    fifth_neighbor_scores = [
        metrics.compute_spacing_ks(real.get_positions(item), generated.get_positions(item), 5)
        for item in categories
    ]
    return {
        **metrics.score_layout(real, generated, categories, squares, DENSITY_SQUARE_SIZE),
        "fifth_neighbor_ks": np.average(
            fifth_neighbor_scores, weights=np.bincount(real.categories)[categories]
        ),
        "patch_auc": compute_patch_auc(real, generated),
        "isolated_real": compute_isolated_share(real),
        "isolated": compute_isolated_share(generated),
    }


def compute_isolated_share(layout: Layout) -> float:
    return float(np.mean(metrics.find_nearest_neighbors(layout.positions)[0] > ISOLATION_DISTANCE))


def compute_patch_auc(real: Layout, generated: Layout) -> float:
    """A classifier two-sample test on the non-empty patches. 0.5 means that it cannot tell them apart."""
    patches = [_describe_patches(layout) for layout in (real, generated)]
    keys, features = (np.concatenate(arrays) for arrays in zip(*patches, strict=True))
    labels = np.arange(len(keys)) < len(patches[0][0])
    classifier = ExtraTreesClassifier(40, min_samples_leaf=3, random_state=0)
    scores = cross_val_predict(
        classifier, features, labels, groups=keys, cv=GroupKFold(4), method="predict_proba"
    )
    return roc_auc_score(labels, scores[:, 1])


def _describe_patches(layout: Layout) -> tuple[Array, Array]:
    """Return each patch's key, and its category counts, neighbour distances, spread and occupancy."""
    keys, patch_indices = np.unique((layout.positions // PATCH_SIZE) @ (2**16, 1), return_inverse=True)
    rows = []
    for index in range(len(keys)):
        patch = layout.select(patch_indices == index)
        offsets = patch.positions % PATCH_SIZE
        distances = np.minimum(KDTree(offsets).query(offsets, [2, 4])[0], PATCH_SIZE)
        cell_counts = [np.unique((offsets // size) @ (64, 1), return_counts=True)[1] for size in (4, 8, 16)]
        rows.append(
            [
                *np.bincount(patch.categories, minlength=len(CATEGORIES)),
                *(value for reduce in (np.min, np.mean, np.max) for value in reduce(distances, axis=0)),
                *np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(offsets.T, bias=True)))),
                *(value for counts in cell_counts for value in (len(counts), counts.max())),
            ]
        )
    return keys, np.array(rows)
