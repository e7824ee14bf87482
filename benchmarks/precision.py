"""How closely the fast scorer follows Keras, in each precision, on labelled test data.

    python benchmarks/precision.py model semeval14-restaurants other-model test.csv

It exits with 1 if a scorer is outside its limits.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import keras_lfm
from keras_lfm.metrics import decide, score
from keras_lfm.models.inference import predict_ids
from keras_lfm.scoring.scorer import Scorer
from keras_lfm.storage.folder import read_folder
from keras_lfm.training.split import align

LARGEST_DIFFERENCE = {"exact": 1e-5, "auto": 0.02}
LARGEST_F1_CHANGE = 0.2

COLUMNS = [
    "Model",
    "Data",
    "Precision",
    "Table",
    "Largest difference",
    "Verdicts changed",
    "Micro-F1",
    "On Keras",
]


def compare(model: Path, data: str, labels: str | None) -> Iterator[tuple[list[str], bool]]:
    """For each precision, a row of the table and whether it is within the limits."""
    saved = read_folder(model)
    thresholds = saved.metadata.thresholds
    examples = keras_lfm.read_examples(data, split="test", labels=labels)
    examples = align(examples, saved.metadata.aspects)
    expected = predict_ids(saved.open_in_keras().model, saved.tokenizer.encode(examples.texts))
    expected_verdicts = decide(expected, thresholds)
    expected_f1 = 100 * score(examples.labels, expected_verdicts, examples.aspects).micro_f1

    for precision, limit in LARGEST_DIFFERENCE.items():
        scorer = keras_lfm.load(model, precision=precision)._runner.engine()
        if not isinstance(scorer, Scorer):
            sys.exit(f"The fast scorer does not cover {model}.")
        probabilities = scorer.score_texts(examples.texts)
        difference = np.abs(probabilities - expected).max()
        verdicts = decide(probabilities, thresholds)
        f1 = 100 * score(examples.labels, verdicts, examples.aspects).micro_f1
        row = [
            *(model.name, Path(data).name, precision, str(scorer.stages.table.rows.dtype)),
            f"{difference:.1e}",
            f"{(verdicts != expected_verdicts).sum()} of {verdicts.size:,}",
            *(f"{f1:.2f}", f"{expected_f1:.2f}"),
        ]
        yield row, difference <= limit and abs(f1 - expected_f1) <= LARGEST_F1_CHANGE


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "pairs", nargs="+", metavar="MODEL DATA", help="a saved classifier, then a dataset or file"
    )
    parser.add_argument("--labels", help="as for `keras-lfm evaluate`")
    args = parser.parse_args()
    if len(args.pairs) % 2:
        parser.error("Each MODEL needs its DATA.")

    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    all_within = True
    for model, data in zip(args.pairs[::2], args.pairs[1::2], strict=True):
        for row, is_within in compare(Path(model), data, args.labels):
            print(f"| {' | '.join(row)} |", flush=True)
            all_within &= is_within
    if not all_within:
        sys.exit("A scorer is outside its limits.")


if __name__ == "__main__":
    main()
