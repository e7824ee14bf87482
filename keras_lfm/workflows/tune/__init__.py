"""Searching the settings with KerasTuner. Keras is imported only once the arguments are checked."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_lfm.classifier import AspectClassifier, load
from keras_lfm.common.messages import logger
from keras_lfm.extras import require
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import save_folder
from keras_lfm.workflows.arguments import check_out, read_corpus, take_options
from keras_lfm.workflows.tune.journal import is_result, note_result
from keras_lfm.workflows.tune.plan import SearchPlan, SearchSpace, is_worker


@dataclass(frozen=True)
class Tuned:
    """The best classifier of a search, and the runs that chose it.

    Attributes:
        classifier: The winner, trained and saved. Its `settings` are the best ones.
        trials: A dict for each row of trials.csv.
        finalists: The settings that were rerun, each with its validation micro-F1 on each seed.
            The first are the settings that the search started from.
    """

    classifier: AspectClassifier
    trials: list[dict[str, Any]]
    finalists: dict[Settings, list[float]]


def tune(
    data: Any,
    out: str | os.PathLike[str] = "model",
    *,
    validation: Any = None,
    space: SearchSpace | None = None,
    plan: SearchPlan | None = None,
    settings: Settings | None = None,
    overwrite: bool = False,
    verbose: bool = True,
    **changes: Any,
) -> Tuned | None:
    """Search the numbers of chunks and kernels, and save the best classifier.

    The same call goes on where it was stopped. On one of KerasTuner's workers, it runs the
    chief's trials and returns `None`.

    Args:
        data: `Examples`, or anything that `read_examples` reads.
        out: The folder for the classifier, its trials and its settings. Finished runs are kept
            beside it, in a folder whose name ends in ".search".
        validation: Given like `data`. By default a part of that is held out.
        space: The values to try.
        plan: The method and the budget.
        settings: The settings that are not searched.
        overwrite: Replace a classifier in `out`. The one that this search saved needs none.
        verbose: Show the progress of the last training on standard error.
        **changes: Any field of `space`, `plan` or `settings`, such as `trials=10` or `seed=1`.
    """
    space = take_options(SearchSpace, space, changes)
    plan = take_options(SearchPlan, plan, changes)
    base = AspectClassifier(settings, **changes).settings
    space.chunks_by_kernels(base)
    folder = Path(out).expanduser()
    runs = Path(f"{folder.resolve()}.search")
    if not is_worker():
        check_out(folder, overwrite=overwrite or is_result(folder, runs))
        if plan.method == "bayesian":
            require("sklearn", extra="bayesian")
    corpus = read_corpus(data, validation, base)

    from keras_lfm.training.fit import fit_corpus
    from keras_lfm.training.start import sized
    from keras_lfm.workflows.tune.trials import TrialTrainer
    from keras_lfm.workflows.tune.tuner import search, work

    trainer = TrialTrainer(corpus, sized(base, corpus), space)
    if is_worker():
        work(trainer, plan)
        return None
    results = search(trainer, plan, runs)
    trained = fit_corpus(corpus, results.best, verbose=verbose)
    save_folder(trained, check_out(folder, overwrite=overwrite or is_result(folder, runs)))
    note_result(folder, runs)
    results.write(folder)
    logger.info("Saved the classifier, its trials and its settings in %s", folder)
    scores = {own: [run.score for run in runs] for own, runs in results.finalists.items()}
    return Tuned(load(folder, precision="exact"), results.rows(), scores)
