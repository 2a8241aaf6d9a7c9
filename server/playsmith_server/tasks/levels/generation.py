"""The calls of LevelsService, for any architecture."""

from typing import TYPE_CHECKING, cast

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.levels.grid import check_size
from playsmith.v1 import levels_pb2
from playsmith_server.seeds import choose_seed
from playsmith_server.tasks.levels.constraints import Rules
from playsmith_server.tasks.levels.corpus import create_grid_message
from playsmith_server.tasks.levels.draft import UNSET, Draft
from playsmith_server.tasks.levels.model import LevelModel
from playsmith_server.tasks.levels.novelty import MIN_CHANGED_SHARE, is_copy

if TYPE_CHECKING:
    from playsmith_server.tasks.levels.vae import VaeModel

MAX_GRID_COUNT = 1000
# Over all grids and layers, so that a response fits in a message.
MAX_RESPONSE_CELL_COUNT = 16 * 2**20
MAX_TEMPERATURE = 10
# A request that cannot be satisfied costs about as much as this many cells.
_MAX_ATTEMPTED_CELL_COUNT = 40_000
_MIN_ATTEMPT_COUNT = 3
_MAX_ATTEMPT_COUNT = 200


def solve_draft(
    model: LevelModel,
    draft: Draft,
    constraints: levels_pb2.Constraints,
    temperature: float,
    random: np.random.Generator,
    must_be_new: bool = False,
) -> Array:
    """Fill `draft` so that it satisfies `constraints`, or raise an error that names the one that failed."""
    rules = Rules.from_message(constraints, draft, model.corpus)
    attempt_count = min(
        max(_MAX_ATTEMPTED_CELL_COUNT // draft.tiles.size, _MIN_ATTEMPT_COUNT), _MAX_ATTEMPT_COUNT
    )
    failure_count = 0
    for attempt in range(attempt_count):
        # Repeating a greedy attempt would repeat its failure.
        tiles = model.fill_draft(draft, rules, temperature or min(attempt / 4, 1), random)
        if violation := rules.describe_violation(tiles):
            failure_count += 1
        elif must_be_new and (tiles == model.corpus.background).all():
            violation = "every cell holds the background tile"
        elif must_be_new and is_copy(tiles, model.corpus):
            violation = f"under {MIN_CHANGED_SHARE:.0%} of the tiles differ from a training level"
        else:
            return tiles
        if failure_count == model.max_failure_count:
            break
    raise InvalidInputError(f"No valid level was found in {attempt + 1} attempts. In the last, {violation}.")


def generate_grids(
    model: LevelModel, request: levels_pb2.GenerateGridsRequest
) -> levels_pb2.GenerateGridsResponse:
    default_height, default_width = model.fixed_shape or model.corpus.median_shape
    height, width, count = (
        request.height or default_height,
        request.width or default_width,
        request.count or 1,
    )
    check_size(width, height, "the requested size")
    _check_response_size(model, count, height * width)
    draft = Draft.create_empty(model.corpus, (height, width))
    response = levels_pb2.GenerateGridsResponse(seed=choose_seed(request))
    for index in range(count):
        random = np.random.default_rng([response.seed, index])
        tiles = solve_draft(model, draft, request.constraints, _select_temperature(request), random, True)
        response.grids.append(_create_message(model, tiles))
    return response


def complete_grid(
    model: LevelModel, request: levels_pb2.CompleteGridRequest
) -> levels_pb2.CompleteGridResponse:
    draft = Draft.from_message(model.corpus, request.grid)
    if not (draft.tiles == UNSET).any():
        raise InvalidInputError(f"{request.grid.source or 'The grid'} has no masked cell to complete.")
    seed = choose_seed(request)
    temperature = 0 if request.greedy else _select_temperature(request)
    tiles = solve_draft(model, draft, request.constraints, temperature, np.random.default_rng(seed))
    grid = create_grid_message(tiles, draft.stacks, model.corpus.layer_names)
    return levels_pb2.CompleteGridResponse(grid=grid, seed=seed)


def encode_grid(model: LevelModel, request: levels_pb2.EncodeGridRequest) -> levels_pb2.EncodeGridResponse:
    latent = _require_vae(model).encode_draft(Draft.from_message(model.corpus, request.grid))
    return levels_pb2.EncodeGridResponse(latent=latent.tolist())


def decode_latent(
    model: LevelModel, request: levels_pb2.DecodeLatentRequest
) -> levels_pb2.DecodeLatentResponse:
    logits = _require_vae(model).decode_latent(np.array(request.latent))
    return levels_pb2.DecodeLatentResponse(grid=_create_message(model, logits.argmax(axis=-1)))


def interpolate_grids(
    model: LevelModel, request: levels_pb2.InterpolateGridsRequest
) -> levels_pb2.InterpolateGridsResponse:
    vae = _require_vae(model)
    if request.count < 2:
        raise InvalidInputError(f"count must be at least 2, not {request.count}.")
    _check_response_size(model, request.count, request.first.width * request.first.height)
    first, last = (
        vae.encode_draft(Draft.from_message(vae.corpus, end)) for end in (request.first, request.last)
    )
    return levels_pb2.InterpolateGridsResponse(
        grids=(
            _create_message(model, vae.decode_latent(latent).argmax(axis=-1))
            for latent in np.linspace(first, last, request.count)
        )
    )


def get_template(model: LevelModel, request: levels_pb2.GetTemplateRequest) -> levels_pb2.GetTemplateResponse:
    tiles = sorted({str(tile) for stack in model.corpus.stacks for tile in stack})
    return levels_pb2.GetTemplateResponse(template=model.corpus.template, tiles=tiles)


def _create_message(model: LevelModel, tiles: Array) -> levels_pb2.Grid:
    return create_grid_message(tiles, model.corpus.stacks, model.corpus.layer_names)


def _check_response_size(model: LevelModel, count: int, cell_count: int) -> None:
    check_limit("count", count, MAX_GRID_COUNT)
    total_count = count * cell_count * len(model.corpus.layer_names)
    check_limit("The cell count over all grids and layers", total_count, MAX_RESPONSE_CELL_COUNT)


def _select_temperature(request: levels_pb2.GenerateGridsRequest | levels_pb2.CompleteGridRequest) -> float:
    if not 0 <= request.temperature <= MAX_TEMPERATURE:
        raise InvalidInputError(
            f"temperature must be between 0 and {MAX_TEMPERATURE}, not {request.temperature}."
        )
    return request.temperature or 1.0


def _require_vae(model: LevelModel) -> "VaeModel":
    if not hasattr(model, "decode_latent"):
        raise InvalidInputError("This model has no latent space. Train one with --arch vae.")
    return cast("VaeModel", model)
