"""The reviews behind a summary's figures: all complaints for a table, and what fits in a page."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_lfm.common.classes import NEGATIVE
from keras_lfm.data.reviews import Reviews
from keras_lfm.metrics.intervals import Counts
from keras_lfm.reports.figures import Figures
from keras_lfm.reports.mentions import Mentions
from keras_lfm.reports.pages import bytes_in_page
from keras_lfm.reports.slices import Slice, Slicing, name_period, slices_around
from keras_lfm.reports.themes import NO_THEME, Theme

COMPLAINT_COLUMNS = (
    *("aspect", "theme", "group", "period", "stands_out"),
    *("row", "date", "rating", "probability", "evidence", "text"),
)
MOST_BYTES_OF_REVIEWS = 9_000_000
# Where a page cannot hold every review, it takes so many complaints for each other opinion.
_COMPLAINTS_FIRST = 4


@dataclass(frozen=True, eq=False)
class Origin:
    """What a summary was counted from. `theme_of` gives each mention an index of `themes`."""

    reviews: Reviews
    aspects: Sequence[str]
    slicing: Slicing
    mentions: Mentions
    themes: Sequence[Theme]
    theme_of: Counts

    def complaints(self, figures: Mapping[str, Mapping[Slice, Figures]]) -> Iterator[list[Any]]:
        """Give the `COMPLAINT_COLUMNS` of every complaint, in the file's order."""
        reviews, mentions = self.reviews, self.mentions
        which = np.flatnonzero(mentions.polarities == NEGATIVE)
        for i, clause in zip(which, mentions.clauses(reviews.texts, which), strict=True):
            row, aspect, theme = (
                mentions.rows[i],
                self.aspects[mentions.aspects[i]],
                self.theme_of[i],
            )
            around = slices_around(reviews.groups_of[row], self.slicing.periods[row])
            yield [
                aspect,
                None if theme == NO_THEME else self.themes[theme].name,
                ", ".join(reviews.groups_of[row]) or None,
                self._period(row),
                any(figures[aspect][each].stands_out for each in around),
                reviews.row_numbers[row],
                reviews.dates[row] if reviews.dates else None,
                self._rating(row),
                round(float(mentions.probabilities[i]), 4),
                clause,
                reviews.texts[row],
            ]

    def for_page(self) -> list[dict[str, Any]]:
        """Give as many reviews as fit in a page, as its script reads them, in the file's order."""
        reviews, mentions = self.reviews, self.mentions
        bounds = np.searchsorted(mentions.rows, np.arange(len(reviews.texts) + 1))
        clarity = (100 * mentions.clarity).astype(int)
        columns = mentions.aspects, mentions.polarities, self.theme_of, clarity
        opinions = np.column_stack([*columns, mentions.starts, mentions.ends])
        held, room = {}, MOST_BYTES_OF_REVIEWS
        for row in self._by_need().tolist():
            day = reviews.dates[row] if reviews.dates else None
            review = {
                "text": reviews.texts[row],
                "row": reviews.row_numbers[row],
                "groups": reviews.groups_of[row] or None,
                "period": self._period(row),
                "date": day and day.isoformat(),
                "rating": self._rating(row),
                "opinions": opinions[bounds[row] : bounds[row + 1]].tolist(),
            }
            review = {key: value for key, value in review.items() if value is not None}
            if (size := bytes_in_page(review)) <= room:
                held[row], room = review, room - size
        return [held[row] for row in sorted(held)]

    def _by_need(self) -> Counts:
        """Order the reviews so that each figure gets one of its own before any gets a second."""
        mentions, rng = self.mentions, np.random.default_rng(0)
        need = np.full(len(self.reviews.texts), np.inf)
        shuffled, taken = rng.permutation(len(mentions.rows)), Counter[Any]()
        columns = mentions.rows, mentions.aspects, mentions.polarities, self.theme_of
        for row, aspect, polarity, theme in np.column_stack(columns)[shuffled].tolist():
            kind = aspect, polarity, theme, self.reviews.groups_of[row], self.slicing.periods[row]
            taken[kind] += 1 if polarity == NEGATIVE else _COMPLAINTS_FIRST
            need[row] = min(need[row], taken[kind])
        return np.lexsort((rng.random(len(need)), need))

    def _period(self, row: int) -> str | None:
        start = self.slicing.periods[row]
        return name_period(start, self.slicing.every) if start else None

    def _rating(self, row: int) -> float | None:
        ratings = self.reviews.ratings
        return None if ratings is None or math.isnan(ratings[row]) else ratings[row]
