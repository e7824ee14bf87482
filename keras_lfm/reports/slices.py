"""The parts of a file that get figures: all of it, each group, each period, and each pair."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keras_lfm.data.reviews import Reviews, period_start
from keras_lfm.errors import DataError
from keras_lfm.metrics.intervals import Counts

MAX_FIGURES = 200_000
FEW_REVIEWS = 20
"""In a slice with fewer reviews, a share is mostly noise."""

MOST_PERIODS = 36
"""So many fit a chart on a phone."""


class Slice(NamedTuple):
    """The reviews of one group in one period. None stands for all groups, or for all periods."""

    group: str | None = None
    period: datetime.date | None = None


class Slicing:
    """Knows which reviews are in which slice, and counts in all slices at once.

    Attributes:
        every: The length of a period, or None if no review has a date.
        periods: The first day of each review's period, or None where it has no date.
        slices: Those that have reviews, in order of group and period. The whole file is first.
        groups: The indices of the slices that are a whole group.
        timelines: For each group, and for None, the indices of its periods' slices, in order.
    """

    def __init__(self, reviews: Reviews, aspects: int) -> None:
        dates = reviews.dates or [None] * len(reviews.texts)
        known = [day for day in dates if day]
        self.every = (reviews.every or choose_period(known)) if known else None
        starts = {day: period_start(day, self.every) for day in set(known) if self.every}
        self.periods = [starts[day] if day else None for day in dates]

        # A review is in one cell, and a cell is in several slices.
        cells: dict[tuple[tuple[str, ...], datetime.date | None], int] = {}
        pairs = zip(reviews.groups_of, self.periods, strict=True)
        self._cell_of_review = np.array([cells.setdefault(pair, len(cells)) for pair in pairs])
        around = [slices_around(*cell) for cell in cells]
        self.slices = sorted(set().union(*around), key=_order)
        if len(self.slices) * aspects > MAX_FIGURES:
            raise DataError(
                f"{len(self.slices):,} groups and periods with {aspects:,} aspects make more than "
                f"the limit of {MAX_FIGURES:,} rows of figures. Use fewer groups or longer periods."
            )
        index = {each: i for i, each in enumerate(self.slices)}
        self._cell_count = len(cells)
        self._cells, self._holders = np.array(
            [(cell, index[each]) for cell, own in enumerate(around) for each in own]
        ).T
        self.groups = [i for each, i in index.items() if each.group and not each.period]
        timelines = defaultdict(list)
        for each, i in index.items():
            if each.period:
                timelines[each.group].append(i)
        self.timelines: dict[str | None, list[int]] = dict(timelines)

    def count(self, rows: Counts, shape: tuple[int, ...] = (), *kinds: Counts) -> Counts:
        """Count the reviews at `rows` into an array of shape (slices, *shape).

        Each of `kinds` gives every review's index along one axis of `shape`.
        """
        in_cells = np.zeros((self._cell_count, *shape), np.int64)
        np.add.at(in_cells, (self._cell_of_review[rows], *kinds), 1)
        in_slices = np.zeros((len(self.slices), *shape), np.int64)
        np.add.at(in_slices, self._holders, in_cells[self._cells])
        return in_slices

    def name(self, index: int) -> str:
        """Name the period of the slice at `index`."""
        period = self.slices[index].period
        return name_period(period, self.every) if period else ""


def slices_around(groups: Sequence[str], period: datetime.date | None) -> set[Slice]:
    """Give the slices that hold a review of these groups and this period."""
    return {Slice(group, own) for group in (None, *groups) for own in (None, period)}


def choose_period(dates: Sequence[datetime.date]) -> str:
    """Choose months, unless they would be too few to show a trend, too many, or nearly empty."""
    days = set(dates)

    def count(every: str) -> int:
        return len({period_start(day, every) for day in days})

    if count("month") <= 3 and 5 <= count("week") <= len(dates) / FEW_REVIEWS:
        return "week"
    most = min(MOST_PERIODS, max(12, len(dates) // FEW_REVIEWS))
    return next((every for every in ("month", "quarter") if count(every) <= most), "year")


def name_period(start: datetime.date, every: str | None) -> str:
    """Name a period as "2024", "2024-Q2" or "2024-05", and a week by its Monday."""
    names = {
        "year": f"{start:%Y}",
        "quarter": f"{start:%Y}-Q{(start.month + 2) // 3}",
        "month": f"{start:%Y-%m}",
    }
    return names.get(every or "", start.isoformat())


def spell_period(name: str) -> str:
    """Write a period's name for a sentence: "May 2024", "Q2 2024", "the week of 6 May 2024"."""
    year, *rest = name.split("-")
    if not rest or rest[0].startswith("Q"):
        return " ".join([*rest, year])
    month = f"{datetime.date(2000, int(rest[0]), 1):%B} {year}"
    return f"the week of {int(rest[1])} {month}" if rest[1:] else month


def _order(each: Slice) -> tuple[str, str, datetime.date]:
    return (each.group or "").casefold(), each.group or "", each.period or datetime.date.min
