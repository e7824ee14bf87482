"""The parts of a file that get figures: all of it, each group, each period, and each pair."""

import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.data.reviews import Reviews
from keras_lfm.errors import DataError
from keras_lfm.metrics.intervals import Counts

MAX_FIGURES = 200_000


class Slice(NamedTuple):
    """The reviews of one group in one period. None stands for all groups, or for all periods."""

    group: str | None = None
    period: datetime.date | None = None


class Slicing:
    """Knows which reviews are in which slice, and counts in all slices at once.

    Attributes:
        slices: Those that have reviews, in order of group and period. The whole file is first.
    """

    def __init__(self, reviews: Reviews, aspects: int) -> None:
        # A review is in one cell, and a cell is in up to four slices.
        cells: dict[tuple[str | None, datetime.date | None], int] = {}
        pairs = zip(reviews.groups, reviews.periods, strict=True)
        self._cell_of_review = np.array([cells.setdefault(pair, len(cells)) for pair in pairs])
        around = [{Slice(), Slice(g), Slice(period=p), Slice(g, p)} for g, p in cells]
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

    def count(self, rows: Counts, shape: tuple[int, ...] = (), *kinds: Counts) -> Counts:
        """Count the reviews at `rows` into an array of shape (slices, *shape).

        Each of `kinds` gives every review's index along one axis of `shape`.
        """
        in_cells = np.zeros((self._cell_count, *shape), np.int64)
        np.add.at(in_cells, (self._cell_of_review[rows], *kinds), 1)
        in_slices = np.zeros((len(self.slices), *shape), np.int64)
        np.add.at(in_slices, self._holders, in_cells[self._cells])
        return in_slices

    def holds(self, index: int, rows: Counts) -> NDArray[np.bool_]:
        """Say which of the reviews at `rows` are in the slice at `index`."""
        return np.isin(self._cell_of_review[rows], self._cells[self._holders == index])


def _order(each: Slice) -> tuple[str, str, datetime.date]:
    return (each.group or "").casefold(), each.group or "", each.period or datetime.date.min
