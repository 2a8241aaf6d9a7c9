"""What the positions of a scene's objects reveal: its length scale and its finished region."""

import math
from collections.abc import Sequence

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.placement.region import Region, RegionUnion
from playsmith.placement.vectors import MAX_COORDINATE
from playsmith.v1.placement_pb2 import (
    FRAME_KIND_TERRAIN,
    AnalyzeSceneRequest,
    AnalyzeSceneResponse,
    FrameSpec,
)

MIN_CELL_SIZE, MAX_CELL_SIZE = 2.0**-7, 2.0**7

_DEFAULT_CELL_SIZE = 4.0
# A cell is sized so that a typical object has this many neighbours within this many cells.
_NEIGHBOR_COUNT, _NEIGHBORHOOD_CELLS = 32, 10
_MAX_SAMPLED_OBJECTS = 4096
# Evenly spread over the unit disc of the complex plane.
_DISC_POINTS = np.sqrt(np.arange(0.5, 32) / 32) * np.exp(2.4j * np.arange(32))
# Gaps of up to twice this radius between objects are deliberate clearings.
_CLOSING_RADIUS_CELLS = 24
_MARGIN_CELLS = 2
_MAX_GRID_SIZE = 2048


def analyze_scene(request: AnalyzeSceneRequest) -> AnalyzeSceneResponse:
    coordinates = np.array(request.positions)
    if len(coordinates) % 2 or not (np.abs(coordinates) <= MAX_COORDINATE).all():
        raise InvalidInputError(f"positions must be pairs of finite numbers within ±{MAX_COORDINATE:,.0f}.")
    positions = coordinates.reshape(-1, 2)
    cell_size = estimate_cell_size([(positions, [])])
    return AnalyzeSceneResponse(
        finished_region=infer_finished_region(positions, cell_size).to_message() if len(positions) else None,
        # Training also knows the mask and the terrain's grid, and may choose smaller cells.
        frame_spec=create_frame_spec(
            cell_size, resolution=256 if cell_size <= 2 * _DEFAULT_CELL_SIZE else 512
        ),
    )


def create_frame_spec(cell_size: float, resolution: int = 128) -> FrameSpec:
    return FrameSpec(kind=FRAME_KIND_TERRAIN, width=resolution, height=resolution, cell_size=cell_size)


def estimate_cell_size(scenes: Sequence[tuple[Array, Sequence[Region]]]) -> float:
    """Return the length in metres that every other length of a model is a multiple of.

    Each scene is given by its objects' positions and its finished regions, if they are known.
    """
    radii = [_measure_neighborhoods(*scene) for scene in scenes if len(scene[0]) >= _NEIGHBOR_COUNT]
    cell_size = np.median(np.concatenate(radii)) / _NEIGHBORHOOD_CELLS if radii else _DEFAULT_CELL_SIZE
    cell_size = np.clip(cell_size, 2 * MIN_CELL_SIZE, MAX_CELL_SIZE / 2)
    # Regions usually lie on the terrain's own grid, and cells that line up with it give sharper features.
    unit = next((region.cell_size for _, regions in scenes for region in regions), 1.0)
    exponent = round(math.log2(cell_size / unit))
    # Within a factor of two, matching the grid is worth more than matching the objects.
    return unit * 2.0 ** (0 if abs(exponent) == 1 else exponent)


def _measure_neighborhoods(positions: Array, finished_regions: Sequence[Region]) -> Array:
    """Return the radii within which a sample of objects have their neighbours."""
    from scipy.spatial import KDTree

    centers = positions[:: len(positions) // _MAX_SAMPLED_OBJECTS + 1]
    radii = KDTree(positions).query(centers, [_NEIGHBOR_COUNT])[0]
    if finished_regions:
        # The unfinished part of a disc hides neighbours, which overstates its radius.
        x, z = centers[:, :1] + radii * _DISC_POINTS.real, centers[:, 1:] + radii * _DISC_POINTS.imag
        radii *= np.sqrt(RegionUnion(finished_regions).contains(x, z).mean(axis=1, keepdims=True))
    return radii[:, 0]


def infer_finished_region(positions: Array, cell_size: float) -> Region:
    """Return the morphological closing of the objects' positions, with a margin."""
    from scipy.ndimage import distance_transform_edt

    radius = _CLOSING_RADIUS_CELLS * cell_size
    low, high = positions.min(axis=0), positions.max(axis=0)
    grid_cell_size = cell_size * math.ceil(((high - low).max() + 2 * radius) / cell_size / _MAX_GRID_SIZE)
    padding = math.ceil(radius / grid_cell_size) + 1
    origin = np.floor(low / grid_cell_size).astype(int) - padding
    columns, rows = (np.floor(positions / grid_cell_size).astype(int) - origin).T
    is_empty = np.ones((rows.max() + padding + 1, columns.max() + padding + 1), bool)
    is_empty[rows, columns] = False
    is_near = distance_transform_edt(is_empty, grid_cell_size) <= radius
    cells = distance_transform_edt(is_near, grid_cell_size) > radius - _MARGIN_CELLS * cell_size
    return Region(origin[0] * grid_cell_size, origin[1] * grid_cell_size, grid_cell_size, cells)
