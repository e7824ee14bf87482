"""F1 over (aspect, polarity) pairs. Cells whose true label is unknown count for nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import NEGATIVE, NEUTRAL, NIL, POSITIVE, UNKNOWN

Labels = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class AspectScores:
    """One aspect's scores, from 0 to 1. `support` is its number of true pairs."""

    support: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Scores:
    """Scores from 0 to 1. One that has nothing to count is 0.

    Attributes:
        micro_f1: F1 over all (aspect, polarity) pairs.
        macro_f1: The mean F1 of those (aspect, polarity) pairs that the true labels hold.
        detection_f1: F1 of finding the aspects, whatever their polarity.
        polarity_accuracy: Of the aspects rightly found, the share with the right polarity.
            `micro_f1` is `detection_f1` times this.
        texts: The number of texts.
        gold_pairs: The number of true pairs.
        aspects: Each aspect's own scores.
    """

    micro_f1: float
    macro_f1: float
    detection_f1: float
    polarity_accuracy: float
    texts: int
    gold_pairs: int
    aspects: dict[str, AspectScores]

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Rebuild scores from what `dataclasses.asdict` gave, in this release or an earlier one."""
        own = {each.name: values[each.name] for each in fields(cls)}
        own["aspects"] = {name: AspectScores(**each) for name, each in own["aspects"].items()}
        return cls(**own)


def score(gold: Labels, predicted: Labels, aspects: Sequence[str]) -> Scores:
    """Compare two label arrays of shape (texts, aspects).

    `gold` may go on with aspects that the model does not have. Their pairs count as missed.
    """
    predicted = np.pad(predicted, [(0, 0), (0, gold.shape[1] - predicted.shape[1])])
    right, wanted, given = _pair_counts(gold, predicted)
    detected = int(((gold > NIL) & (predicted > NIL)).sum())
    pair_f1 = 2 * right[wanted > 0] / (wanted + given)[wanted > 0]
    return Scores(
        micro_f1=micro_f1(gold, predicted),
        macro_f1=_ratio(pair_f1.sum(), len(pair_f1)),
        detection_f1=_ratio(2 * detected, wanted.sum() + given.sum()),
        polarity_accuracy=_ratio(right.sum(), detected),
        texts=len(gold),
        gold_pairs=int(wanted.sum()),
        aspects={
            aspect: AspectScores(
                support=int(own_wanted),
                precision=_ratio(own_right, own_given),
                recall=_ratio(own_right, own_wanted),
                f1=_ratio(2 * own_right, own_wanted + own_given),
            )
            for aspect, own_right, own_wanted, own_given in zip(
                aspects, right.sum(1), wanted.sum(1), given.sum(1), strict=True
            )
        },
    )


def micro_f1(gold: Labels, predicted: Labels) -> float:
    right, wanted, given = _pair_counts(gold, predicted)
    return _ratio(2 * right.sum(), wanted.sum() + given.sum())


def _pair_counts(gold: Labels, predicted: Labels) -> tuple[Labels, Labels, Labels]:
    """How often each (aspect, polarity) pair is rightly predicted, true, and predicted."""
    polarities = np.array([POSITIVE, NEGATIVE, NEUTRAL], np.int8)
    wanted = gold[..., None] == polarities
    given = (predicted[..., None] == polarities) & (gold != UNKNOWN)[..., None]
    return (wanted & given).sum(0), wanted.sum(0), given.sum(0)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
