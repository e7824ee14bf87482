"""Read a column of dates as people and programs write them, and refuse what could be two."""

import datetime
import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from keras_lfm.common.checks import check_choice
from keras_lfm.common.messages import logger, quote
from keras_lfm.data.texts import BadCells
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table, cell_text

DATE_ORDERS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
NO_VALUE = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "unknown"})

_YEARS = range(1950, 2100)
_LONGEST = 200
_TIME = re.compile(
    r"(?:(?<=\d)t|(?<![\d:]))\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?"
    # At the end, a zone may have any name. Elsewhere, a month's name may follow.
    r"(?:\D*(?:[+-]\d{1,2}(?::?\d\d)?\D*)?$|(?: ?[ap]\.?m\.?)?(?: ?[+-]\d{4}| [a-z]{2,4}t| utc)?)"
)
_THREE_NUMBERS = re.compile(r"\D*(\d{1,4}) ?[-./年년 ] ?(\d{1,2}) ?[-./月월 ] ?(\d{1,4})\D*")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|º|\.)?"
_MONTH = r"(?P<month>[^\s\d,.:/()-]{3,})\.?"
_YEAR = r"(?P<year>\d{4})"
_WITH_MONTH_NAME = [
    re.compile(rf"(?:\D*[\s,:(])?{form}\D*")
    for form in (
        rf"{_DAY}[ /-]?(?:of |de )?{_MONTH},?[ /-]?(?:del? )?(?P<year>\d{{4}}|\d\d)",
        rf"{_MONTH}[ /-]?{_DAY}[, /-]+(?P<year>\d{{4}}|\d\d)",
        rf"{_YEAR}\.?[ /-]{_MONTH}[ /-]{_DAY}",
        rf"{_MONTH},?[ /-](?:del? )?{_YEAR}",
    )
]
_COMPACT = re.compile(r"(?:19|20)\d{6}(?:t\d{4,6}z?)?")
_YEAR_AND_MONTH = re.compile(r"(?=.*\d{4})(\d{4}|\d\d?)[-/年](\d{4}|\d\d?)月?")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
# Loading all of the library's languages takes seconds, and a word that is no month would do so.
_LANGUAGES = "en de es fr it pt nl sv da nb fi pl cs ro hu tr id ru uk el ar he hi"
_EXCEL_EPOCH, _UNIX_EPOCH = datetime.date(1899, 12, 30), datetime.date(1970, 1, 1)
# Each unit's epoch, how many make a day, and the least number that is taken for a date.
_COUNTS = {
    "Excel's day numbers": (_EXCEL_EPOCH, 1, 2e4),
    "Unix times in seconds": (_UNIX_EPOCH, 86_400, 1e8),
    "Unix times in milliseconds": (_UNIX_EPOCH, 86_400_000, 1e11),
}


class _Readings(NamedTuple):
    """The date that a cell is in each order that it can be read in."""

    dates: dict[str, datetime.date]
    has_day: bool = True
    unit: str | None = None


def read_dates(
    table: Table, column: int, order: str | None = None, *, need_days: bool = True
) -> list[datetime.date | None]:
    """Each row's date as written, whatever its time and zone, or None where the row has none.

    A few cells that are no date at all give None too.

    Args:
        table: The table.
        column: The column of dates.
        order: One of `DATE_ORDERS`, for dates such as 3/4/2024. By default, the only order that
            fits the whole column.
        need_days: Whether to refuse "May 2024". If not, it is the first of that month.

    Raises:
        DataError: If many cells are not dates, or the column can be read in more than one way.
    """
    if order is not None:
        check_choice("--date-order", order, DATE_ORDERS)
    texts = [_without_time(cell) for cell in table.columns[column]]
    readings = {text: _read(text, order) for text in dict.fromkeys(texts) if text not in NO_VALUE}
    where = f"column {quote(table.title(column))} of {table.name}"
    if not readings:
        raise DataError(f"There are no dates in {where}. Name another column with --date.")

    is_stray = [not readings[text].dates for text in texts if text in readings]
    if len(is_stray) > 2 and sum(is_stray) <= max(1, len(is_stray) // 20):
        readings = {text: each for text, each in readings.items() if each.dates}
    fits = {each: sum(each in r.dates for r in readings.values()) for each in DATE_ORDERS}
    chosen = order or max(fits, key=fits.__getitem__)
    bad = BadCells(table)
    for row, text in enumerate(texts):
        if text in readings and (problem := _problem(readings[text], chosen, need_days)):
            bad.add(row, column, f"{quote(cell_text(table.columns[column][row]))} {problem}")
    bad.raise_if_any(
        "Write dates like 2024-03-31, 31/3/2024 or 31 March 2024, all in one order, "
        "or empty the cell to leave a review out of the trends."
    )
    possible = [each for each in fits if fits[each] == len(readings)]
    if order is None:
        _refuse_ambiguity(readings, possible, where)
    for unit in sorted({r.unit for r in readings.values() if r.unit}):
        logger.info("Numbers in %s are read as %s.", where, unit)
    dates = [readings[text].dates[chosen] if text in readings else None for text in texts]
    cells = table.columns[column]
    if not _is_half_converted(cells, texts, readings):
        if order is None and len(possible) == 1:
            logger.info("Dates are read as %s, the only order that fits all.", DATE_ORDERS[chosen])
        return dates
    if order is None:
        raise DataError(
            f"Some dates in {where} are text, and all the others fall on days 1 to 12, so a "
            f"spreadsheet seems to have swapped their days and months. Add --date-order {chosen} "
            "to swap them back. If they are right as they are, retype the texts as dates."
        )
    logger.info("The days and months that a spreadsheet swapped in %s are swapped back.", where)
    pairs = zip(cells, dates, strict=True)
    return [_swapped(cell) if isinstance(cell, datetime.date) else date for cell, date in pairs]


def _without_time(cell: Any) -> str:
    """Drop a cell's time and zone, so that each day is parsed only once."""
    text = " ".join(cell_text(cell)[:_LONGEST].lower().split()).removeprefix("'")
    return " ".join(_TIME.sub(" ", text).split()) or text


def _read(text: str, order: str | None) -> _Readings:
    if match := _THREE_NUMBERS.fullmatch(text):
        if len(match[1]) == 4:  # A whole year in front settles it, whatever the column's order.
            return _certain(_in_order(match.groups(), "ymd"))
        dates = {each: _in_order(match.groups(), each) for each in DATE_ORDERS}
        return _Readings({each: date for each, date in dates.items() if date})
    if match := _YEAR_AND_MONTH.fullmatch(text):
        return _certain(_in_order(["1", *sorted(match.groups(), key=len)], "dmy"), has_day=False)
    if _COMPACT.fullmatch(text):
        return _certain(_in_order([text[:4], text[4:6], text[6:8]], "ymd"))
    if _NUMBER.fullmatch(text):
        return _from_count(float(text.replace(",", ".")))
    for form in _WITH_MONTH_NAME:
        if (match := form.fullmatch(text)) and (month := _month(match["month"])):
            day, year = match.groupdict().get("day"), match["year"]
            is_year_first = order == "ymd" and len(year) == 2 and text[0].isdigit()
            date = _in_order([day or "1", str(month), year], "ymd" if is_year_first else "dmy")
            return _certain(date, has_day=day is not None)
    return _Readings({})


@functools.lru_cache(maxsize=1024)
def _month(word: str) -> int | None:
    """The number of the month that a word names in one of `_LANGUAGES`."""
    from dateparser.date import DateDataParser

    settings = {"PARSERS": ["absolute-time"], "STRICT_PARSING": True}
    parser = DateDataParser(_LANGUAGES.split(), settings=settings)
    # Without a zone of its own, Turkish "mart" would be taken for one.
    date = parser.get_date_data(f"15 {word} 2020 12:00 UTC").date_obj
    return date.month if date and (date.day, date.year) == (15, 2020) else None


def _in_order(numbers: Sequence[str], order: str) -> datetime.date | None:
    year, month, day = (numbers[order.index(part)] for part in "ymd")
    try:
        form = "%y %m %d" if len(year) == 2 else "%Y %m %d"
        date = datetime.datetime.strptime(f"{year} {month} {day}", form).date()
    except ValueError:
        return None
    return date if date.year in _YEARS else None


def _from_count(number: float) -> _Readings:
    for unit, (epoch, per_day, least) in _COUNTS.items():
        if least <= number < per_day * (datetime.date(_YEARS.stop, 1, 1) - epoch).days:
            return _certain(epoch + datetime.timedelta(number // per_day), unit=unit)
    return _Readings({})


def _certain(date: datetime.date | None, **facts: Any) -> _Readings:
    return _Readings(dict.fromkeys(DATE_ORDERS, date) if date else {}, **facts)


def _problem(readings: _Readings, order: str, need_days: bool) -> str | None:
    if not readings.dates:
        return f"is not a date from {_YEARS[0]} to {_YEARS[-1]}"
    if order not in readings.dates:
        return f"is not in the order {DATE_ORDERS[order]}"
    if need_days and not readings.has_day:
        return "has no day, so its week is unknown; use --every month"
    return None


def _refuse_ambiguity(readings: dict[str, _Readings], orders: list[str], where: str) -> None:
    for text, (dates, *_) in readings.items():
        if len({dates[order] for order in orders}) > 1:
            choices = (f"--date-order {o} if it is {dates[o].day} {dates[o]:%B %Y}" for o in orders)
            raise DataError(
                f"The dates in {where} can be read in more than one way. "
                f"One is {quote(text)}: add {', or '.join(choices)}."
            )


def _is_half_converted(
    cells: Sequence[Any], texts: list[str], readings: dict[str, _Readings]
) -> bool:
    """Whether a spreadsheet seems to have misread 3/4/2024, and left 13/4/2024 as text."""
    converted = {cell for cell in cells if isinstance(cell, datetime.date)}
    if all(cell.day == cell.month for cell in converted) or max(c.day for c in converted) > 12:
        return False
    pairs = zip(cells, texts, strict=True)
    typed = [readings[t].dates for cell, t in pairs if isinstance(cell, str) and t in readings]
    return bool(typed) and all(("dmy" in dates) != ("mdy" in dates) for dates in typed)


def _swapped(date: datetime.date) -> datetime.date:
    return datetime.date(date.year, date.day, date.month)
