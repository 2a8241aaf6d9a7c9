"""What every architecture has: the training sprites, which its results must not copy."""

import abc
from collections.abc import Iterator

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith_server.tasks.sprites.silhouettes import (
    NEAR_COPY_IOU,
    compute_ious,
    compute_nearest_ious,
    compute_silhouettes,
    flatten_silhouettes,
)

_MAX_ATTEMPT_COUNT = 50
_NEAR_COPY_PIXEL_SHARE = 0.9
_MAX_REPEAT_COUNT = 4
_REPEAT_IOU = 0.92


def create_corpus_weights(sprites: Array) -> dict[str, Array]:
    """Return the sprites in ascending order of area, and how similar each is to the nearest other one."""
    sprites = sprites[np.argsort(compute_silhouettes(sprites).sum(axis=(1, 2)), kind="stable")]
    return {
        "corpus.sprites": sprites,
        "corpus.nearest_ious": compute_nearest_ious(flatten_silhouettes(sprites)),
    }


class SpriteModel(abc.ABC):
    def __init__(self, weights: dict[str, Array]) -> None:
        # RGBA, of shape (count, height, width, 4).
        self.sprites = weights["corpus.sprites"]
        self.silhouettes = flatten_silhouettes(self.sprites)
        self._areas = self.silhouettes.sum(axis=1)
        self._nearest_ious = weights["corpus.nearest_ious"]
        # In a set of tiles, cards or badges, a shared outline is the style and not a sign of copying.
        self._has_shared_outline = bool(np.quantile(self._nearest_ious, 0.1) >= NEAR_COPY_IOU)

    def generate_sprites(
        self, count: int, seed: int, source: Array | None = None, strength: float = 0.5
    ) -> Iterator[Array]:
        """Yield sprites that depend only on `seed` and their index, and that avoid repeating each other."""
        silhouettes = np.zeros((count, self.silhouettes.shape[1]), np.float32)
        for index in range(count):
            random = np.random.default_rng([seed, index])
            for _ in range(_MAX_REPEAT_COUNT):
                sprite = self.generate_sprite(random, source, strength)
                silhouettes[index] = flatten_silhouettes(sprite[None])
                ious = compute_ious(silhouettes[index, None], silhouettes[:index])
                if self._has_shared_outline or ious.max(initial=0) < _REPEAT_IOU:
                    break
            yield sprite

    def generate_sprite(
        self, random: np.random.Generator, source: Array | None = None, strength: float = 0.5
    ) -> Array:
        """Return a sprite that is a near copy of neither a training sprite nor `source`."""
        for _ in range(_MAX_ATTEMPT_COUNT):
            sprite = (
                self._draw_sprite(random)
                if source is None
                else self._draw_variation(source, strength, random)
            )
            if compute_silhouettes(sprite).any() and not self._is_near_copy(sprite, source):
                return sprite
            strength = min(strength + 0.05, 1)
        raise InvalidInputError(
            f"All {_MAX_ATTEMPT_COUNT} attempts were empty or near copies of a training sprite. "
            "Train on more varied sprites, or for longer."
        )

    @abc.abstractmethod
    def _draw_sprite(self, random: np.random.Generator) -> Array: ...

    @abc.abstractmethod
    def _draw_variation(self, source: Array, strength: float, random: np.random.Generator) -> Array: ...

    def _measure_ious(self, sprites: Array) -> Array:
        return compute_ious(flatten_silhouettes(sprites), self.silhouettes, self._areas)

    def _is_near_copy(self, sprite: Array, source: Array | None) -> bool:
        similar_sprites = list(self.sprites[self._measure_ious(sprite[None])[0] >= NEAR_COPY_IOU])
        if (
            source is not None
            and compute_ious(*flatten_silhouettes(np.stack([sprite, source]))[:, None]) >= NEAR_COPY_IOU
        ):
            similar_sprites.append(source)
        if not self._has_shared_outline:
            return bool(similar_sprites)
        is_solid = compute_silhouettes(sprite)
        return any(
            (other == sprite).all(axis=-1)[is_solid].mean() >= _NEAR_COPY_PIXEL_SHARE
            for other in similar_sprites
        )
