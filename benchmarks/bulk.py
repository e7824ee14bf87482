"""Time and peak memory of `keras-lfm predict` on big files: linear time, and the same peak.

Each run is a process of its own, start-up included. The exit status is 1 if the time per row or
the peak grows with the rows, or if the peak reaches 1 GB. Linux and macOS only.
"""

import argparse
import itertools
import logging
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from keras_lfm.data.answers import stream_texts
from keras_lfm.data.options import ReadOptions
from keras_lfm.files import writing
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.table import Table

FORMATS = ("csv", "jsonl", "parquet", "txt", "tsv", "xlsx")
MOST_MEGABYTES = 1000
MOST_GROWTH = 1.15
BATCH_ROWS = 10_000


class Run(NamedTuple):
    rows: int
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_input(path: Path, source: str, rows: int) -> None:
    """An id and a text on each row. The texts come round again when they run out."""
    logging.getLogger("keras_lfm").setLevel(logging.ERROR)
    pool = itertools.chain.from_iterable(stream_texts(source, ReadOptions()))
    texts = itertools.islice(itertools.cycle(pool), rows)
    if path.suffix == ".txt":
        with path.open("w", encoding="utf-8") as file:
            file.writelines(" ".join(text.split()) + "\n" for text in texts)
        return

    def batches() -> Iterator[Table]:
        for start in range(0, rows, BATCH_ROWS):
            numbers = range(start, min(start + BATCH_ROWS, rows))
            columns = [[f"{n:08}" for n in numbers], list(itertools.islice(texts, BATCH_ROWS))]
            yield Table(path.name, ["id", "text"], columns, numbers)

    writing.write_batches(batches(), str(path), WriteOptions())


def measure(args: argparse.Namespace, flags: list[str], extension: str, rows: int) -> Run:
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        source = Path(folder, f"in.{extension}")
        # In a process of its own, since on Linux a child's peak starts at its parent's.
        writer = multiprocessing.get_context("spawn").Process(
            target=write_input, args=(source, args.texts, rows)
        )
        writer.start()
        writer.join()
        out = Path(folder, "out.csv" if extension == "txt" else f"out.{extension}")
        command = [sys.executable, "-m", "keras_lfm", "predict", args.model, str(source)]
        start = time.perf_counter()
        with subprocess.Popen([*command, f"--out={out}", *flags], stderr=subprocess.PIPE) as child:
            messages = child.stderr.read().decode() if child.stderr else ""
            usage = os.wait4(child.pid, 0)[2]
        seconds = time.perf_counter() - start
    if f"Wrote {rows:,} rows" not in messages:
        sys.exit(messages)
    unit = 1 if sys.platform == "darwin" else 1024
    return Run(rows, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)


def faults(small: Run, large: Run) -> Iterator[str]:
    if large.seconds / large.rows > MOST_GROWTH * small.seconds / small.rows:
        yield "the time per row grows"
    if large.megabytes > MOST_GROWTH * small.megabytes:
        yield "the peak grows"
    if max(small.megabytes, large.megabytes) >= MOST_MEGABYTES:
        yield f"the peak reaches {MOST_MEGABYTES:,} MB"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to `keras-lfm predict`.", allow_abbrev=False
    )
    parser.add_argument("model", help="a saved classifier")
    parser.add_argument("texts", help="a file of texts to fill the rows with")
    parser.add_argument("--rows", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS[:4])
    parser.add_argument("--folder", help="where the files go (default: the temporary folder)")
    args, flags = parser.parse_known_args()

    measure(args, flags, "txt", 100)  # The scorer's first run fills its caches.
    print("| Format | Rows | Seconds | CPU seconds | Rows a second | Peak MB |")
    print("|---" * 6 + "|")
    found = []
    for extension in args.formats:
        runs = []
        for rows in sorted(args.rows):
            runs.append(run := measure(args, flags, extension, rows))
            print(
                f"| {extension} | {rows:,} | {run.seconds:.1f} | {run.cpu_seconds:.1f} "
                f"| {rows / run.seconds:,.0f} | {run.megabytes:.0f} |",
                flush=True,
            )
        found += [f"{extension}: {fault}" for fault in faults(runs[0], runs[-1])]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
