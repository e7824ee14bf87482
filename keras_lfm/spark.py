"""Predictions as new columns of a Spark DataFrame."""

from keras_lfm.workflows.spark import add_predictions

__all__ = ["add_predictions"]
