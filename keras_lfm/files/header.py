"""Find the header among the first rows of a table, by how they differ from the rows below."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from keras_lfm.files.table import match_key

Rows = dict[int, list[str]]
"""The first rows that are not empty, by their numbers."""

_MOST_TITLES = 20
_COLUMNS_JUDGED = 100
# What is seldom a column's name: a number or a date, or the start of a list.
_VALUE = re.compile(r"(?P<number>[-+]?\d[\d\s.,:/TZ+-]*$)|(?P<list>[\[{]|-?\d+,-?\d)")
_REMARK = re.compile("^# |:$")
_QUALTRICS_ID = re.compile(r"""\{\s*["']ImportId["']""")
_SURVEYMONKEY_FILLERS = ("", "Response", "Open-Ended Response")


@dataclass(frozen=True)
class Header:
    """The top of a table.

    Attributes:
        names: The columns' names, if they have any.
        number: The row that they start in.
        end: The last row above the data.
        is_evident: Whether the file or the user has shown that this is so.
    """

    names: Sequence[str] = ()
    number: int | None = None
    end: int = 0
    is_evident: bool = True


def find_header(rows: Rows, rows_above_data: int | None) -> Header:
    """The first row that is no title, unless it is like the data below it."""
    if not rows:
        return Header(end=rows_above_data or 0)
    if rows_above_data is not None:
        return _given_header(rows, rows_above_data)
    number = top = min(rows)
    if len(rows[top]) > 1 and rows[top] == ["", *map(str, range(len(rows[top]) - 1))]:
        return Header(rows[top], top, top)  # How pandas saves columns without names.
    for later in list(rows)[1:_MOST_TITLES]:
        is_tall = _is_survey(rows, number) or _continues(rows, number)
        number = later if not is_tall and _is_below_titles(rows, later) else number
    stands_out, fits_in = _compare(rows, number)
    if (is_survey := _is_survey(rows, number)) or (_continues(rows, number) and not fits_in):
        end = number + 1 + _is_qualtrics_ids(rows.get(number + 2, []))
        names = _joined_names(rows[number], rows[number + 1])
        stands_out += _compare(rows, number + 1, values_only=True)[0]
        return Header(names, number, end, is_survey or stands_out > 0)
    names, below = rows[number], [row for n, row in rows.items() if n > number]
    # Many reviews are one word too, so this is a reason to ask, and seldom proof.
    is_curt = any(
        cell.isidentifier() and 2 * sum(" " in text for text in column) >= len(column) > 0
        for cell, column in zip(names, _columns(below), strict=False)
    )
    if fits_in and not stands_out and not is_curt:
        return Header()
    # With lower-case identifiers in every cell it is proof, since programs name columns so.
    is_coded = len(names) > 1 and all(name.isidentifier() and name.islower() for name in names)
    is_widest = all(len(filled(rows[n])) < len(filled(names)) for n in rows if n < number)
    is_evident = bool(stands_out or (is_curt and is_coded)) and not fits_in and is_widest
    return Header(names, number, number, is_evident)


def filled(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def are_words(row: Sequence[str]) -> bool:
    """Whether each cell is one word, as names often are and titles and sentences are not."""
    return all(" " not in cell and not _VALUE.match(cell) for cell in filled(row))


def _given_header(rows: Rows, end: int) -> Header:
    """Of the rows above the data, the fullest names the columns, and those below fill its gaps."""
    above = {number: len(filled(row)) for number, row in rows.items() if number <= end}
    if not above:
        return Header(end=end)
    if (found := find_header(rows, None)).end == end:
        return Header(found.names, found.number, end)
    number = max(above, key=lambda n: (above[n], n if above[n] == 1 else -n))
    stacks = itertools.zip_longest(*(rows[n] for n in above if n >= number), fillvalue="")
    return Header([next(filter(str.strip, stack), "") for stack in stacks], number, end)


def _kind(cell: str) -> str | None:
    return found.lastgroup if (found := _VALUE.match(cell)) else None


def _has_number(cells: list[str]) -> bool:
    return "number" in map(_kind, cells)


def _columns(rows: list[list[str]]) -> Iterator[list[str]]:
    columns = itertools.zip_longest(*rows, fillvalue="")
    return map(filled, itertools.islice(columns, _COLUMNS_JUDGED))


def _compare(rows: Rows, number: int, *, values_only: bool = False) -> tuple[int, int]:
    """How many cells of a row stand out from their columns, and how many plainly belong there.

    A word stands out above numbers, a question above answers, and a new value above a few that
    recur.
    """

    def key(cells: list[str]) -> str:
        return match_key("".join(cells[:_COLUMNS_JUDGED]).lstrip("\ufeff"))

    own, stands_out, fits_in = key(rows[number]), 0, 0
    below = [cells for n, cells in rows.items() if n > number]
    if below and key(below[0]) != own:  # Files that were joined have their header again later.
        below = [cells for cells in below if key(cells) != own]
    columns = map(Counter, _columns(below))
    for cell, column in zip(map(str.strip, rows[number]), columns, strict=False):
        if not cell or not column:
            continue
        kind, count = Counter(map(_kind, column.elements())).most_common(1)[0]
        if kind and count >= 0.8 * column.total():
            stands_out += _kind(cell) != kind
            fits_in += _kind(cell) == kind
        elif not values_only:
            # The share of values that occur once is the chance that the next one is new.
            is_closed = list(column.values()).count(1) <= 0.02 * column.total()
            is_new = is_closed and column.total() >= 10 and cell not in column
            stands_out += is_new or (cell[-1] == "?" and all(text[-1] != "?" for text in column))
            fits_in += len(column) > 1 and column[cell] > 1
    return stands_out, fits_in


def _is_below_titles(rows: Rows, number: int) -> bool:
    """Whether a row can be the header, with nothing but titles above it.

    A title is much narrower than the header, or set apart. One as wide is a rival to it.
    """
    cells, rivals = filled(rows[number]), []
    for n in (n for n in rows if n < number):
        title = filled(rows[n])
        has_gap = any(between not in rows for between in range(n, number))
        is_fact = len(title) < max(len(cells), 3) and _has_number(title)  # "Exported,2024-03-01"
        is_apart = has_gap or is_fact or _REMARK.search(title[0])
        if len(title) >= len(cells) and is_apart and not title[0].endswith("?"):
            rivals.append(title)
        elif len(title) >= len(cells) or not (is_apart or 2 * len(title) <= len(cells)):
            return False
    if len(rivals) > 3 or any(len(title) > len(cells) for title in rivals):
        return False
    stands_out, fits_in = _compare(rows, number)
    if stands_out and len(cells) > 1:
        return stands_out > fits_in
    rivals = [title for title in rivals if not _has_number(title)]
    is_likelier = not rivals or (are_words(cells) and not any(map(are_words, rivals)))
    return is_likelier and not fits_in and not any(map(_kind, cells))


def _is_survey(rows: Rows, number: int) -> bool:
    """Whether a row starts the header of two or three rows that Qualtrics or SurveyMonkey write."""
    first, second, third = (rows.get(number + i, []) for i in range(3))
    is_described = ("StartDate", "Start Date") in zip(first, second, strict=False)
    has_ids = bool(second) and any(map(_is_qualtrics_ids, (second, third)))
    return is_described or has_ids or _SURVEYMONKEY_FILLERS[-1] in second


def _continues(rows: Rows, number: int) -> bool:
    """Whether a header goes on in the next row."""
    first, second = rows[number], rows.get(number + 1, [])
    if len(filled(first)) < 2 or not second or any(map(_kind, filled(first + second))):
        return False
    pairs = zip(first, [*second, *[""] * len(first)], strict=False)
    # The first name stands alone, and a later one spans several columns that have their own.
    named = list(itertools.dropwhile(lambda pair: not pair[0].strip(), pairs))
    if named[0][1] in ("", named[0][0]) and any(part and not name for name, part in named):
        return True
    # Or it describes each column, even those of numbers.
    is_full = len(set(filled(second)) - set(first)) > len(first) / 2 and all(map(any, named))
    return is_full and _compare(rows, number + 1, values_only=True)[0] > 2


def _is_qualtrics_ids(row: list[str]) -> bool:
    return bool(row) and all(map(_QUALTRICS_ID.match, filled(row)))


def _joined_names(first: list[str], second: list[str]) -> list[str]:
    """A question with several columns stands above the first, and each has its own name below."""
    names = []
    for i, (question, part) in enumerate(itertools.zip_longest(first, second, fillvalue="")):
        is_alone = question and (i + 1 >= len(second) or any(first[i + 1 : i + 2]))
        names.append(question if is_alone or part in _SURVEYMONKEY_FILLERS else part)
    return names
