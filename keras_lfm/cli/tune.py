"""Search the numbers of chunks and kernels, and save the best classifier."""

import argparse
import re
from dataclasses import asdict
from statistics import fmean

from keras_lfm.cli import flags
from keras_lfm.cli.printing import print_scores
from keras_lfm.cli.train import add_training, prepare_training
from keras_lfm.settings import Settings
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
    add_training(parser)
    group = parser.add_argument_group("search")
    add = group.add_argument
    for name in _SEARCHED:
        usual = ",".join(map(str, getattr(SearchSpace, name)))
        meaning = f"values to try, as N, FIRST-LAST or FIRST-LAST:STEP (default: {usual})"
        add(flags.spell(name), type=_numbers, metavar="N,...", help=meaning)
    add("--also", type=_names, metavar="NAME,...", help=f"search too: {', '.join(ON_REQUEST)}")
    flags.add_fields(
        group,
        SearchPlan,
        {"method": METHODS},
        method="how trials are chosen",
        trials=f"the most trials (default: {USUAL_TRIALS})",
        minutes="start no trial after this much training",
        finalists="how many of the best trials to rerun",
        seeds="how many seeds for each",
    )
    flags.add_settings(parser, without=_SEARCHED)


def run(args: argparse.Namespace) -> None:
    base = Settings.from_mapping(flags.read_settings(args, without=_SEARCHED))
    space = SearchSpace(**flags.read_fields(args, SearchSpace))
    plan = SearchPlan(**flags.read_fields(args, SearchPlan))
    examples, validation = prepare_training(args)
    tuned = tune(
        examples,
        args.out,
        validation=validation,
        space=space,
        plan=plan,
        settings=base,
        overwrite=args.overwrite,
    )
    if tuned is None:
        return
    if not args.json:
        _print_finalists(tuned, (*_SEARCHED, *space.also))
    print_scores(
        tuned.classifier.validation_scores,
        "Validation",
        as_json=args.json,
        labelled_by=(validation or examples).labelled_by,
        settings=asdict(tuned.classifier.settings),
        trials=tuned.trials,
    )


def _print_finalists(tuned: Tuned, searched: tuple[str, ...]) -> None:
    print("Finalists, by mean validation micro-F1:")
    for settings, scores in sorted(tuned.finalists.items(), key=lambda item: -fmean(item[1])):
        values = " ".join(f"{name}={getattr(settings, name)}" for name in searched)
        seeds = ", ".join(f"{100 * score:.1f}" for score in scores)
        note = " (the defaults)" if settings == next(iter(tuned.finalists)) else ""
        print(f"  {100 * fmean(scores):.1f} ({seeds})  {values}{note}")
    print()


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
