"""Starting the server, and running it until it is told to stop."""

import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from keras_lfm.errors import SettingsError
from keras_lfm.messages import logger
from keras_lfm.serving.app import create_app, create_model_app
from keras_lfm.serving.connections import BoundedServer
from keras_lfm.serving.servable import Servable, find_version, load_servable
from keras_lfm.serving.settings import ServerSettings
from keras_lfm.serving.worker import Worker


def serve(path: Path, settings: ServerSettings) -> None:
    """Serve the model at `path` until SIGTERM or Ctrl+C."""
    folder, version = find_version(path)
    # The port comes first: loading takes seconds, and a port in use should not have to wait.
    with (
        listen(settings.host, settings.port) as listener,
        warm_server(load_servable(folder, settings.precision), settings, version) as server,
    ):
        # uvicorn passes the signal on once it has finished, which would make a clean exit fail.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        url = url_of(listener)
        logger.info("Serving %s as %s, version %d, at %s", folder, settings.name, version, url)
        server.run([listener])


@contextmanager
def warm_server(
    servable: Servable, settings: ServerSettings, version: int
) -> Iterator[BoundedServer]:
    """Yield a server that is ready to run, once both of its processes have warmed up."""
    with ExitStack() as stack:
        worker = None
        if not settings.single_process:
            worker = Worker(partial(create_model_app, servable, settings, version))
            stack.enter_context(closing(worker))
        app = create_app(servable, settings, version, worker)
        if worker:
            worker.ready.result()
        yield BoundedServer(app)


def listen(host: str, port: int) -> socket.socket:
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
