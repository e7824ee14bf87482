"""Labelled texts, and the readers that make them. Nothing here imports Keras."""

from keras_lfm.data.examples import Examples
from keras_lfm.data.in_memory import examples_from_dicts
from keras_lfm.data.reading import read_examples

__all__ = ["Examples", "examples_from_dicts", "read_examples"]
