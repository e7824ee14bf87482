"""Search the numbers of chunks and kernels, and save the best classifier."""

import argparse
import json
import re
from dataclasses import asdict, fields
from statistics import fmean
from typing import Any

from keras_lfm.cli import settings_options, training_options
from keras_lfm.cli.score_table import print_scores
from keras_lfm.workflows.tune import Tuned, tune
from keras_lfm.workflows.tune.plan import (
    METHODS,
    MOST_VALUES,
    ON_REQUEST,
    USUAL_TRIALS,
    SearchPlan,
    SearchSpace,
)

_SEARCHED = ("num_kernels", "num_chunks")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    training_options.add_arguments(parser)
    add = parser.add_argument_group("search").add_argument
    for name in _SEARCHED:
        usual = ",".join(map(str, getattr(SearchSpace, name)))
        meaning = f"values to try, as N, FIRST-LAST or FIRST-LAST:STEP (default: {usual})"
        add("--" + name.replace("_", "-"), type=_numbers, metavar="N,...", help=meaning)
    add("--also", type=_names, metavar="NAME,...", help=f"search too: {', '.join(ON_REQUEST)}")
    add("--method", choices=METHODS, help=f"how trials are chosen (default: {SearchPlan.method})")
    add("--trials", type=int, metavar="N", help=f"the most trials (default: {USUAL_TRIALS})")
    add("--minutes", type=float, metavar="X", help="start no trial after this much training")
    for name, meaning in [("finalists", "best trials to rerun"), ("seeds", "seeds for each")]:
        usual = getattr(SearchPlan, name)
        add(f"--{name}", type=int, metavar="N", help=f"how many {meaning} (default: {usual})")
    settings_options.add_arguments(parser, without=_SEARCHED)


def run(args: argparse.Namespace) -> None:
    base = settings_options.read(args, without=_SEARCHED)
    space, plan = SearchSpace(**_given(SearchSpace, args)), SearchPlan(**_given(SearchPlan, args))
    examples, validation = training_options.read(args)
    training_options.select_devices(args)
    tuned = tune(examples, args.out, validation=validation, space=space, plan=plan, settings=base)
    if tuned is None:
        return
    scores = tuned.classifier.validation_scores
    labelled_by = (validation or examples).labelled_by
    if args.json:
        found = {"settings": asdict(tuned.classifier.settings), "trials": tuned.trials}
        print(json.dumps({**asdict(scores), **found}))
    else:
        _print_finalists(tuned, (*_SEARCHED, *space.also))
        print_scores(scores, "Validation", as_json=False, labelled_by=labelled_by)


def _print_finalists(tuned: Tuned, searched: tuple[str, ...]) -> None:
    print("Finalists, by mean validation micro-F1:")
    for settings, scores in sorted(tuned.finalists.items(), key=lambda item: -fmean(item[1])):
        values = " ".join(f"{name}={getattr(settings, name)}" for name in searched)
        seeds = ", ".join(f"{100 * score:.1f}" for score in scores)
        note = " (the defaults)" if settings == next(iter(tuned.finalists)) else ""
        print(f"  {100 * fmean(scores):.1f} ({seeds})  {values}{note}")
    print()


def _given(kind: Any, args: argparse.Namespace) -> dict[str, Any]:
    flags = {field.name: getattr(args, field.name) for field in fields(kind)}
    return {name: value for name, value in flags.items() if value is not None}


def _names(text: str) -> list[str]:
    return [name.strip().replace("-", "_") for name in text.split(",")]


def _numbers(text: str) -> list[int]:
    numbers: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)(?:-(\d+)(?::([1-9]\d*))?)?\s*", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise argparse.ArgumentTypeError(f"{part!r} is not like 6, 1-20 or 40-200:20")
        values = range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))
        # One too many is enough for the search space to refuse.
        numbers.extend(values[: MOST_VALUES + 1])
    return numbers
