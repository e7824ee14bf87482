"""From the blocks' result and attention's logits to probabilities, and which are close calls.

A softmax ignores what all its logits share, so nil's is taken as 0, and three are left to compute.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import NEGATIVE, NEUTRAL, NIL, POSITIVE
from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.kernels.compiler import Kernel
from keras_lfm.scoring.kernels.products import TILE, Matrix, multiply, pack
from keras_lfm.scoring.kernels.simd import FLOAT_LANES, exp, fill, load, maximum, store


class Head:
    """`AspectHead` without its attention.

    Args:
        weights: (inputs, 3 M), each polarity's logit less nil's.
        bias: (3 M,), the same.
    """

    def __init__(self, weights: NDArray[Any], bias: NDArray[Any]) -> None:
        self._num_aspects = len(bias) // 3
        self._weights = pack(weights)
        # The last vector of aspects reads past the last column.
        self._bias = np.zeros(len(self._weights.scales) + FLOAT_LANES, np.float32)
        self._bias[: len(bias)] = bias

    def classify(self, inputs: Floats, attended: Floats) -> Floats:
        """Probabilities of shape (texts, M, 4)."""
        probabilities = np.empty((len(inputs), self._num_aspects, 4), np.float32)
        logits = np.zeros((min(TILE, len(inputs)), len(self._bias)), np.float32)
        by_class = np.zeros((4, FLOAT_LANES), np.float32)
        _classify(inputs, self._weights, self._bias, attended, logits, by_class, probabilities)
        return probabilities


@Kernel
def _classify(
    inputs: Floats,
    weights: Matrix,
    bias: Floats,
    attended: Floats,
    logits: Floats,
    by_class: Floats,
    probabilities: Floats,
) -> None:
    num_aspects = probabilities.shape[1]
    for text in range(len(inputs)):
        if text % TILE == 0:
            multiply(inputs[text:], min(TILE, len(inputs) - text), weights, logits)
        own = logits[text % TILE]
        for aspect in range(0, num_aspects, FLOAT_LANES):
            highest = fill(0)
            store(by_class, 0, highest)
            for polarity in range(3):
                column = polarity * num_aspects + aspect
                logit = load(own, column) + load(bias, column)
                logit = logit + load(attended[text, polarity], aspect)
                store(by_class[1 + polarity], 0, logit)
                highest = maximum(highest, logit)
            sums = fill(0)
            for index in range(4):
                odds = exp(load(by_class[index], 0) - highest)
                store(by_class[index], 0, odds)
                sums = sums + odds
            for index in range(4):
                store(by_class[index], 0, load(by_class[index], 0) / sums)
                for lane in range(min(FLOAT_LANES, num_aspects - aspect)):
                    probabilities[text, aspect + lane, index] = by_class[index, lane]


@Kernel
def mark_close_calls(
    probabilities: Floats, thresholds: Floats, margin: float, is_close: NDArray[np.bool_]
) -> None:
    """Mark the texts whose verdicts could change if a probability were off by `margin`.

    `thresholds` has a row for mentions and one for complaints, as `metrics.decide` takes them.
    """
    for text in range(len(probabilities)):
        found = False
        for aspect in range(probabilities.shape[1]):
            own = probabilities[text, aspect]
            lead = 1 - own[NIL] - thresholds[0, aspect]
            if lead > -margin:
                a, b, c = own[POSITIVE], own[NEGATIVE], own[NEUTRAL]
                second = max(min(a, b), min(max(a, b), c))
                found |= lead < margin or max(a, b, c) - second < 2 * margin
                found |= b > second and abs(b - thresholds[1, aspect]) < margin
        is_close[text] = found
