"""Searching the settings with KerasTuner. docs/tuning.md describes it.

Importing this does not import Keras, so that a mistake in a search is reported at once.
"""

from keras_lfm.search.plan import SearchPlan
from keras_lfm.search.space import SearchSpace

__all__ = ["SearchPlan", "SearchSpace"]
