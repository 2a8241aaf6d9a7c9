"""What training and serving must agree on."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import PIL.Image

from playsmith.images import Pixels, decode_image
from playsmith.placement.frame import MAX_FRAME_PIXELS
from playsmith.v1.common_pb2 import Image
from playsmith_server.storage.model_format import StoredModel

ARCHITECTURE_REVISION = 1
# Action i + 1 places asset i.
NO_ACTION = 0
# How many of an agent's last placements the head reads.
ASSET_HISTORY_LENGTH = 16


@dataclass(frozen=True)
class Architecture:
    # Width and height.
    input_size: tuple[int, int]
    window_length: int
    embedding_size: int
    # Whether frames pass through frozen VGG16 layers before the encoder.
    has_backbone: bool


ARCHITECTURES = {
    "cnn-gru": Architecture((64, 48), window_length=8, embedding_size=32, has_backbone=False),
    "vgg16-rnn": Architecture((224, 224), window_length=15, embedding_size=256, has_backbone=True),
}


@dataclass(frozen=True)
class ActionConfig:
    assets: list[str]
    categories: list[str]
    # The width and height to capture at, in the recording's aspect ratio.
    frame_size: list[int]
    # The mean time between recorded frames, in seconds.
    interval: float
    # The designer hardly ever placed closer than this to another object, in metres.
    min_spacing: float
    # By asset: examples of its yaw, scale and height offset.
    poses: list[list[list[float]]]

    @classmethod
    def load(cls, stored_model: StoredModel) -> Self:
        stored_model.check_revision(ARCHITECTURE_REVISION)
        return cls(**stored_model.config["actions"])


def prepare_image(message: Image, size: tuple[int, int]) -> Pixels:
    """Return contiguous RGB pixels, stretched to `size`."""
    pixels = decode_image(message, MAX_FRAME_PIXELS)
    # OpenCV is many times faster on contiguous rows, so they are reversed after shrinking.
    if is_reversed := message.bottom_row_first:
        pixels = pixels[::-1]
    if pixels.shape[1] < size[0]:
        pixels = np.asarray(PIL.Image.fromarray(pixels[..., :3]).resize(size, PIL.Image.Resampling.BICUBIC))
    else:
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    if pixels.shape[2] == 4:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    return cv2.flip(pixels, 0) if is_reversed else pixels
