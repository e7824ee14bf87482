"""Making probabilities come true as often as they say, at no cost when predicting.

Whether an aspect is mentioned and which polarity it has each get a temperature. Together those
are a linear map of the four logits, so they are multiplied into the head's weights.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES, NIL, POSITIVE, UNKNOWN
from keras_lfm.data.examples import Labels
from keras_lfm.metrics import choose_threshold, decide

Array = NDArray[np.floating[Any]]

_TEMPERATURES = 2 ** (np.arange(-6, 21) / 10)
_ROUNDS = 3
# The cost of a temperature of e or 1/e. Without it, a handful of right answers would ask for zero.
_CAUTION = 4.0


def tempering(mention: float, polarity: float) -> Array:
    """The 4 x 4 map that divides nil's lead over the polarities' mean, and their own spread."""
    mean = np.full(len(CLASSES) - 1, 1 / (len(CLASSES) - 1))
    matrix = np.zeros((len(CLASSES), len(CLASSES)))
    matrix[NIL, NIL], matrix[POSITIVE:, NIL] = 1 / mention, -mean / mention
    matrix[POSITIVE:, POSITIVE:] = (np.eye(len(mean)) - mean) / polarity
    return matrix


def fit_tempering(probabilities: NDArray[np.float32], gold: Labels) -> Array:
    """The map with the least log loss, over all known cells and over the verdicts once more.

    Nearly all cells are an obvious nil, and the verdicts' confidence is what users read.
    """
    # No temperature moves the certain nil of a text with nothing to read.
    known = (gold != UNKNOWN) & (probabilities[..., POSITIVE:].sum(axis=-1) > 0)
    verdicts = decide(probabilities, choose_threshold(probabilities, gold))[known]
    untempered, truth = probabilities[known], gold[known]
    cells, spoken = np.arange(len(truth)), np.flatnonzero(verdicts != NIL)

    def loss(temperatures: tuple[float, float]) -> float:
        tempered = temper(untempered, tempering(*temperatures))
        confidence = tempered[spoken, verdicts[spoken]]
        of_outcome = np.where(verdicts[spoken] == truth[spoken], confidence, 1 - confidence)
        stated = np.concatenate([tempered[cells, truth], of_outcome])
        return float(_CAUTION * (np.log(temperatures) ** 2).sum() - np.log(stated + 1e-9).sum())

    best = (1.0, 1.0)
    for _ in range(_ROUNDS):
        best = min(((value, best[1]) for value in _TEMPERATURES), key=loss)
        best = min(((best[0], value) for value in _TEMPERATURES), key=loss)
    return tempering(*best)


def temper(probabilities: NDArray[np.float32], matrix: Array) -> NDArray[np.float32]:
    """Give the probabilities whose logits are multiplied by `matrix`."""
    odds = np.exp(np.log(np.maximum(probabilities, 1e-30)) @ matrix)
    return (odds / odds.sum(axis=-1, keepdims=True)).astype(np.float32)


def temper_head(head: Any, matrix: Array) -> None:
    """Change the weights of an `AspectHead` so that its logits are multiplied by `matrix`."""
    own = [head.kernel, head.bias, *([head.context_kernel] if head.aspect_attention else [])]
    for weight in own:
        weight.assign((weight.numpy() @ matrix).astype(np.float32))
    if head.aspect_attention:
        # This layer has no column for nil. Taking that from all four logits changes nothing.
        shared = head.polarity_kernel.numpy() @ matrix[POSITIVE:]
        head.polarity_kernel.assign(
            (shared[:, POSITIVE:] - shared[:, :POSITIVE]).astype(np.float32)
        )
