"""The client for the levels task."""

from collections.abc import Iterable
from dataclasses import replace

from playsmith.channel import Channel
from playsmith.errors import InvalidInputError
from playsmith.levels.constraints import ConstraintsLike, read_constraints
from playsmith.levels.grid import Grid, check_size
from playsmith.levels.level_files import LevelFile, parse_template
from playsmith.task_client import TaskClient, check_count, check_seed
from playsmith.v1 import levels_pb2, levels_pb2_grpc


class LevelsClient(TaskClient):
    task = "levels"

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self._stub = levels_pb2_grpc.LevelsServiceStub(channel.grpc_channel)

    def generate_grids(
        self,
        model: str,
        count: int = 1,
        *,
        size: tuple[int, int] | None = None,
        constraints: ConstraintsLike | None = None,
        temperature: float = 1.0,
        seed: int | None = None,
    ) -> list[Grid]:
        """Generate new levels of `size`, as (width, height). Each one's `seed` is the seed that was used."""
        if size:
            check_size(*size, "size")
        width, height = size or (0, 0)
        request = levels_pb2.GenerateGridsRequest(
            model=model,
            count=check_count("count", count),
            width=width,
            height=height,
            constraints=read_constraints(constraints or {}),
            temperature=_check_temperature(temperature),
            seed=None if seed is None else check_seed(seed),
        )
        response = self._channel.call(self._stub.GenerateGrids, request)
        return [replace(Grid.from_message(grid), seed=response.seed) for grid in response.grids]

    def complete_grid(
        self,
        model: str,
        grid: Grid,
        *,
        greedy: bool = False,
        constraints: ConstraintsLike | None = None,
        temperature: float = 1.0,
        seed: int | None = None,
    ) -> Grid:
        """Fill the masked cells of `grid`: with the likeliest tiles if `greedy`, or else by sampling."""
        request = levels_pb2.CompleteGridRequest(
            model=model,
            grid=grid.to_message(),
            greedy=greedy,
            constraints=read_constraints(constraints or {}),
            temperature=_check_temperature(temperature),
            seed=None if seed is None else check_seed(seed),
        )
        response = self._channel.call(self._stub.CompleteGrid, request)
        return replace(Grid.from_message(response.grid), seed=response.seed)

    def encode_grid(self, model: str, grid: Grid) -> list[float]:
        """Return a level's position in the latent space of a `vae` model."""
        request = levels_pb2.EncodeGridRequest(model=model, grid=grid.to_message())
        return list(self._channel.call(self._stub.EncodeGrid, request).latent)

    def decode_latent(self, model: str, latent: Iterable[float]) -> Grid:
        request = levels_pb2.DecodeLatentRequest(model=model, latent=map(float, latent))
        return Grid.from_message(self._channel.call(self._stub.DecodeLatent, request).grid)

    def interpolate_grids(self, model: str, first: Grid, last: Grid, count: int = 5) -> list[Grid]:
        """Decode `count` evenly spaced points of a `vae` model's latent space, both ends included."""
        request = levels_pb2.InterpolateGridsRequest(
            model=model, first=first.to_message(), last=last.to_message(), count=check_count("count", count)
        )
        return list(map(Grid.from_message, self._channel.call(self._stub.InterpolateGrids, request).grids))

    def get_template(self, model: str) -> LevelFile:
        """Return an empty level in the training levels' format, whose `write_grid` saves results."""
        request = levels_pb2.GetTemplateRequest(model=model)
        return parse_template(self._channel.call(self._stub.GetTemplate, request).template)

    def list_tiles(self, model: str) -> list[str]:
        request = levels_pb2.GetTemplateRequest(model=model)
        return list(self._channel.call(self._stub.GetTemplate, request).tiles)


def _check_temperature(temperature: float) -> float:
    if not temperature > 0:
        raise InvalidInputError(f"temperature must be above 0, not {temperature}.")
    return temperature
