"""The precision and recall of complaints on new texts, after a precision was requested.

Each trial cuts the labelled texts that a model has not seen into random halves. One chooses the
thresholds, as `keras-lfm threshold` does, and the other is scored.

    python benchmarks/complaint_precision.py GOOD WEAK --data semeval14-restaurants
"""

import argparse
from contextlib import suppress
from pathlib import Path

import numpy as np

import keras_lfm
from keras_lfm.metrics import choose_complaint_thresholds, decide, score


def measure(folder: str, data: str, precision: float, trials: int) -> str:
    classifier = keras_lfm.load(folder)
    examples = keras_lfm.read_examples(data, split="test").with_aspects(classifier.aspects)
    examples = examples.select(~classifier.has_seen(examples.texts))
    probabilities, gold = classifier.predict_proba(examples.texts), examples.labels
    before = score(gold, decide(probabilities, classifier.thresholds), examples.aspects)
    results = []
    for seed in range(trials):
        chooses, judges = np.array_split(np.random.default_rng(seed).permutation(len(gold)), 2)
        with suppress(keras_lfm.DataError):
            choice = choose_complaint_thresholds(
                probabilities[chooses], gold[chooses], classifier.thresholds, precision
            )
            verdicts = decide(probabilities[judges], classifier.thresholds, choice.thresholds)
            after = score(gold[judges], verdicts, examples.aspects).polarities["negative"]
            results.append((after.precision, after.recall, after.precision >= precision))
    usual = before.polarities["negative"]
    means = [f"{each:.1%}" for each in np.mean(results, axis=0)] if results else ["-"] * 3
    refused = 1 - len(results) / trials
    return " | ".join([f"{usual.precision:.1%}", f"{usual.recall:.1%}", *means, f"{refused:.1%}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", metavar="MODEL", nargs="+", help="saved classifiers")
    parser.add_argument("--data", required=True, help="a labelled file, or a dataset's name")
    parser.add_argument("--precision", type=float, default=0.8)
    parser.add_argument("--trials", type=int, default=200)
    args = parser.parse_args()

    print("| Model | Precision before | Recall before | Precision | Recall | Reached | Refused |")
    print("|---|" + "--:|" * 6)
    for folder in args.models:
        print(
            f"| {Path(folder).name} |", measure(folder, args.data, args.precision, args.trials), "|"
        )


if __name__ == "__main__":
    main()
