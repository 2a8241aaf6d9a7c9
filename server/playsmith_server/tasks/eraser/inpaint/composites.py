"""Draws training crops: real pairs, and mobs that are cut from pairs and pasted onto mob-free frames."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.images import Pixels
from playsmith_server.tasks.eraser.dataset import Sample

_REAL_PAIR_SHARE = 0.2
_BACKGROUND_SHARE = 0.25
_REPLAY_SHARE = 0.3
_REPLAY_CAPACITY = 512
_MOB_COUNTS = (0, 1, 1, 2, 2, 2, 3, 3)
_MIN_CUTOUT_PIXEL_COUNT = 40
_SHADOW_SHARE = 0.3
_SMOOTHED_SHARE = 0.35


class Cutout(NamedTuple):
    sample_index: int
    # RGBA.
    pixels: Pixels
    # Of its centre, in the sample's frame.
    position: Array


class Recipe(NamedTuple):
    """The content of a crop. Each rendering varies its colours, scale and layout."""

    sample_index: int
    position: Array
    has_own_mobs: bool
    cutouts: list[Cutout]


class Compositor:
    def __init__(self, samples: Sequence[Sample], resolution: int, random: np.random.Generator) -> None:
        self._samples = samples
        self._resolution = resolution
        self._random = random
        self._cutouts = [cutout for item in enumerate(samples) for cutout in _cut_mobs(*item)]
        if not self._cutouts:
            raise InvalidInputError(
                f"No mob covers {_MIN_CUTOUT_PIXEL_COUNT} pixels at a resolution of {resolution}. Capture "
                "mobs from closer, or raise --resolution."
            )
        self._pair_indices = [index for index, sample in enumerate(samples) if sample.is_pair]
        self._background_indices = [index for index, sample in enumerate(samples) if not sample.is_pair]
        self._hard_recipes: deque[Recipe] = deque(maxlen=_REPLAY_CAPACITY)

    def draw_recipe(self) -> Recipe:
        random = self._random
        if random.random() < _REPLAY_SHARE * len(self._hard_recipes) / _REPLAY_CAPACITY:
            return self._hard_recipes[random.integers(len(self._hard_recipes))]
        cutouts = [self._cutouts[index] for index in random.integers(len(self._cutouts), size=3)]
        if random.random() < _REAL_PAIR_SHARE:
            return Recipe(cutouts[0].sample_index, cutouts[0].position, True, [])
        is_background = self._background_indices and random.random() < _BACKGROUND_SHARE
        indices = self._background_indices if is_background else self._pair_indices
        index = indices[random.integers(len(indices))]
        position = random.triangular(0, 0.5, 1, 2) * self._samples[index].mask.shape[::-1]
        return Recipe(index, position, False, cutouts[: _MOB_COUNTS[random.integers(len(_MOB_COUNTS))]])

    def report_hard_recipe(self, recipe: Recipe) -> None:
        """Draw `recipe` again soon. Rare mobs, and scenery that resembles mobs, are learned this way."""
        self._hard_recipes.append(recipe)

    def render_crop(self, recipe: Recipe, size: int) -> tuple[Pixels, Pixels, Pixels]:
        """Return a crop with its mobs, the crop without them, and the mobs' coverage from 0 to 255."""
        random, sample = self._random, self._samples[recipe.sample_index]
        is_smoothed = random.random() < _SMOOTHED_SHARE or not sample.is_pair
        zoom = np.exp(random.uniform(-0.4, 0.4)) if is_smoothed or random.random() < 0.5 else 1
        # Inference enlarges a frame that is smaller than the working resolution.
        zoom *= (self._resolution / min(sample.mask.shape)) ** random.random()
        side = min(max(1, round(size / zoom)), *sample.mask.shape)
        corner = recipe.position + side * random.uniform(-0.8, -0.2, 2)
        left, top = np.clip(corner, 0, np.subtract(sample.mask.shape[::-1], side)).astype(int)
        window = np.s_[top : top + side, left : left + side]
        transform = self._draw_color_transform(0.4 if recipe.has_own_mobs else 1)
        background = cv2.transform(sample.without_mobs[window], transform)
        if recipe.has_own_mobs:
            image, coverage = (
                cv2.transform(sample.with_mobs[window], transform),
                sample.mask[window] * np.uint8(255),
            )
        else:
            image, coverage = background.copy(), np.zeros((side, side), np.uint8)
        # Mobs are pasted before resizing, so that sharpness does not tell them from the background.
        for cutout in recipe.cutouts:
            self._paste_cutout(cutout, image, coverage, side / size)
        interpolation = cv2.INTER_LINEAR if is_smoothed else cv2.INTER_NEAREST_EXACT
        is_flipped = random.random() < 0.5
        image, background, coverage = (
            cv2.resize(cv2.flip(layer, 1) if is_flipped else layer, (size, size), interpolation=interpolation)
            for layer in (image, background, coverage)
        )
        return image, background, coverage

    def _paste_cutout(self, cutout: Cutout, image: Pixels, coverage: Pixels, scale: float) -> None:
        random = self._random
        scales = scale * np.exp(random.uniform(-0.8, 0.35) + random.uniform(-0.1, 0.1, 2))
        width, height = np.maximum(1, scales * cutout.pixels.shape[1::-1]).astype(int)
        pixels = cv2.resize(cutout.pixels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        if random.random() < 0.5:
            pixels = cv2.flip(pixels, 1)
        left, top = (len(image) * random.uniform(0.05, 0.95, 2) - (width / 2, height / 2)).astype(int)
        if random.random() < _SHADOW_SHARE:
            self._draw_shadow(
                image, coverage, (left + width // 2, top + int(0.97 * height)), min(width, height // 2)
            )
        window = np.s_[max(top, 0) : top + height, max(left, 0) : left + width]
        pixels = pixels[max(-top, 0) : len(image) - top, max(-left, 0) : len(image) - left]
        if pixels.size:
            transform = self._draw_color_transform(0.6)
            if random.random() < 0.25:  # In the shade of a tree.
                transform *= random.uniform(0.5, 0.9)
            is_opaque = np.ascontiguousarray(pixels[..., 3])
            cv2.copyTo(cv2.transform(pixels[..., :3], transform), is_opaque, image[window])
            coverage[window] |= is_opaque

    def _draw_shadow(self, image: Pixels, coverage: Pixels, center: tuple[int, int], width: int) -> None:
        """Add the round shadow that Minecraft draws under a mob."""
        radius = width * self._random.uniform(0.45, 0.8)
        axes = round(radius), round(radius * self._random.uniform(0.15, 0.45))
        shadow = cv2.ellipse(np.zeros_like(coverage), center, axes, 0, 0, 360, 255, cv2.FILLED)
        cv2.copyTo(cv2.convertScaleAbs(image, alpha=self._random.uniform(0.5, 0.75)), shadow, image)
        coverage |= shadow

    def _draw_color_transform(self, strength: float) -> Array:
        """Return a 3x4 matrix that varies brightness, saturation and hue."""
        strength *= self._random.choice((0, 0.5, 1, 2), p=(0.25, 0.3, 0.3, 0.15))
        noise = strength * self._random.standard_normal(14)
        mixing = 0.15 * noise[:9].reshape(3, 3) + 0.2 * noise[9] * np.eye(3)
        matrix = np.eye(3) + mixing - mixing.mean(axis=1, keepdims=True) + np.diag(0.08 * noise[10:13])
        return np.pad(matrix * np.exp(0.2 * noise[13]), ((0, 0), (0, 1)))


def _cut_mobs(sample_index: int, sample: Sample) -> list[Cutout]:
    _, labels, statistics, centers = cv2.connectedComponentsWithStats(sample.mask.view(np.uint8))
    cutouts = []
    for label, (left, top, width, height, area) in enumerate(statistics):
        if label and area >= _MIN_CUTOUT_PIXEL_COUNT:
            window = np.s_[top : top + height, left : left + width]
            pixels = np.dstack([sample.with_mobs[window], (labels[window] == label) * np.uint8(255)])
            cutouts.append(Cutout(sample_index, pixels, centers[label]))
    return cutouts
