"""Throughput, latency and memory of `keras-lfm serve` under load, with batching on and off.

python benchmarks/serving_load.py MODEL [--seconds 60] [--clients 64]

It starts each server itself, on a free loopback port, and stops it. Every client keeps one
connection and sends one text at a time. Every answer is compared with what the model gives for
that text outside the server. The exit status is 1 if an answer is wrong, failed or lost, if memory
grows by over 5% after the warm-up, or if batching does not double the throughput.
"""

import argparse
import asyncio
import json
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

import keras_lfm
from keras_lfm.cli.backend import select_backend
from keras_lfm.serving.loading import find_version, load_servable
from keras_lfm.serving.servable import Prediction

HOST = "127.0.0.1"
TOLERANCE = 1e-4
PATIENCE_SECONDS = 30
MEMORY_SAMPLES = 6
MAX_MEMORY_GROWTH = 0.05
MIN_SPEEDUP = 2
SERVERS = {"on": [], "off": ["--batch-size", "1"]}


@dataclass(frozen=True)
class Case:
    request: bytes
    expected: Prediction


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)
    seconds: float = 0
    wrong: int = 0
    failed: int = 0
    lost: int = 0


def make_cases(model: Path) -> list[Case]:
    """The sample's texts, less any whose answer could pass for another's."""
    texts = list(keras_lfm.read_examples("sample").texts)
    servable = load_servable(find_version(model)[0])
    cases: list[Case] = []
    for text, expected in zip(texts, servable.predict_texts(texts), strict=True):
        if all(distance(expected, case.expected) > 2 * TOLERANCE for case in cases):
            body = json.dumps({"instances": [text]})
            head = f"POST /v1/models/model:predict HTTP/1.1\r\nHost: {HOST}\r\n"
            cases.append(
                Case(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode(), expected)
            )
    return cases


def distance(first: Prediction, second: Prediction) -> float:
    return float(np.abs(np.subtract(first.probabilities, second.probabilities)).max())


def is_right(body: bytes, expected: Prediction) -> bool:
    (row,) = json.loads(body)["predictions"]
    answer = Prediction(row["labels"], row["probabilities"])
    return answer.labels == expected.labels and distance(answer, expected) <= TOLERANCE


@contextmanager
def running_server(model: Path, flags: list[str]) -> Iterator[tuple[psutil.Process, int]]:
    command = [sys.executable, "-m", "keras_lfm", "serve", str(model), "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr is not None
        try:
            for line in server.stderr:
                if found := re.search(rf"http://{HOST}:(\d+)", line):
                    yield psutil.Process(server.pid), int(found[1])
                    return
                sys.stderr.write(line)
            sys.exit("The server did not start.")
        finally:
            server.terminate()
            sys.stderr.write(server.stderr.read())


async def client(port: int, cases: list[Case], seed: int, end: float, tally: Tally) -> None:
    """Speaks bare HTTP, since a client library would take more processor time than the server."""
    generator = random.Random(seed)
    try:
        reader, writer = await asyncio.open_connection(HOST, port)
        with closing(writer):
            while (start := time.perf_counter()) < end:
                case = generator.choice(cases)
                writer.write(case.request)
                async with asyncio.timeout(PATIENCE_SECONDS):
                    head = await reader.readuntil(b"\r\n\r\n")
                    (length,) = re.findall(rb"(?i)content-length: (\d+)", head)
                    body = await reader.readexactly(int(length))
                tally.latencies.append(time.perf_counter() - start)
                if not head.startswith(b"HTTP/1.1 200"):
                    tally.failed += 1
                elif not is_right(body, case.expected):
                    tally.wrong += 1
    except (OSError, EOFError):  # a timeout is an OSError
        tally.lost += 1


async def watch_memory(server: psutil.Process, seconds: float, tally: Tally) -> None:
    for sample in range(MEMORY_SAMPLES + 1):
        await asyncio.sleep(seconds / MEMORY_SAMPLES if sample else 0)
        tally.megabytes.append(server.memory_info().rss / 1e6)


async def load(
    server: psutil.Process, port: int, cases: list[Case], clients: int, seconds: float
) -> Tally:
    tally, start = Tally(), time.perf_counter()
    await asyncio.gather(
        watch_memory(server, seconds, tally),
        *(client(port, cases, seed, start + seconds, tally) for seed in range(clients)),
    )
    tally.seconds = time.perf_counter() - start
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a saved classifier or an exported SavedModel")
    parser.add_argument("--seconds", type=float, default=60, help="for each of the two servers")
    parser.add_argument("--warm-up", type=float, default=5, help="seconds checked but not timed")
    parser.add_argument("--clients", type=int, default=64)
    args = parser.parse_args()

    select_backend(None)
    cases = make_cases(args.model)
    print(f"{args.clients} clients, {args.seconds:g} seconds, {len(cases)} texts\n")
    print(
        "| Batching | Answers | A second | p50 ms | p99 ms | Wrong | Failed | Lost "
        f"| Resident MB, every {args.seconds / MEMORY_SAMPLES:g} s |\n" + "|---" * 9 + "|"
    )
    rates, faults = {}, []
    for batching, flags in SERVERS.items():
        with running_server(args.model, flags) as (server, port):
            warm = asyncio.run(load(server, port, cases, args.clients, args.warm_up))
            timed = asyncio.run(load(server, port, cases, args.clients, args.seconds))
        if not timed.latencies:
            sys.exit("The server gave no answer.")
        counts = [warm.wrong + timed.wrong, warm.failed + timed.failed, warm.lost + timed.lost]
        if any(counts):
            faults.append(f"With batching {batching}, answers were wrong, failed or lost.")
        if (growth := timed.megabytes[-1] / timed.megabytes[0] - 1) > MAX_MEMORY_GROWTH:
            faults.append(f"With batching {batching}, memory grew by {growth:.0%}.")
        rates[batching] = len(timed.latencies) / timed.seconds
        p50, p99 = np.percentile(timed.latencies, [50, 99]) * 1000
        memory = ", ".join(f"{megabytes:.0f}" for megabytes in timed.megabytes)
        print(
            f"| {batching} | {len(timed.latencies):,} | {rates[batching]:,.0f} | {p50:.0f} "
            f"| {p99:.0f} | {' | '.join(map(str, counts))} | {memory} |",
            flush=True,
        )
    speedup = rates["on"] / rates["off"]
    print(f"\nBatching multiplies the throughput by {speedup:.1f}.")
    if speedup < MIN_SPEEDUP:
        faults.append(f"Batching should multiply the throughput by at least {MIN_SPEEDUP}.")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
