"""How often each aspect is mentioned, praised and complained of in each slice of the reviews."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES, NEGATIVE, NEUTRAL, NIL, POSITIVE, UNKNOWN
from keras_lfm.metrics import counted_rates
from keras_lfm.metrics.intervals import Counts, Estimates
from keras_lfm.metrics.scores import Labels
from keras_lfm.reports.slices import Slicing


@dataclass(frozen=True, slots=True)
class Rate:
    """A share from 0 to 1. It has a 95% interval only if checked labels stand behind it.

    Without those, the classifier's errors are unknown, and an interval for sampling alone would
    mostly miss the true share.
    """

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, slots=True)
class Figures:
    """One aspect in one slice of the reviews.

    Attributes:
        reviews: The number of reviews.
        found: In how many of them the classifier finds the aspect, before any correction.
        found_complaints: In how many it finds a complaint about it.
        checked: How many of the reviews have a checked label for the aspect.
        corrected: Whether the rates are corrected for the classifier's errors.
        stands_out: Whether its complaints are behind a finding or a rising trend.
        mentioned: The share of the reviews that mention the aspect.
        complaints: The share of the reviews that are negative about it.
        positive: The share of the mentions that are positive, or None if there is no mention.
        negative: The share of the mentions that are negative, or None.
        neutral: The share of the mentions that are neutral, or None.
    """

    reviews: int
    found: int
    found_complaints: int
    checked: int
    corrected: bool
    stands_out: bool
    mentioned: Rate
    complaints: Rate
    positive: Rate | None
    negative: Rate | None
    neutral: Rate | None

    @property
    def praise(self) -> float:
        """The share of the reviews that are positive about the aspect."""
        return self.mentioned.value * self.positive.value if self.positive else 0.0


@dataclass(frozen=True, eq=False)
class Tally:
    """All figures as arrays by slice and then by aspect. The last aspect stands for any of them.

    Attributes:
        verdicts: The classifier's verdicts, counted by class.
        labels: The checked labels, counted by class.
        rates: Estimates of `metrics.RATES`. Their intervals mean something only if `is_corrected`.
    """

    verdicts: Counts
    labels: Counts
    rates: Estimates

    @classmethod
    def unchecked(cls, verdicts: Counts) -> Self:
        """Take counts of verdicts at their word."""
        return cls(verdicts, np.zeros_like(verdicts), counted_rates(verdicts))

    @property
    def reviews(self) -> Counts:
        return self.verdicts[:, 0].sum(-1)

    @property
    def complaints(self) -> Counts:
        return self.verdicts[..., NEGATIVE]

    @property
    def checked_complaints(self) -> Counts:
        return self.labels[..., NEGATIVE]

    @property
    def is_corrected(self) -> NDArray[np.bool_]:
        return self.labels[0].sum(-1) > 0

    def figures(self, aspect: int, stands_out: NDArray[np.bool_]) -> list[Figures]:
        """Give one aspect's figures in each slice."""
        figures, is_corrected = [], bool(self.is_corrected[aspect])
        arrays = self.verdicts, self.labels.sum(-1), stands_out, self.rates
        for counts, checked, is_high, triples in zip(
            *(each[:, aspect].tolist() for each in arrays), strict=True
        ):
            rates = [Rate(*each) if is_corrected else Rate(each[0]) for each in triples]
            positive, negative, neutral = (None if math.isnan(x.value) else x for x in rates[2:])
            facts = sum(counts), sum(counts[POSITIVE:]), counts[NEGATIVE], checked, is_corrected
            figures.append(
                Figures(*facts, is_high, rates[0], rates[1], positive, negative, neutral)
            )
        return figures


def with_any_aspect(labels: Labels) -> Labels:
    """Add a column for the review as a whole: negative if it has any complaint, and so on."""
    order = [UNKNOWN, NEGATIVE, POSITIVE, NEUTRAL]
    whole = np.select([(labels == each).any(1) for each in order], order, NIL)
    return np.column_stack([labels, whole.astype(labels.dtype)])


def count_verdicts(labels: Labels, slicing: Slicing) -> Counts:
    """Count verdicts of shape (reviews, aspects) into (slices, aspects, classes)."""
    rows, aspects = np.nonzero(labels != NIL)
    counts = slicing.count(rows, (labels.shape[1], len(CLASSES)), aspects, labels[rows, aspects])
    counts[..., NIL] = slicing.count(np.arange(len(labels)))[:, None] - counts.sum(-1)
    return counts
