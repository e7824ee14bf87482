"""The timed step: throughput, the time for one text, and the time to the first answer."""

import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import speed_worker
from speed_contestants import Contestant
from speed_worker import Worker

from keras_lfm import Examples
from keras_lfm.metrics import decide, score
from keras_lfm.training.split import align

CORES = 2


@dataclass(frozen=True)
class Throughput:
    """Rates are in texts per second. `busy_cores` is CPU time over clock time on one thread."""

    name: str
    kind: str
    texts: int
    micro_f1: float | None
    one_core: float
    busy_cores: float
    two_processes: float
    two_threads: float | None


def throughput(
    contestant: Contestant, sample: Sequence[str], test: Examples | None, repeats: int
) -> Throughput:
    with ExitStack() as stack:
        singles = [stack.enter_context(Worker(1)) for _ in range(CORES)]
        threaded = [stack.enter_context(Worker(CORES))] if contestant.has_threads else []
        for started in [worker.start(contestant, sample) for worker in [*singles, *threaded]]:
            started.result()
        # The three take turns, so that a drift in the machine's speed favours none.
        rounds = [
            [_pass(team, len(sample)) for team in (singles[:1], singles, threaded) if team]
            for _ in range(repeats)
        ]
        micro_f1 = None if test is None else _micro_f1(contestant, singles[0], test)
    rates = [statistics.median(rate for rate, _ in team) for team in zip(*rounds, strict=True)]
    return Throughput(
        name=contestant.name,
        kind=contestant.kind,
        texts=len(sample),
        micro_f1=micro_f1,
        one_core=rates[0],
        busy_cores=statistics.median(alone[1] for alone, *_ in rounds),
        two_processes=rates[1],
        two_threads=rates[2] if threaded else None,
    )


def _pass(team: list[Worker], texts: int) -> tuple[float, float]:
    """All at once: the sum of their rates, and how many cores they kept busy."""
    running = [worker.submit(speed_worker.timed_pass) for worker in team]
    times = [each.result() for each in running]
    return sum(texts / clock for clock, _ in times), sum(cpu / clock for clock, cpu in times)


def _micro_f1(contestant: Contestant, worker: Worker, test: Examples) -> float:
    test = align(test, contestant.aspects)
    probabilities = worker.submit(speed_worker.probabilities_of, test.texts).result()
    return score(test.labels, decide(probabilities, contestant.thresholds), test.aspects).micro_f1


def single_text(model: Path, texts: Sequence[str]) -> dict[str, float]:
    with Worker(CORES) as worker:
        return worker.submit(speed_worker.single_text_seconds, model, texts).result()


def warm_start(model: Path, repeats: int) -> dict[str, float]:
    """Seconds from starting Python to its exit, once a first run has filled every cache."""
    programs = {
        "keras-lfm, to its first answer": (
            "import sys, keras_lfm; keras_lfm.load(sys.argv[1]).predict(['I love the pizza'])"
        ),
        "`import tensorflow`": "import tensorflow",
    }
    return {
        name: statistics.median([_seconds(program, model) for _ in range(1 + repeats)][1:])
        for name, program in programs.items()
    }


def _seconds(program: str, model: Path) -> float:
    # Python's own shutdown is no part of a start, and is slow after TensorFlow.
    command = [sys.executable, "-c", f"{program}; import os; os._exit(0)", str(model)]
    start = time.perf_counter()
    subprocess.run(command, check=True, env=speed_worker.environment(CORES))
    return time.perf_counter() - start
