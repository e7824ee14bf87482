"""Lets concurrent requests share calls of the model."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from keras_lfm.errors import Error
from keras_lfm.serving import limits

Answer = TypeVar("Answer")
Predict = Callable[[Sequence[Any]], list[Answer]]
"""From texts, as strings or as ids, to one answer each."""


class QueueFullError(Error):
    """More is waiting for the model than the limits allow."""


@dataclass(frozen=True)
class _Load:
    texts: int = 0
    characters: int = 0

    @classmethod
    def of(cls, texts: Sequence[Sized]) -> "_Load":
        return cls(len(texts), sum(map(len, texts)))

    def __add__(self, other: "_Load") -> "_Load":
        return _Load(self.texts + other.texts, self.characters + other.characters)

    def __sub__(self, other: "_Load") -> "_Load":
        return _Load(self.texts - other.texts, self.characters - other.characters)

    def fits(self, room: "_Load") -> bool:
        return self.texts <= room.texts and self.characters <= room.characters


@dataclass(frozen=True, eq=False)
class _Job:
    predict: Predict[Any]
    texts: Sequence[Sized]
    answer: asyncio.Future[list[Any]]


class Batcher:
    """Runs one batch at a time, on a thread of its own. Use it from one event loop.

    What arrives while a batch runs makes the next batch. There is no timer, so a lone request
    never waits for company, and batches grow with the load.
    """

    def __init__(self, batch_size: int) -> None:
        self._batch_room = _Load(batch_size, limits.MAX_BATCH_CHARACTERS)
        self._unanswered = _Load()
        self._queue: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="model")
        self._worker: asyncio.Task[None] | None = None

    async def submit(self, predict: Predict[Answer], texts: Sequence[Sized]) -> list[Answer]:
        """What `predict(texts)` returns or raises, whatever else shares its calls."""
        answers: list[Answer] = []
        with self._admitting(_Load.of(texts)):
            # A large request queues for each of its parts, so that others get a turn in between.
            for part in self._parts(texts):
                job = _Job(predict, part, asyncio.get_running_loop().create_future())
                self._queue.append(job)
                if self._worker is None or self._worker.done():
                    self._worker = asyncio.create_task(self._work())
                try:
                    answers += await job.answer
                except asyncio.CancelledError:
                    if job in self._queue:
                        self._queue.remove(job)
                    raise
        return answers

    @contextmanager
    def _admitting(self, load: _Load) -> Iterator[None]:
        room = _Load(limits.MAX_QUEUED_TEXTS, limits.MAX_QUEUED_CHARACTERS)
        if not load.fits(room - self._unanswered):
            raise QueueFullError("The server's queue is full. Try again shortly.")
        self._unanswered += load
        try:
            yield
        finally:
            self._unanswered -= load

    def _parts(self, texts: Sequence[Sized]) -> list[list[Sized]]:
        parts: list[list[Sized]] = []
        room = _Load()
        for text in texts:
            load = _Load.of([text])
            if not load.fits(room):
                parts.append([])
                room = self._batch_room
            parts[-1].append(text)
            room -= load
        return parts

    async def _work(self) -> None:
        while self._queue:
            await self._run(self._next_batch())

    def _next_batch(self) -> list[_Job]:
        batch = [first := self._queue.popleft()]
        room = self._batch_room - _Load.of(first.texts)
        for job in self._queue:
            if job.predict == first.predict:
                if not (load := _Load.of(job.texts)).fits(room):
                    break
                batch.append(job)
                room -= load
        for job in batch[1:]:
            self._queue.remove(job)
        return batch

    async def _run(self, batch: list[_Job]) -> None:
        texts = [text for job in batch for text in job.texts]
        try:
            answers = await asyncio.wrap_future(self._thread.submit(batch[0].predict, texts))
        except Exception as error:
            if len(batch) > 1:
                # Only the request at fault may fail, so each gets a call of its own.
                for job in batch:
                    await self._run([job])
            elif not batch[0].answer.cancelled():
                batch[0].answer.set_exception(error)
            return
        start = 0
        for job in batch:
            if not job.answer.cancelled():
                job.answer.set_result(answers[start : start + len(job.texts)])
            start += len(job.texts)
