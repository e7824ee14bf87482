"""A whole search: the default settings, the oracle's trials, and the finalists' reruns."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras_tuner

from keras_lfm.errors import Error, SettingsError
from keras_lfm.messages import logger
from keras_lfm.workflows.tune.journal import Journal, identify, open_journal
from keras_lfm.workflows.tune.oracles import OBJECTIVE, new_oracle
from keras_lfm.workflows.tune.plan import SearchPlan, chief_address, is_chief, is_worker
from keras_lfm.workflows.tune.results import Results
from keras_lfm.workflows.tune.trials import Runner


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
        # A chief stops only when a worker asks for a trial, and on resuming they may all be gone.
        if not is_chief() or _has_trials_left(new_oracle(plan, journal, runner, hp)):
            with _tuner(new_oracle(plan, journal, runner, hp)) as tuner:
                tuner.search(runner)
        return _compare_finalists(runner, plan, journal)


def work(runner: Runner, plan: SearchPlan) -> None:
    """Run the chief's trials until it has no more."""
    identity = identify(runner.corpus, runner.base, runner.space, plan.method)
    with _tuner(keras_tuner.Oracle(OBJECTIVE)) as tuner:
        logger.info("Waiting for the chief at %s.", chief_address())
        chief = tuner.oracle.get_space().values
        if changed := [name for name in identity if chief.get(name) != identity[name]]:
            raise SettingsError(
                f"This worker differs from the chief in its {' and '.join(changed)}. Give both "
                "the same data and settings."
            )
        tuner.search(runner)


class _Tuner(keras_tuner.Tuner):
    """Runs each trial through a `Runner`, and so saves no checkpoints."""

    def search(self, runner: Runner) -> None:
        if is_chief():
            logger.info("Waiting for workers at %s.", chief_address())
        super().search(runner)

    def pre_create_trial(self) -> None:
        # A worker with nothing to do would ask the chief again without a pause.
        if is_worker():
            time.sleep(0.2)

    def run_trial(self, trial: Any, runner: Runner) -> dict[str, float]:
        try:
            run = runner.run(runner.settings_for(trial.hyperparameters))
        except Exception as error:
            # The default settings did train, so the fault is this trial's, such as its size.
            logger.warning("A trial failed: %s: %.300s", type(error).__name__, error)
            return {OBJECTIVE.name: 0, "parameters": 0, "seconds": 0}
        return {OBJECTIVE.name: run.score, "parameters": run.parameters, "seconds": run.seconds}


@contextmanager
def _tuner(oracle: keras_tuner.Oracle) -> Iterator[_Tuner]:
    import grpc

    try:
        with tempfile.TemporaryDirectory() as scratch:
            yield _Tuner(oracle, directory=scratch)
    except grpc.RpcError as error:
        raise Error(
            f"The chief at {chief_address()} is gone or was restarted. If its search is not over, "
            "start this worker again."
        ) from error
    except RuntimeError as error:
        if "Failed to bind" not in str(error):
            raise
        raise SettingsError(
            f"Cannot listen at {chief_address()}. Set KERASTUNER_ORACLE_IP to an address of this "
            "machine, and KERASTUNER_ORACLE_PORT to a free port."
        ) from error


def _has_trials_left(spare: keras_tuner.Oracle) -> bool:
    with _tuner(spare):
        return bool(spare.create_trial("probe").status != "STOPPED")


def _compare_finalists(runner: Runner, plan: SearchPlan, journal: Journal) -> Results:
    base, trials = runner.base, journal.trials
    # Hyperband's short rounds are not to be compared with whole trainings.
    ranked = sorted(trials, key=lambda run: (run.settings.epochs != base.epochs, -run.score))
    best = dict.fromkeys(
        replace(run.settings, epochs=base.epochs) for run in ranked if not run.failed
    )
    finalists = dict.fromkeys([base, *list(best)[: plan.finalists]])
    runs = {}
    for finalist in finalists:
        seeded = [replace(finalist, seed=base.seed + offset) for offset in range(plan.seeds)]
        for settings in seeded:
            if settings not in journal.runs:
                journal.add(replace(runner.run(settings), is_trial=False))
        runs[finalist] = [journal.runs[settings] for settings in seeded]
    return Results(trials, runs)
