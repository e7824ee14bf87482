"""The parts of a file that get figures: all of it, each group, each period, and each pair."""

import datetime
from typing import NamedTuple

import numpy as np

from keras_lfm.classes import CLASSES
from keras_lfm.data.reviews import Reviews
from keras_lfm.errors import DataError
from keras_lfm.metrics.intervals import Counts
from keras_lfm.metrics.scores import Labels

MAX_ROWS = 200_000


class Slice(NamedTuple):
    """None stands for all groups, or for all periods."""

    group: str | None = None
    period: datetime.date | None = None


class Tally:
    """Counts verdicts in every slice, a chunk of reviews at a time.

    Attributes:
        slices: Those that have reviews, in order of group and period. The whole file is first.
    """

    def __init__(self, reviews: Reviews, aspects: int) -> None:
        self._reviews = reviews
        # A review is in one cell, and a cell is in up to four slices.
        cells = dict.fromkeys(zip(reviews.groups, reviews.periods, strict=True))
        self._cells = {cell: i for i, cell in enumerate(cells)}
        self.slices = sorted({each for cell in cells for each in _slices_of(*cell)}, key=_order)
        if len(self.slices) * aspects > MAX_ROWS:
            raise DataError(
                f"{len(self.slices):,} groups and periods with {aspects:,} aspects make more than "
                f"the limit of {MAX_ROWS:,} rows of figures. Use fewer groups or longer periods."
            )
        self._counts = np.zeros((len(cells), aspects, len(CLASSES)), np.int64)

    def add(self, start: int, verdicts: Labels) -> None:
        """Count the verdicts on the reviews from index `start` on."""
        chunk = slice(start, start + len(verdicts))
        pairs = zip(self._reviews.groups[chunk], self._reviews.periods[chunk], strict=True)
        cells = np.array([self._cells[pair] for pair in pairs])
        np.add.at(self._counts, (cells[:, None], np.arange(verdicts.shape[1]), verdicts), 1)

    def counts(self) -> Counts:
        """Of shape (slices, aspects, classes)."""
        totals = {each: np.zeros_like(self._counts[0]) for each in self.slices}
        for cell, counts in zip(self._cells, self._counts, strict=True):
            for each in _slices_of(*cell):
                totals[each] += counts
        return np.stack(list(totals.values()))


def _slices_of(group: str | None, period: datetime.date | None) -> set[Slice]:
    return {Slice(), Slice(group), Slice(period=period), Slice(group, period)}


def _order(each: Slice) -> tuple[str, datetime.date]:
    return (each.group or "").casefold(), each.period or datetime.date.min
