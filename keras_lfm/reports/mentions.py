"""The opinions that a classifier finds in reviews: some to quote, and what goes with low stars."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NEGATIVE, NIL
from keras_lfm.classifier import AspectClassifier
from keras_lfm.data.fingerprints import Fingerprints
from keras_lfm.data.reviews import Reviews
from keras_lfm.metrics.intervals import Counts
from keras_lfm.scoring.explanations import Phrase
from keras_lfm.training.meter import Meter

FEWEST_RATINGS = 20
_CHUNK = 4096
_CONFIDENT = 0.8
_READABLE_LENGTHS = range(20, 300)


@dataclass(frozen=True, eq=False)
class Mentions:
    """Verdicts other than nil, as four parallel arrays. `rows` are indices of reviews."""

    rows: Counts
    aspects: Counts
    polarities: Counts
    probabilities: NDArray[np.float32]

    @classmethod
    def find(cls, classifier: AspectClassifier, texts: Sequence[str]) -> Self:
        """Predict the texts a chunk at a time, and show the progress."""
        chunks = []
        with Meter("Predicting", len(texts)) as meter:
            for start in range(0, len(texts), _CHUNK):
                probabilities = classifier.predict_proba(texts[start : start + _CHUNK])
                verdicts = classifier.decide(probabilities)
                rows, aspects = np.nonzero(verdicts != NIL)
                found = verdicts[rows, aspects]
                chunks.append((start + rows, aspects, found, probabilities[rows, aspects, found]))
                meter.advance(len(verdicts))
        return cls(*map(np.concatenate, zip(*chunks, strict=True)))

    def of(self, aspect: int, polarity: int) -> "Mentions":
        return self.select((self.aspects == aspect) & (self.polarities == polarity))

    def select(self, which: Counts | NDArray[np.bool_]) -> "Mentions":
        return Mentions(*(array[which] for array in vars(self).values()))


@dataclass(frozen=True)
class Quote:
    """A review, where the user finds it, and the evidence for the verdict that it stands for."""

    aspect: str
    polarity: str
    text: str
    place: str
    group: str | None
    phrases: tuple[Phrase, ...]
    date: str | None = None


class Quoter:
    """Draws reviews to quote at random, since the most confident verdicts are the most extreme.

    Texts go by their fingerprints, so repeats count once and the order of rows does not matter.
    """

    def __init__(self, classifier: AspectClassifier, reviews: Reviews, lots: Fingerprints) -> None:
        self._classifier, self._reviews, self._lots = classifier, reviews, lots

    def draw(self, mentions: Mentions, most: int) -> Mentions:
        """Draw among all of `mentions`, so that the classifier's mistakes show too."""
        _, first = np.unique(self._lots[mentions.rows], return_index=True)
        return mentions.select(first[:most])

    def draw_clear(self, mentions: Mentions, most: int) -> Mentions:
        """Draw among confident verdicts on texts of a readable length, where there are enough."""
        drawn = self.draw(mentions, len(mentions.rows))
        is_awkward = [len(self._reviews.texts[row]) not in _READABLE_LENGTHS for row in drawn.rows]
        keys = np.array([is_awkward, drawn.probabilities < _CONFIDENT])
        return drawn.select(np.lexsort(keys)[:most])

    def quote(self, mentions: Mentions) -> list[Quote]:
        reviews, quotes = self._reviews, []
        texts = [reviews.texts[row] for row in mentions.rows]
        for row, column, polarity, explanation in zip(
            mentions.rows,
            mentions.aspects,
            mentions.polarities,
            self._classifier.explain(texts) if texts else [],
            strict=True,
        ):
            aspect = self._classifier.aspects[column]
            day = reviews.dates[row] if reviews.dates else None
            quotes.append(
                Quote(
                    aspect,
                    CLASSES[polarity],
                    reviews.texts[row],
                    f"{reviews.row_word} {reviews.row_numbers[row]}",
                    reviews.groups[row],
                    explanation.aspects[aspect].phrases if aspect in explanation.aspects else (),
                    day.isoformat() if day else None,
                )
            )
        return quotes


@dataclass(frozen=True)
class RatingDrop:
    """How much lower the ratings are of reviews that complain of an aspect. It shows no cause.

    Attributes:
        complaints: The number of rated reviews in which the classifier finds such a complaint.
        mean_with: Their mean rating.
        mean_without: The mean rating of all other rated reviews.
        drop: `mean_without - mean_with`, with a 95% interval from `low` to `high`.
    """

    aspect: str
    complaints: int
    mean_with: float
    mean_without: float
    drop: float
    low: float
    high: float


def rating_drops(
    mentions: Mentions, aspects: Sequence[str], ratings: Sequence[float]
) -> list[RatingDrop]:
    """Rank the aspects by their drop, leaving out those with too few ratings on either side."""
    stars, drops = np.asarray(ratings, float), []
    for i, aspect in enumerate(aspects):
        rows = mentions.of(i, NEGATIVE).rows
        own, others = (each[~np.isnan(each)] for each in (stars[rows], np.delete(stars, rows)))
        if min(len(own), len(others)) >= FEWEST_RATINGS:
            means = float(own.mean()), float(others.mean())
            drop = means[1] - means[0]
            margin = 1.96 * math.sqrt(sum(each.var(ddof=1) / len(each) for each in (own, others)))
            drops.append(RatingDrop(aspect, len(own), *means, drop, drop - margin, drop + margin))
    return sorted(drops, key=lambda each: -each.drop)
