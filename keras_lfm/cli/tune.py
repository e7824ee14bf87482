"""Search the numbers of chunks and kernels, and save the best classifier."""

import argparse
import json
import re
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from keras_lfm.cli import settings_options, training_options
from keras_lfm.cli.score_table import print_scores
from keras_lfm.extras import require
from keras_lfm.messages import logger
from keras_lfm.search.plan import METHODS, USUAL_TRIALS, SearchPlan
from keras_lfm.search.roles import is_worker
from keras_lfm.search.space import MOST_VALUES, ON_REQUEST, SearchSpace
from keras_lfm.storage.folder import save_folder
from keras_lfm.storage.replace import check_target
from keras_lfm.training.corpus import prepare_corpus

if TYPE_CHECKING:
    from keras_lfm.search.results import Results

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
    space.chunks_by_kernels(base)
    folder = args.out.expanduser()
    if not is_worker():
        check_target(folder)
        if plan.method == "bayesian":
            require("sklearn", extra="bayesian")
    corpus = prepare_corpus(*training_options.read(args), base)
    training_options.select_devices(args)

    from keras_lfm.search.runner import Runner
    from keras_lfm.search.tuner import search, work
    from keras_lfm.training.fit import fit_corpus

    runner = Runner(corpus, base, space)
    if is_worker():
        work(runner, plan)
        return
    results = search(runner, plan, folder.resolve().with_name(folder.resolve().name + ".search"))
    trained = fit_corpus(corpus, results.best)
    save_folder(trained, folder)
    results.write(folder)
    logger.info("Saved the classifier, its trials and its settings in %s", folder)
    scores = trained.metadata.validation_scores
    if args.json:
        found = {"settings": asdict(results.best), "trials": results.rows()}
        print(json.dumps({**asdict(scores), **found}))
    else:
        _print_finalists(results, space)
        print_scores(scores, "Validation", as_json=False)


def _print_finalists(results: "Results", space: SearchSpace) -> None:
    print(f"Finalists of {len(results.trials)} trials, by mean validation micro-F1:")
    for settings in sorted(results.finalists, key=results.mean_score, reverse=True):
        values = [f"{name}={getattr(settings, name)}" for name in (*_SEARCHED, *space.also)]
        seeds = ", ".join(f"{100 * run.score:.1f}" for run in results.finalists[settings])
        note = " (the defaults)" if settings == results.default else ""
        print(f"  {100 * results.mean_score(settings):.1f} ({seeds})  {' '.join(values)}{note}")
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
