"""Lets concurrent requests share calls of the model."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from keras_lfm.errors import Error
from keras_lfm.limits import MAX_TEXT_CHARACTERS
from keras_lfm.serving import limits
from keras_lfm.serving.servable import Prediction

Predict = Callable[[Sequence[Any]], list[Prediction]]


class QueueFullError(Error):
    """More is waiting for the model than the limits allow."""


@dataclass(frozen=True)
class _Job:
    predict: Predict
    texts: Sequence[Sized]  # strings, or arrays of ids
    characters: int
    answer: asyncio.Future[list[Prediction]]


class Batcher:
    """Runs one batch at a time, on a thread of its own. Use it from one event loop.

    What arrives while a batch runs makes the next batch. There is no timer, so a lone request
    never waits for company, and batches grow with the load.
    """

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._queue: deque[_Job] = deque()
        self._queued_texts = 0
        self._queued_characters = 0
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="model")
        self._worker: asyncio.Task[None] | None = None

    async def submit(self, predict: Predict, texts: Sequence[Sized]) -> list[Prediction]:
        """What `predict(texts)` returns or raises, whatever else shares the call."""
        if not texts:
            return []
        job = _Job(predict, texts, sum(map(len, texts)), asyncio.get_running_loop().create_future())
        self._enqueue(job)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await job.answer

    def _enqueue(self, job: _Job) -> None:
        texts = self._queued_texts + len(job.texts)
        characters = self._queued_characters + job.characters
        if texts > limits.MAX_QUEUED_TEXTS or characters > limits.MAX_QUEUED_CHARACTERS:
            raise QueueFullError("The server's queue is full. Try again shortly.")
        self._queue.append(job)
        self._queued_texts, self._queued_characters = texts, characters

    def _next_batch(self) -> list[_Job]:
        """The oldest job, whatever its size, and those behind it that fit."""
        batch = [self._queue.popleft()]
        texts, characters = len(batch[0].texts), batch[0].characters
        while (
            self._queue
            and (job := self._queue[0]).predict == batch[0].predict
            and texts + len(job.texts) <= self._batch_size
            and characters + job.characters <= MAX_TEXT_CHARACTERS
        ):
            batch.append(self._queue.popleft())
            texts += len(job.texts)
            characters += job.characters
        self._queued_texts -= texts
        self._queued_characters -= characters
        return batch

    async def _work(self) -> None:
        while self._queue:
            await self._run(self._next_batch())

    async def _run(self, batch: list[_Job]) -> None:
        texts = [text for job in batch for text in job.texts]
        try:
            predictions = await asyncio.wrap_future(self._thread.submit(batch[0].predict, texts))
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
                job.answer.set_result(predictions[start : start + len(job.texts)])
            start += len(job.texts)
