"""Read a column of dates as people and programs write them, and refuse what could be two."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from keras_lfm.checks import check_choice
from keras_lfm.data.texts import BadCells
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table, cell_text
from keras_lfm.messages import logger, quote

DATE_ORDERS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
NO_VALUE = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "unknown"})

_YEARS = range(1950, 2100)
_TIME = re.compile(
    r"(?:(?<=\d)t|,? (?:at |- )?)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)?"
    r" ?(?:[a-z]{1,5})? ?(?:[+-]\d{1,2}(?::?\d\d)?)?(?=$| )"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_THREE_NUMBERS = re.compile(r"(\d{1,4}) ?[-./年년 ] ?(\d{1,2}) ?[-./月월 ] ?(\d{1,4})[.日일]?")
_COMPACT = re.compile(r"(?:19|20)\d{6}(?:t\d{4,6}z?)?")
_YEAR_AND_MONTH = re.compile(r"(?=.*\d{4})(\d{4}|\d\d?)[-/年](\d{4}|\d\d?)月?")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_MONTH_NAME = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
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

    Args:
        table: The table.
        column: The column of dates.
        order: One of `DATE_ORDERS`, for dates such as 3/4/2024. By default, the only order that
            fits the whole column.
        need_days: Whether to refuse "May 2024". If not, it is the first of that month.

    Raises:
        DataError: If a cell is not a date, or the column can be read in more than one way.
    """
    if order is not None:
        check_choice("--date-order", order, DATE_ORDERS)
    texts = [_without_time(cell) for cell in table.columns[column]]
    readings = {text: _read(text, order) for text in dict.fromkeys(texts) if text not in NO_VALUE}
    where = f"column {quote(table.title(column))} of {table.name}"
    if not readings:
        raise DataError(f"There are no dates in {where}. Name another column with --date.")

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
    if order is None:
        possible = [each for each in fits if fits[each] == len(readings)]
        _refuse_ambiguity(readings, possible, where)
        if len(possible) == 1:
            logger.info("Dates are read as %s, the only order that fits all.", DATE_ORDERS[chosen])
    for unit in sorted({r.unit for r in readings.values() if r.unit}):
        logger.info("Numbers in %s are read as %s.", where, unit)
    _warn_of_swapped_cells(table.columns[column], texts, where)
    return [readings[text].dates[chosen] if text in readings else None for text in texts]


def _without_time(cell: Any) -> str:
    """Drop a cell's time and weekday, so that each day is parsed only once."""
    text = " ".join(cell_text(cell).lower().split()).removeprefix("'")
    return _WEEKDAY.sub("", _TIME.sub("", text))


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
    # dateutil would take a third number for an hour, as in "1-3 March 2024".
    if _MONTH_NAME.search(text) and len(re.findall(r"\d+", text)) <= 2:
        # It fills in what a text lacks from a default, so two defaults show what that is.
        first, second = (
            _parse(text, default=datetime.datetime(year, day, day), yearfirst=order == "ymd")
            for year, day in ((2000, 1), (2004, 3))
        )
        if first and second and first.replace(day=1) == second.replace(day=1):
            return _certain(first, has_day=first == second)
    return _Readings({})


def _parse(text: str, **options: Any) -> datetime.date | None:
    from dateutil import parser

    try:
        date = parser.parse(text, **options).date()
    except (ValueError, OverflowError):
        return None
    return date if date.year in _YEARS else None


def _in_order(numbers: Sequence[str], order: str) -> datetime.date | None:
    year, month, day = (numbers[order.index(part)] for part in "ymd")
    date = _parse(f"{year}-{month}-{day}", yearfirst=True) if len(year) in (2, 4) else None
    # dateutil falls back on any other order that fits.
    return date if date and (date.month, date.day) == (int(month), int(day)) else None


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


def _warn_of_swapped_cells(cells: Sequence[Any], texts: list[str], where: str) -> None:
    """Warn if a spreadsheet seems to have swapped 3/4/2024 and left 13/4/2024 as text."""
    days = {cell.day for cell in cells if isinstance(cell, datetime.date)}
    pairs = zip(cells, texts, strict=True)
    typed = (text for cell, text in pairs if isinstance(cell, str) and not text[:4].isdigit())
    if days and max(days) <= 12 and any(map(_THREE_NUMBERS.fullmatch, typed)):
        logger.warning(
            "Some dates in %s are text, and the others all fall on days 1 to 12. A spreadsheet may "
            "have swapped their days and months. Compare them with the original export.",
            where,
        )
