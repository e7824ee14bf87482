"""From probabilities to verdicts."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_lfm.classes import NIL, POSITIVE
from keras_lfm.metrics.scores import Labels, micro_f1

_CANDIDATES = np.arange(1, 20) / 20


def decide(probabilities: NDArray[np.float32], thresholds: ArrayLike) -> NDArray[np.int8]:
    """An aspect is mentioned if 1 - P(nil) reaches its threshold, with its likeliest polarity.

    The likeliest class would miss an aspect that is surely there but whose polarity is in doubt.
    """
    mentioned = 1 - probabilities[..., NIL] >= np.asarray(thresholds, np.float32)
    polarity = POSITIVE + probabilities[..., POSITIVE:].argmax(axis=-1)
    return np.where(mentioned, polarity, NIL).astype(np.int8)


def choose_threshold(probabilities: NDArray[np.float32], gold: Labels) -> float:
    """The threshold with the best micro-F1; of equals, the nearest to a half.

    Each candidate is averaged with its neighbours, so that a lucky text or two cannot decide.
    """
    scores = [micro_f1(gold, decide(probabilities, threshold)) for threshold in _CANDIDATES]
    smoothed = np.convolve(np.pad(scores, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")
    best = _CANDIDATES[np.isclose(smoothed, smoothed.max())]
    return float(best[np.abs(best - 0.5).argmin()])
