"""Keeping stalled clients from using up the server's connections.

uvicorn sets no time limit on a request's upload, and its own limit on connections refuses
newcomers while the stalled ones stay.
"""

import asyncio
import json
import socket
import sys
import time
from http import HTTPStatus

import h11
import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from keras_lfm.serving import settings
from keras_lfm.serving.monitoring import Metrics

# asyncio accepts this many at a time, and a closed connection frees its file four rounds later.
_ACCEPTED_AT_ONCE = 8
_SPARE_FILES = 64


class BoundedServer(uvicorn.Server):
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
            log_level="warning",
            timeout_graceful_shutdown=settings.SHUTDOWN_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(settings.MAX_CONNECTIONS)  # asyncio has cut this to the backlog


def _connection_capacity() -> int:
    """Raise the limit on open files as far as is needed and allowed, and return what fits in it."""
    if sys.platform == "win32":
        return settings.MAX_CONNECTIONS
    import resource

    wanted = settings.MAX_CONNECTIONS + _SPARE_FILES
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
        self._timer = self.loop.call_later(settings.CLIENT_SECONDS, self._time_out)

    def _time_out(self) -> None:
        if self._waits_for_client:
            seconds = settings.CLIENT_SECONDS
            self._drop("timeout", 408, f"The request did not arrive within {seconds} seconds.")
        else:
            self._restart_timer()

    def _make_room(self) -> None:
        """Drop the longest silent of the unfinished requests, or of the idle, if those are more."""
        unfinished: list[_Connection] = []
        idle: list[_Connection] = []
        for other in self.connections:
            if isinstance(other, _Connection) and other._waits_for_client:
                (idle if other.timeout_keep_alive_task else unfinished).append(other)
        candidates = idle if len(idle) > len(unfinished) else unfinished
        quietest = min(candidates, key=lambda other: other._last_heard)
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
