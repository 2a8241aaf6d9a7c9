"""`playsmith playground`."""

from __future__ import annotations

import contextlib
import errno
import os
from typing import TYPE_CHECKING, Annotated

import typer

from playsmith_cli import options

if TYPE_CHECKING:
    import socket

_HOST, _DEFAULT_PORT = "127.0.0.1", 50180


def run_playground(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"Default: {_DEFAULT_PORT}, or a free port if that is in use."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Try the models in a browser, until Ctrl-C. Only this machine can reach the page."""
    import tempfile
    import webbrowser

    with tempfile.TemporaryDirectory(prefix="playsmith-playground-") as directory:
        # Gradio reads these when it is imported. It serves only the files in GRADIO_TEMP_DIR.
        for name in [name for name in os.environ if name.startswith("GRADIO_")]:
            del os.environ[name]
        os.environ.update(GRADIO_TEMP_DIR=directory, GRADIO_ANALYTICS_ENABLED="False")
        from playsmith_cli.playground import page
        from playsmith_cli.playground.login import Login

        with _create_listener(port) as listener, options.connect_client(connection_file) as client:
            client.get_server_info()  # A connection error belongs in the terminal.
            login = Login(page.create_app(client), *listener.getsockname())
            print(f"Open {login.create_link()}", flush=True)
            if browser:
                # Other users of this machine can read the browser's command line.
                webbrowser.open(login.create_link(single_use=True))
            with contextlib.suppress(KeyboardInterrupt):
                page.serve_app(login, listener)


def _create_listener(port: int | None) -> socket.socket:
    import socket

    try:
        return socket.create_server((_HOST, _DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is not None or error.errno != errno.EADDRINUSE:
            raise
    return socket.create_server((_HOST, 0))
