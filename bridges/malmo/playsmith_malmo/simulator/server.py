"""The server side of the MalmoEnv protocol, for one agent."""

import contextlib
import json
import re
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator

from lxml import etree

from playsmith_malmo.simulator.world import World

_GREETING = b"<MalmoEnv0.37.0/>"


@contextlib.contextmanager
def run_simulator(create_world: Callable[[etree._Element], World] = World) -> Iterator[int]:
    """Listen on loopback and yield the port. `create_world` receives each mission's MissionInit element."""

    class Handler(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):
                if self.read_message() == _GREETING:
                    self.run_mission()

        def run_mission(self) -> None:
            world = create_world(etree.fromstring(self.read_message()))
            self.read_message()  # The token.
            self.write_messages(struct.pack("!I", 1), b"")
            while True:
                request = self.read_message().decode()
                if request == "<Peek/>":
                    self.write_messages(world.capture_frame(), b"\0")
                elif match := re.fullmatch(r"<Step0>(.*)</Step0 >", request, re.DOTALL):
                    self.read_message()  # The turn key.
                    # As in the game, the frame precedes the commands, and an empty frame drops them.
                    frame, info = world.capture_frame(), json.dumps(world.observe_state())
                    self.write_messages(frame, struct.pack("!dbb", 0, 0, bool(frame)), info.encode(), b"")
                    world.advance_tick(match[1].splitlines() if frame else [])
                else:
                    return

        def read_message(self) -> bytes:
            if len(header := self.rfile.read(4)) < 4:
                raise ConnectionResetError
            return self.rfile.read(int.from_bytes(header))

        def write_messages(self, *payloads: bytes) -> None:
            self.wfile.write(b"".join(len(payload).to_bytes(4) + payload for payload in payloads))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
