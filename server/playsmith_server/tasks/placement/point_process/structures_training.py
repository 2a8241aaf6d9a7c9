"""Finds the assets that the designer builds structures from, and the structures themselves."""

import re
from collections.abc import Sequence

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from playsmith.arrays import Array
from playsmith.placement.objects import SceneObject
from playsmith_server.tasks.placement.point_process.structures import StructureTable
from playsmith_server.tasks.placement.point_process.tiles import TILE_SIZE

# Parts this near each other belong to one structure.
_LINK_DISTANCE = 5.5
# A structure must stay within the window of its anchor's tile.
_MAX_RADIUS = TILE_SIZE
_MIN_EVIDENCE_COUNT = 8
_MIN_EVIDENCE_SHARE = 0.7
_STRUCTURAL_NAME = re.compile(r"wall(?!flower)|fence|palisade|^buildings?$|^structures?$", re.IGNORECASE)
# Beyond this share of all objects, a regular arrangement is the scene's style and not an exception to it.
_MAX_STRUCTURAL_SHARE = 0.5


def find_structural_assets(objects: Sequence[SceneObject], positions: Array) -> set[str]:
    """Return the assets that are named as parts, that face along their rows, or that occur beside those."""
    names, assets, counts = np.unique(
        [item.asset for item in objects], return_inverse=True, return_counts=True
    )
    categories = np.unique([item.category.casefold() or item.asset for item in objects], return_inverse=True)[
        1
    ]
    yaws = np.array([item.yaw for item in objects])
    is_aligned = np.zeros(len(objects), bool)
    for category in range(categories.max() + 1):
        members = np.flatnonzero(categories == category)
        distances, nearest = KDTree(positions[members]).query(positions[members], [2])
        x, z = (positions[members.take(nearest[:, 0], mode="clip")] - positions[members]).T
        # Within 0.1 radians, in any of four directions. The chance of that is 13%.
        is_aligned[members] = (np.cos(4 * (np.arctan2(x, z) - yaws[members])) > np.cos(0.4)) & (
            distances[:, 0] < _LINK_DISTANCE
        )

    def find_frequent(is_evidence: Array) -> Array:
        return np.bincount(assets, is_evidence) >= _MIN_EVIDENCE_SHARE * counts

    is_named = {
        name: bool(_STRUCTURAL_NAME.search(name)) for item in objects for name in (item.asset, item.category)
    }
    is_structural = find_frequent(
        np.array([is_named[item.asset] or is_named[item.category] for item in objects])
    )
    is_row = find_frequent(is_aligned) & (counts >= _MIN_EVIDENCE_COUNT)
    if is_row.any():
        # Towers and gates have no direction of their own, but they stand in the same rows.
        distances, nearest = KDTree(positions[is_row[assets]]).query(positions)
        is_beside = (distances < _LINK_DISTANCE) & (categories[is_row[assets]][nearest] == categories)
        is_structural |= is_row | (find_frequent(is_beside) & (counts >= _MIN_EVIDENCE_COUNT))
    return (
        set(names[is_structural])
        if counts[is_structural].sum() <= _MAX_STRUCTURAL_SHARE * len(objects)
        else set()
    )


def find_structures(parts: Array, positions: Array) -> list[Array]:
    """Divide the objects `parts` into structures. Each starts with its anchor, the most central part."""
    if not len(parts):
        return []
    pairs = KDTree(positions[parts]).query_pairs(_LINK_DISTANCE, output_type="ndarray")
    graph = scipy.sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(parts),) * 2)
    labels = connected_components(graph, directed=False)[1]
    pending = np.split(parts[np.argsort(labels, kind="stable")], np.bincount(labels).cumsum()[:-1])
    structures = []
    while pending:
        members = pending.pop()
        members = members[
            np.argsort(np.linalg.norm(positions[members] - positions[members].mean(axis=0), axis=1))
        ]
        offsets = positions[members] - positions[members[0]]
        if np.linalg.norm(offsets, axis=1).max() <= _MAX_RADIUS:
            structures.append(members)
        else:  # A long wall becomes sections.
            order = np.argsort(offsets[:, np.ptp(offsets, axis=0).argmax()])
            pending += np.array_split(members[order], 2)
    return structures


def tabulate_structures(
    structures: list[Array], objects: Sequence[SceneObject], assets: Array, positions: Array, heights: Array
) -> StructureTable:
    sizes = list(map(len, structures))
    parts = np.concatenate([np.empty(0, np.intp), *structures])
    anchors = np.repeat(np.array([members[0] for members in structures], np.intp), sizes)
    poses = [(objects[part].yaw, objects[part].scale, objects[part].height_offset) for part in parts]
    return StructureTable(
        starts=np.cumsum([0, *sizes]),
        reliefs=np.nan_to_num([np.ptp(heights[members]) for members in structures]),
        assets=assets[parts],
        offsets=positions[parts] - positions[anchors],
        poses=np.reshape(poses, (-1, 3)),
    )
