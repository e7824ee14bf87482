"""Throughput from raw strings to probabilities: beside the peers, or beside another checkout.

    python benchmarks/speed.py time MODEL sentences.txt.gz --teacher TEACHER --many-aspects MODEL
    python benchmarks/speed.py plot speed.png
    python benchmarks/speed.py compare MODEL sentences.txt.gz CHECKOUT [--their-model MODEL]

`time` needs the `peers` extra and two idle cores. It first exports and trains the contestants, and
keeps them; `prepare` does only that. `compare` counts CPU seconds, so a busy machine matters less.
"""

import argparse
import gzip
import json
import random
import sys
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from helpers import speed_report, timing
from helpers.contestants import SAMPLE_SIZES, Contestant, ours, prepare
from helpers.timing import Worker
from peers import add_peer_options

import keras_lfm

REVIEWS, REVIEWS_SAMPLE = "semeval16-restaurants-reviews", 20_000
MANY_ASPECTS_SAMPLE, SINGLE_TEXTS = 30_000, 15


def read_lines(file: Path) -> list[str]:
    """Read one text a line, shuffled so that the first so many are a fair sample."""
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    texts = [text for line in content.decode().split("\n") if (text := line.strip())]
    if not texts:
        raise SystemExit(f"{file} has no texts. Give a file with one text a line.")
    random.Random(0).shuffle(texts)
    return texts


def sample(source: list[str], size: float) -> list[str]:
    # Copies: a repeated object would be sent once, and stay in the processor's cache.
    return [text.encode().decode() for text in islice(cycle(source), max(2, round(size)))]


def throughput(
    contestant: Contestant, texts: list[str], repeats: int, test: keras_lfm.Examples | None = None
) -> dict[str, Any]:
    from keras_lfm.metrics import decide, score
    from keras_lfm.training.split import align

    print(f"Timing {contestant.name}", file=sys.stderr)
    row: dict[str, Any] = {"name": contestant.name, "kind": contestant.kind, "texts": len(texts)}
    with ExitStack() as stack:
        first, second = (stack.enter_context(Worker(contestant, texts)) for _ in range(2))
        teams = {"one_core": [first], "two_processes": [first, second]}
        if contestant.kind != "fastText":
            teams["two_threads"] = [stack.enter_context(Worker(contestant, texts, threads=2))]
        rates = timing.rates(list(teams.values()), repeats)
        row |= {team: clock for team, (clock, _) in zip(teams, rates, strict=True)}
        row["busy_cores"] = rates[0][0] / rates[0][1]
        if test is not None:
            test = align(test, contestant.aspects)
            probabilities = first.submit(timing.probabilities_of, test.texts).result()
            predicted = decide(probabilities, contestant.thresholds)
            row["micro_f1"] = score(test.labels, predicted, test.aspects).micro_f1
    return row


def time_all(contestants: list[Contestant], args: argparse.Namespace) -> dict[str, Any]:
    texts, reviews = read_lines(args.texts), list(keras_lfm.read_examples(REVIEWS).texts)
    test, default = keras_lfm.read_examples(args.data, split="test"), contestants[0]
    words = sum(len(review.split()) for review in reviews) / len(reviews)
    whole = ours(f"whole reviews of {words:.0f} words", "auto", args.model)
    workloads = [throughput(whole, sample(reviews, args.scale * REVIEWS_SAMPLE), args.repeats)]
    if args.many_aspects:
        name = f"sentences, {len(keras_lfm.load(args.many_aspects).aspects)} aspects"
        many = ours(name, "auto", args.many_aspects)
        workloads += [
            throughput(many, sample(texts, args.scale * MANY_ASPECTS_SAMPLE), args.repeats)
        ]
    with Worker(default, sample(texts, SINGLE_TEXTS), threads=2) as worker:
        single = worker.submit(timing.single_text_seconds, args.model).result()
    return {
        "data": args.data,
        "throughput": [
            throughput(
                each, sample(texts, args.scale * SAMPLE_SIZES[each.kind]), args.repeats, test
            )
            for each in contestants
        ],
        "workloads": workloads,
        "a single text": single,
        "warm start": {
            "keras-lfm, to its first answer": timing.start_seconds(default, args.repeats),
            "`import tensorflow`": timing.start_seconds(default, args.repeats, "import tensorflow"),
        },
    }


def compare(args: argparse.Namespace) -> None:
    texts, reviews = read_lines(args.texts), list(keras_lfm.read_examples(REVIEWS).texts)
    print(f"| Texts per CPU second | this checkout | {args.checkout} | ratio |\n|---|--:|--:|--:|")
    for name, kind, given in [
        ("sentences", "auto", sample(texts, args.scale * SAMPLE_SIZES["auto"])),
        ("sentences, exact", "exact", sample(texts, args.scale * SAMPLE_SIZES["exact"])),
        ("whole reviews", "auto", sample(reviews, args.scale * REVIEWS_SAMPLE)),
    ]:
        here = Contestant(name, kind, args.model)
        there = Contestant(
            name, kind, args.their_model or args.model, checkout=args.checkout.resolve()
        )
        with Worker(here, given) as first, Worker(there, given) as second:
            (_, new), (_, old) = timing.rates([[first], [second]], args.repeats)
        print(f"| {name} | {new:,.0f} | {old:,.0f} | {new / old:.2f} |", flush=True)
    new, old = (timing.start_seconds(each, args.repeats) for each in (here, there))
    print(f"\nA warm start takes {new:.2f} s on the clock here, and {old:.2f} s there.")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    steps = parser.add_subparsers(dest="step", required=True)
    preparing, time, plot, other = map(steps.add_parser, ("prepare", "time", "plot", "compare"))
    for step in (preparing, time, other):
        step.add_argument("model", type=Path, help="a saved classifier")
    for step in (preparing, time):
        step.add_argument("--data", default="semeval14-restaurants", help="what all of them learn")
        step.add_argument("--teacher", type=Path, help="the folder of a teacher for --data")
        step.add_argument("--teacher-name", default="MiniLM-L6 int8")
        step.add_argument("--teacher-seed", type=int, default=0, help="of its validation split")
        step.add_argument("--also", nargs=2, action="append", default=[], metavar=("NAME", "MODEL"))
        add_peer_options(step)
    for step in (time, other):
        step.add_argument("texts", type=Path, help="one text a line, plain or .gz")
        step.add_argument("--repeats", type=int, default=3)
        step.add_argument("--scale", type=float, default=1.0, help="multiplies every sample's size")
    time.add_argument("--many-aspects", type=Path, metavar="MODEL", help="a second classifier")
    other.add_argument("checkout", type=Path, help="another checkout of this project")
    other.add_argument("--their-model", type=Path, help="a classifier that it trained itself")
    plot.add_argument("image", type=Path)
    for step in (time, plot):
        step.add_argument("--results", type=Path, default=Path("benchmarks/results/speed.json"))
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    match args.step:
        case "prepare":
            print("Prepared:", "; ".join(contestant.name for contestant in prepare(args)))
        case "time":
            results = time_all(prepare(args), args)
            args.results.parent.mkdir(parents=True, exist_ok=True)
            args.results.write_text(json.dumps(results, indent=2))
            print(speed_report.tables(results))
        case "plot":
            speed_report.plot(json.loads(args.results.read_text()), args.image)
        case "compare":
            compare(args)


if __name__ == "__main__":
    main()
