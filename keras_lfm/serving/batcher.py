"""Lets concurrent requests share calls of the model."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from keras_lfm.serving import settings
from keras_lfm.serving.bodies import busy

Result = TypeVar("Result")
Predict = Callable[[Sequence[Any]], list[Result]]
"""A function that takes texts, as strings or as ids, and gives one result for each."""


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
        self._batch_size = batch_size
        self._unanswered_texts = 0
        self._queue: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="model")
        self._runner: asyncio.Task[None] | None = None

    async def submit(self, predict: Predict[Result], texts: Sequence[Sized]) -> list[Result]:
        """Return `predict(texts)` or raise its error, just as if no other request shared it."""
        if self._unanswered_texts + len(texts) > settings.MAX_QUEUED_TEXTS:
            raise busy("The server's queue is full.")
        self._unanswered_texts += len(texts)
        try:
            # A large request queues for each of its parts, so that others get a turn in between.
            return [row for part in self._parts(texts) for row in await self._wait(predict, part)]
        finally:
            self._unanswered_texts -= len(texts)

    async def _wait(self, predict: Predict[Result], texts: Sequence[Sized]) -> list[Result]:
        job = _Job(predict, texts, asyncio.get_running_loop().create_future())
        self._queue.append(job)
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._work())
        try:
            return await job.answer
        except asyncio.CancelledError:
            if job in self._queue:
                self._queue.remove(job)
            raise

    def _fits(self, texts: int, characters: int) -> bool:
        return texts <= self._batch_size and characters <= settings.MAX_BATCH_CHARACTERS

    def _parts(self, texts: Sequence[Sized]) -> list[list[Sized]]:
        parts: list[list[Sized]] = []
        characters = 0
        for text in texts:
            characters += len(text)
            if not parts or not self._fits(len(parts[-1]) + 1, characters):
                parts.append([])
                characters = len(text)
            parts[-1].append(text)
        return parts

    async def _work(self) -> None:
        while self._queue:
            await self._run(self._next_batch())

    def _next_batch(self) -> list[_Job]:
        batch: list[_Job] = []
        texts = characters = 0
        for job in self._queue:
            if job.predict == self._queue[0].predict:
                texts += len(job.texts)
                characters += sum(map(len, job.texts))
                if batch and not self._fits(texts, characters):
                    break
                batch.append(job)
        for job in batch:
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
