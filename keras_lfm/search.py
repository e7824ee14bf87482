"""What a search may try, and for how long. `keras_lfm.tune` runs one."""

from keras_lfm.workflows.tune.plan import SearchPlan, SearchSpace

__all__ = ["SearchPlan", "SearchSpace"]
