"""The call of SpritesService, for any architecture."""

from playsmith.errors import InvalidInputError, check_limit
from playsmith.images import decode_image, encode_image
from playsmith.protocol import MAX_MESSAGE_BYTES
from playsmith.sprites.canvas import MAX_SPRITE_SIDE, convert_to_sprite, pad_sprite
from playsmith.v1.sprites_pb2 import GenerateImagesRequest, GenerateImagesResponse
from playsmith_server.seeds import choose_seed
from playsmith_server.tasks.sprites.model import SpriteModel
from playsmith_server.tasks.sprites.silhouettes import compute_silhouettes

MAX_IMAGE_COUNT = 1000
_DEFAULT_STRENGTH = 0.5


def generate_images(model: SpriteModel, request: GenerateImagesRequest) -> GenerateImagesResponse:
    check_limit(
        "count", request.count, min(MAX_IMAGE_COUNT, MAX_MESSAGE_BYTES // 2 // model.sprites[0].nbytes)
    )
    if not 0 <= request.strength <= 1:
        raise InvalidInputError(f"strength must be above 0 and at most 1, not {request.strength:g}.")
    source = None
    if request.HasField("source"):
        pixels = convert_to_sprite(decode_image(request.source, MAX_SPRITE_SIDE**2))
        source = pad_sprite(pixels, model.sprites.shape[1:3])
        if not compute_silhouettes(source).any():
            raise InvalidInputError("The source sprite has no pixel with an alpha of 128 or more.")
    response = GenerateImagesResponse(seed=choose_seed(request))
    sprites = model.generate_sprites(
        request.count or 1, response.seed, source, request.strength or _DEFAULT_STRENGTH
    )
    response.images.extend(map(encode_image, sprites))
    return response
