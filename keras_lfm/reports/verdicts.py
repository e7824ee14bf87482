"""An aspect's scores in plain words."""

from enum import StrEnum

from keras_lfm.classes import CLASSES, POSITIVE
from keras_lfm.data.summary import FEW_LABELS
from keras_lfm.metrics import Estimate, proportion
from keras_lfm.metrics.intervals import Counts

_GOOD_F1, _USABLE_F1 = 0.7, 0.5


class Verdict(StrEnum):
    RELIABLE = "reliable"
    ROUGH = "a rough guide"
    UNCLEAR = "unclear; label more"
    UNRELIABLE = "unreliable"
    TOO_FEW = "too few labels to judge"
    SEEN = "cannot judge on training texts"
    UNKNOWN_ASPECT = "not in the model"


RULES = {
    Verdict.RELIABLE: f"the whole interval of F1 is at {_GOOD_F1:.0%} or above",
    Verdict.ROUGH: f"the whole interval of F1 is at {_USABLE_F1:.0%} or above",
    Verdict.UNCLEAR: f"the interval of F1 reaches either side of {_USABLE_F1:.0%}",
    Verdict.UNRELIABLE: f"the whole interval of F1 is below {_USABLE_F1:.0%}",
    Verdict.TOO_FEW: f"the labels hold under {FEW_LABELS} opinions on it",
    Verdict.SEEN: "the model has seen over a tenth of the texts",
    Verdict.UNKNOWN_ASPECT: "only the labels have this aspect, so its opinions count as missed",
}


def judge(support: int, f1: Estimate | None, seen_share: float) -> Verdict:
    """Go by the interval, so that luck earns no praise."""
    if f1 is None or support < FEW_LABELS:
        return Verdict.TOO_FEW
    if seen_share > 0.1:
        return Verdict.SEEN
    if f1.low >= _GOOD_F1:
        return Verdict.RELIABLE
    if f1.low >= _USABLE_F1:
        return Verdict.ROUGH
    return Verdict.UNRELIABLE if f1.high < _USABLE_F1 else Verdict.UNCLEAR


def weak_polarities(confusion: Counts) -> list[str]:
    """Those that the model misses more often than not. A good F1 can hide that of complaints."""
    labelled = confusion.sum(1)
    best_recall = proportion(confusion.diagonal(), labelled)[:, 2]
    is_weak = (labelled >= FEW_LABELS) & (best_recall < 0.5)
    return [CLASSES[label] for label in range(POSITIVE, len(CLASSES)) if is_weak[label]]
