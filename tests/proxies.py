"""A TCP proxy on loopback that loses connections on demand."""

import contextlib
import dataclasses
import socket
import threading

from playsmith.connection import read_connection_file


class UnreliableProxy:
    def __init__(self, server, directory):
        self._server_port = server.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.uploaded_bytes = 0
        # Connections are dropped once, when `uploaded_bytes` passes this.
        self.drop_at_bytes = None
        self.discards_responses = False
        self.connection_file = write_redirected_connection(server, self._listener.getsockname()[1], directory)
        self._accept_thread = threading.Thread(target=self._accept_connections, daemon=True)
        self._accept_thread.start()

    def drop_connections(self):
        sockets, self._sockets = self._sockets, []
        for item in sockets:
            with contextlib.suppress(OSError):
                item.shutdown(socket.SHUT_RDWR)
        self.discards_responses = False

    def close(self):
        # The listener stops first, or a client could reconnect while its connection is being dropped.
        with self._listener, contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._accept_thread.join()
        self.drop_connections()

    def _accept_connections(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._server_port))
                for arguments in ((client, server, True), (server, client, False)):
                    arguments[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.append(arguments[0])
                    threading.Thread(target=self._forward_bytes, args=arguments, daemon=True).start()

    def _forward_bytes(self, source, destination, is_upload):
        with source, contextlib.suppress(OSError):
            while data := source.recv(2**16):
                if is_upload:
                    self.uploaded_bytes += len(data)
                    if self.drop_at_bytes and self.uploaded_bytes > self.drop_at_bytes:
                        self.drop_at_bytes = None
                        self.drop_connections()
                if is_upload or not self.discards_responses:
                    destination.sendall(data)
            destination.shutdown(socket.SHUT_RDWR)


def write_redirected_connection(server, port, directory):
    """Write a connection file for `server` that names a proxy's port."""
    connection = dataclasses.replace(
        read_connection_file(server.connection_file), address=f"127.0.0.1:{port}"
    )
    path = directory / "proxy-connection.json"
    path.write_text(connection.serialize())
    return path
