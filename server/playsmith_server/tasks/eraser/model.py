"""What every architecture does: erase the mobs of a frame, and answer a request."""

import abc
from collections.abc import Callable
from typing import TypeAlias

import cv2
import numpy as np

from playsmith.eraser.frames import MAX_FRAME_PIXELS
from playsmith.eraser.masks import Mask, decode_mask, encode_mask
from playsmith.images import Pixels, decode_image, encode_image
from playsmith.v1.eraser_pb2 import EraseMobsRequest, EraseMobsResponse
from playsmith_server.inference.batching import Arrays

ARCHITECTURE_REVISION = 1

# A network's forward pass on arrays: an exported graph when serving, and the torch module while training.
RunNetwork: TypeAlias = Callable[..., Arrays]

# Requests already run in parallel, and OpenCV's threads cost more than they save on one frame.
cv2.setNumThreads(1)


class EraserModel(abc.ABC):
    @abc.abstractmethod
    def erase_mobs(self, image: Pixels, mask: Mask | None = None) -> tuple[Pixels, Mask]:
        """Return the erased RGB `image`, and the mask outside which it is unchanged."""

    def answer_request(self, request: EraseMobsRequest) -> EraseMobsResponse:
        pixels = decode_image(request.image, MAX_FRAME_PIXELS)
        mask = decode_mask(request.mask, pixels.shape[:2]) if request.mask else None
        image, mask = self.erase_mobs(drop_alpha(pixels), mask)
        if pixels.shape[2] == 4:
            image = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
            image[..., 3] = pixels[..., 3]
        return EraseMobsResponse(image=encode_image(image), mask=encode_mask(mask))


def drop_alpha(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB) if pixels.shape[2] == 4 else np.ascontiguousarray(pixels)
