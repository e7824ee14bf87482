"""Every failure as TensorFlow Serving reports one: a status and {"error": "..."}."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from keras_lfm.errors import DataError
from keras_lfm.serving.batcher import QueueFullError

_LINGER_SECONDS = 10


def handle_failures(app: FastAPI) -> None:
    for kind in (DataError, QueueFullError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    match error:
        case DataError():
            return _Refusal(request, HTTPStatus.BAD_REQUEST, str(error))
        case QueueFullError():
            headers = {"Retry-After": "1"}
            return _Refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, str(error), headers)
        case HTTPException():
            return _Refusal(request, error.status_code, error.detail, error.headers)
        case ClientDisconnect():  # nobody reads this answer, but the log is spared a traceback
            return JSONResponse({"error": "The body ended early."}, HTTPStatus.BAD_REQUEST)
    # uvicorn logs the traceback and drops the connection, which the client must not reuse.
    body = {"error": "The server failed. Its log says why."}
    return JSONResponse(body, HTTPStatus.INTERNAL_SERVER_ERROR, {"Connection": "close"})


class _Refusal(JSONResponse):
    """Answers at once, then discards the rest of the request's body.

    Most clients read only after sending everything. If the connection closed on them, they would
    report a broken pipe instead of our message.
    """

    def __init__(
        self, request: Request, status: int, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__({"error": message}, status, headers)
        self._request = request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, headers = self.status_code, self.raw_headers
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with suppress(RuntimeError, ClientDisconnect, TimeoutError):  # the first: it is all read
            async with asyncio.timeout(_LINGER_SECONDS):
                async for _ in self._request.stream():
                    pass
        await send({"type": "http.response.body"})
