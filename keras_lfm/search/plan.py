"""How a search proceeds, and when it ends."""

import math
from dataclasses import dataclass

from keras_lfm.checks import check_choice, check_integer, check_number

METHODS = ("random", "hyperband", "bayesian")
USUAL_TRIALS = 20


@dataclass(frozen=True, kw_only=True)
class SearchPlan:
    """A search's method and budget. The default settings are the first trial, and count in it.

    Attributes:
        method: random, hyperband or bayesian.
        trials: The most trials.
        minutes: No trial starts once the finished ones have taken this long in all.
        finalists: How many of the best trials are rerun, beside the default settings.
        seeds: On how many seeds, the first included, the finalists are compared.
    """

    method: str = "random"
    trials: int | None = None
    minutes: float | None = None
    finalists: int = 3
    seeds: int = 3

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_integer("finalists", self.finalists)
        check_integer("seeds", self.seeds)
        if self.trials is not None:
            check_integer("trials", self.trials)
        if self.minutes is not None:
            check_number("minutes", self.minutes, allow_zero=False)

    def is_spent(self, trials: int, seconds: float) -> bool:
        # Hyperband's schedule ends by itself, and its last rounds are the point of it.
        has_an_end = self.minutes is not None or self.method == "hyperband"
        most_trials = self.trials or (math.inf if has_an_end else USUAL_TRIALS)
        return trials >= most_trials or seconds >= 60 * (self.minutes or math.inf)
