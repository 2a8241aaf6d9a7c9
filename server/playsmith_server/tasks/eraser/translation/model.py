"""Erases by passing the whole frame through a generator."""

import numpy as np

from playsmith.eraser.masks import Mask
from playsmith.images import Pixels
from playsmith_server.tasks.eraser.model import EraserModel, RunNetwork
from playsmith_server.tasks.eraser.resampling import resize_image


class TranslationModel(EraserModel):
    def __init__(self, run_generator: RunNetwork, resolution: int) -> None:
        self._run_generator = run_generator
        self._shape = (resolution, resolution)

    def erase_mobs(self, image: Pixels, mask: Mask | None = None) -> tuple[Pixels, Mask]:
        (outputs,) = self._run_generator(resize_image(image, self._shape)[None])
        output = resize_image(np.ascontiguousarray(outputs[0]), image.shape)
        if mask is None:
            return output, np.ones(image.shape[:2], bool)
        return np.where(mask[..., None], output, image), mask
