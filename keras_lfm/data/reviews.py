"""The reviews of an export, each once, with its groups, its date and its rating."""

import datetime
import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from keras_lfm.common.checks import check_choice
from keras_lfm.common.messages import counted, listing
from keras_lfm.data import names
from keras_lfm.data.answers import (
    COPY,
    NO_ANSWER,
    OTHER_LANGUAGE,
    Answers,
    open_answers,
    with_reading,
)
from keras_lfm.data.dates import read_dates
from keras_lfm.data.groups import read_groups
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.ratings import read_ratings
from keras_lfm.data.texts import record_rows
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table

PERIODS = ("week", "month", "quarter", "year")

# Two people hardly write the same ten words, and never the same twenty.
_UNLIKELY_WORDS, _UNIQUE_WORDS = 10, 20
_WORD = re.compile(r"[\u3000-\u9fff]{1,2}|[^\s\u3000-\u9fff]+")
_REVIEW_ID = re.compile("(review|response|comment|feedback|ticket)?id|review(url|link)")
_OF_SCRAPING = re.compile("scrap|crawl|fetch|retriev|export|^page")
_FEWEST_TO_TELL = 20


@dataclass(frozen=True, eq=False)
class Reviews:
    """The rows of a source in which someone said something. All the sequences are parallel.

    Attributes:
        source: The source, as messages call it.
        answers: Each review's own words, by the leaning of the question.
        groups_of: Each review's groups, of which it has none if the reviews are not grouped.
        row_numbers: Where the user finds each review in the source.
        row_word: What `row_numbers` count.
        by: The column that the groups are from.
        dates: Each review's date, or None where it has none, if the reviews are dated.
        every: The length of a period, one of `PERIODS`, if one was asked for.
        ratings: Each review's rating, or NaN where it has none, if the reviews are rated.
        rating: The column that the ratings are from.
        left_out: How many rows are no review, for each reason.
        warnings: Which reviews have no date or no rating.
        detected: Facts about the format and the columns that were read.
    """

    source: str
    answers: Answers
    groups_of: Sequence[tuple[str, ...]]
    row_numbers: Sequence[int]
    row_word: str = "row"
    by: str | None = None
    dates: Sequence[datetime.date | None] | None = None
    every: str | None = None
    ratings: Sequence[float] | None = None
    rating: str | None = None
    left_out: Mapping[str, int] = field(
        default_factory=lambda: dict.fromkeys((NO_ANSWER, OTHER_LANGUAGE, COPY), 0)
    )
    warnings: Sequence[str] = ()
    detected: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, texts: Sequence[str], **fields: Any) -> Self:
        """Take texts as they are, with any of the other fields."""
        usual: dict[str, Any] = {"source": "", "groups_of": [()] * len(texts)}
        usual |= {"answers": Answers(texts), "row_numbers": range(1, len(texts) + 1)}
        return cls(**usual | fields)

    @property
    def texts(self) -> Sequence[str]:
        """All of each review's words."""
        return self.answers.texts

    def select(self, rows: Sequence[int]) -> Self:
        parallel = ("groups_of", "row_numbers", "dates", "ratings")
        chosen: dict[str, Any] = {
            name: [values[row] for row in rows]
            for name in parallel
            if (values := getattr(self, name)) is not None
        }
        return replace(self, answers=self.answers.select(rows), **chosen)


def read_reviews(
    source: Any,
    options: ReadOptions | None = None,
    *,
    by: str | None = None,
    date: str | None = None,
    every: str | None = None,
    date_order: str | None = None,
    rating: str | None = None,
    **reading: Any,
) -> Reviews:
    """Read an export's reviews, without its non-answers, its copies and other people's words.

    Args:
        source: A path, "-" for standard input, a dataset's name, a pandas or Polars frame, or a
            Series or list of texts.
        options: How to read it, where that is not to be detected.
        by: The column of groups.
        date: The column of dates.
        every: The length of a period, one of `PERIODS`.
        date_order: "dmy", "mdy" or "ymd", for dates such as 3/4/2024.
        rating: The column of ratings.
        **reading: Fields of `options`, such as `text_column`, `pros`, `cons` or `sheet`.
    """
    if every is not None:
        check_choice("--every", every, PERIODS)
    options = with_reading(options, reading)
    taken = [str(name) for name in (by, date, rating) if name is not None]
    with open_answers(source, "test", options, taken) as stream:
        table = stream.rows.whole()
    answers, rows = stream.read(table), record_rows(table)
    table = table.with_paths(by, date, rating)
    group_column, date_column, rating_column = (
        None if name is None else table.find(name) for name in (by, date, rating)
    )
    if not (kept := [row for row in rows if answers.texts[row]]):
        raise DataError(f"{table.name} has no texts. Check the file and --text-column.")
    if len(kept) < len(table):
        table, answers = table.select(kept), answers.select(kept)

    groups: list[tuple[str, ...]]
    groups = [()] * len(table) if group_column is None else read_groups(table, group_column)
    written = [question.column for question in stream.questions]
    copies = {} if options.as_written else _find_copies(table, answers.texts, written)
    for copy, first in copies.items():
        groups[first] = tuple(dict.fromkeys(groups[first] + groups[copy]))
    left_out = {NO_ANSWER: len(rows) - len(kept), OTHER_LANGUAGE: 0, COPY: len(copies)}
    reviews = Reviews(table.name, answers, groups, table.row_numbers, table.row_word)
    if copies:
        firsts = [row for row in range(len(table)) if row not in copies]
        table, reviews = table.select(firsts), reviews.select(firsts)

    warnings = []
    if date_column is not None:
        dates = read_dates(table, date_column, date_order, need_days=every == "week")
        reviews = replace(reviews, dates=dates, every=every)
        if undated := [row for row, day in enumerate(dates) if day is None]:
            warnings.append(
                f"Found no date for {counted(len(undated), 'review')}: {table.place(*undated)}. "
                "They count in the totals, but in no period."
            )
    if rating_column is not None:
        ratings, strays = read_ratings(table, rating_column)
        reviews = replace(reviews, ratings=ratings, rating=table.title(rating_column))
        if strays:
            cells = table.select(strays).strings(rating_column)
            warnings.append(
                f"Found no rating in {table.place(*strays)} ({listing(dict.fromkeys(cells), 5)}). "
                "Those reviews count, but not in the mean ratings."
            )
    by = None if group_column is None else table.title(group_column)
    return replace(reviews, by=by, left_out=left_out, warnings=warnings, detected=stream.detected)


def period_start(day: datetime.date, every: str) -> datetime.date:
    """The first day of the week, month, quarter or year that a day is in."""
    if every == "week":
        return day - datetime.timedelta(day.weekday())
    months = {"month": 1, "quarter": 3, "year": 12}[every]
    return day.replace(month=day.month - (day.month - 1) % months, day=1)


def _find_copies(table: Table, texts: Sequence[str], written: Collection[int]) -> dict[int, int]:
    """Map each row that repeats a review to the first that has it.

    The shorter a text is, the likelier it is that two people wrote it, and so the more must agree
    beside the columns that they have `written` in.
    """
    words = {text: len(_WORD.findall(text)) for text, n in Counter(texts).items() if n > 1}
    if not words:
        return {}
    sentences = {text: row for row, text in enumerate(texts) if len(text) > 50}.values()
    facts, ids = [], []
    for column, name in enumerate(table.header):
        cells, name = table.strings(column), "".join(names.name_words(name))
        # A running number, or the time of scraping, differs between copies too.
        if column in written or len(set(cells)) == len(cells) or _OF_SCRAPING.search(name):
            continue
        facts.append(cells)
        # An author or a time tells reviews apart as well as an id does.
        values = {cells[row] for row in sentences}
        if _REVIEW_ID.fullmatch(name) or len(values) >= max(_FEWEST_TO_TELL, 0.95 * len(sentences)):
            ids.append(cells)
    firsts: dict[Hashable, int] = {}
    copies: dict[int, int] = {}
    for row, text in enumerate(texts):
        if text not in words:
            continue
        keys: list[Hashable] = [(i, own[row], text) for i, own in enumerate(ids) if own[row]]
        if words[text] >= _UNIQUE_WORDS:
            keys.append(text)
        elif words[text] >= _UNLIKELY_WORDS:
            keys.append((text, *(cells[row] for cells in facts)))
        first = min((firsts.setdefault(key, row) for key in keys), default=row)
        if first < row:
            copies[row] = copies.get(first, first)
    return copies
