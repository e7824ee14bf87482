"""What unlabelled reviews say about each aspect, by group and period."""

import datetime
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from keras_lfm.classes import POSITIVE
from keras_lfm.classifier import AspectClassifier
from keras_lfm.data import Examples
from keras_lfm.data.reviews import Reviews
from keras_lfm.data.wording import listing
from keras_lfm.metrics import (
    RATES,
    Estimate,
    corrected_rates,
    counted_rates,
    decide,
    unusual_complaints,
)
from keras_lfm.metrics.intervals import Counts
from keras_lfm.reports.checked_sample import CheckedSample, check_sample
from keras_lfm.reports.quotes import Quote, QuotePicker
from keras_lfm.reports.slices import Slice, Tally

_CHUNK = 4096


@dataclass(frozen=True, slots=True)
class Figures:
    """One aspect in one slice of the reviews.

    Attributes:
        reviews: The number of reviews.
        found: In how many of them the classifier finds the aspect, before any correction.
        corrected: Whether the rates are corrected for the classifier's errors.
        stands_out: Whether it has more complaints than all reviews do, beyond chance.
        mentioned: The share of the reviews that mention the aspect.
        complaints: The share of the reviews that are negative about it.
        positive: The share of the mentions that are positive, or None if there is no mention.
        negative: Likewise.
        neutral: Likewise.
    """

    reviews: int
    found: int
    corrected: bool
    stands_out: bool
    mentioned: Estimate
    complaints: Estimate
    positive: Estimate | None
    negative: Estimate | None
    neutral: Estimate | None


class Row(NamedTuple):
    """None stands for all groups, or for all periods."""

    aspect: str
    group: str | None
    period: str | None
    figures: Figures


@dataclass(frozen=True)
class Summary:
    """What `keras-lfm summarize` shows.

    Attributes:
        source: The name of the file of reviews.
        reviews: The number of reviews.
        checked: How many labelled texts correct the rates, or None.
        by: The column of groups, or None.
        every: "week", "month" or None.
        figures: By aspect, the most mentioned first, and then by slice. `Slice()` is all reviews.
        quotes: A few for each aspect and polarity.
        warnings: What was left out, and what makes the figures less than they seem.
    """

    source: str
    reviews: int
    checked: int | None
    by: str | None
    every: str | None
    figures: dict[str, dict[Slice, Figures]]
    quotes: list[Quote]
    warnings: list[str]

    def name_period(self, start: datetime.date) -> str:
        """A month as "2024-05", and a week by its Monday."""
        return f"{start:%Y-%m}" if self.every == "month" else start.isoformat()

    def rows(self) -> Iterator[Row]:
        for aspect, slices in self.figures.items():
            for (group, period), figures in slices.items():
                yield Row(aspect, group, self.name_period(period) if period else None, figures)

    def to_dict(self) -> dict[str, Any]:
        """The same fields, as `json.dumps` takes them."""
        return vars(self) | {
            "figures": [
                {"aspect": aspect, "group": group, "period": period, **asdict(figures)}
                for aspect, group, period, figures in self.rows()
            ],
            "quotes": [asdict(quote) for quote in self.quotes],
        }


def summarize(
    classifier: AspectClassifier, reviews: Reviews, labelled: Examples | None = None
) -> Summary:
    """Count the classifier's verdicts; correct them if a random sample is `labelled`."""
    aspects = classifier.aspects
    tally, picker = Tally(reviews, len(aspects)), QuotePicker(reviews)
    sample = None if labelled is None else check_sample(classifier, labelled)
    for start in _with_progress(range(0, len(reviews.texts), _CHUNK)):
        probabilities = classifier.predict_proba(reviews.texts[start : start + _CHUNK])
        verdicts = decide(probabilities, classifier.thresholds)
        tally.add(start, verdicts)
        picker.offer(start, probabilities, verdicts)

    counts = tally.counts()
    stands_out = unusual_complaints(counts[0], counts)
    figures = {}
    for i, aspect in enumerate(aspects):
        own = _figures(counts[:, i], stands_out[:, i], sample.confusion[i] if sample else None)
        figures[aspect] = dict(zip(tally.slices, own, strict=True))
    return Summary(
        source=PurePath(reviews.source).name,
        reviews=len(reviews.texts),
        checked=sample.texts if sample else None,
        by=reviews.by,
        every=reviews.every,
        figures=dict(sorted(figures.items(), key=lambda item: -item[1][Slice()].mentioned.value)),
        quotes=picker.quotes(classifier),
        warnings=[*reviews.warnings, *(_doubts(sample, counts[0], aspects) if sample else ())],
    )


def _with_progress(starts: range) -> Iterable[int]:
    console = Console(stderr=True)
    return track(
        starts, "Predicting", console=console, transient=True, disable=not console.is_terminal
    )


def _figures(
    verdicts: Counts, stands_out: NDArray[np.bool_], confusion: Counts | None
) -> Iterator[Figures]:
    """For one aspect, from its verdicts in each slice. The first slice is the whole."""
    rates, corrected = counted_rates(verdicts), False
    if confusion is not None and confusion.any():
        rates[0], rates[1:] = corrected_rates(verdicts[0], verdicts[1:], confusion)
        corrected = True
        # The sample may show that the classifier's complaints on this aspect are all false.
        values = rates[:, RATES.index("complaints"), 0]
        stands_out = stands_out & (values > values[0])
    for counts, own, is_high in zip(verdicts.tolist(), rates, stands_out.tolist(), strict=True):
        mentioned, complaints = (Estimate(*each) for each in own[:2].tolist())
        found, shares = sum(counts[POSITIVE:]), map(Estimate.of, own[2:])
        yield Figures(sum(counts), found, corrected, is_high, mentioned, complaints, *shares)


def _doubts(sample: CheckedSample, verdicts: Counts, aspects: tuple[str, ...]) -> Iterator[str]:
    yield from sample.warnings
    if unlike := sample.unlike(verdicts):
        yield (
            "The labelled texts do not look like a random sample of these reviews: the model's "
            f"verdicts on {listing(aspects[i] for i in unlike)} differ by more than chance. The "
            "correction may mislead. Draw the sample at random; `suggest` does not."
        )
