"""A whole search: the default settings, the oracle's trials, and the finalists' reruns."""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras_tuner

from keras_lfm.errors import SettingsError
from keras_lfm.messages import logger
from keras_lfm.search.journal import Journal, identify, open_journal
from keras_lfm.search.oracles import OBJECTIVE, new_oracle
from keras_lfm.search.plan import SearchPlan
from keras_lfm.search.results import Results
from keras_lfm.search.runner import Runner


def search(runner: Runner, plan: SearchPlan, folder: Path) -> Results:
    """Search, or resume the search in `folder`. As KerasTuner's chief, leave trials to workers."""
    identity = identify(runner.corpus, runner.base, runner.space, plan.method)
    with open_journal(folder, identity) as journal:
        if journal.runs:
            logger.info("Resuming the search in %s after %d runs.", folder, len(journal.runs))
        if runner.base not in journal.runs:
            journal.add(runner.run(runner.base))
        hp = keras_tuner.HyperParameters()
        runner.settings_for(hp)
        # Workers see nothing of the chief but its search space, so the identity travels in that.
        for name, digest in identity.items():
            hp.Fixed(name, digest)
        with tempfile.TemporaryDirectory() as scratch:
            _Tuner(new_oracle(plan, journal, runner, hp), directory=scratch).search(runner)
        return _compare_finalists(runner, plan, journal)


def work(runner: Runner, plan: SearchPlan) -> None:
    """Run the chief's trials until it has no more."""
    identity = identify(runner.corpus, runner.base, runner.space, plan.method)
    logger.info("Waiting for the chief at %s.", os.environ["KERASTUNER_ORACLE_IP"])
    with tempfile.TemporaryDirectory() as scratch:
        tuner = _Tuner(keras_tuner.Oracle(OBJECTIVE), directory=scratch)
        chief = tuner.oracle.get_space().values
        if changed := [name for name in identity if chief.get(name) != identity[name]]:
            raise SettingsError(
                f"This worker differs from the chief in its {' and '.join(changed)}. Give both "
                "the same files and flags."
            )
        tuner.search(runner)


class _Tuner(keras_tuner.Tuner):
    """Saves no checkpoints, and stops at an error instead of spending the budget on it."""

    def search(self, runner: Runner) -> None:
        try:
            super().search(runner)
        except keras_tuner.errors.FatalError as error:
            raise (error.__cause__ or error) from None

    def pre_create_trial(self) -> None:
        # A worker with nothing to do would ask the chief again without a pause.
        if self._is_worker():
            time.sleep(0.2)

    def run_trial(self, trial: Any, runner: Runner) -> dict[str, float]:
        try:
            run = runner.run(runner.settings_for(trial.hyperparameters))
        except Exception as error:
            raise keras_tuner.errors.FatalError from error
        return {OBJECTIVE.name: run.score, "parameters": run.parameters, "seconds": run.seconds}


def _compare_finalists(runner: Runner, plan: SearchPlan, journal: Journal) -> Results:
    base, trials = runner.base, journal.trials
    # Hyperband's short rounds are not to be compared with whole trainings.
    ranked = sorted(trials, key=lambda run: (run.settings.epochs != base.epochs, -run.score))
    best = dict.fromkeys(replace(run.settings, epochs=base.epochs) for run in ranked)
    finalists = dict.fromkeys([base, *list(best)[: plan.finalists]])
    runs = {}
    for finalist in finalists:
        seeded = [replace(finalist, seed=base.seed + offset) for offset in range(plan.seeds)]
        for settings in seeded:
            if settings not in journal.runs:
                journal.add(replace(runner.run(settings), is_trial=False))
        runs[finalist] = [journal.runs[settings] for settings in seeded]
    return Results(trials, runs)
