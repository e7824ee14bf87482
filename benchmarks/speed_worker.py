"""A contestant in a process of its own, with every thread pool set to a given size."""

import multiprocessing
import os
import pickle
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray
from speed_contestants import Contestant, Predict

import keras_lfm

_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)

# The state of a worker's process.
_predict: Predict
_sample: list[str]


def environment(threads: int) -> dict[str, str]:
    return {
        **os.environ,
        **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
        "TOKENIZERS_PARALLELISM": str(threads > 1).lower(),
        "KERAS_BACKEND": "tensorflow",
        "CUDA_VISIBLE_DEVICES": "",
        "TF_CPP_MIN_LOG_LEVEL": "3",
    }


class Worker(ProcessPoolExecutor):
    """Runs the functions below."""

    def __init__(self, threads: int) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.threads = threads
        # Libraries read these when they are imported, and the first task starts the process.
        with mock.patch.dict(os.environ, environment(threads)):
            self.submit(os.getpid)

    def start(self, contestant: Contestant, sample: Sequence[str]) -> Future[None]:
        """Open the contestant, and warm it up with a whole pass."""
        return self.submit(_start, contestant, self.threads, sample)


def _start(contestant: Contestant, threads: int, sample: Sequence[str]) -> None:
    global _predict, _sample
    _predict, _sample = contestant.open(threads), list(sample)
    _predict(_sample)


def timed_pass() -> tuple[float, float]:
    """The seconds that the sample takes: on the clock, and of CPU time."""
    # CPython remembers a string's UTF-8 form, which new strings would not have.
    texts = pickle.loads(pickle.dumps(_sample))
    clock, cpu = time.perf_counter(), time.process_time()
    _predict(texts)
    return time.perf_counter() - clock, time.process_time() - cpu


def probabilities_of(texts: Sequence[str]) -> NDArray[np.float32]:
    return _predict(list(texts))


def single_text_seconds(folder: os.PathLike[str], texts: Sequence[str]) -> dict[str, float]:
    """The median time from one string to its probabilities, for each way to get them."""
    classifier = keras_lfm.load(folder)
    seconds = {"keras-lfm": _median_seconds(lambda text: classifier.predict_proba([text]), texts)}
    model, encode = classifier.model, classifier.tokenizer.encode
    seconds["Keras `predict`"] = _median_seconds(
        lambda text: model.predict(encode([text])[0][None], verbose=0), texts
    )
    seconds["Keras `predict_on_batch`"] = _median_seconds(
        lambda text: model.predict_on_batch(encode([text])[0][None]), texts
    )
    return seconds


def _median_seconds(answer: Callable[[str], Any], texts: Sequence[str]) -> float:
    seconds = []
    for text in [*texts, *texts]:
        start = time.perf_counter()
        answer(text)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[len(texts) :])  # the first round is the warm-up
