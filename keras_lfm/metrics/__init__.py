"""Verdicts from probabilities, and scores of verdicts, on arrays. Nothing here imports Keras."""

from keras_lfm.metrics.decisions import choose_threshold, decide
from keras_lfm.metrics.scores import AspectScores, Scores, score

__all__ = ["AspectScores", "Scores", "choose_threshold", "decide", "score"]
