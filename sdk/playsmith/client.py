"""The entry point of the SDK."""

from __future__ import annotations

from functools import cached_property
from typing import Self

import playsmith
from playsmith.channel import DEFAULT_RECONNECT_SECONDS, Channel
from playsmith.connection import find_connection
from playsmith.errors import ServerUnavailableError
from playsmith.files import PathLike
from playsmith.jobs import JobsClient
from playsmith.models import ModelsClient
from playsmith.private_server import PrivateServer
from playsmith.v1 import common_pb2, common_pb2_grpc


class Client:
    """A synchronous, thread-safe client for one server.

    It uses `connection_file`, else `PLAYSMITH_CONNECTION_FILE`, else the local `playsmith serve`. If there
    is none of these and `start_server` is set, it starts a private server that ends when the client closes.
    After a lost connection, calls and streams retry for `reconnect_seconds` before they fail.
    """

    def __init__(
        self,
        connection_file: PathLike | None = None,
        *,
        start_server: bool = False,
        reconnect_seconds: float = DEFAULT_RECONNECT_SECONDS,
    ) -> None:
        self._private_server = None
        connection = find_connection(connection_file)
        if connection is None:
            if not start_server:
                raise ServerUnavailableError(
                    "No local server is running. Run `playsmith serve`, pass a connection file, "
                    "or use Client(start_server=True)."
                )
            self._private_server = PrivateServer()
            connection = self._private_server.connection
            reconnect_seconds = 0  # Nothing restarts a private server.
        self._channel = Channel(connection, reconnect_seconds)
        self.models = ModelsClient(self._channel)
        self.jobs = JobsClient(self._channel)

    @cached_property
    def placement(self) -> playsmith.placement.PlacementClient:
        return playsmith.placement.PlacementClient(self._channel)

    @cached_property
    def buildings(self) -> playsmith.buildings.BuildingsClient:
        return playsmith.buildings.BuildingsClient(self._channel)

    @cached_property
    def eraser(self) -> playsmith.eraser.EraserClient:
        return playsmith.eraser.EraserClient(self._channel)

    @cached_property
    def levels(self) -> playsmith.levels.LevelsClient:
        return playsmith.levels.LevelsClient(self._channel)

    @cached_property
    def sprites(self) -> playsmith.sprites.SpritesClient:
        return playsmith.sprites.SpritesClient(self._channel)

    @cached_property
    def cards(self) -> playsmith.cards.CardsClient:
        return playsmith.cards.CardsClient(self._channel)

    def get_server_info(self) -> common_pb2.ServerInfo:
        stub = common_pb2_grpc.ServerServiceStub(self._channel.grpc_channel)
        return self._channel.call(stub.GetServerInfo, common_pb2.GetServerInfoRequest())

    def close(self) -> None:
        self._channel.close()
        if self._private_server:
            self._private_server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()
