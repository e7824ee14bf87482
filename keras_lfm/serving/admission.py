"""The checks before a request reaches its route: who sends it, and the limits on its body."""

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
from keras_lfm.serving.bodies import busy, refuse, show_value

# These say nothing about the model, and neither a browser nor a probe can send a token for them.
_OPEN_PATH = re.compile(r"/(|healthz|docs|openapi\.json|static-offline-docs/.*)")
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class Admission:
    """Middleware that refuses a request early, or hands it on with its whole body in one message.

    FastAPI's own means do not serve here: its size limit answers in plain text, and it checks a
    token only after it has read and parsed the body.
    """

    def __init__(self, app: ASGIApp, chosen: settings.ServerSettings) -> None:
        self._app = app
        self._token = chosen.token
        self._is_on_loopback = chosen.is_on_loopback
        self._allowed_names = {name.lower() for name in chosen.allow_host}
        self._own_names = {*_LOOPBACK_NAMES, chosen.host.lower(), *self._allowed_names}
        self._bytes_in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "HEAD":  # as probes ask. uvicorn leaves the answer's body out.
            scope = {**scope, "method": "GET"}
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
        size = int(headers.get("content-length", 0))
        if self._is_on_loopback:
            self._check_site(headers.get("host", "localhost"), headers.get("origin"))
        # A body takes memory that all requests share, so on any path it needs the token.
        has_body = size > 0 or "transfer-encoding" in headers
        if self._token and (has_body or not _OPEN_PATH.fullmatch(path)):
            _check_token(headers.get("authorization"), self._token)
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the body uncompressed.")
        self._check_size(size)

    def _check_site(self, host: str, origin: str | None) -> None:
        """Keep out the pages of other sites, which the user's own browser would let in.

        Such a page shows in Origin, or in Host if its site has pointed its name at this machine.
        """
        site = host if origin is None else origin.partition("://")[2]
        if _name_in(host) not in self._own_names:
            raise _forbidden(f"This server does not go by the name {show_value(host)}.")
        if site != host and _name_in(site) not in self._allowed_names:
            raise _forbidden(f"This server does not answer the pages of {show_value(origin)}.")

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


def _name_in(address: str) -> str:
    """Take the port, and the brackets of an IPv6 address, off a host."""
    return re.sub(r":\d*$", "", address).strip("[]").lower()


def _forbidden(fault: str) -> HTTPException:
    cure = "If that is your proxy, start the server with --allow-host and its name."
    return HTTPException(HTTPStatus.FORBIDDEN, f"{fault} {cure}")


def _check_token(authorization: str | None, token: str) -> None:
    scheme, sent = get_authorization_scheme_param(authorization)
    if scheme.lower() != "bearer":
        fault, challenge = "This server needs its token.", "Bearer"
    elif not secrets.compare_digest(sent.encode(), token.encode()):
        fault, challenge = "That is not this server's token.", 'Bearer error="invalid_token"'
    else:
        return
    raise HTTPException(
        HTTPStatus.UNAUTHORIZED,
        f'{fault} Send the header "Authorization: Bearer TOKEN".',
        {"WWW-Authenticate": challenge},  # as RFC 6750 has it
    )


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
