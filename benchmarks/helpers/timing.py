"""Timing a contestant in a process of its own, with every thread pool set to a given size."""

import multiprocessing
import os
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import keras_lfm
from helpers.contestants import Contestant, Predict

FIRST_ANSWER = "import sys, keras_lfm; keras_lfm.load(sys.argv[1]).predict(['I love the pizza'])"
_POOLS = ("MKL", "NUMBA", "OMP", "OPENBLAS", "RAYON")

# The state of a worker's process.
_predict: Predict
_sample: list[str]


class Worker(ProcessPoolExecutor):
    """A process that has opened a contestant, and has warmed it up with one pass over `sample`."""

    def __init__(self, contestant: Contestant, sample: Sequence[str], threads: int = 1) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        # The first task starts the process, which inherits both of these.
        with (
            mock.patch.dict(os.environ, _environment(contestant.checkout, threads)),
            mock.patch.object(sys, "path", [str(contestant.checkout), *sys.path]),
        ):
            started = self.submit(_start, contestant, threads, sample)
        started.result()


def rates(teams: Sequence[Sequence[Worker]], repeats: int) -> list[tuple[float, float]]:
    """Return each team's median texts per second: on the clock, and of CPU time.

    A team's workers run at once. Teams take turns, so that a drift in speed favours none.
    """

    def run(team: Sequence[Worker]) -> list[float]:
        passes = [worker.submit(_timed_pass) for worker in team]
        return [sum(kind) for kind in zip(*(each.result() for each in passes), strict=True)]

    rounds = [[run(team) for team in teams] for _ in range(repeats)]
    return [
        (statistics.median(clock for clock, _ in own), statistics.median(cpu for _, cpu in own))
        for own in zip(*rounds, strict=True)
    ]


def start_seconds(contestant: Contestant, repeats: int, program: str = FIRST_ANSWER) -> float:
    """Time `program` from the start of Python, once a first run has filled every cache."""
    # Python's own shutdown is no part of a start, and is slow after TensorFlow.
    program += "; import os; os._exit(0)"
    command = [sys.executable, "-P", "-c", program, str(contestant.path)]
    environment = {**os.environ, **_environment(contestant.checkout, threads=2)}
    return _median_seconds(
        lambda _: subprocess.run(command, check=True, env=environment), [""] * repeats
    )


def probabilities_of(texts: Sequence[str]) -> Any:
    return _predict(list(texts))


def single_text_seconds(folder: Path) -> dict[str, float]:
    """In a worker: the time from one string to its probabilities, for each way to get them."""
    seconds = {"keras-lfm": _median_seconds(lambda text: _predict([text]), _sample)}
    classifier = keras_lfm.load(folder)
    model, encode = classifier.model, classifier.tokenizer.encode
    seconds["Keras `predict`"] = _median_seconds(
        lambda text: model.predict(encode([text])[0][None], verbose=0), _sample
    )
    seconds["Keras `predict_on_batch`"] = _median_seconds(
        lambda text: model.predict_on_batch(encode([text])[0][None]), _sample
    )
    return seconds


def _environment(checkout: Path, threads: int) -> dict[str, str]:
    pools = [f"{name}_NUM_THREADS" for name in _POOLS]
    return {
        **dict.fromkeys([*pools, "TF_NUM_INTEROP_THREADS", "TF_NUM_INTRAOP_THREADS"], str(threads)),
        "TOKENIZERS_PARALLELISM": str(threads > 1).lower(),
        "KERAS_BACKEND": "tensorflow",
        "CUDA_VISIBLE_DEVICES": "",
        "TF_CPP_MIN_LOG_LEVEL": "3",
        "PYTHONPATH": str(checkout),
    }


def _start(contestant: Contestant, threads: int, sample: Sequence[str]) -> None:
    global _predict, _sample
    if Path(keras_lfm.__file__).parents[1] != contestant.checkout:
        raise SystemExit(f"{contestant.checkout} is no checkout of keras-lfm.")
    _predict, _sample = contestant.open(threads), list(sample)
    _predict(_sample)


def _timed_pass() -> tuple[float, float]:
    # CPython remembers a string's UTF-8 form, which new strings would not have.
    texts = pickle.loads(pickle.dumps(_sample))
    clock, cpu = time.perf_counter(), time.process_time()
    _predict(texts)
    return len(texts) / (time.perf_counter() - clock), len(texts) / (time.process_time() - cpu)


def _median_seconds(answer: Callable[[str], Any], texts: Sequence[str]) -> float:
    seconds = []
    for text in [*texts, *texts]:
        start = time.perf_counter()
        answer(text)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[len(texts) :])  # the first round is the warm-up
