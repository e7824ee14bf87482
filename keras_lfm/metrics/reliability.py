"""Whether probabilities come true as often as they say."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES, POSITIVE, UNKNOWN
from keras_lfm.metrics.intervals import Estimate, proportion
from keras_lfm.metrics.scores import Labels

_BINS = 10


@dataclass(frozen=True)
class ReliabilityBin:
    """(Text, aspect, polarity) cases of like probability, and the share that the labels confirm."""

    cases: int
    probability: float
    confirmed: Estimate


def reliability_curve(gold: Labels, probabilities: NDArray[np.float32]) -> list[ReliabilityBin]:
    """Compare probabilities with labels, in a bin for each tenth of the range that has cases."""
    known = gold != UNKNOWN
    stated = probabilities[known][:, POSITIVE:].ravel()
    is_true = (gold[known][:, None] == np.arange(POSITIVE, len(CLASSES))).ravel()
    bins = np.minimum((stated * _BINS).astype(int), _BINS - 1)
    cases, sums, true = (np.bincount(bins, weights, _BINS) for weights in (None, stated, is_true))
    return [
        ReliabilityBin(int(count), float(total / count), confirmed)
        for count, total, triple in zip(cases, sums, proportion(true, cases), strict=True)
        if (confirmed := Estimate.of(triple))
    ]


def calibration_error(gold: Labels, probabilities: NDArray[np.float32], predicted: Labels) -> float:
    """Compute the expected calibration error of the predicted (aspect, polarity) pairs.

    It is the gap between their probability and the share that is right, averaged over ten bins.
    """
    counted = (predicted >= POSITIVE) & (gold != UNKNOWN)
    stated = probabilities[counted][np.arange(counted.sum()), predicted[counted]]
    bins = np.minimum((stated * _BINS).astype(int), _BINS - 1)
    gaps = np.bincount(bins, stated - (predicted == gold)[counted])
    return float(np.abs(gaps).sum() / max(counted.sum(), 1))
