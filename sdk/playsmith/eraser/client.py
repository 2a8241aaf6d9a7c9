"""The client for the eraser task."""

from dataclasses import dataclass
from typing import TypeVar

import PIL.Image

from playsmith.channel import Channel
from playsmith.eraser.frames import MAX_FRAME_PIXELS
from playsmith.eraser.masks import Mask, MaskLike, convert_to_mask, decode_mask, encode_mask
from playsmith.errors import check_limit
from playsmith.images import ImageLike, Pixels, convert_to_pixels, decode_image, encode_image
from playsmith.task_client import TaskClient
from playsmith.v1 import eraser_pb2, eraser_pb2_grpc

ImageType = TypeVar("ImageType", Pixels, PIL.Image.Image)


@dataclass(frozen=True)
class Erasure:
    # Of shape (height, width, 3), or 4 with the input's alpha.
    image: Pixels
    # Of shape (height, width). Where it is false, `image` equals the input.
    mask: Mask


class EraserClient(TaskClient):
    task = "eraser"

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self._stub = eraser_pb2_grpc.EraserServiceStub(channel.grpc_channel)

    def erase_mobs(self, model: str, image: ImageType, *, mask: MaskLike | None = None) -> ImageType:
        """Return `image` without its mobs, as an array for an array and as a PIL image for a PIL image.

        `mask` selects the pixels to replace, instead of those that the model detects.
        """
        pixels = self.compute_erasure(model, image, mask=mask).image
        return PIL.Image.fromarray(pixels) if isinstance(image, PIL.Image.Image) else pixels

    def compute_erasure(self, model: str, image: ImageLike, *, mask: MaskLike | None = None) -> Erasure:
        """`erase_mobs` that also returns the mask of the pixels that it replaced."""
        pixels = convert_to_pixels(image)
        shape = pixels.shape[:2]
        check_limit("The pixel count of the image", shape[0] * shape[1], MAX_FRAME_PIXELS)
        request = eraser_pb2.EraseMobsRequest(model=model, image=encode_image(pixels))
        if mask is not None:
            request.mask = encode_mask(convert_to_mask(mask, shape))
        response = self._channel.call(self._stub.EraseMobs, request)
        return Erasure(decode_image(response.image).copy(), decode_mask(response.mask, shape))
