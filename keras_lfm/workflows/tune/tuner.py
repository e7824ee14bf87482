"""A whole search: the default settings, a KerasTuner oracle's trials, and the finalists' reruns.

An oracle's own files are never read back, since a kill can tear them. A resumed search starts a
new oracle from the same seed, which proposes the same trials, and the journal has their scores.
"""

import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import keras_tuner
from keras_tuner import oracles
from keras_tuner.engine.hyperparameters import Choice

from keras_lfm.common.messages import logger
from keras_lfm.errors import Error, SettingsError
from keras_lfm.workflows.tune.journal import Journal, Run, identify, open_journal
from keras_lfm.workflows.tune.plan import SearchPlan, chief_address, is_chief, is_worker
from keras_lfm.workflows.tune.results import Results
from keras_lfm.workflows.tune.trials import TrialTrainer

_OBJECTIVE = keras_tuner.Objective("score", "max")

_RANDOM_TRIALS_FIRST = 6
# The variance of one seed's score, as a share of that of all scores. KerasTuner assumes none.
_NOISE = 0.3
_CANDIDATES = 50
_MOST_DRAWS = 2000


def search(trainer: TrialTrainer, plan: SearchPlan, folder: Path) -> Results:
    """Search, or resume the search in `folder`. As KerasTuner's chief, leave trials to workers."""
    identity = identify(trainer.corpus, trainer.base, trainer.space, plan.method)
    with open_journal(folder, identity) as journal:
        if journal.runs:
            logger.info("Resuming the search in %s after %d runs.", folder, len(journal.runs))
        if trainer.base not in journal.runs:
            journal.add(trainer.run(trainer.base))
        hp = keras_tuner.HyperParameters()
        trainer.settings_for(hp)
        # Workers see nothing of the chief but its search space, so the identity travels in that.
        for name, digest in identity.items():
            hp.Fixed(name, digest)
        # A chief stops only when a worker asks for a trial, and on resuming they may all be gone.
        if not is_chief() or _has_trials_left(_new_oracle(plan, journal, trainer, hp)):
            with _tuner(_new_oracle(plan, journal, trainer, hp)) as tuner:
                tuner.search(trainer)
        return _compare_finalists(trainer, plan, journal)


def work(trainer: TrialTrainer, plan: SearchPlan) -> None:
    """Run the chief's trials until it has no more."""
    identity = identify(trainer.corpus, trainer.base, trainer.space, plan.method)
    with _tuner(keras_tuner.Oracle(_OBJECTIVE)) as tuner:
        logger.info("Waiting for the chief at %s.", chief_address())
        chief = tuner.oracle.get_space().values
        if changed := [name for name in identity if chief.get(name) != identity[name]]:
            raise SettingsError(
                f"This worker differs from the chief in its {' and '.join(changed)}. Give both "
                "the same data and settings."
            )
        tuner.search(trainer)


class _Tuner(keras_tuner.Tuner):
    """Runs each trial through a `TrialTrainer`, and so saves no checkpoints."""

    def search(self, trainer: TrialTrainer) -> None:
        if is_chief():
            logger.info("Waiting for workers at %s.", chief_address())
        super().search(trainer)

    def pre_create_trial(self) -> None:
        # A worker with nothing to do would ask the chief again without a pause.
        if is_worker():
            time.sleep(0.2)

    def run_trial(self, trial: Any, trainer: TrialTrainer) -> dict[str, float]:
        try:
            run = trainer.run(trainer.settings_for(trial.hyperparameters))
        except Exception as error:
            # The default settings did train, so the fault is this trial's, such as its size.
            logger.warning("A trial failed: %s: %.300s", type(error).__name__, error)
            return {_OBJECTIVE.name: 0, "parameters": 0, "seconds": 0}
        return {_OBJECTIVE.name: run.score, "parameters": run.parameters, "seconds": run.seconds}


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
    """Ask an oracle for a trial. That changes it, so it must not be the one that searches."""
    with _tuner(spare):
        return bool(spare.create_trial("probe").status != "STOPPED")


def _compare_finalists(trainer: TrialTrainer, plan: SearchPlan, journal: Journal) -> Results:
    base, trials = trainer.base, journal.trials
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
                journal.add(replace(trainer.run(settings), is_trial=False))
        runs[finalist] = [journal.runs[settings] for settings in seeded]
    return Results(trials, runs)


class _Journaled(keras_tuner.Oracle):
    """An oracle that keeps to the plan's budget, records its trials, and repeats none of them."""

    def __init__(
        self, plan: SearchPlan, journal: Journal, trainer: TrialTrainer, **options: Any
    ) -> None:
        super().__init__(objective=_OBJECTIVE, **options)
        self._plan, self._journal, self._trainer = plan, journal, trainer
        self.verbose = 0

    def create_trial(self, tuner_id: str) -> Any:
        while True:
            trial = super().create_trial(tuner_id)
            if trial.status != "RUNNING":
                return trial
            run = self._journal.runs.get(self._trainer.settings_for(trial.hyperparameters))
            if run is None:
                return trial
            self.update_trial(trial.trial_id, {_OBJECTIVE.name: run.score})
            trial.status = "COMPLETED"
            super().end_trial(trial)

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        trials = self._journal.trials
        seconds = sum(run.seconds for run in trials)
        if self._plan.is_spent(len(trials) + len(self.ongoing_trials), seconds):
            return {"status": "STOPPED"}
        # KerasTuner gives up after 20 repeated draws, with values still untried.
        for _ in range(_MOST_DRAWS // 20):
            if (answer := super().populate_space(trial_id))["status"] != "STOPPED":
                break
        return answer

    def end_trial(self, trial: Any) -> None:
        ours = self.trials[trial.trial_id]
        metric = ours.metrics.get_last_value
        settings = self._trainer.settings_for(ours.hyperparameters)
        score, parameters, seconds = map(metric, (_OBJECTIVE.name, "parameters", "seconds"))
        self._journal.add(Run(settings, float(score), int(parameters), float(seconds)))
        super().end_trial(trial)


class _Random(_Journaled, oracles.RandomSearchOracle):
    pass


class _Hyperband(_Journaled, oracles.HyperbandOracle):
    def _get_size(self, bracket_num: int, round_num: int) -> int:
        # With too few values to fill its first round, it would stop without promoting any.
        # No public argument or method of KerasTuner sets the size of a round.
        most = math.ceil(self._trainer.space.count(self._trainer.base) / self.factor**round_num)
        return min(super()._get_size(bracket_num, round_num), most)


class _Bayesian(_Journaled, oracles.BayesianOptimizationOracle):
    def populate_space(self, trial_id: str) -> dict[str, Any]:
        answer = super().populate_space(trial_id)
        tried = [trial.hyperparameters.values for trial in self.trials.values()]
        if answer["status"] != "RUNNING" or answer["values"] not in tried:
            return answer
        # Among few values it proposes the same again and again, so take the best untried one.
        seed = self.seed + len(tried) * _MOST_DRAWS
        dice = oracles.RandomSearchOracle(_OBJECTIVE, seed=seed, hyperparameters=self.get_space())
        draws = (dice.populate_space(trial_id)["values"] for _ in range(_MOST_DRAWS))
        untried = islice((values for values in draws if values not in tried), _CANDIDATES)
        values = max(untried, key=self._upper_bound, default=None)
        return {"status": "RUNNING" if values else "STOPPED", "values": values}

    def _upper_bound(self, values: dict[str, Any]) -> float:
        """Estimate the best that `values` may score. The Gaussian process predicts minus that."""
        point = [
            entry.value_to_prob(values.get(entry.name, entry.default))
            for entry in self.hyperparameters.space
            if isinstance(entry, Choice)
        ]
        mean, deviation = self.gpr.predict([point], return_std=True)
        return float(self.beta * deviation[0] - mean[0])


def _new_oracle(
    plan: SearchPlan, journal: Journal, trainer: TrialTrainer, hp: keras_tuner.HyperParameters
) -> keras_tuner.Oracle:
    # KerasTuner takes a seed of 0 for none.
    common = {"hyperparameters": hp, "seed": trainer.base.seed + 1}
    ours = (plan, journal, trainer)
    if plan.method == "hyperband":
        return _Hyperband(*ours, max_epochs=trainer.full_epochs, **common)
    if plan.method == "bayesian":
        return _Bayesian(
            *ours, max_trials=None, num_initial_points=_RANDOM_TRIALS_FIRST, alpha=_NOISE, **common
        )
    return _Random(*ours, max_trials=None, **common)
