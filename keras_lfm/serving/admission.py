"""The checks before a request reaches its route: the token, and the limits on its body."""

import asyncio
import re
import secrets
from contextlib import suppress
from http import HTTPStatus

from fastapi.security.utils import get_authorization_scheme_param
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keras_lfm.serving import settings
from keras_lfm.serving.bodies import busy, refuse

# These say nothing about the model, and neither a browser nor a probe can send a token for them.
_OPEN_PATH = re.compile(r"/(|healthz|docs|openapi\.json|static-offline-docs/.*)")


class Admission:
    """Middleware that refuses a request early, or hands it on with its whole body in one message.

    FastAPI's own means do not serve here: its size limit answers in plain text, and it checks a
    token only after it has read and parsed the body.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token
        self._bytes_in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body, more_body = bytearray(), True
        try:
            self._check_headers(scope["path"], Headers(scope=scope))
            while more_body:
                message = await receive()
                if message["type"] == "http.disconnect":
                    return
                body += message["body"]
                self._bytes_in_flight += len(message["body"])
                more_body = message["more_body"]
                self._check_size(len(body))
            await _run_while_wanted(self._app, scope, body, receive, send)
            return
        except HTTPException as error:
            refusal = refuse(error.status_code, error.detail, error.headers)
        except asyncio.CancelledError:
            # uvicorn would log a traceback for each request, and answer 500 in plain text.
            more_body = False
            refusal = refuse(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping. Try again.")
        finally:
            self._bytes_in_flight -= len(body)
            del body

        status, headers = refusal.status_code, refusal.raw_headers
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": refusal.body, "more_body": True})
        # Most clients read only after sending everything. If the connection closed on them, they
        # would report a broken pipe instead of the message.
        with suppress(asyncio.CancelledError):
            while more_body:
                more_body = (await receive()).get("more_body", False)
        await send({"type": "http.response.body"})

    def _check_headers(self, path: str, headers: Headers) -> None:
        if self._token and not _OPEN_PATH.fullmatch(path):
            scheme, token = get_authorization_scheme_param(headers.get("authorization"))
            is_right = secrets.compare_digest(token.encode(), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                raise HTTPException(
                    HTTPStatus.UNAUTHORIZED,
                    'This server needs its token. Send the header "Authorization: Bearer TOKEN".',
                    {"WWW-Authenticate": "Bearer"},
                )
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the body uncompressed.")
        self._check_size(int(headers.get("content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > settings.MAX_BODY_BYTES:
            raise HTTPException(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The body is over the limit of {settings.MAX_BODY_BYTES:,} bytes. Send fewer "
                "texts at a time.",
            )
        # Only bytes that have arrived count, so that promising a large body reserves nothing.
        is_full = self._bytes_in_flight > settings.MAX_BYTES_IN_FLIGHT
        if is_full and size > settings.SMALL_BODY_BYTES:
            raise busy("The server has too many large requests.")


async def _run_while_wanted(
    app: ASGIApp, scope: Scope, body: bytearray, receive: Receive, send: Send
) -> None:
    """Run `app`, and cancel it if the client leaves before the answer begins.

    Otherwise clients that time out and try again would fill the queue with work for nobody.
    """
    handler = asyncio.current_task()
    assert handler is not None

    async def watch() -> None:
        await receive()  # After the body, the only message is that the connection is over.
        handler.cancel()

    async def answer(message: Message) -> None:
        watcher.cancel()
        await send(message)

    watcher = asyncio.create_task(watch())
    try:
        await app(scope, replay(body), answer)
    except asyncio.CancelledError:
        if not watcher.done():  # The server is stopping, and the client still awaits an answer.
            raise
    finally:
        watcher.cancel()


def replay(body: bytes | bytearray) -> Receive:
    """Make a `receive` that gives a body which has been read already, and then waits."""
    messages: asyncio.Queue[Message] = asyncio.Queue()
    messages.put_nowait({"type": "http.request", "body": body, "more_body": False})
    return messages.get
