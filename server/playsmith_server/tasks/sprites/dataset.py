"""Reads uploaded sprites."""

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.images import decode_image
from playsmith.sprites.canvas import MAX_DATASET_PIXELS, MAX_SPRITE_SIDE, convert_to_sprite
from playsmith.v1.sprites_pb2 import SpriteChunk
from playsmith_server.tasks.sprites.silhouettes import compute_silhouettes
from playsmith_server.training.dataset import UploadedDataset


def read_sprites(dataset: UploadedDataset, min_count: int) -> list[Array]:
    """Return the sprites that have a silhouette, as RGBA arrays of their own sizes."""
    sprites, byte_count = [], 0
    for chunk in dataset.iterate_messages(SpriteChunk):
        for image in chunk.images:
            sprite = convert_to_sprite(decode_image(image, MAX_SPRITE_SIDE**2))
            byte_count += sprite.nbytes
            check_limit("The pixel count of the dataset", byte_count // 4, MAX_DATASET_PIXELS)
            if compute_silhouettes(sprite).any():
                sprites.append(sprite)
    if len(sprites) < min_count:
        raise InvalidInputError(
            f"The dataset has {len(sprites)} usable sprites, but needs at least {min_count}. "
            "If the input is a sprite sheet, pass --cell-size WxH."
        )
    return sprites
