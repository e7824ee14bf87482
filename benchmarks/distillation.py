"""Test micro-F1 of the teacher and the student of `keras-lfm distill`, with default settings.

    python benchmarks/distillation.py mams --unlabelled restaurants.txt.gz

The stages are cached in the results folder, so a stopped run goes on.
"""

import argparse
from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np
from accuracy import judge

import keras_lfm
from keras_lfm.cli.backend import select_backend
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.streaming import stream_texts
from keras_lfm.metrics import choose_threshold, decide, score
from keras_lfm.training.split import align, split_examples


def measure(data: str, args: argparse.Namespace) -> str:
    from keras_lfm.training.distillation.teaching import Teaching

    examples, test = (keras_lfm.read_examples(data, split=split) for split in ("train", "test"))
    settings, cache = keras_lfm.Settings(seed=args.seed), args.results / f"{data}.distill"
    pool = args.unlabelled and pool_without(test.texts, args.unlabelled)
    result = keras_lfm.distill(examples, pool, settings=settings, cache=cache)
    result.classifier.save(args.results / f"{data}-{args.seed}")
    student = judge(result.classifier, test)

    train, validation = split_examples(
        examples, None, fraction=settings.validation_fraction, seed=args.seed
    )
    teaching = Teaching(train, keras_lfm.Distillation(), args.seed, cache, verbose=False)
    threshold = choose_threshold(teaching.label(validation.texts), validation.labels)
    test = align(test, train.aspects)
    teacher = score(test.labels, decide(teaching.label(test.texts), threshold), test.aspects)
    return (
        f"| {data} | {100 * teacher.micro_f1:.1f} | {100 * student['micro_f1']:.1f} "
        f"| {student['calibration_error']:.3f} |"
    )


def pool_without(test_texts: list[str], source: str) -> Iterator[str]:
    barred = fingerprint(test_texts)
    for texts in stream_texts(source, ReadOptions()):
        yield from compress(texts, ~np.isin(fingerprint(texts), barred))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", nargs="+", help="dataset names")
    parser.add_argument("--unlabelled", metavar="FILE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", default="jax")
    parser.add_argument("--results", type=Path, default=Path("benchmarks/results/distillation"))
    args = parser.parse_args()
    select_backend(args.backend)
    print("| data | teacher | student | student's calibration error |\n|---|---|---|---|")
    for data in args.data:
        print(measure(data, args), flush=True)


if __name__ == "__main__":
    main()
