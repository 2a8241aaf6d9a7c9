"""Builds a sprite from one that it keeps the face of, and from donors that replace the rest."""

from dataclasses import dataclass, field

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.sprites.model import SpriteModel
from playsmith_server.tasks.sprites.silhouettes import compute_silhouettes, label_pieces
from playsmith_server.tasks.sprites.splice.colors import Palette, Scheme, extract_scheme, repaint_sprite
from playsmith_server.tasks.sprites.splice.seams import (
    DonorIndex,
    compute_features,
    draw_cut,
    find_seams,
    locate_focus,
)

# Per splice: the share of pixels to replace, and how far in radians the cut may turn from the body's axis.
_SPLICES = ((0.55, 0.5), (0.3, 2.2), (0.3, 2.2), (0.25, 2.2))
_POOL_SIZE = 256
_MAX_TARGET_IOU = 0.92
# How much a seam may cost, per pixel of its length, for each unit of similarity that it removes.
_NOVELTY_WEIGHT = 8
# Smaller sprites, relative to the median area, are fragments or effects.
_MIN_ANCHOR_AREA = 0.25
_REPAINT_PROBABILITY = 0.7


@dataclass
class _Composite:
    sprite: Array
    # Splicing continues until no training silhouette is more similar than this.
    target_iou: float
    used_donors: list[int] = field(default_factory=list)
    nearest_iou: float = 1

    def __post_init__(self) -> None:
        self.scheme: Scheme = extract_scheme(self.sprite)
        self.focus = locate_focus(compute_features(self.sprite))
        self.piece_count = label_pieces(compute_silhouettes(self.sprite))[1]


class SpliceModel(SpriteModel):
    def __init__(self, weights: dict[str, Array]) -> None:
        super().__init__(weights)
        # Calibrated so that new sprites are as distinct from the set as its sprites are from each other.
        self.iou_tolerance = float(weights["iou_tolerance"][0])
        self._donor_index = DonorIndex(self.sprites)
        self._palette = Palette(self.sprites)
        self._anchors = np.flatnonzero(self._areas >= _MIN_ANCHOR_AREA * np.median(self._areas))

    def _draw_sprite(self, random: np.random.Generator) -> Array:
        composite = self._build_composite(int(random.choice(self._anchors)), random)
        return self._draw_colors(composite.sprite, _REPAINT_PROBABILITY, random)

    def measure_iou_excess(self, random: np.random.Generator) -> float:
        """Build a sprite, and return its nearest IoU minus that of its anchor among the other sprites."""
        anchor = int(random.choice(self._anchors))
        return float(self._build_composite(anchor, random).nearest_iou - self._nearest_ious[anchor])

    def _build_composite(self, anchor: int, random: np.random.Generator) -> _Composite:
        target_iou = min(self._nearest_ious[anchor] + self.iou_tolerance, _MAX_TARGET_IOU)
        composite = _Composite(self.sprites[anchor], 1 if self._has_shared_outline else target_iou, [anchor])
        for replaced_share, angle_spread in _SPLICES:
            self._splice_donor(composite, replaced_share, angle_spread, random)
            if composite.nearest_iou <= composite.target_iou:
                break
        return composite

    def _draw_variation(self, source: Array, strength: float, random: np.random.Generator) -> Array:
        composite = _Composite(source, 1 - 0.3 * strength)
        self._splice_donor(composite, 0.1 + 0.5 * strength, 2 - 1.5 * strength, random)
        if strength > 0.6:
            self._splice_donor(composite, *_SPLICES[1], random)
        return self._draw_colors(composite.sprite, 2 * strength - 0.7, random)

    def _draw_colors(self, sprite: Array, probability: float, random: np.random.Generator) -> Array:
        # Where outlines are shared, copies are recognised by their colours, which repainting would hide.
        if random.random() >= probability or (self._has_shared_outline and self._is_near_copy(sprite, None)):
            return sprite
        return repaint_sprite(
            sprite, extract_scheme(self.sprites[random.choice(self._anchors)]), self._palette
        )

    def _splice_donor(
        self, composite: _Composite, replaced_share: float, angle_spread: float, random: np.random.Generator
    ) -> None:
        features = compute_features(composite.sprite)
        cut = draw_cut(features[0] > 0, composite.focus, replaced_share, angle_spread, random)
        start = np.searchsorted(self._areas, features[0].sum()) - int(_POOL_SIZE * random.uniform(0.1, 0.9))
        start = max(min(start, len(self.sprites) - _POOL_SIZE), 0)
        donors, images = self._donor_index.find_donors(
            features, cut, slice(start, start + _POOL_SIZE), composite.used_donors
        )
        is_replaced, seam_costs = find_seams(features, compute_features(images), cut)
        candidates = np.where(is_replaced[..., None], images, composite.sprite)
        nearest_ious = self._measure_ious(candidates).max(axis=1)
        piece_counts = np.array(
            [label_pieces(silhouette)[1] for silhouette in compute_silhouettes(candidates)]
        )
        is_faulty = (
            (piece_counts > composite.piece_count) | (piece_counts == 0) | is_replaced[:, *composite.focus]
        )
        costs = seam_costs / (16 * cut.unit) + _NOVELTY_WEIGHT * np.maximum(
            nearest_ious - composite.target_iou, 0
        )
        # The noise keeps a small set from always giving the same pairs.
        best = np.argmin(costs + 0.05 * random.gumbel(size=len(costs)) + 100 * is_faulty)
        if not is_faulty[best]:
            donor_image = repaint_sprite(images[best], composite.scheme, self._palette)
            composite.sprite = np.where(is_replaced[best, ..., None], donor_image, composite.sprite)
            composite.nearest_iou = nearest_ious[best]
            composite.used_donors.append(donors[best])
