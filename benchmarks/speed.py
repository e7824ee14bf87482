"""Throughput from raw strings to probabilities, beside the peers. Needs the `peers` extra.

    python benchmarks/speed.py prepare MODEL --teacher TEACHER
    python benchmarks/speed.py time MODEL sentences.txt.gz --teacher TEACHER --many-aspects MODEL
    python benchmarks/speed.py plot docs/images/speed.png

`prepare` exports and trains the contestants, and keeps them. `time` wants two idle cores.
"""

import argparse
import gzip
import json
import random
import sys
from dataclasses import asdict
from itertools import cycle, islice
from pathlib import Path

import speed_report
import speed_timing
from peer_options import add_peer_options
from speed_contestants import SAMPLE_SIZES, Contestant

import keras_lfm

REVIEWS = "semeval16-restaurants-reviews"
_REVIEWS_SAMPLE = 20_000
_MANY_ASPECTS_SAMPLE = 30_000
_SINGLE_TEXTS = 15


def measure(contestants: list[Contestant], args: argparse.Namespace) -> speed_report.Results:
    from speed_preparation import ours

    texts = read_lines(args.texts)
    test = keras_lfm.read_examples(args.data, split="test")
    reviews = [*keras_lfm.read_examples(REVIEWS).texts]

    def sample(source: list[str], size: int) -> list[str]:
        # Copies: a repeated object would be sent once, and stay in the processor's cache.
        repeated = islice(cycle(source), max(2, round(size * args.scale)))
        return [text.encode().decode() for text in repeated]

    def row(
        contestant: Contestant, given: list[str], labelled: keras_lfm.Examples | None = None
    ) -> dict[str, object]:
        print(f"Timing {contestant.name}", file=sys.stderr)
        return asdict(speed_timing.throughput(contestant, given, labelled, args.repeats))

    words = sum(len(review.split()) for review in reviews) / len(reviews)
    whole = ours(f"whole reviews of {words:.0f} words", "auto", args.model)
    workloads = [row(whole, sample(reviews, _REVIEWS_SAMPLE))]
    if args.many_aspects:
        aspects = len(ours("", "auto", args.many_aspects).aspects)
        many = ours(f"sentences, {aspects} aspects", "auto", args.many_aspects)
        workloads.append(row(many, sample(texts, _MANY_ASPECTS_SAMPLE)))
    return {
        "data": args.data,
        "throughput": [row(c, sample(texts, SAMPLE_SIZES[c.kind]), test) for c in contestants],
        "workloads": workloads,
        "a single text": speed_timing.single_text(args.model, sample(texts, _SINGLE_TEXTS)),
        "warm start": speed_timing.warm_start(args.model, args.repeats),
    }


def read_lines(file: Path) -> list[str]:
    """Shuffled, so that the first so many are a fair sample."""
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    texts = [text for line in content.decode().split("\n") if (text := line.strip())]
    if not texts:
        raise SystemExit(f"{file} has no texts. Give a file with one text a line.")
    random.Random(0).shuffle(texts)
    return texts


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    steps = parser.add_subparsers(dest="step", required=True)
    prepare, timing, plot = (steps.add_parser(name) for name in ("prepare", "time", "plot"))
    for step in (prepare, timing):
        step.add_argument("model", type=Path, help="a saved classifier for --data")
        step.add_argument("--data", default="semeval14-restaurants", help="what all of them learn")
        step.add_argument("--teacher", type=Path, help="the folder of a teacher for --data")
        step.add_argument("--teacher-name", default="MiniLM-L6 int8")
        step.add_argument("--teacher-seed", type=int, default=0, help="of its validation split")
        step.add_argument(
            "--also",
            nargs=2,
            action="append",
            default=[],
            metavar=("NAME", "MODEL"),
            help="another saved classifier for --data, such as a distilled one",
        )
        add_peer_options(step)
    timing.add_argument("texts", type=Path, help="one text a line, plain or .gz")
    timing.add_argument("--many-aspects", type=Path, metavar="MODEL", help="a second classifier")
    timing.add_argument("--repeats", type=int, default=3)
    timing.add_argument("--scale", type=float, default=1.0, help="multiplies every sample's size")
    plot.add_argument("image", type=Path)
    for step in (timing, plot):
        step.add_argument("--results", type=Path, default=Path("benchmarks/results/speed.json"))
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    if args.step == "plot":
        speed_report.plot(json.loads(args.results.read_text()), args.image)
        return

    # Every worker imports this file again, and should load no library but its contestant's.
    from speed_preparation import prepare

    contestants = prepare(args)
    if args.step == "prepare":
        print("Prepared:", "; ".join(contestant.name for contestant in contestants))
        return
    results = measure(contestants, args)
    args.results.parent.mkdir(parents=True, exist_ok=True)
    args.results.write_text(json.dumps(results, indent=2))
    print(speed_report.tables(results))


if __name__ == "__main__":
    main()
