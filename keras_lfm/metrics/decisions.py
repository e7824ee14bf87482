"""The rule that turns probabilities into verdicts, and the choice of its thresholds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_lfm.common.checks import check_number
from keras_lfm.common.classes import NEGATIVE, NIL, POSITIVE, UNKNOWN
from keras_lfm.errors import DataError
from keras_lfm.metrics.intervals import proportion
from keras_lfm.metrics.scores import Labels, micro_f1

_CANDIDATES = np.arange(1, 20) / 20
# The interval's lower end is then one standard error down, which new texts beat five times in six.
_MARGIN_LEVEL = 0.68
# Among the surest few, a lucky run would pass for any precision.
_FEWEST_COMPLAINTS = 20


def decide(
    probabilities: NDArray[np.float32],
    thresholds: ArrayLike,
    complaint_thresholds: ArrayLike | None = None,
) -> NDArray[np.int8]:
    """Give each aspect its likeliest polarity if 1 - P(nil) reaches its threshold, or else nil.

    The likeliest class would miss an aspect that is surely there but whose polarity is in doubt.
    A negative verdict is withheld, as nil, if P(negative) is under its complaint threshold.
    """
    is_given = 1 - probabilities[..., NIL] >= np.asarray(thresholds, np.float32)
    polarity = POSITIVE + probabilities[..., POSITIVE:].argmax(axis=-1)
    if complaint_thresholds is not None:
        is_sure = probabilities[..., NEGATIVE] >= np.asarray(complaint_thresholds, np.float32)
        is_given &= is_sure | (polarity != NEGATIVE)
    return np.where(is_given, polarity, NIL).astype(np.int8)


def choose_threshold(probabilities: NDArray[np.float32], gold: Labels) -> float:
    """Choose the threshold for mentions with the best micro-F1; of equals, the nearest to a half.

    Each candidate is averaged with its neighbours, so that a lucky text or two cannot decide.
    """
    scores = [micro_f1(gold, decide(probabilities, threshold)) for threshold in _CANDIDATES]
    smoothed = np.convolve(np.pad(scores, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")
    best = _CANDIDATES[np.isclose(smoothed, smoothed.max())]
    return float(best[np.abs(best - 0.5).argmin()])


@dataclass(frozen=True)
class ComplaintChoice:
    """Complaint thresholds, with what they gain and cost on the texts that chose them.

    Attributes:
        thresholds: For each aspect, what P(negative) must reach.
        requested: The precision that was asked for.
        complaints: The number of complaints in the labels.
        precision: The share of negative verdicts that are right, with the thresholds.
        recall: The share of the labelled complaints that are found, with the thresholds.
        precision_before: The precision without any complaint thresholds.
        recall_before: The recall without any complaint thresholds.
    """

    thresholds: tuple[float, ...]
    requested: float
    complaints: int
    precision: float
    recall: float
    precision_before: float
    recall_before: float

    def __str__(self) -> str:
        return (
            f"For a precision of {self.requested:.0%}, a complaint needs a probability of "
            f"{max(self.thresholds):.3f}. On {self.complaints:,} labelled complaints, precision "
            f"goes from {self.precision_before:.1%} to {self.precision:.1%}, and recall from "
            f"{self.recall_before:.1%} to {self.recall:.1%}."
        )


def choose_complaint_thresholds(
    probabilities: NDArray[np.float32], gold: Labels, thresholds: ArrayLike, precision: float
) -> ComplaintChoice:
    """Choose the lowest threshold at which complaints reach `precision`, with a margin for luck.

    All aspects share it, since few of them have enough labelled complaints to choose their own.

    Raises:
        DataError: If the labels cannot show that any threshold is so precise.
    """
    check_number("The precision of complaints", precision, below=1, allow_zero=False)
    is_given = (decide(probabilities, thresholds) == NEGATIVE) & (gold != UNKNOWN)
    stated, is_right = probabilities[is_given][:, NEGATIVE], gold[is_given] == NEGATIVE
    if len(stated) < _FEWEST_COMPLAINTS:
        raise DataError(
            f"The model finds {len(stated)} complaints in the labelled texts, and their precision "
            f"cannot be judged on fewer than {_FEWEST_COMPLAINTS}. Label more texts."
        )
    # Each distinct probability is a candidate, which keeps all that are at least as high.
    candidates, ranks = np.unique(stated, return_inverse=True)
    kept, right = (np.bincount(ranks, each)[::-1].cumsum()[::-1] for each in (None, is_right))
    reached, assured, _ = proportion(right, kept, _MARGIN_LEVEL)[kept >= _FEWEST_COMPLAINTS].T
    if assured.max() < precision:
        raise DataError(
            f"No threshold gives complaints a precision of {precision:.0%}: the most that these "
            f"labels can show is {int(100 * assured.max())}%. Ask for less, or label more texts."
        )
    best = int(np.argmax(assured >= precision))
    complaints = int((gold == NEGATIVE).sum())
    return ComplaintChoice(
        thresholds=(float(candidates[best]) if best else 0.0,) * gold.shape[1],
        requested=precision,
        complaints=complaints,
        precision=float(reached[best]),
        recall=float(right[best] / max(complaints, 1)),
        precision_before=float(reached[0]),
        recall_before=float(right[0] / max(complaints, 1)),
    )
