"""Requests that end early, because the client has left or the server's time to stop is up."""

import asyncio
from http import HTTPStatus

from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Cancelling:
    """Cancels a request whose client has left, and answers any cancelled request with a 503.

    Otherwise clients that time out and try again would fill the queue with work for nobody.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = asyncio.current_task()
        watcher: asyncio.Task[None] | None = None
        answering = False

        async def watch() -> None:
            await receive()  # After the body, the only message is that the connection is over.
            if handler and not answering:
                handler.cancel()

        async def receive_then_watch() -> Message:
            nonlocal watcher
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body"):
                watcher = asyncio.create_task(watch())
            return message

        async def answer(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            await self._app(scope, receive_then_watch, answer)
        except asyncio.CancelledError:
            # uvicorn would log a traceback for each request, and answer 500 in plain text.
            if not answering:
                body = {"error": "The server stopped before it could answer. Try again."}
                await JSONResponse(body, HTTPStatus.SERVICE_UNAVAILABLE)(scope, receive, send)
        finally:
            if watcher:
                watcher.cancel()
