"""The page of `keras-lfm summarize`: what it shows, and where it stops to stay readable."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from keras_lfm.reports.heat_maps import FEW_REVIEWS, HeatMap
from keras_lfm.reports.pages import LEADING_ASPECTS, render
from keras_lfm.reports.plots import trend_plot
from keras_lfm.reports.quotes import Quote
from keras_lfm.reports.slices import Slice
from keras_lfm.reports.summary import Summary

_MOST_FINDINGS = 10
_MOST_GROUPS = 30
_MOST_PERIODS = 26
_MOST_ROWS = 5_000


@dataclass(frozen=True)
class _Section:
    """One aspect's part of the page."""

    aspect: str
    quotes: Sequence[Quote]
    trend: str | None
    heat_map: HeatMap | None
    is_leading: bool


def summary_page(summary: Summary) -> bytes:
    """One HTML file that needs no other."""
    slices = next(iter(summary.figures.values()))
    groups = [group for group, period in slices if group and not period]
    periods = [period for group, period in slices if period and not group]
    largest = set(sorted(groups, key=lambda group: -slices[Slice(group)].reviews)[:_MOST_GROUPS])
    shown_groups = [group for group in groups if group in largest]
    rows = len(summary.figures) * len(slices)

    sections = []
    for rank, aspect in enumerate(summary.figures):
        is_leading = rank < LEADING_ASPECTS
        has_trend = is_leading and len(periods) > 1
        has_map = is_leading and groups and periods
        sections.append(
            _Section(
                aspect,
                [quote for quote in summary.quotes if quote.aspect == aspect],
                _trend(summary, aspect, periods) if has_trend else None,
                _groups_over_time(summary, aspect, shown_groups, periods) if has_map else None,
                is_leading,
            )
        )
    findings = sorted(
        (row for row in summary.rows() if row.figures.stands_out),
        key=lambda row: (
            summary.figures[row.aspect][Slice()].complaints.value - row.figures.complaints.low
        ),
    )
    cuts = {
        f"trends for the {LEADING_ASPECTS} most mentioned aspects": (
            periods and len(sections) > LEADING_ASPECTS
        ),
        f"the {_MOST_GROUPS} largest groups in heat maps": len(groups) > _MOST_GROUPS,
        f"the last {_MOST_PERIODS} periods in heat maps": len(periods) > _MOST_PERIODS,
        "no tables by group and period": rows > _MOST_ROWS,
    }
    return render(
        "summary.html",
        summary=summary,
        whole=Slice(),
        periods=periods,
        findings=findings[:_MOST_FINDINGS],
        other_findings=len(findings[_MOST_FINDINGS:]),
        overview=_overview(summary, shown_groups, periods),
        sections=sections,
        has_tables=len(slices) > 1 and rows <= _MOST_ROWS,
        has_parts=len(slices) > 1,
        cuts=[cut for cut, applies in cuts.items() if applies],
        few_reviews=FEW_REVIEWS,
    )


def _overview(summary: Summary, groups: list[str], periods: list[datetime.date]) -> HeatMap:
    """Aspects against groups or, failing those, against periods."""
    columns = {group: Slice(group) for group in groups} or {
        summary.name_period(period): Slice(period=period) for period in periods[-_MOST_PERIODS:]
    }
    return HeatMap(
        list(columns),
        {name: [own[each] for each in columns.values()] for name, own in summary.figures.items()},
    )


def _groups_over_time(
    summary: Summary, aspect: str, groups: list[str], periods: list[datetime.date]
) -> HeatMap:
    own, latest = summary.figures[aspect], periods[-_MOST_PERIODS:]
    return HeatMap(
        [summary.name_period(period) for period in latest],
        {group: [own.get(Slice(group, period)) for period in latest] for group in groups},
    )


def _trend(summary: Summary, aspect: str, periods: list[datetime.date]) -> str:
    figures = {period: summary.figures[aspect][Slice(period=period)] for period in periods}
    names = [summary.name_period(period) for period in periods]
    return trend_plot(figures, names, is_monthly=summary.every == "month")
