"""Scores and times of `keras-lfm distill`, for one budget or several.

    python benchmarks/distillation.py mams --unlabelled restaurants.txt.gz
    python benchmarks/distillation.py mams --unlabelled restaurants.txt.gz --budgets 10000 30000

The teacher and the plain model are trained once and cached in the results folder, so their times
show in the first row only. Choose a budget by "agreement": the student's micro-F1 against the
teacher, on unlabelled texts that are kept out of the pool. It is far steadier than the validation
score, and leaves the test set alone.
"""

import argparse
import json
import shutil
from collections.abc import Iterator
from itertools import compress, islice
from pathlib import Path

import numpy as np

import keras_lfm
from keras_lfm.cli.flags import select_backend
from keras_lfm.data.answers import stream_texts
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.options import ReadOptions
from keras_lfm.metrics import choose_threshold, decide, score
from keras_lfm.training.split import align
from keras_lfm.workflows.arguments import read_corpus

STAGES = ("plain", "teacher", "choosing", "labelling", "student")
COLUMNS = ("data", "budget", "agreement", "validation", "test", "teacher's test")
HELD_OUT, ONE_IN = 3000, 20


def measure(data: str, budget: int | None, args: argparse.Namespace) -> list[str]:
    from keras_lfm.workflows.distill.fine_tuning import CachedTeacher

    test = keras_lfm.read_examples(data, split="test")
    cache = args.results / f"{data}.distill"
    if not args.keep_labels:
        for folder in [*cache.glob("teacher-*/labels"), *cache.glob("student-*/")]:
            shutil.rmtree(folder)
    held_out = [*islice(pool(args.unlabelled, test.texts, ONE_IN), HELD_OUT)]
    plan = keras_lfm.Distillation(
        teacher=args.teacher, budget=budget, student_epochs=args.student_epochs
    )
    result = keras_lfm.distill(
        data,
        pool(args.unlabelled, test.texts + held_out),
        plan=plan,
        out=args.results / f"{data}-{budget or 'default'}-{args.seed}",
        cache=cache,
        seed=args.seed,
        **args.settings,
    )
    student = result.classifier

    corpus = read_corpus(data, None, student.settings)
    teach = CachedTeacher(corpus.train, plan, args.seed, cache, verbose=False).predict_proba
    threshold = choose_threshold(teach(corpus.validation.texts), corpus.validation.labels)
    taught = keras_lfm.Examples(held_out, student.aspects, decide(teach(held_out), threshold))
    test = align(test, student.aspects)
    scores = [
        student.evaluate(taught, include_seen=True),
        result.student,
        student.evaluate(test, include_seen=True),
        score(test.labels, decide(teach(test.texts), threshold), test.aspects),
    ]
    return [
        *(data, str(budget or "default")),
        *(f"{100 * own.micro_f1:.1f}" for own in scores),
        *(f"{result.seconds[stage]:.0f}" if stage in result.seconds else "" for stage in STAGES),
    ]


def pool(source: str, barred: list[str], one_in: int = 1) -> Iterator[str]:
    barred_prints = fingerprint(barred)
    for texts in stream_texts(source, ReadOptions()):
        prints = fingerprint(texts)
        yield from compress(texts, ~np.isin(prints, barred_prints) & (prints % one_in == 0))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("data", nargs="+", help="dataset names")
    add("--unlabelled", metavar="FILE", required=True)
    add("--budgets", type=int, nargs="+", default=[None])
    add("--teacher", default=keras_lfm.Distillation.teacher)
    add("--student-epochs", type=int)
    add("--settings", type=json.loads, default={}, help='as JSON: {"learning_rate": 0.001}')
    add("--keep-labels", action="store_true", help="quicker, but the times are then too low")
    add("--seed", type=int, default=0)
    add("--backend", default="jax")
    add("--results", type=Path, default=Path("benchmarks/results/distillation"))
    args = parser.parse_args()
    select_backend(args.backend)
    header = [*COLUMNS, *(f"{stage}, s" for stage in STAGES)]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for data in args.data:
        for budget in args.budgets:
            print(f"| {' | '.join(measure(data, budget, args))} |", flush=True)


if __name__ == "__main__":
    main()
