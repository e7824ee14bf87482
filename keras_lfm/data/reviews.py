"""Unlabelled reviews, each with its group, its date and its rating."""

import datetime
import math
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from keras_lfm.checks import check_choice
from keras_lfm.data.dates import NO_VALUE, read_dates
from keras_lfm.data.examples import match_key
from keras_lfm.data.names import tidy_name
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_unlabelled
from keras_lfm.data.texts import BadCells, missing_answers, record_rows
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table
from keras_lfm.messages import counted, listing, quote

PERIODS = ("week", "month")
BLANK_GROUP = "(blank)"
MAX_GROUPS = 1_000

_RATING = re.compile(
    r"(\d{1,3}(?:[.,]\d{1,2}|\.\d+)?)(?: ?(?:/|out of|of) ?\d+(?:\.0)?)?(?: ?(?:stars?|★))?"
)
_STARS = re.compile("([★⭐]+)☆*")


@dataclass(frozen=True, eq=False)
class Reviews:
    """The rows of a file that have a text.

    Attributes:
        source: The file, as messages call it.
        texts: Each review's text.
        groups: Each review's group, or None for all if they are not grouped.
        periods: The first day of each review's period, or None where it has no date.
        row_numbers: Where the user finds each review in the file.
        row_word: What `row_numbers` count.
        by: The column that the groups are from.
        every: The length of a period, one of `PERIODS`, if the reviews are dated.
        warnings: Which rows were left out, or have no date.
        dates: Each review's date, or None where it has none, if the reviews are dated.
        ratings: Each review's stars, or NaN where it has none, if the reviews are rated.
        rating: The column that the ratings are from.
    """

    source: str
    texts: Sequence[str]
    groups: Sequence[str | None]
    periods: Sequence[datetime.date | None]
    row_numbers: Sequence[int]
    row_word: str
    by: str | None
    every: str | None
    warnings: Sequence[str]
    dates: Sequence[datetime.date | None] | None = None
    ratings: Sequence[float] | None = None
    rating: str | None = None


def read_reviews(
    source: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    by: str | None = None,
    date: str | None = None,
    every: str = "month",
    date_order: str | None = None,
    rating: str | None = None,
) -> Reviews:
    """Read a file's texts. `by`, `date` and `rating` name the columns that describe them."""
    check_choice("--every", every, PERIODS)
    table, texts = read_unlabelled(source, "test", options or ReadOptions())
    rows = record_rows(table)
    table = table.with_paths(by, date, rating)
    group_column, date_column, rating_column = (
        None if name is None else table.find(name) for name in (by, date, rating)
    )
    if not (kept := [row for row in rows if texts[row]]):
        raise DataError(f"{table.name} has no texts. Check the file and --text-column.")
    warnings = [warning] if (warning := missing_answers(table, texts)) else []
    if skipped := [row for row in rows if not texts[row]]:
        how_many = counted(len(skipped), table.row_word)
        warnings.append(f"Left out {how_many} without a text: {table.place(*skipped)}.")
    if len(kept) < len(table):
        table, texts = table.select(kept), [texts[row] for row in kept]

    groups: Sequence[str | None] = [None] * len(table)
    periods: Sequence[datetime.date | None] = [None] * len(table)
    dates = None
    if group_column is not None:
        groups = _read_groups(table, group_column)
    if date_column is not None:
        dates = read_dates(table, date_column, date_order, need_days=every == "week")
        starts = {day: day and _period_start(day, every) for day in set(dates)}
        periods = [starts[day] for day in dates]
        if undated := [row for row, day in enumerate(dates) if day is None]:
            warnings.append(
                f"Found no date for {counted(len(undated), 'review')}: {table.place(*undated)}. "
                f"They count in the totals, but in no {every}."
            )
    return Reviews(
        table.name,
        texts,
        groups,
        periods,
        table.row_numbers,
        table.row_word,
        by=None if group_column is None else table.title(group_column),
        every=None if date_column is None else every,
        warnings=warnings,
        dates=dates,
        ratings=None if rating_column is None else _read_ratings(table, rating_column),
        rating=None if rating_column is None else table.title(rating_column),
    )


def _read_groups(table: Table, column: int) -> list[str]:
    """Read each row's group, named as it is first spelled."""
    cells = table.strings(column)
    spellings: dict[str, str] = {}
    groups = {
        cell: spellings.setdefault(_group_key(cell), tidy_name(cell) or BLANK_GROUP)
        for cell in dict.fromkeys(cells)
    }
    if len(spellings) > MAX_GROUPS:
        raise DataError(
            f"Column {quote(table.title(column))} of {table.name} has {len(spellings):,} values "
            f"({listing(spellings.values(), 3)}), and the limit is {MAX_GROUPS:,}. Give --by a "
            "column of categories, such as a site or a product."
        )
    return [groups[cell] for cell in cells]


def _group_key(name: str) -> str:
    """Ignore case, spacing, width and a last full stop, but not signs: A+ is not A-."""
    return match_key(unicodedata.normalize("NFKC", name)).removesuffix(".")


def _read_ratings(table: Table, column: int) -> list[float]:
    cells, bad = table.strings(column), BadCells(table)
    ratings = {cell: _rating(match_key(cell).replace("\ufe0f", "")) for cell in set(cells)}
    for row, cell in enumerate(cells):
        if ratings[cell] is None:
            bad.add(row, column, f"{quote(cell)} is not a rating")
    bad.raise_if_any("Write ratings like 4, 4.5, 4/5 or 4 stars, or empty the cell.")
    return [stars for cell in cells if (stars := ratings[cell]) is not None]


def _rating(text: str) -> float | None:
    if number := _RATING.fullmatch(text):
        return float(number[1].replace(",", "."))
    if stars := _STARS.fullmatch(text):
        return len(stars[1])
    return math.nan if text in NO_VALUE else None


def _period_start(day: datetime.date, every: str) -> datetime.date:
    return day.replace(day=1) if every == "month" else day - datetime.timedelta(day.weekday())
