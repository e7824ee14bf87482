"""A simulated labelling loop: `suggest` against random choice, by test micro-F1.

    python benchmarks/labelling_loop.py semeval14-restaurants

The dataset's training labels stand in for a person. Both strategies start from the same random
texts, then add a batch and train from scratch, round after round. Each training adds a line to the
results file, and finished ones are not repeated: delete the file after changing the package.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from accuracy import spread

import keras_lfm

STRATEGIES = ("random", "suggest")

Result = dict[str, Any]


class Loop:
    def __init__(self, data: str, start: int, batch: int, results: Path) -> None:
        self._pool, _ = keras_lfm.read_examples(data).merge_repeats()
        self._test = keras_lfm.read_examples(data, split="test")
        self._start, self._batch, self._results = start, batch, results
        self._name = [data, start, batch]
        results.parent.mkdir(parents=True, exist_ok=True)
        results.touch()

    def run(self, strategy: str, seed: int, rounds: int) -> Iterator[Result]:
        """The result before the first round, and after each."""
        shuffled = np.random.default_rng(seed).permutation(len(self._pool)).tolist()
        rows = shuffled[: self._start]
        result = self._result("start", seed, rows)
        yield result
        for _ in range(rounds):
            at_random = shuffled[len(rows) : len(rows) + self._batch]
            rows = rows + (result["suggested"] if strategy == "suggest" else at_random)
            result = self._result(strategy, seed, rows)
            yield result

    def _result(self, strategy: str, seed: int, rows: list[int]) -> Result:
        run = [*self._name, strategy, seed, len(rows)]
        for line in self._results.read_text().splitlines():
            if (result := json.loads(line))["run"] == run:
                return result
        result = {"run": run, **self._measure(seed, rows)}
        with self._results.open("a") as file:
            print(json.dumps(result), file=file)
        return result

    def _measure(self, seed: int, rows: list[int]) -> Result:
        labelled = self._pool.select(rows)
        classifier = keras_lfm.AspectClassifier(seed=seed).fit(labelled, verbose=False)
        return {
            "micro_f1": classifier.evaluate(self._test, include_seen=True).micro_f1,
            "words": sum(len(text.split()) for text in labelled.texts),
            "suggested": classifier.suggest(self._pool.texts, self._batch),
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", help="a dataset's name")
    parser.add_argument("--start", type=int, default=200, help="texts labelled at first")
    parser.add_argument("--batch", type=int, default=200, help="texts labelled in a round")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--results", type=Path, default=Path("benchmarks/results/labelling_loop.jsonl")
    )
    args = parser.parse_args()

    loop = Loop(args.data, args.start, args.batch, args.results)
    runs = [
        [list(loop.run(strategy, seed, args.rounds)) for seed in range(args.seeds)]
        for strategy in STRATEGIES
    ]
    print("| texts | random | suggest | difference, by seed | words: random | words: suggest |")
    print("|---|---|---|---|---|---|")
    for done in range(args.rounds + 1):
        scores = [[run[done]["micro_f1"] for run in seeds] for seeds in runs]
        words = [np.mean([run[done]["words"] for run in seeds]) for seeds in runs]
        gains = ", ".join(f"{100 * gain:+.1f}" for gain in np.subtract(scores[1], scores[0]))
        cells = [*map(spread, scores), gains if done else "", *(f"{n:,.0f}" for n in words)]
        print(f"| {args.start + done * args.batch} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
