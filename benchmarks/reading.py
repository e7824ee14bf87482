"""Time and peak memory of `read_examples`, to show that both grow in step with the cells.

Each read runs in a process of its own, so that the peak is its own. Linux and macOS only.
"""

import argparse
import itertools
import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import keras_lfm
from keras_lfm.files import writing
from keras_lfm.files.table import Table

ASPECTS = ("food", "service", "price", "ambience", "location")
DEFAULT_FILES = ("wide.csv", "long.csv", "objects.jsonl")
FILES = (*DEFAULT_FILES, "pairs.csv", "wide.parquet", "wide.xlsx")


def records(layout: str, rows: int) -> Iterator[dict[str, Any]]:
    generator = random.Random(0)
    words = [f"word{i}" for i in range(1000)]
    for row in range(rows):
        record = {"id": row, "text": " ".join(generator.choices(words, k=12))}
        opinions = {
            aspect: generator.choice(("positive", "negative", "neutral"))
            for aspect in generator.sample(ASPECTS, 2)
        }
        objects = [{"aspect": aspect, "polarity": word} for aspect, word in opinions.items()]
        labels: dict[str, dict[str, Any]] = {
            "wide": {aspect: opinions.get(aspect) for aspect in ASPECTS},
            "long": objects[0],
            "pairs": {"labels": "; ".join(map(": ".join, opinions.items()))},
            "objects": {"opinions": objects},
        }
        yield record | labels[layout]


def write(path: Path, rows: int, extra_columns: int) -> None:
    # Drawing every record afresh would take longer than reading them.
    drawn = list(records(path.stem, 1000))
    extra = {f"field {i}": "x" for i in range(extra_columns)}
    drawn = [record | extra for record in drawn[:rows]]
    made = (
        record | {"id": row, "text": f"{record['text']} {row}"}
        for row, record in zip(range(rows), itertools.cycle(drawn))
    )
    if path.suffix == ".jsonl":
        with path.open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record in made)
        return
    columns = list(zip(*(record.values() for record in made), strict=True))
    writing.write_table(Table(path.name, list(drawn[0]), columns, range(rows)), str(path))


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(path: Path) -> tuple[int, float, float]:
    """Texts read, CPU seconds, and megabytes added to the process's peak."""
    before, start = peak_megabytes(), time.process_time()
    examples = keras_lfm.read_examples(path)
    return len(examples), time.process_time() - start, peak_megabytes() - before


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--files", nargs="+", choices=FILES, default=DEFAULT_FILES)
    parser.add_argument("--extra-columns", type=int, nargs="+", default=[0])
    args = parser.parse_args()
    print("| File | Rows | Extra columns | CPU seconds | Peak MB |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, rows, extra in itertools.product(args.files, args.rows, args.extra_columns):
            path = Path(folder, name)
            in_new_process(write, path, rows, extra)
            texts, seconds, megabytes = in_new_process(measure, path)
            assert texts == rows
            print(
                f"| {name} | {rows:,} | {extra:,} | {seconds:.2f} | {megabytes:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
