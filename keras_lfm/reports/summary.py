"""What unlabelled reviews say about each aspect, by group and period, and what stands out."""

import datetime
import html
import importlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from keras_lfm.classifier import ModelLike, as_classifier, as_examples
from keras_lfm.classifier.verdicts import judge
from keras_lfm.common.classes import NEGATIVE, NIL
from keras_lfm.common.messages import counted
from keras_lfm.data.answers import describe_left_out
from keras_lfm.data.reviews import Reviews, read_reviews
from keras_lfm.errors import MissingExtraError, SettingsError
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.table import Table
from keras_lfm.files.writing import check_fits, check_target, write_table
from keras_lfm.metrics import RATES
from keras_lfm.reports import headlines
from keras_lfm.reports.checked_sample import CheckedSample
from keras_lfm.reports.figures import Figures, Tally, count_verdicts, with_any_aspect
from keras_lfm.reports.findings import (
    UNCHECKED_ODDS,
    Finding,
    Trend,
    compare_groups,
    follow_in_time,
)
from keras_lfm.reports.headlines import Headline
from keras_lfm.reports.mentions import Quote, choose_quotes, find_mentions
from keras_lfm.reports.origin import COMPLAINT_COLUMNS, Origin
from keras_lfm.reports.pages import render, save_page
from keras_lfm.reports.ratings import FEWEST_RATINGS, RatingDrop, rating_drops
from keras_lfm.reports.slices import (
    FEW_REVIEWS,
    MOST_PERIODS,
    Slice,
    Slicing,
    name_period,
    spell_period,
)
from keras_lfm.reports.themes import Theme, find_themes

TABLE_SUFFIXES = (".csv", ".xlsx")
SUMMARY_SUFFIXES = (".html", *TABLE_SUFFIXES)
_QUOTES = 3
_RATE_COLUMNS = [rate + end for rate in RATES for end in ("", "_low", "_high")]


class SummaryRow(NamedTuple):
    """An aspect's figures in one slice. None stands for all groups, or for all periods."""

    aspect: str
    group: str | None
    period: str | None
    figures: Figures


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What a file of reviews says, as `keras-lfm summarize` shows it. A notebook shows its page.

    Attributes:
        source: The name of the file of reviews.
        reviews: The number of reviews.
        left_out: How many more rows had "no answer", an "other language", or were a "copy".
        checked: How many labelled texts correct the rates, or None.
        labelled_by: The language models that wrote labels of that sample.
        guessed_aspects: Those that the classifier learned from descriptions, without labels.
        by: The column of groups, or None.
        every: "week", "month", "quarter", "year" or None.
        rating: The column of ratings, or None.
        ratings_reversed: Whether a lower rating is a better one.
        figures: By aspect, the most mentioned first, and then by slice. `Slice()` is all reviews.
        overall: The same by slice for all aspects together, where any complaint makes a review one.
        worst_groups: The groups that complain more than the others, the worst first.
        findings: The groups and past peaks that stand out for one aspect, the strongest first.
        trends: The rises and falls of each aspect's complaints, the strongest first.
        themes: What each aspect's complaints are about, the largest first and "other" last.
        rating_drops: What each aspect's complaints cost in ratings, the most first.
        quotes: The clearest few for each aspect and polarity.
        warnings: Which reviews have no date or rating, and what of the sample was left out.
    """

    source: str
    reviews: int
    left_out: dict[str, int]
    checked: int | None
    labelled_by: tuple[str, ...]
    guessed_aspects: tuple[str, ...]
    by: str | None
    every: str | None
    rating: str | None
    ratings_reversed: bool
    figures: dict[str, dict[Slice, Figures]]
    overall: dict[Slice, Figures]
    worst_groups: list[Finding]
    findings: list[Finding]
    trends: list[Trend]
    themes: list[Theme]
    rating_drops: list[RatingDrop]
    quotes: list[Quote]
    warnings: list[str]
    _origin: Origin

    def __repr__(self) -> str:
        aspects = counted(len(self.figures), "aspect")
        return f"<Summary of {counted(self.reviews, 'review')} from {self.source}, on {aspects}>"

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and script touch nothing of the notebook.
        style = "width: 100%; height: 44rem; border: 0"
        page = html.escape(self.to_html())
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    @property
    def headlines(self) -> list[Headline]:
        """The answers in plain sentences, as the page opens with them. `str` gives each as text."""
        wholes = {name: slices[Slice()] for name, slices in self.figures.items()}
        found = list(headlines.on_aspects(wholes, self.themes))
        found += headlines.on_groups(self.overall, self.worst_groups, self.findings)
        if len(self._origin.slicing.timelines.get(None, ())) > 1:
            found += headlines.on_time(self.trends, self.themes, self.findings)
        if self.rating:
            drops, unit = self.rating_drops, self._rating_unit
            found.append(headlines.on_ratings(drops, unit, is_reversed=self.ratings_reversed))
        return found

    def name_period(self, start: datetime.date) -> str:
        """Name a period as "2024", "2024-Q2" or "2024-05", and a week by its Monday."""
        return name_period(start, self.every)

    def rows(self) -> Iterator[SummaryRow]:
        """Give every aspect's figures in every slice."""
        for aspect, slices in self.figures.items():
            for (group, period), figures in slices.items():
                yield SummaryRow(
                    aspect, group, self.name_period(period) if period else None, figures
                )

    def complaints(self) -> Iterator[dict[str, Any]]:
        """Give every complaint that the classifier finds, with its review, in the file's order.

        `evidence` is its deciding clause; `stands_out` says if it is behind a finding or a rise.
        """
        for cells in self._origin.complaints(self.figures):
            yield dict(zip(COMPLAINT_COLUMNS, cells, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Return the fields in a form that `json.dumps` takes, with flat lists of figures."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        lists = ("worst_groups", "findings", "trends", "themes", "rating_drops", "quotes")
        del values["_origin"]
        return values | {
            "headlines": list(map(str, self.headlines)),
            "figures": [
                {"aspect": aspect, "group": group, "period": period, **asdict(figures)}
                for aspect, group, period, figures in self.rows()
            ],
            "overall": [
                {"group": group, "period": period and self.name_period(period), **asdict(figures)}
                for (group, period), figures in self.overall.items()
            ],
            **{name: list(map(asdict, values[name])) for name in lists},
        }

    def to_frame(self, library: str = "pandas") -> Any:
        """Return the table of every figure as a DataFrame of "pandas" or of "polars"."""
        if library not in ("pandas", "polars"):
            raise SettingsError(f'library must be "pandas" or "polars". Received: {library!r}')
        try:
            frames = importlib.import_module(library)
        except ImportError as error:
            raise MissingExtraError(f"This needs {library}: pip install {library}") from error
        header, rows = self._table()
        columns = {name: [row[i] for row in rows] for i, name in enumerate(header)}
        # A column of nothing but None would not be one of numbers.
        return frames.DataFrame(
            columns | {name: np.array(columns[name], float) for name in _RATE_COLUMNS}
        )

    def to_html(self) -> str:
        """Return the page, which needs no other file."""
        slicing = self._origin.slicing
        ranked = sorted(self.figures.items(), key=lambda own: -own[1][Slice()].complaints.value)
        return render(
            "summary.html",
            summary=self,
            whole=Slice(),
            ranked=dict(ranked),
            period_names=list(map(slicing.name, slicing.timelines.get(None, ()))),
            left_out=describe_left_out(self.left_out),
            aspects=self._origin.aspects,
            reviews=self._origin.for_page(),
            row_word=self._origin.reviews.row_word,
            unit=self._rating_unit,
            spell=spell_period,
            few_reviews=FEW_REVIEWS,
            fewest_ratings=FEWEST_RATINGS,
            most_periods=MOST_PERIODS,
            unchecked_odds=UNCHECKED_ODDS,
        )

    def save(
        self, path: str | os.PathLike[str], *, overwrite: bool = True, exact_cells: bool = False
    ) -> None:
        """Write the page as .html, or every figure as .csv or .xlsx. The options are for tables."""
        target = os.fspath(path)
        check_target(target, suffixes=SUMMARY_SUFFIXES)
        if target.lower().endswith(".html"):
            save_page(self.to_html(), target)
        else:
            write_rows("the summary", *self._table(), target, overwrite, exact_cells)

    def save_complaints(
        self, path: str | os.PathLike[str], *, overwrite: bool = True, exact_cells: bool = False
    ) -> None:
        """Write `complaints` as a .csv or .xlsx table."""
        target, rows = os.fspath(path), list(self._origin.complaints(self.figures))
        check_target(target, suffixes=TABLE_SUFFIXES)
        write_rows("the complaints", COMPLAINT_COLUMNS, rows, target, overwrite, exact_cells)

    @property
    def _rating_unit(self) -> str:
        ratings = self._origin.reviews.ratings or ()
        return "points" if self.ratings_reversed or any(x > 5 for x in ratings) else "stars"

    def _table(self) -> tuple[list[str], list[list[Any]]]:
        facts = ("reviews", "found", "found_complaints", "checked", "corrected", "stands_out")
        rows = []
        for *place, figures in self.rows():
            row = [*place, *(getattr(figures, name) for name in facts)]
            for rate in (getattr(figures, name) for name in RATES):
                row += [x and round(x, 5) for x in astuple(rate)] if rate else [None] * 3
            rows.append(row)
        return ["aspect", "group", "period", *facts, *_RATE_COLUMNS], rows


def summarize(model: ModelLike, reviews: Any, labelled: Any = None, **reading: Any) -> Summary:
    """Say what reviews complain of and praise, where, since when, and at what cost in ratings.

    Args:
        model: A classifier, or its folder.
        reviews: A file, a pandas or Polars frame, a list of texts, or what `read_reviews` gave.
        labelled: A random sample of the reviews with checked labels, as `Examples` or a file. It
            corrects the rates for the classifier's errors, and gives them intervals.
        **reading: The columns `by`, `date` and `rating`; `every`, which is "week", "month",
            "quarter" or "year"; `date_order`; and how to read the texts, such as `text_column`.
    """
    if not isinstance(reviews, Reviews):
        reviews = read_reviews(reviews, **reading)
    elif reading:
        raise SettingsError(f"These reviews are read already. Give {min(reading)} to read_reviews.")
    examples = None if labelled is None else as_examples(labelled, "test")
    classifier = as_classifier(model)
    aspects = classifier.aspects
    sample = None if examples is None else CheckedSample(classifier, examples)
    slicing = Slicing(reviews, len(aspects))
    verdicts = judge(classifier, reviews)
    if verdicts.reviews is not reviews:
        reviews, slicing = verdicts.reviews, Slicing(verdicts.reviews, len(aspects))

    counts = count_verdicts(with_any_aspect(verdicts.labels), slicing)
    tally = sample.correct(counts, verdicts, slicing) if sample else Tally.unchecked(counts)
    stands_out = np.zeros(counts.shape[:2], bool)
    in_groups = compare_groups(tally, slicing, aspects, stands_out)
    trends, peaks = follow_in_time(tally, slicing, aspects, stands_out)
    *figures, overall = (
        dict(zip(slicing.slices, tally.figures(i, stands_out), strict=True))
        for i in range(len(aspects) + 1)
    )
    ranked = sorted(
        zip(aspects, figures, strict=True), key=lambda x: -x[1][Slice()].mentioned.value
    )

    mentions = find_mentions(classifier, verdicts)
    themes, theme_of = find_themes(reviews, aspects, mentions, slicing)
    quotes = []
    for i, polarity in np.argwhere(counts[0, :-1]).tolist():
        if polarity != NIL:
            own = mentions.of(i, polarity)
            quotes += choose_quotes(
                reviews, aspects[i], mentions, own, mentions.clarity[own], _QUOTES
            )
    drops = []
    if reviews.ratings is not None:
        complains, is_reversed = verdicts.labels == NEGATIVE, verdicts.ratings_reversed
        drops = rating_drops(complains, aspects, reviews.ratings, is_reversed=is_reversed)
    return Summary(
        source=PurePath(reviews.source).name,
        reviews=len(reviews.texts),
        left_out=dict(reviews.left_out),
        checked=len(sample.examples) if sample and tally.is_corrected.any() else None,
        labelled_by=() if examples is None else examples.labelled_by,
        guessed_aspects=classifier.guessed_aspects,
        by=reviews.by,
        every=slicing.every,
        rating=reviews.rating,
        ratings_reversed=verdicts.ratings_reversed,
        figures=dict(ranked),
        overall=overall,
        worst_groups=sorted((x for x in in_groups if not x.aspect), key=lambda x: -x.rate),
        findings=sorted((x for x in in_groups + peaks if x.aspect), key=lambda x: -x.strength),
        trends=trends,
        themes=themes,
        rating_drops=drops,
        quotes=quotes,
        warnings=[*reviews.warnings, *(sample.warnings if sample else ())],
        _origin=Origin(reviews, aspects, slicing, mentions, themes, theme_of),
    )


def write_rows(
    name: str,
    header: Sequence[str],
    rows: Sequence[Any],
    target: str,
    overwrite: bool = True,
    exact_cells: bool = False,
) -> None:
    """Write a table in the format that `target` names. `name` stands for it in messages."""
    columns = [[row[i] for row in rows] for i in range(len(header))]
    table = Table(name, header, columns, range(2, len(rows) + 2))
    check_fits(table, target)
    options = WriteOptions(escape_formulas=not exact_cells)
    write_table(table, target, overwrite=overwrite, options=options)
