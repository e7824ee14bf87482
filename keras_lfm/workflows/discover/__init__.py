"""Drafting a list of aspects from unlabelled texts."""

from keras_lfm.workflows.discover.job import discover

__all__ = ["discover"]
