"""A running mission, through the malmoenv client, with the timeouts that the client lacks."""

import contextlib
import io
import json
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.images import Pixels
from playsmith_malmo.mission import AGENT_NAME, SETUP_COMMANDS, Pose

with contextlib.redirect_stderr(io.StringIO()):  # gym prints a deprecation notice.
    import malmoenv
    import malmoenv.comms
    import malmoenv.version

# Otherwise a failed start is retried for 200 seconds.
malmoenv.comms.retry_count = 1

# Starting a mission generates a world, and so may take this many timeouts.
_START_TIMEOUT_FACTOR = 6
_MAX_RECONNECT_COUNT = 3


class GameError(PlaysmithError):
    """Minecraft cannot be reached, has stopped answering, or gives nothing usable."""


class MissionRestartedError(GameError):
    """The connection was lost, and a new mission is now running in place of the old one."""


@dataclass(frozen=True)
class GameSettings:
    host: str = "127.0.0.1"
    port: int = 9000
    # How long to wait for one frame.
    timeout_seconds: float = 30


@dataclass(frozen=True)
class Observation:
    # RGB, top row first.
    frame: Pixels
    info: dict[str, Any]

    @property
    def pose(self) -> Pose:
        return Pose(*(self.info[key] for key in ("XPos", "YPos", "ZPos", "Yaw", "Pitch")))

    def count_mobs(self) -> int:
        return sum(
            "life" in entity and entity["name"] != AGENT_NAME for entity in self.info.get("entities", ())
        )


class _DeadlineSocket:
    """Bounds a whole call of the client, which repeats its request for as long as the answers are empty."""

    def __init__(self, connection: socket.socket) -> None:
        self.deadline = 0.0
        self.sendall, self.close = connection.sendall, connection.close
        self._connection = connection

    def recv(self, size: int) -> bytes:
        if (seconds := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._connection.settimeout(seconds)
        if not (data := self._connection.recv(size)):
            raise ConnectionResetError("the game closed the connection")
        return data


class Game:
    def __init__(self, mission_xml: str, settings: GameSettings) -> None:
        self._mission_xml = mission_xml
        self._settings = settings
        self._address = f"{settings.host}:{settings.port}"
        self._failure_count = 0
        self._start_mission()

    def fetch_observation(self, *commands: str) -> Observation:
        """Return the newest frame, then queue `commands`, whose effects appear in a later frame.

        After a lost connection it starts a new mission and raises MissionRestartedError.
        """
        try:
            with self._limit_time(self._settings.timeout_seconds):
                observation = self._step_mission(commands)
                while "XPos" not in observation.info:
                    observation = self._step_mission(())
                return observation
        except ConnectionError as error:
            self.close()
            self._failure_count += 1
            if self._failure_count > _MAX_RECONNECT_COUNT:
                raise GameError(f"Minecraft at {self._address} keeps disconnecting ({error}).") from None
        self._start_mission()
        raise MissionRestartedError

    def reset_failure_count(self) -> None:
        """Record progress, after which earlier disconnects no longer count towards giving up."""
        self._failure_count = 0

    def close(self) -> None:
        """Drop the connection, which ends the mission. The client's own `close` can block for ever."""
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def _start_mission(self) -> None:
        settings = self._settings
        self._environment = malmoenv.make()
        self._environment.init(
            self._mission_xml, settings.port, action_space=malmoenv.StringActionSpace(), reshape=True
        )
        try:
            connection = socket.create_connection((settings.host, settings.port), settings.timeout_seconds)
        except OSError as error:
            raise GameError(
                f"Cannot connect to Minecraft at {self._address} ({error}). Start it with "
                f"`launchClient.sh -port {settings.port} -env`."
            ) from None
        # The client writes each length and its payload separately, which would wait for a delayed ACK.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = self._environment.client_socket = _DeadlineSocket(connection)
        try:
            with self._limit_time(_START_TIMEOUT_FACTOR * settings.timeout_seconds):
                malmoenv.comms.send_message(
                    self._socket, f"<MalmoEnv{malmoenv.version.malmo_version}/>".encode()
                )
                self._environment.reset()
                self._step_mission(SETUP_COMMANDS)
        except (ConnectionError, malmoenv.core.MissionInitException) as error:
            self.close()
            raise GameError(
                f"Minecraft at {self._address} did not start the mission ({error}). It must be Malmo "
                f"{malmoenv.version.malmo_version}, started with `-env`."
            ) from None

    def _step_mission(self, commands: tuple[str, ...]) -> Observation:
        frame, _, is_done, info = self._environment.step("\n".join(commands))
        if is_done:
            raise ConnectionAbortedError("the mission ended")
        return Observation(np.ascontiguousarray(frame[::-1]), json.loads(info or "{}"))

    @contextlib.contextmanager
    def _limit_time(self, seconds: float) -> Iterator[None]:
        self._socket.deadline = time.monotonic() + seconds
        try:
            yield
        except TimeoutError:
            self.close()
            raise GameError(
                f"Minecraft at {self._address} sent no frame for {seconds:g} s. Check that it is running and "
                "not paused, or raise --timeout."
            ) from None
