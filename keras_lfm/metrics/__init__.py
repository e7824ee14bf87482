"""Verdicts from probabilities, their scores and intervals, on arrays. Nothing imports Keras."""

from keras_lfm.metrics.decisions import (
    ComplaintChoice,
    choose_complaint_thresholds,
    choose_threshold,
    decide,
)
from keras_lfm.metrics.intervals import Estimate, proportion
from keras_lfm.metrics.rates import RATES, corrected_rates, counted_rates
from keras_lfm.metrics.reliability import ReliabilityBin, calibration_error, reliability_curve
from keras_lfm.metrics.scores import (
    AspectScores,
    Scores,
    bootstrap_difference,
    bootstrap_scores,
    confusion_matrices,
    score,
)

__all__ = [
    "RATES",
    "AspectScores",
    "ComplaintChoice",
    "Estimate",
    "ReliabilityBin",
    "Scores",
    "bootstrap_difference",
    "bootstrap_scores",
    "calibration_error",
    "choose_complaint_thresholds",
    "choose_threshold",
    "confusion_matrices",
    "corrected_rates",
    "counted_rates",
    "decide",
    "proportion",
    "reliability_curve",
    "score",
]
