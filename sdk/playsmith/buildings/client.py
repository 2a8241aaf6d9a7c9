"""The client for the buildings task."""

from collections.abc import Iterable
from typing import NamedTuple

from playsmith.buildings.building_types import get_building_type
from playsmith.buildings.maps import compute_map_hash
from playsmith.channel import Channel
from playsmith.errors import InvalidInputError
from playsmith.task_client import TaskClient, check_count
from playsmith.v1 import buildings_pb2, buildings_pb2_grpc
from playsmith.v1.buildings_pb2 import GameState, Tile, TileRectangle


class BuildTile(NamedTuple):
    """The top-left tile of a footprint."""

    x: int
    y: int
    probability: float


class BuildTiles(list[BuildTile]):
    """Legal tiles, the most probable first."""

    # Why the list is empty.
    reason = ""


class BuildingsClient(TaskClient):
    task = "buildings"

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self._stub = buildings_pb2_grpc.BuildingsServiceStub(channel.grpc_channel)

    def predict_build_tiles(
        self,
        model: str,
        state: GameState,
        building_type: int | str,
        *,
        count: int = 5,
        reserved_tiles: Iterable[tuple[int, ...]] = (),
        area_tile: tuple[int, int] | None = None,
        allow_wall: bool = False,
        ignore_addons: bool = False,
    ) -> BuildTiles:
        """Rank the legal tiles for a building, given as a unit id or a name.

        Each of `reserved_tiles` is (x, y) or (x, y, width, height). `area_tile` restricts the result to the
        area that contains it. `allow_wall` allows tiles that block a mineral line or trap units, and
        `ignore_addons` tiles that leave no room for an add-on. The map is uploaded only when the server lacks
        it.
        """
        request = buildings_pb2.PredictBuildTilesRequest(
            model=model,
            state=state,
            unit_id=get_building_type(building_type).unit_id,
            count=check_count("count", count),
            reserved_tiles=map(_create_rectangle, reserved_tiles),
            area_tile=None if area_tile is None else Tile(x=area_tile[0], y=area_tile[1]),
            rules=buildings_pb2.PlacementRules(allow_wall=allow_wall, ignore_addons=ignore_addons),
        )
        if state.HasField("map"):
            request.state.ClearField("map")
            request.state.map_hash = compute_map_hash(state.map)
        response = self._channel.call(self._stub.PredictBuildTiles, request)
        if response.needs_map:
            if not state.HasField("map"):
                raise InvalidInputError("The server does not hold state.map_hash. Set state.map.")
            request.state.map.CopyFrom(state.map)
            response = self._channel.call(self._stub.PredictBuildTiles, request)
        tiles = BuildTiles(BuildTile(tile.x, tile.y, tile.probability) for tile in response.tiles)
        tiles.reason = response.reason
        return tiles


def _create_rectangle(values: tuple[int, ...]) -> TileRectangle:
    if len(values) not in (2, 4):
        raise InvalidInputError(f"A reserved tile must be (x, y) or (x, y, width, height), not {values}.")
    x, y, width, height = (*values, 1, 1)[:4]
    return TileRectangle(x=x, y=y, width=width, height=height)
