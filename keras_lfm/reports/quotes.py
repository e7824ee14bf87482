"""A few typical reviews for each aspect and polarity, picked as the reviews go by."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.classifier import AspectClassifier
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.reviews import Reviews
from keras_lfm.evidence import Phrase
from keras_lfm.metrics.scores import Labels

_QUOTES = 3
_CONFIDENT = 0.8
_READABLE_LENGTHS = range(20, 300)

_Rank = tuple[bool, bool, int]


@dataclass(frozen=True)
class Quote:
    """A review, where the user finds it, and the evidence for the verdict that it stands for."""

    aspect: str
    polarity: str
    text: str
    place: str
    group: str | None
    phrases: tuple[Phrase, ...]


class QuotePicker:
    """Draws lots among confident verdicts on readable texts; the surest would be the shrillest.

    A text's lot is its fingerprint, so repeats count once and the order of rows does not matter.
    """

    def __init__(self, reviews: Reviews) -> None:
        self._reviews = reviews
        self._best: dict[tuple[int, int], dict[_Rank, int]] = defaultdict(dict)

    def offer(self, start: int, probabilities: NDArray[np.float32], verdicts: Labels) -> None:
        """Consider the reviews from index `start` on."""
        texts = self._reviews.texts[start : start + len(verdicts)]
        lots = fingerprint(texts).tolist()
        for row, aspect in np.argwhere(verdicts != NIL).tolist():
            polarity = int(verdicts[row, aspect])
            is_doubtful = bool(probabilities[row, aspect, polarity] < _CONFIDENT)
            rank = is_doubtful, len(texts[row]) not in _READABLE_LENGTHS, lots[row]
            best = self._best[aspect, polarity]
            best.setdefault(rank, start + row)
            if len(best) > _QUOTES:
                del best[max(best)]

    def quotes(self, classifier: AspectClassifier) -> list[Quote]:
        reviews = self._reviews
        picks = [
            (classifier.aspects[aspect], CLASSES[polarity], best[rank])
            for (aspect, polarity), best in sorted(self._best.items())
            for rank in sorted(best)
        ]
        explanations = classifier.explain([reviews.texts[row] for *_, row in picks])
        return [
            Quote(
                aspect,
                polarity,
                reviews.texts[row],
                f"{reviews.row_word} {reviews.row_numbers[row]}",
                reviews.groups[row],
                explanation.aspects[aspect].phrases if aspect in explanation.aspects else (),
            )
            for (aspect, polarity, row), explanation in zip(picks, explanations, strict=True)
        ]
