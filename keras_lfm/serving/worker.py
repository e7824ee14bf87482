"""Answering large requests in a second process, so that they do not hold up the small ones.

A thread would not do: parsing, tokenizing and explaining hold Python's interpreter lock for tens of
milliseconds at a time. The process runs the same routes, one request at a time, at low priority.
"""

import asyncio
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keras_lfm.errors import ModelError
from keras_lfm.serving import settings
from keras_lfm.serving.admission import replay

Sent = tuple[list[Message], dict[str, Any]]
"""What an application sent, and what it noted in the request's state."""

_COST_OF_A_TEXT = 256  # in bytes of text, mostly for its answer
_COST_OF_EXPLAINING = 16  # times that of predicting
_SENT_SCOPE = ("type", "method", "path", "query_string", "headers")


def offload(app: ASGIApp, worker: "Worker") -> ASGIApp:
    """Middleware that gives large requests to `worker`. It needs the body in one message."""

    async def choose(scope: Scope, receive: Receive, send: Send) -> None:
        body = (await receive())["body"]
        if scope["method"] != "POST" or not is_large(body):
            await app(scope, replay(body), send)
            return
        messages, state = await worker.answer(scope, body)
        scope["state"].update(state)
        for message in messages:
            await send(message)

    return choose


def is_large(body: bytes) -> bool:
    """Estimate, without parsing it, whether a body is more than some milliseconds of work."""
    if len(body) > settings.SMALL_BODY_BYTES:
        return True
    texts = body.count(b'"') // 2 + body.count(b"[")
    factor = _COST_OF_EXPLAINING if b'"explain"' in body and b"true" in body else 1
    return (len(body) + _COST_OF_A_TEXT * texts) * factor > settings.SMALL_BODY_BYTES


class Worker:
    """A process that runs the application which `create_app` makes. It is replaced if it dies.

    `create_app` is pickled with its model, so a replacement never reads a folder that has changed.
    """

    def __init__(self, create_app: Callable[[], ASGIApp]) -> None:
        self._create_app = create_app
        # Its queue is the queue of large requests, and its thread does all the waiting.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="worker")
        self._spawn()
        self.ready = self._thread.submit(self._load)

    async def answer(self, scope: Scope, body: bytes) -> Sent:
        sent_scope = {key: scope[key] for key in _SENT_SCOPE}
        return await asyncio.wrap_future(self._thread.submit(self._ask, sent_scope, body))

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self.process.kill()
        self._thread.shutdown()
        self.process.kill()  # again, in case the thread was just replacing it
        self.process.join()
        self._pipe.close()

    def _spawn(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=_work, args=(theirs,))
            process.start()
        self.process = process

    def _load(self) -> None:
        self._exchange(self._create_app)

    def _ask(self, scope: Scope, body: bytes) -> Sent:
        if not self.process.is_alive():
            self._pipe.close()
            self._spawn()
            self._load()
        return self._exchange((scope, body))

    def _exchange(self, message: object) -> Any:
        try:
            self._pipe.send(message)
            return self._pipe.recv()
        except (EOFError, OSError) as error:
            self.process.join()
            raise ModelError(
                f"The worker process ended with status {self.process.exitcode}. Check that there "
                "is memory for a second copy of the model, or use --single-process."
            ) from error


def _work(pipe: Connection) -> None:
    """Answer requests until the server's end of the pipe closes."""
    # These reach the whole group of processes, and the server may still have requests to finish.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError), asyncio.Runner() as runner:
        app = pipe.recv()()
        if hasattr(os, "nice"):
            os.nice(10)
        pipe.send("ready")
        while True:
            pipe.send(runner.run(_run(app, *pipe.recv())))


async def _run(app: ASGIApp, scope: Scope, body: bytes) -> Sent:
    messages: list[Message] = []
    state: dict[str, Any] = {}

    async def send(message: Message) -> None:
        messages.append(message)

    try:
        await app({**scope, "state": state}, replay(body), send)
    except Exception:  # FastAPI has answered 500, and leaves the log to the server.
        traceback.print_exc()
    return messages, state
