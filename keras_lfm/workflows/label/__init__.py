"""Labelling a sample of texts with a language model, or laying it out for people to label."""

from keras_lfm.workflows.label.job import Labelled, label

__all__ = ["Labelled", "label"]
