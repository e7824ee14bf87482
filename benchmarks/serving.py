"""`keras-lfm serve` under load. It starts each server itself, on a free loopback port.

    python benchmarks/serving.py batching MODEL    # throughput and memory, batching on and off
    python benchmarks/serving.py stress MODEL      # latency among stalled and huge requests

Clients send one text at a time, and every answer is compared with what the model gives outside the
server. The exit status is 1 if an answer is wrong, failed or lost, or if a stated bound is broken.
"""

import argparse
import asyncio
import http.client
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil

import keras_lfm
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.serving.prediction import Prediction
from keras_lfm.serving.servable import find_version, load_servable
from keras_lfm.serving.settings import MAX_BODY_BYTES

HOST, PREDICT = "127.0.0.1", "/v1/models/model:predict"
TOLERANCE = 1e-4
PATIENCE_SECONDS = 30
MAX_MEMORY_GROWTH = 0.05
OPEN_FILES, STALLED_UPLOADS, MAX_SLOWDOWN, MAX_LOG_BYTES = 256, 300, 5, 1_000_000

Case = tuple[bytes, Prediction]


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    port: int
    log: Path

    def megabytes(self) -> float:
        """Resident memory, with that of the worker process."""
        return (
            sum(each.memory_info().rss for each in [self.process, *self.process.children()]) / 1e6
        )


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    faults: int = 0

    def milliseconds(self, percentile: int) -> float:
        return 1000 * float(np.percentile(self.latencies, percentile))

    def __str__(self) -> str:
        p50, p99 = self.milliseconds(50), self.milliseconds(99)
        return (
            f"{len(self.latencies):,} answers, p50 {p50:.1f} ms, p99 {p99:.1f} ms, "
            f"{self.faults} wrong, failed or lost"
        )


def make_cases(model: Path) -> list[Case]:
    """Make a request of each of the sample's texts, unless its answer could pass for another's."""
    texts = list(keras_lfm.read_examples("sample").texts)
    predictions = load_servable(find_version(model)[0]).predict_texts(texts)
    cases: list[Case] = []
    for text, expected in zip(texts, predictions, strict=True):
        if all(distance(expected, other) > 2 * TOLERANCE for _, other in cases):
            body = json.dumps({"instances": [text]})
            cases.append((head(len(body)) + body.encode(), expected))
    return cases


def head(length: int) -> bytes:
    return f"POST {PREDICT} HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {length}\r\n\r\n".encode()


def distance(first: Prediction, second: Prediction) -> float:
    return float(np.abs(np.subtract(first.probabilities, second.probabilities)).max())


def is_right(body: bytes, expected: Prediction) -> bool:
    (row,) = json.loads(body)["predictions"]
    answer = Prediction(row["labels"], row["probabilities"])
    return answer.labels == expected.labels and distance(answer, expected) <= TOLERANCE


@contextmanager
def running_server(model: Path, *flags: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "keras_lfm", "serve", str(model), "--port", "0", *flags]

    def limit_files() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))

    with (
        tempfile.NamedTemporaryFile() as file,
        subprocess.Popen(command, stderr=file, preexec_fn=limit_files) as process,
    ):
        try:
            log = Path(file.name)
            while not (found := re.search(rf"http://{HOST}:(\d+)\n", log.read_text())):
                if process.poll() is not None:
                    sys.exit(f"The server did not start.\n{log.read_text()}")
                time.sleep(0.1)
            yield Server(psutil.Process(process.pid), int(found[1]), log)
        finally:
            process.terminate()


async def ask(
    port: int, cases: list[Case], end: float, tally: Tally, *, pause: float, reconnect: bool
) -> None:
    """Speak bare HTTP, since a client library would take more processor time than the server."""
    while (start := time.perf_counter()) < end:
        try:
            reader, writer = await asyncio.open_connection(HOST, port)
            with closing(writer):
                while start < end:
                    request, expected = random.choice(cases)
                    writer.write(request)
                    async with asyncio.timeout(PATIENCE_SECONDS):
                        lines = await reader.readuntil(b"\r\n\r\n")
                        (length,) = re.findall(rb"(?i)content-length: (\d+)", lines)
                        body = await reader.readexactly(int(length))
                    tally.latencies.append(time.perf_counter() - start)
                    tally.faults += not (lines[9:12] == b"200" and is_right(body, expected))
                    await asyncio.sleep(random.uniform(0, 2 * pause))
                    if reconnect:
                        break
                    start = time.perf_counter()
        except (OSError, EOFError):  # a timeout is an OSError
            tally.faults += 1


async def load(port: int, cases: list[Case], seconds: float, clients: int, pause: float) -> Tally:
    """Run the clients. If they pause, every second one opens a connection for each request."""
    tally, end = Tally(), time.perf_counter() + seconds
    await asyncio.gather(
        *(
            ask(port, cases, end, tally, pause=pause, reconnect=pause > 0 and index % 2 == 1)
            for index in range(clients)
        )
    )
    return tally


async def stall(port: int, sent: bytes) -> None:
    """Begin a request and never end it. Come back about a second after being cut off."""
    while True:
        with suppress(OSError):
            reader, writer = await asyncio.open_connection(HOST, port)
            with closing(writer):
                writer.write(sent)
                await reader.read()
        await asyncio.sleep(random.uniform(0.5, 1.5))


def huge_requests() -> dict[str, tuple[str, bytes]]:
    prose = " ".join(keras_lfm.read_examples("sample").texts) * 10
    longest = prose[:MAX_TEXT_CHARACTERS]
    texts = [prose[:4000]] * 1000
    ids = {"signature_name": "token_ids", "inputs": [[7] * 1390] * 1000}
    bodies = {
        "1,000 texts": ("/predict", {"texts": texts}),
        "20 longest texts": (PREDICT, {"instances": [longest] * 20}),
        "1.4 million ids": (PREDICT, ids),
        "longest explanation": ("/predict", {"texts": [longest], "explain": True}),
    }
    return {
        name: (path, json.dumps(body).ljust(MAX_BODY_BYTES).encode())
        for name, (path, body) in bodies.items()
    }


def stream(port: int, requests: list[tuple[str, tuple[str, bytes]]], end: float) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    for name, (path, body) in cycle(requests):
        if time.perf_counter() > end:
            break
        with closing(http.client.HTTPConnection(HOST, port)) as connection:
            connection.request("POST", path, body)
            response = connection.getresponse()
            response.read()
        outcomes[f"{name}: {response.status}"] += 1
    return outcomes


async def stress(server: Server, cases: list[Case], seconds: float) -> list[str]:
    huge = list(huge_requests().items())
    quiet = await load(server.port, cases, seconds, clients=8, pause=0.05)
    print(f"Alone: {quiet}")

    beginnings = [b"", head(100)[:20], head(100) + b"{", head(MAX_BODY_BYTES) + b" " * 50_000]
    stalled = [
        asyncio.create_task(stall(server.port, beginnings[index % len(beginnings)]))
        for index in range(STALLED_UPLOADS)
    ]
    end = time.perf_counter() + seconds
    stressed, *streams = await asyncio.gather(
        load(server.port, cases, seconds, clients=8, pause=0.05),
        asyncio.to_thread(stream, server.port, huge, end),
        asyncio.to_thread(stream, server.port, huge[::-1], end),
    )
    for task in stalled:
        task.cancel()
    outcomes = streams[0] + streams[1]
    slowdown, log_bytes = (
        stressed.milliseconds(99) / quiet.milliseconds(99),
        server.log.stat().st_size,
    )
    print(f"With {STALLED_UPLOADS} stalled uploads and two streams of 4 MB bodies: {stressed}")
    print(f"The huge requests and their statuses: {dict(outcomes)}")
    print(f"p99 grew {slowdown:.1f} times. Log: {log_bytes:,} bytes. {server.megabytes():.0f} MB.")
    checks = {
        "Answers were wrong, failed or lost.": quiet.faults + stressed.faults,
        "A huge request was refused.": any(not each.endswith("200") for each in outcomes),
        f"p99 grew more than {MAX_SLOWDOWN} times.": slowdown > MAX_SLOWDOWN,
        f"The log grew past {MAX_LOG_BYTES:,} bytes.": log_bytes > MAX_LOG_BYTES,
    }
    return [fault for fault, has_happened in checks.items() if has_happened]


async def saturate(server: Server, cases: list[Case], seconds: float) -> list[str]:
    warm = await load(server.port, cases, seconds / 10, clients=64, pause=0)
    before = server.megabytes()
    tally = await load(server.port, cases, seconds, clients=64, pause=0)
    after = server.megabytes()
    print(
        f"{len(tally.latencies) / seconds:,.0f} a second; {tally}; {before:.0f} to {after:.0f} MB"
    )
    checks = {
        "Answers were wrong, failed or lost.": warm.faults + tally.faults,
        f"Memory grew by over {MAX_MEMORY_GROWTH:.0%}.": after / before - 1 > MAX_MEMORY_GROWTH,
    }
    return [fault for fault, has_happened in checks.items() if has_happened]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("subject", choices=["batching", "stress"])
    parser.add_argument("model", type=Path, help="a saved classifier or an exported SavedModel")
    parser.add_argument("--seconds", type=float, default=30, help="for each of the two runs")
    args, flags = parser.parse_known_args()  # the rest goes to `keras-lfm serve`

    random.seed(0)
    cases, faults = make_cases(args.model), []
    if args.subject == "stress":
        with running_server(args.model, *flags) as server:
            faults += asyncio.run(stress(server, cases, args.seconds))
    else:
        for batching, size in [("on", []), ("off", ["--batch-size", "1"])]:
            with running_server(args.model, *flags, *size) as server:
                print(f"Batching {batching}: ", end="")
                faults += asyncio.run(saturate(server, cases, args.seconds))
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
