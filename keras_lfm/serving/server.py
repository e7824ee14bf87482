"""Runs the application until it is told to stop."""

import re
import signal
import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from keras_lfm.checks import check_integer
from keras_lfm.errors import SettingsError
from keras_lfm.messages import logger
from keras_lfm.serving.app import create_app
from keras_lfm.serving.limits import SHUTDOWN_SECONDS
from keras_lfm.serving.loading import find_version, load_servable


def serve(
    path: Path, *, host: str, port: int, name: str, batch_size: int, precision: str = "exact"
) -> None:
    check_integer("--batch-size", batch_size)
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise SettingsError(
            "--name must be letters, digits and _, with - or . only after the first. "
            f"Received: {name!r}"
        )
    folder, version = find_version(path)
    # The port comes first: loading takes seconds, and a port in use should not have to wait.
    with listen(host, port) as listener:
        servable = load_servable(folder, precision)
        app = create_app(servable, name=name, version=version, batch_size=batch_size)
        server = create_server(app)
        # uvicorn passes the signal on once it has finished, which would make a clean exit fail.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        logger.info("Serving %s as %s, version %d, at %s", folder, name, version, url_of(listener))
        server.run([listener])


def create_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        ws="none",
        access_log=False,
        log_level="warning",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65_535:
        raise SettingsError(f"--port must be from 0 to 65535. Received: {port}")
    if not host:  # an unset shell variable must not open the server to the network
        raise SettingsError("--host is empty. Give an address, or leave the flag out.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        raise SettingsError(
            f"Cannot listen on {host!r}, port {port}: {error}. Choose another --port or --host."
        ) from error
    # asyncio does not set this on a socket made here, and each answer would wait for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
