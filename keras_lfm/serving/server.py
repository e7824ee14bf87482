"""Running the server until it is told to stop, with stalled clients kept from using it up.

uvicorn sets no time limit on a request's upload, and its own limit on connections refuses
newcomers while the stalled ones stay.
"""

import asyncio
import json
import os
import signal
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path

import h11
import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from keras_lfm.classifier import ModelLike
from keras_lfm.common.messages import logger
from keras_lfm.errors import SettingsError
from keras_lfm.serving import settings as limits
from keras_lfm.serving.app import create_app, create_model_app
from keras_lfm.serving.monitoring import Metrics
from keras_lfm.serving.servable import Servable, find_version, load_servable
from keras_lfm.serving.settings import ServerSettings
from keras_lfm.serving.worker import Worker

# asyncio accepts this many at a time, and a closed connection frees its file four rounds later.
_ACCEPTED_AT_ONCE = 8
_SPARE_FILES = 64


def serve(model: ModelLike, settings: ServerSettings) -> None:
    """Serve a classifier, its folder or an export, until SIGTERM or Ctrl+C."""
    version = 1
    if isinstance(model, str | os.PathLike):
        model, version = find_version(Path(model).expanduser())
    # The port comes first: loading takes seconds, and a port in use should not have to wait.
    with (
        listen(settings.host, settings.port) as listener,
        warm_server(load_servable(model, settings.precision), settings, version) as server,
    ):
        # uvicorn passes the signal on once it has finished, which would make a clean exit fail.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        url = url_of(listener)
        logger.info("Serving %s as %s, version %d, at %s", model, settings.name, version, url)
        server.run([listener])


@contextmanager
def warm_server(
    servable: Servable, settings: ServerSettings, version: int
) -> Iterator[uvicorn.Server]:
    """Yield a server that is ready to run, once both of its processes have warmed up."""
    with ExitStack() as stack:
        worker = None
        if not settings.single_process:
            worker = Worker(partial(create_model_app, servable, settings, version))
            stack.enter_context(closing(worker))
        app = create_app(servable, settings, version, worker)
        if worker:
            worker.ready.result()
        yield _BoundedServer(app)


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


class _BoundedServer(uvicorn.Server):
    """A server that stays within the process's limit on open files."""

    def __init__(self, app: FastAPI) -> None:
        class Connection(_Connection):
            capacity = _connection_capacity()
            metrics = app.state.metrics

        config = uvicorn.Config(
            app,
            loop="asyncio",
            http=Connection,
            ws="none",
            lifespan="off",
            backlog=_ACCEPTED_AT_ONCE,
            access_log=False,
            proxy_headers=False,  # or any local client could choose its address in the log
            log_level="warning",
            timeout_graceful_shutdown=limits.SHUTDOWN_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(limits.MAX_CONNECTIONS)  # asyncio has cut this to the backlog


def _connection_capacity() -> int:
    """Raise the limit on open files as far as is needed and allowed, and return what fits in it."""
    if sys.platform == "win32":
        return limits.MAX_CONNECTIONS
    import resource

    wanted = limits.MAX_CONNECTIONS + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < wanted:
        soft = min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return max(min(soft, wanted) - _SPARE_FILES, _ACCEPTED_AT_ONCE)


class _Connection(H11Protocol):
    """A connection that is dropped if it waits too long for its client, or its place is needed."""

    capacity: int
    metrics: Metrics
    _timer: asyncio.TimerHandle | None = None
    _last_heard = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._last_heard = time.monotonic()
        self._restart_timer()
        if len(self.connections) > self.capacity:
            self._make_room()

    def data_received(self, data: bytes) -> None:
        self._last_heard = time.monotonic()
        super().data_received(data)

    def on_response_complete(self) -> None:
        self._restart_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    @property
    def _waits_for_client(self) -> bool:
        has_unsent = self.transport.get_write_buffer_size() > 0
        return has_unsent or self.conn.their_state in (h11.IDLE, h11.SEND_BODY)

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(limits.CLIENT_SECONDS, self._time_out)

    def _time_out(self) -> None:
        if self._waits_for_client:
            seconds = limits.CLIENT_SECONDS
            self._drop("timeout", 408, f"The request did not arrive within {seconds} seconds.")
        else:
            self._restart_timer()

    def _make_room(self) -> None:
        """Drop the longest silent connection of the kind that takes up the most room.

        So clients without the token, who cannot begin an upload, only push out their own kind.
        """
        kinds: defaultdict[tuple[bool, bool], list[_Connection]] = defaultdict(list)
        for other in self.connections:
            if isinstance(other, _Connection) and other._waits_for_client:
                is_idle = other.timeout_keep_alive_task is not None
                is_uploading = other.conn.our_state is h11.SEND_RESPONSE  # and not refused
                kinds[is_idle, is_uploading].append(other)
        commonest = max(kinds.values(), key=len)
        quietest = min(commonest, key=lambda other: other._last_heard)
        quietest._drop("capacity", 503, "The server has too many connections. Try again shortly.")

    def _drop(self, reason: str, status: int, message: str) -> None:
        is_unanswered = self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE)
        if is_unanswered and not self.timeout_keep_alive_task:
            body = json.dumps({"error": message}).encode()
            head = (
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
            )
            self.transport.write(head.encode() + body)
        self.connections.discard(self)
        self.transport.abort()  # `close` would wait for a client that does not read
        self.metrics.dropped.labels(reason).inc()
