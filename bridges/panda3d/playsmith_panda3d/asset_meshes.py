"""Low-poly stand-ins for assets, chosen by the words in their names."""

import functools
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from playsmith.arrays import Array
from playsmith.placement.vectors import Vector

Color: TypeAlias = tuple[int, int, int]

_BARK, _STALK = (112, 80, 54), (122, 160, 70)


@dataclass(frozen=True)
class Mesh:
    # With shape (triangle, corner, 3), in metres.
    triangles: Array
    # With shape (triangle, 3).
    colors: Array


def _revolve_profile(
    profile: Sequence[tuple[float, float]], side_count: int, color: Color, offset: Vector = (0, 0, 0)
) -> Mesh:
    """Revolve (radius, height) points, listed from the bottom up, about the vertical axis."""
    radii, heights = np.array(profile).T[..., None]
    angles = (np.arange(side_count) + 0.5) * (2 * np.pi / side_count)
    rings = (
        np.stack(np.broadcast_arrays(radii * np.cos(angles), heights, radii * np.sin(angles)), -1) + offset
    )
    turned = np.roll(rings, -1, axis=1)
    triangles = np.concatenate(
        [
            np.stack([rings[:-1], rings[1:], turned[:-1]], axis=2)[radii[:-1, 0] > 0],
            np.stack([turned[:-1], rings[1:], turned[1:]], axis=2)[radii[1:, 0] > 0],
        ]
    ).reshape(-1, 3, 3)
    return Mesh(triangles, np.tile(color, (len(triangles), 1)))


def _create_blob(radius: float, height: float, color: Color, offset: Vector, side_count: int = 6) -> Mesh:
    profile = [(0, 0), (radius, 0.3 * height), (0.8 * radius, 0.75 * height), (0, height)]
    return _revolve_profile(profile, side_count, color, offset)


def _create_blades(count: int, reach: float, base: float, tip: float, width: float, color: Color) -> Mesh:
    """Return triangles that radiate from the vertical axis at height `base` to height `tip`."""
    angles = np.arange(count) * 2.4  # The golden angle.
    outward = np.column_stack([np.cos(angles), np.zeros(count), np.sin(angles)])
    sideways = np.cross(outward, (0, width, 0))
    roots = 0.3 * min(reach, 1) * outward + (0, base, 0)
    tips = reach * outward + np.outer(tip + 0.2 * (tip - base) * np.sin(5 * angles), (0, 1, 0))
    triangles = np.stack([roots + sideways, roots - sideways, tips], axis=1)
    return Mesh(triangles, np.tile(color, (count, 1)))


def _list_parts(kind: str) -> list[Mesh]:
    trunk = _revolve_profile([(0.42, -0.5), (0.26, 3.4)], 4, _BARK)
    match kind:
        case "conifer":
            tiers = ((2.4, 1.6, 5.6), (1.9, 3.9, 7.6), (1.3, 6.1, 9.8))
            return [
                trunk,
                *(_revolve_profile([(r, low), (0, top)], 6, (48, 116, 76)) for r, low, top in tiers),
            ]
        case "palm":
            stem = _revolve_profile([(0.36, -0.5), (0.2, 7.2)], 4, (150, 116, 76))
            return [stem, _create_blades(9, 3.6, 7.2, 6.2, 0.8, (84, 156, 64))]
        case "broadleaf":
            crown = _create_blob(2.9, 4.8, (92, 156, 58), (0, 2.4, 0), 7)
            return [trunk, crown, _create_blob(1.8, 2.9, (112, 172, 64), (1.5, 4.3, 0.6), 5)]
        case "bush":
            twin = _create_blob(0.8, 1.3, (132, 168, 62), (0.9, -0.2, 0.4), 4)
            return [_create_blob(1.2, 1.9, (78, 138, 66), (0, -0.3, 0), 5), twin]
        case "reed":
            return [_create_blades(8, 0.7, -0.3, 2.6, 0.13, (176, 178, 84))]
        case "flowers":
            petals = (((244, 214, 84), (0.6, 0.6, 0)), ((236, 122, 160), (-0.5, 0.7, 0.4)))
            heads = [_revolve_profile([(0.36, 0), (0, 0.25)], 5, color, offset) for color, offset in petals]
            return [_create_blades(5, 0.7, 0, 0.7, 0.12, _STALK), *heads]
        case "grass":
            return [_create_blades(7, 1.0, -0.1, 1.1, 0.2, (150, 184, 76))]
        case "rock":
            twin = _create_blob(1.0, 1.8, (150, 146, 144), (1.2, -0.7, 0.5), 4)
            return [_create_blob(1.6, 2.8, (176, 172, 168), (0, -1, 0), 5), twin]
        case "building":
            walls = _revolve_profile([(4.2, -1), (4.2, 3.6)], 4, (232, 218, 190))
            return [walls, _revolve_profile([(5, 3.5), (0, 6.6)], 4, (184, 84, 62))]
        case _:
            return [_revolve_profile([(0.8, -0.2), (0.8, 1.1), (0, 1.1)], 4, (190, 140, 82))]


# The first match wins.
_KIND_PATTERNS = {
    "reed": "reed|cattail|bamboo",
    "flowers": "flower",
    "grass": "grass|fern|weed",
    "bush": "bush|shrub|hedge|plant",
    "conifer": "pine|conifer|spruce|cypress|cedar|fir(?![a-z])",
    "palm": "palm",
    "broadleaf": "(?<!s)tree|oak|birch|maple|beech|poplar|willow",
    "rock": "rock|stone|boulder|cliff",
    "building": "building|house|hut|tower|structure|temple",
}
# A category restricts the kinds that an asset's name can select.
_CATEGORY_KINDS = {
    "broadleaf": ("conifer", "palm"),
    "grass": ("reed", "flowers"),
    "bush": ("reed", "flowers"),
}


def _choose_kind(asset: str, category: str) -> str:
    asset_kinds, category_kinds = (
        [kind for kind, pattern in _KIND_PATTERNS.items() if re.search(pattern, name.lower())]
        for name in (asset, category)
    )
    if category_kinds:
        asset_kinds = [kind for kind in asset_kinds if kind in _CATEGORY_KINDS.get(category_kinds[0], ())]
    return [*asset_kinds, *category_kinds, "prop"][0]


@functools.cache
def get_asset_mesh(asset: str, category: str) -> Mesh:
    """Return a mesh whose tint is particular to `asset`, so that similar assets can be told apart."""
    parts = _list_parts(_choose_kind(asset, category))
    tint = np.random.default_rng(zlib.crc32(asset.encode())).uniform(0.92, 1.1, 3)
    return Mesh(
        np.concatenate([part.triangles for part in parts]), np.vstack([part.colors for part in parts]) * tint
    )
