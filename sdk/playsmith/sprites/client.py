"""The client for the sprites task."""

import PIL.Image

from playsmith.channel import Channel
from playsmith.errors import InvalidInputError
from playsmith.images import ImageLike, decode_image, encode_image
from playsmith.sprites.canvas import convert_to_sprite
from playsmith.sprites.dataset import remove_key_color
from playsmith.task_client import TaskClient, check_count, check_seed
from playsmith.v1 import sprites_pb2, sprites_pb2_grpc


class SpritesClient(TaskClient):
    task = "sprites"

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self._stub = sprites_pb2_grpc.SpritesServiceStub(channel.grpc_channel)

    def generate_images(
        self,
        model: str,
        count: int = 1,
        *,
        source: ImageLike | None = None,
        strength: float = 0.5,
        seed: int | None = None,
    ) -> list[PIL.Image.Image]:
        """Generate RGBA sprites, or variations of `source`. `image.info["seed"]` holds the seed."""
        if not strength > 0:
            raise InvalidInputError(f"strength must be positive, not {strength}.")
        request = sprites_pb2.GenerateImagesRequest(
            model=model,
            count=check_count("count", count),
            strength=strength,
            seed=None if seed is None else check_seed(seed),
        )
        if source is not None:
            pixels = convert_to_sprite(source)
            remove_key_color(pixels)
            request.source.CopyFrom(encode_image(pixels))
        response = self._channel.call(self._stub.GenerateImages, request)
        images = [PIL.Image.fromarray(decode_image(image).copy()) for image in response.images]
        for image in images:
            image.info["seed"] = response.seed
        return images
