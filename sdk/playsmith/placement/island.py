"""A generated island and a scripted designer, for demos, examples and tests."""

import math

import numpy as np
import PIL.Image

from playsmith.arrays import Array
from playsmith.placement.objects import SceneObject
from playsmith.placement.region import Region
from playsmith.placement.terrain import Terrain, interpolate_grid

WATER_LEVEL = 10.0

_SAMPLE_SPACING = 2
_SAND, _MEADOW, _FOREST_FLOOR, _STONE = (214, 198, 146), (140, 172, 84), (84, 122, 62), (138, 132, 124)


def generate_island(size: int = 640, seed: int = 0) -> Terrain:
    """Return hills with cliffs, beaches, meadows and patches of darker forest floor, surrounded by sea."""
    random = np.random.default_rng(seed)
    sample_count = size // _SAMPLE_SPACING + 1

    def generate_noise(*wavelengths: float) -> Array:
        octaves = [_generate_octave(random, sample_count, size / length) * length for length in wavelengths]
        return np.sum(octaves, axis=0) / wavelengths[0]

    axis = np.linspace(-1, 1, sample_count)
    radius = (axis**4 + axis[:, None] ** 4) ** 0.25
    land = 1.0 - 3.0 * _smooth_step(radius, 0.55, 1.1) + 0.42 * generate_noise(130, 55, 22)
    plateaus = _smooth_step(generate_noise(120, 45, 18), 0.55, 1.25) * _smooth_step(land, 0.3, 0.9)
    heights = np.maximum(WATER_LEVEL + 6 * land + 17 * plateaus, 0).astype(np.float32)

    colors = np.empty((sample_count, sample_count, 3))
    colors[:] = _MEADOW
    for color, weights in (
        (_FOREST_FLOOR, _smooth_step(generate_noise(70, 28), 0.0, 0.5)),
        (_SAND, 1 - _smooth_step(heights - WATER_LEVEL, 0.6, 1.6)),
        (_STONE, _smooth_step(_compute_slopes(heights), 0.35, 0.65)),
    ):
        colors += (color - colors) * weights[..., None]
    colors *= 1 + 0.02 * generate_noise(9, 4)[..., None]
    return Terrain(size, heights, colors[:-1, :-1].clip(0, 255).astype(np.uint8), WATER_LEVEL)


def design_island(terrain: Terrain, region: Region, seed: int = 0) -> list[SceneObject]:
    """Fill `region` by script: groves edged with bushes, rocks on slopes, reeds at the shore, meadows."""
    random = np.random.default_rng(seed)
    x, z = random.uniform(0, terrain.size, (2, round(terrain.size**2)))
    rows, columns = z / _SAMPLE_SPACING, x / _SAMPLE_SPACING
    ground_heights = terrain.sample_heights(x, z)
    altitude = ground_heights - WATER_LEVEL
    slope = interpolate_grid(_compute_slopes(terrain.heights), rows, columns)
    red = interpolate_grid(terrain.colors[..., 0].astype(float), rows - 0.5, columns - 0.5)
    forest = (_MEADOW[0] - red) / (_MEADOW[0] - _FOREST_FLOOR[0])
    patches = interpolate_grid(
        _generate_octave(random, len(terrain.heights), terrain.size / 18), rows, columns
    )

    is_flat_land = (altitude > 1.6) & (slope < 0.3)
    is_grove = is_flat_land & (forest > 0.7)
    is_grove_edge = is_flat_land & (forest > 0.25) & (forest < 0.6)
    is_shore = (altitude > -0.5) & (altitude < 0.3)
    # Asset, category, expected objects per square metre before spacing, spacing radius, scale range.
    rules = (
        ("boulder", "rock", 0.012 * (slope > 0.55) * (altitude > 0), 2.6, (0.7, 1.9)),
        ("pine", "tree", 0.05 * is_grove * (altitude > 12), 2.4, (0.8, 1.3)),
        ("oak", "tree", 0.04 * is_grove * (altitude <= 12), 3.0, (0.8, 1.25)),
        ("bush", "bush", 0.03 * is_grove_edge, 1.5, (0.7, 1.3)),
        ("reed", "reed", 0.2 * is_shore * (patches > 0), 0.9, (0.8, 1.3)),
        ("flowers", "grass", 0.05 * is_flat_land * (forest < 0.1) * (patches > 1.3), 1.0, (0.8, 1.2)),
    )
    objects = []
    is_occupied = np.zeros((math.ceil(terrain.size),) * 2, bool)
    is_in_region = region.contains(x, z)
    for asset, category, density, radius, scale_range in rules:
        for index in np.flatnonzero(is_in_region & (random.random(len(x)) < density)):
            footprint = is_occupied[
                max(0, round(z[index] - radius)) : round(z[index] + radius),
                max(0, round(x[index] - radius)) : round(x[index] + radius),
            ]
            if not footprint.any():
                footprint[:] = True
                position = (x[index], ground_heights[index], z[index])
                yaw, scale = random.uniform(0, math.tau), random.uniform(*scale_range)
                objects.append(SceneObject(asset, position, yaw, scale, category))
    return objects


def _generate_octave(random: np.random.Generator, sample_count: int, period_count: float) -> Array:
    knots = random.standard_normal((round(period_count) + 2,) * 2, np.float32)
    return np.asarray(PIL.Image.fromarray(knots).resize((sample_count,) * 2, PIL.Image.Resampling.BICUBIC))


def _compute_slopes(heights: Array) -> Array:
    return np.hypot(*np.gradient(heights, _SAMPLE_SPACING))


def _smooth_step(values: Array, low: float, high: float) -> Array:
    fraction = np.clip((values - low) / (high - low), 0, 1)
    return fraction * fraction * (3 - 2 * fraction)
