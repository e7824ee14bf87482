"""What unlabelled reviews say about each aspect, by group and period."""

import datetime
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from keras_lfm.classes import CLASSES, NEGATIVE, NIL, POSITIVE
from keras_lfm.classifier import AspectClassifier
from keras_lfm.data import Examples
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.reviews import Reviews
from keras_lfm.files.table import Table
from keras_lfm.files.writing import check_fits, check_target, replacing, write_table
from keras_lfm.metrics import RATES, Estimate, counted_rates, unusual_complaints
from keras_lfm.metrics.intervals import Counts
from keras_lfm.reports.checked_sample import CheckedSample
from keras_lfm.reports.mentions import Mentions, Quote, Quoter, RatingDrop, rating_drops
from keras_lfm.reports.slices import Slice, Slicing

TABLE_SUFFIXES = (".csv", ".xlsx")
SUMMARY_SUFFIXES = (".html", *TABLE_SUFFIXES)
MOST_FINDINGS = 100
_QUOTES_OF_A_POLARITY, _QUOTES_OF_A_FINDING = 3, 5
_COMPLAINT_COLUMNS = (
    *("aspect", "group", "period", "stands_out"),
    *("row", "date", "rating", "probability", "text"),
)


@dataclass(frozen=True, slots=True)
class Figures:
    """One aspect in one slice of the reviews.

    Attributes:
        reviews: The number of reviews.
        found: In how many of them the classifier finds the aspect, before any correction.
        corrected: Whether the rates are corrected for the classifier's errors.
        stands_out: Whether its interval of complaints lies wholly above that of all reviews, and
            the luck of comparing so many slices cannot explain it.
        mentioned: The share of the reviews that mention the aspect.
        complaints: The share of the reviews that are negative about it.
        positive: The share of the mentions that are positive, or None if there is no mention.
        negative: The share of the mentions that are negative, or None.
        neutral: The share of the mentions that are neutral, or None.
        checked: How many of the reviews have a checked label for the aspect.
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
    checked: int = 0


class SummaryRow(NamedTuple):
    """An aspect's figures in one slice. None stands for all groups, or for all periods."""

    aspect: str
    group: str | None
    period: str | None
    figures: Figures


@dataclass(frozen=True)
class Finding:
    """A group or period whose complaints about an aspect stand out.

    Attributes:
        usual: The share of all reviews that complain of the aspect.
        quotes: A random few of the complaints that the classifier finds there.
    """

    aspect: str
    group: str | None
    period: str | None
    figures: Figures
    usual: Estimate
    quotes: list[Quote]


class _Origin(NamedTuple):
    """What a summary was counted from. `mentions` index `reviews` and `aspects`."""

    reviews: Reviews
    aspects: tuple[str, ...]
    mentions: Mentions


@dataclass(frozen=True)
class Summary:
    """Rates of mentions and complaints in a file of reviews, as `keras-lfm summarize` shows them.

    Attributes:
        source: The name of the file of reviews.
        reviews: The number of reviews.
        checked: How many labelled texts correct the rates, or None.
        by: The column of groups, or None.
        every: "week", "month" or None.
        figures: By aspect, the most mentioned first, and then by slice. `Slice()` is all reviews.
        quotes: A few for each aspect and polarity.
        warnings: What was left out, and what makes the figures less than they seem.
        findings: What stands out, the furthest first, up to `MOST_FINDINGS`.
        rating: The column of ratings, or None.
        rating_drops: How much lower the ratings are with each aspect's complaints.
        labelled_by: The language models that wrote labels of the sample.
    """

    source: str
    reviews: int
    checked: int | None
    by: str | None
    every: str | None
    figures: dict[str, dict[Slice, Figures]]
    quotes: list[Quote]
    warnings: list[str]
    findings: list[Finding] = field(default_factory=list)
    rating: str | None = None
    rating_drops: list[RatingDrop] = field(default_factory=list)
    labelled_by: tuple[str, ...] = ()
    _origin: _Origin | None = field(default=None, repr=False, compare=False)

    def name_period(self, start: datetime.date) -> str:
        """Name a month as "2024-05", and a week by its Monday."""
        return _name_period(start, self.every)

    def rows(self) -> Iterator[SummaryRow]:
        for aspect, slices in self.figures.items():
            for (group, period), figures in slices.items():
                yield SummaryRow(
                    aspect, group, self.name_period(period) if period else None, figures
                )

    def to_dict(self) -> dict[str, Any]:
        """Return the fields in a form that `json.dumps` takes, with a flat list of figures."""
        lists = ("quotes", "findings", "rating_drops")
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr} | {
            "figures": [
                {"aspect": aspect, "group": group, "period": period, **asdict(figures)}
                for aspect, group, period, figures in self.rows()
            ],
            **{name: [asdict(each) for each in getattr(self, name)] for name in lists},
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .html page that needs no other file, or every figure as .csv or .xlsx."""
        target = os.fspath(path)
        check_target(target, suffixes=SUMMARY_SUFFIXES)
        if target.lower().endswith(".html"):
            from keras_lfm.reports.pages import summary_page

            with replacing(target) as file:
                file.write(summary_page(self))
            return
        facts = ("reviews", "found", "corrected", "stands_out")
        rates = [rate + end for rate in RATES for end in ("", "_low", "_high")]
        rows = []
        for aspect, group, period, figures in self.rows():
            row = [aspect, group, period, *(getattr(figures, name) for name in facts)]
            for estimate in (getattr(figures, rate) for rate in RATES):
                row += [round(x, 5) for x in astuple(estimate)] if estimate else [None] * 3
            rows.append([*row, figures.checked])
        header = ["aspect", "group", "period", *facts, *rates, "checked"]
        write_rows("the summary", header, rows, target)

    def complaints(self) -> Iterator[dict[str, Any]]:
        """Give every complaint that the classifier finds, with its review, in the file's order.

        `stands_out` says whether it is behind a finding, of its group, its period or both.
        """
        if self._origin is None:
            return
        reviews, aspects, mentions = self._origin
        found = mentions.select(mentions.polarities == NEGATIVE)
        for row, column, probability in zip(
            found.rows.tolist(), found.aspects.tolist(), found.probabilities.tolist(), strict=True
        ):
            group, period, own = reviews.groups[row], reviews.periods[row], aspects[column]
            around = Slice(group), Slice(period=period), Slice(group, period)
            rating = reviews.ratings[row] if reviews.ratings is not None else np.nan
            cells = (
                own,
                group,
                self.name_period(period) if period else None,
                any(self.figures[own][each].stands_out for each in around),
                reviews.row_numbers[row],
                reviews.dates[row] if reviews.dates else None,
                None if np.isnan(rating) else rating,
                round(probability, 4),
                reviews.texts[row],
            )
            yield dict(zip(_COMPLAINT_COLUMNS, cells, strict=True))

    def save_complaints(self, path: str | os.PathLike[str]) -> None:
        """Write `complaints` as a .csv or .xlsx table."""
        check_target(os.fspath(path), suffixes=TABLE_SUFFIXES)
        rows = [list(each.values()) for each in self.complaints()]
        write_rows("the complaints", _COMPLAINT_COLUMNS, rows, os.fspath(path))


def summarize(
    classifier: AspectClassifier, reviews: Reviews, labelled: Examples | None = None
) -> Summary:
    """Count the classifier's verdicts, and correct them if a random sample is `labelled`."""
    aspects = classifier.aspects
    slicing, fingerprints = Slicing(reviews, len(aspects)), fingerprint(reviews.texts)
    sample = None
    if labelled is not None:
        sample = CheckedSample(classifier, labelled, slicing, fingerprints)
    mentions = Mentions.find(classifier, reviews.texts)
    shape = len(aspects), len(CLASSES)
    counts = slicing.count(mentions.rows, shape, mentions.aspects, mentions.polarities)
    counts[..., NIL] = slicing.count(np.arange(len(reviews.texts)))[:, None] - counts.sum(-1)
    figures = _figures(counts, sample)

    quoter = Quoter(classifier, reviews, fingerprints)
    findings = []
    for aspect, i in _standing_out(figures)[:MOST_FINDINGS]:
        (group, period), complaints = slicing.slices[i], mentions.of(aspect, NEGATIVE)
        there = complaints.select(slicing.holds(i, complaints.rows))
        findings.append(
            Finding(
                aspects[aspect],
                group,
                _name_period(period, reviews.every) if period else None,
                figures[aspect][i],
                figures[aspect][0].complaints,
                quoter.quote(quoter.draw(there, _QUOTES_OF_A_FINDING)),
            )
        )
    quotes = [
        quote
        for aspect, polarity in np.argwhere(counts[0]).tolist()
        if polarity != NIL
        for quote in quoter.quote(
            quoter.draw_clear(mentions.of(aspect, polarity), _QUOTES_OF_A_POLARITY)
        )
    ]
    ranked = sorted(zip(aspects, figures, strict=True), key=lambda own: -own[1][0].mentioned.value)
    ratings = reviews.ratings
    return Summary(
        source=PurePath(reviews.source).name,
        reviews=len(reviews.texts),
        checked=sample.texts if sample else None,
        by=reviews.by,
        every=reviews.every,
        figures={name: dict(zip(slicing.slices, own, strict=True)) for name, own in ranked},
        quotes=quotes,
        warnings=[*reviews.warnings, *(sample.warnings(counts[0]) if sample else ())],
        findings=findings,
        rating=reviews.rating,
        rating_drops=[] if ratings is None else rating_drops(mentions, aspects, ratings),
        labelled_by=() if labelled is None else labelled.labelled_by,
        _origin=_Origin(reviews, aspects, mentions),
    )


def _figures(verdicts: Counts, sample: CheckedSample | None) -> list[list[Figures]]:
    """Turn counts of shape (slices, aspects, classes) into figures by aspect, then by slice."""
    labels = sample.confusions.sum(-1) if sample else np.zeros_like(verdicts)
    # The checked texts can show a rise to which the classifier is blind.
    is_unusual = unusual_complaints(verdicts[0], verdicts) | unusual_complaints(labels[0], labels)
    figures: list[list[Figures]] = []
    for i, own in enumerate(verdicts.swapaxes(0, 1)):
        corrected = sample is not None and sample.corrects(i)
        rates = sample.corrected_rates(i, own) if sample and corrected else counted_rates(own)
        _, low, high = rates[:, RATES.index("complaints")].T
        stands_out = is_unusual[:, i] & (low > high[0])
        figures.append([])
        for counts, estimates, is_high, checked in zip(
            own.tolist(), rates, stands_out.tolist(), labels[:, i].sum(-1).tolist(), strict=True
        ):
            mentioned, complaints = (Estimate(*each) for each in estimates[:2].tolist())
            positive, negative, neutral = map(Estimate.of, estimates[2:])
            facts = sum(counts), sum(counts[POSITIVE:]), corrected, is_high
            figures[-1].append(
                Figures(*facts, mentioned, complaints, positive, negative, neutral, checked)
            )
    return figures


def _standing_out(figures: list[list[Figures]]) -> list[tuple[int, int]]:
    """List the (aspect, slice) indices that stand out, the furthest above the whole first."""
    gaps = {
        (aspect, i): each.complaints.low - own[0].complaints.high
        for aspect, own in enumerate(figures)
        for i, each in enumerate(own)
        if each.stands_out
    }
    return sorted(gaps, key=lambda key: -gaps[key])


def _name_period(start: datetime.date, every: str | None) -> str:
    return f"{start:%Y-%m}" if every == "month" else start.isoformat()


def write_rows(name: str, header: Sequence[str], rows: Sequence[Any], target: str) -> None:
    """Write a table in the format that `target` names. `name` stands for it in messages."""
    columns = [[row[i] for row in rows] for i in range(len(header))]
    table = Table(name, header, columns, range(2, len(rows) + 2))
    check_fits(table, target)
    write_table(table, target)
