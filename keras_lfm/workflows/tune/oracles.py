"""KerasTuner's oracles, made to keep a budget and to answer finished trials from the journal.

An oracle's own files are never read back, since a kill can tear them. A resumed search starts a
new oracle from the same seed, which proposes the same trials and gets their scores at once.
"""

import math
from collections.abc import Callable
from itertools import islice
from typing import Any

import keras_tuner
from keras_tuner import oracles
from keras_tuner.engine.hyperparameters import Choice

from keras_lfm.settings import Settings
from keras_lfm.workflows.tune.journal import Journal, Run
from keras_lfm.workflows.tune.plan import SearchPlan
from keras_lfm.workflows.tune.trials import Runner

OBJECTIVE = keras_tuner.Objective("score", "max")

_RANDOM_TRIALS_FIRST = 6
# The variance of one seed's score, as a share of that of all scores. KerasTuner assumes none.
_NOISE = 0.3
_CANDIDATES = 50
_MOST_DRAWS = 2000


class _Journaled(keras_tuner.Oracle):
    def __init__(
        self,
        plan: SearchPlan,
        journal: Journal,
        settings_for: Callable[[keras_tuner.HyperParameters], Settings],
        **arguments: Any,
    ) -> None:
        super().__init__(objective=OBJECTIVE, **arguments)
        self._plan = plan
        self._journal = journal
        self._settings_for = settings_for
        self.verbose = 0

    def create_trial(self, tuner_id: str) -> Any:
        while True:
            trial = super().create_trial(tuner_id)
            if trial.status != "RUNNING":
                return trial
            run = self._journal.runs.get(self._settings_for(trial.hyperparameters))
            if run is None:
                return trial
            self.update_trial(trial.trial_id, {OBJECTIVE.name: run.score})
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
        settings = self._settings_for(ours.hyperparameters)
        score, parameters, seconds = map(metric, (OBJECTIVE.name, "parameters", "seconds"))
        self._journal.add(Run(settings, float(score), int(parameters), float(seconds)))
        super().end_trial(trial)


class _Random(_Journaled, oracles.RandomSearchOracle):
    pass


class _Hyperband(_Journaled, oracles.HyperbandOracle):
    def __init__(self, *arguments: Any, combinations: int, **options: Any) -> None:
        self._combinations = combinations
        super().__init__(*arguments, **options)

    def _get_size(self, bracket_num: int, round_num: int) -> int:
        # With too few values to fill its first round, it would stop without promoting any.
        # No public argument sets the size of a round.
        most = math.ceil(self._combinations / self.factor**round_num)
        return min(super()._get_size(bracket_num, round_num), most)


class _Bayesian(_Journaled, oracles.BayesianOptimizationOracle):
    def populate_space(self, trial_id: str) -> dict[str, Any]:
        answer = super().populate_space(trial_id)
        tried = [trial.hyperparameters.values for trial in self.trials.values()]
        if answer["status"] != "RUNNING" or answer["values"] not in tried:
            return answer
        # Among few values it would propose its favourite for ever.
        seed = self.seed + len(tried) * _MOST_DRAWS
        dice = oracles.RandomSearchOracle(OBJECTIVE, seed=seed, hyperparameters=self.get_space())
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


def new_oracle(
    plan: SearchPlan, journal: Journal, runner: Runner, hp: keras_tuner.HyperParameters
) -> keras_tuner.Oracle:
    # KerasTuner takes a seed of 0 for none.
    common = {"hyperparameters": hp, "seed": runner.base.seed + 1}
    ours = (plan, journal, runner.settings_for)
    if plan.method == "hyperband":
        count = runner.space.count(runner.base)
        return _Hyperband(*ours, combinations=count, max_epochs=runner.full_epochs, **common)
    if plan.method == "bayesian":
        return _Bayesian(
            *ours, max_trials=None, num_initial_points=_RANDOM_TRIALS_FIRST, alpha=_NOISE, **common
        )
    return _Random(*ours, max_trials=None, **common)
