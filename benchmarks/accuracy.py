"""Test micro-F1 of `keras-lfm train` with default settings, beside a TF-IDF baseline.

    python benchmarks/accuracy.py semeval14-restaurants mams
    python benchmarks/accuracy.py train.csv,test.csv --labels neutral=nil

Each run adds a line to the results file, and finished runs are not repeated.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import tfidf

import keras_lfm

PROGRAM = [sys.executable, "-m", "keras_lfm"]


def measure(data: str, seed: int, args: argparse.Namespace) -> dict[str, Any]:
    train, _, test = data.partition(",")
    test = test or train
    flags = ["--backend", args.backend, *([f"--labels={args.labels}"] if args.labels else [])]
    with tempfile.TemporaryDirectory() as scratch:
        model = str(Path(args.keep or scratch, f"{Path(train).stem}-{seed}"))
        output_of([*PROGRAM, "train", train, "--out", model, "--seed", str(seed), *flags])
        scores = json.loads(output_of([*PROGRAM, "evaluate", model, test, "--json", *flags]))
    baseline = tfidf.run(
        keras_lfm.read_examples(train, labels=args.labels),
        keras_lfm.read_examples(test, split="test", labels=args.labels),
        seed,
    )
    return {"keras-lfm": scores["micro_f1"], "TF-IDF": baseline}


def output_of(command: list[str]) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", nargs="+", help="dataset names, or pairs of files: TRAIN,TEST")
    parser.add_argument("--labels", help="as for `keras-lfm train`")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--backend", default="tensorflow")
    parser.add_argument("--keep", metavar="FOLDER", help="keep the classifiers here")
    parser.add_argument("--results", type=Path, default=Path("benchmarks/results/accuracy.jsonl"))
    args = parser.parse_args()

    args.results.parent.mkdir(parents=True, exist_ok=True)
    args.results.touch()
    finished = [json.loads(line) for line in args.results.read_text().splitlines()]
    results = {tuple(row["run"]): row["micro_f1"] for row in finished}
    lines = ["| data | TF-IDF | keras-lfm |", "|---|---|---|"]
    for data in args.data:
        runs = [(data, args.labels, args.backend, seed) for seed in range(args.seeds)]
        for seed, run in enumerate(runs):
            if run not in results:
                results[run] = measure(data, seed, args)
                with args.results.open("a") as file:
                    print(json.dumps({"run": run, "micro_f1": results[run]}), file=file)
        cells = [spread([results[run][name] for run in runs]) for name in ("TF-IDF", "keras-lfm")]
        lines.append(f"| {data} | {' | '.join(cells)} |")
    print("\n".join(lines))


def spread(scores: list[float]) -> str:
    return (
        f"{100 * statistics.mean(scores):.1f} ({100 * min(scores):.1f} to {100 * max(scores):.1f})"
    )


if __name__ == "__main__":
    main()
