"""The HTML pages of `report` and `summarize`, and the limits that keep them readable."""

import datetime
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jinja2
from matplotlib import colormaps
from matplotlib.colors import to_hex

from keras_lfm.classes import CLASSES
from keras_lfm.metrics.intervals import percent
from keras_lfm.reports.assessment import RULES, Assessment
from keras_lfm.reports.mentions import FEWEST_RATINGS
from keras_lfm.reports.plots import Line, calibration_plot, trend_plot
from keras_lfm.reports.slices import Slice
from keras_lfm.reports.summary import Figures, Summary
from keras_lfm.scoring.explanations import Phrase
from keras_lfm.version import __version__

# Further aspects and findings are folded away.
_LEADING_ASPECTS, _LEADING_FINDINGS = 12, 5
_MOST_GROUP_TRENDS = 30
_MOST_GROUPS = 30
_MOST_PERIODS = 26
_MOST_ROWS = 5_000
_LONGEST_EXCERPT = 600
# So many columns of a heat map fit across A4 paper.
_PERIODS_ACROSS, _GROUPS_ACROSS = 13, 8
# A cell with fewer is not shaded: its rate is mostly noise, and would set the scale.
_FEW_REVIEWS = 30
# One hue that darkens reads the same with any colour vision. Its darkest part would hide the text.
_SHADES, _DARKEST, _LEAST_FULL_SCALE = colormaps["Oranges"], 0.6, 0.05


class HeatMap:
    """Complaint rates as a shaded table. A cell is None where there are no reviews.

    Attributes:
        blocks: The columns' indices, in runs of at most `across`, each for a table of its own.
    """

    def __init__(
        self, columns: list[str], rows: Mapping[str, Sequence[Figures | None]], across: int
    ) -> None:
        self.columns, self.rows = columns, rows
        self.width = math.ceil(len(columns) / math.ceil(len(columns) / across))
        indices = range(len(columns))
        self.blocks = [indices[start : start + self.width] for start in indices[:: self.width]]
        cells = (cell for row in rows.values() for cell in row if cell)
        rates = (cell.complaints.value for cell in cells if cell.reviews >= _FEW_REVIEWS)
        self._full_scale = max([_LEAST_FULL_SCALE, *rates])

    def colour(self, cell: Figures) -> str:
        return to_hex(_SHADES(_DARKEST * cell.complaints.value / self._full_scale))


def assessment_page(assessment: Assessment, *, model: str, data: str) -> bytes:
    verdicts = Counter(quality.verdict for quality in assessment.aspects.values())
    return _render(
        "assessment.html",
        assessment=assessment,
        model=model,
        data=data,
        classes=CLASSES,
        verdicts=[(each, verdicts[each], rule) for each, rule in RULES.items() if verdicts[each]],
        calibration_plot=calibration_plot(assessment.calibration),
    )


def summary_page(summary: Summary) -> bytes:
    slices = next(iter(summary.figures.values()))
    groups = [group for group, period in slices if group and not period]
    periods = [period for group, period in slices if period and not group]
    flagged = {each.group for each in summary.findings}
    ranked = sorted(groups, key=lambda group: (group not in flagged, -slices[Slice(group)].reviews))
    shown = sorted(ranked[:_MOST_GROUPS], key=groups.index)
    leading = list(summary.figures)[:_LEADING_ASPECTS]
    pairs = list(dict.fromkeys((each.aspect, each.group) for each in summary.findings))
    has_trends, rows = len(periods) > 1, len(summary.figures) * len(slices)
    cuts = {
        f"trends for the {_LEADING_ASPECTS} most mentioned aspects": (
            periods and len(summary.figures) > _LEADING_ASPECTS
        ),
        f"trends for the first {_MOST_GROUP_TRENDS} groups that stand out": (
            has_trends and len(pairs) > _MOST_GROUP_TRENDS
        ),
        f"{_MOST_GROUPS} groups in heat maps, those that stand out and then the largest": (
            len(groups) > _MOST_GROUPS
        ),
        f"the last {_MOST_PERIODS} periods in heat maps": len(periods) > _MOST_PERIODS,
        "no tables by group and period": rows > _MOST_ROWS,
    }
    return _render(
        "summary.html",
        summary=summary,
        whole=Slice(),
        periods=periods,
        standing_out=sum(row.figures.stands_out for row in summary.rows()),
        group_trends={
            pair: _group_trend(summary, *pair, periods)
            for pair in pairs[:_MOST_GROUP_TRENDS]
            if has_trends
        },
        overview=_overview(summary, shown, periods[-_MOST_PERIODS:]),
        trends={name: _trends(summary, name, periods) for name in leading if has_trends},
        heat_maps={
            name: _groups_over_time(summary, name, shown, periods[-_MOST_PERIODS:])
            for name in leading
            if groups and periods
        },
        has_tables=len(slices) > 1 and rows <= _MOST_ROWS,
        has_parts=len(slices) > 1,
        cuts=[cut for cut, applies in cuts.items() if applies],
        few_reviews=_FEW_REVIEWS,
        fewest_ratings=FEWEST_RATINGS,
        leading_findings=_LEADING_FINDINGS,
    )


def excerpt(text: str, phrases: Sequence[Phrase]) -> Iterator[tuple[str, bool]]:
    """Cut a text into pieces, each with whether it is evidence, for a template to escape and mark.

    Of a long text, only the part around its heaviest phrase is kept.
    """
    centre = phrases[0].start if phrases else 0
    position = max(0, min(centre - _LONGEST_EXCERPT // 2, len(text) - _LONGEST_EXCERPT))
    stop = position + _LONGEST_EXCERPT
    if position:
        yield "…", False
    for phrase in sorted(phrases, key=lambda phrase: phrase.start):
        start, end = max(phrase.start, position), min(phrase.end, stop)
        if start < end:
            yield text[position:start], False
            yield text[start:end], True
            position = end
    yield text[position:stop] + ("…" if stop < len(text) else ""), False


def _render(template: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("keras_lfm.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent,
        interval=lambda estimate: f"{percent(estimate.low)}–{percent(estimate.high)}",
        number="{:,}".format,
        stars="{:.2f}".format,
    )
    environment.globals.update(
        excerpt=excerpt, leading_aspects=_LEADING_ASPECTS, version=__version__
    )
    page = environment.get_template(template).render(values)
    # A file's name, or a text from Python, can hold half a character.
    return page.encode(errors="replace")


def _overview(summary: Summary, groups: list[str], periods: list[datetime.date]) -> HeatMap | None:
    """Map aspects against groups or, failing those, against periods."""
    columns = {group: Slice(group) for group in groups} or {
        summary.name_period(period): Slice(period=period) for period in periods
    }
    if not columns:
        return None
    rows = {name: [own[each] for each in columns.values()] for name, own in summary.figures.items()}
    return HeatMap(list(columns), rows, _GROUPS_ACROSS if groups else _PERIODS_ACROSS)


def _groups_over_time(
    summary: Summary, aspect: str, groups: list[str], periods: list[datetime.date]
) -> HeatMap:
    own = summary.figures[aspect]
    rows = {group: [own.get(Slice(group, period)) for period in periods] for group in groups}
    return HeatMap(list(map(summary.name_period, periods)), rows, _PERIODS_ACROSS)


def _trends(summary: Summary, aspect: str, periods: list[datetime.date]) -> dict[str, str]:
    """Plot an aspect's rates over time, as images by their titles."""
    own = [summary.figures[aspect][Slice(period=period)] for period in periods]
    plots = {
        "Share of reviews": {"mentioned": "usual", "complaints": "bad"},
        "Share of mentions": {"positive": "good", "negative": "bad"},
    }
    return {
        title: trend_plot(
            summary,
            periods,
            title,
            [
                Line(rate, tone, [getattr(each, rate) for each in own])
                for rate, tone in lines.items()
            ],
        )
        for title, lines in plots.items()
    }


def _group_trend(
    summary: Summary, aspect: str, group: str | None, periods: list[datetime.date]
) -> str:
    """Plot one group's complaints over time, beside those of all reviews."""

    def line(name: str, tone: str, group: str | None) -> Line:
        cells = (summary.figures[aspect].get(Slice(group, period)) for period in periods)
        return Line(name, tone, [cell.complaints if cell else None for cell in cells])

    lines = [line("all reviews", "bad", None)]
    if group:
        lines = [line("all reviews", "usual", None), line("this group", "bad", group)]
    return trend_plot(summary, periods, "Complaints", lines)
