"""From rows of cells to a table: finding the header below any titles, and the data below that."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from keras_lfm.checks import check_integer
from keras_lfm.errors import DataError
from keras_lfm.files import table
from keras_lfm.files.options import ReadHints
from keras_lfm.files.source import Source
from keras_lfm.files.table import Table, TableStream, cell_text, match_key
from keras_lfm.messages import listing, quote

Row = Sequence[Any]
NumberedRows = tuple[Sequence[Row], Sequence[int]]
"""Some rows, and where the user finds each."""
ReadRows = Callable[[], Iterator[NumberedRows]]
"""Gives the rows from the start, in batches."""
Facts = dict[str, Any]

_ROWS_SEARCHED = 30
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")
# Four words, or as much in a script without spaces, that do not ask a survey's question.
_SENTENCE = re.compile(r"(?!.*[?？:]$)(?:(?:\S+ +){3}\S|.*?[\u0e00-\ud7ff]{7})", re.DOTALL)
_QUALTRICS_ID = re.compile(r"""\{\s*["']ImportId["']""")
_SURVEYMONKEY_FILLERS = ("", "Response", "Open-Ended Response")
_CURE = "Say how many rows are above the data with --header-rows, which is 0 if there is no header."


class BadRow(list[Any]):
    """The cells that could be made of a row that cannot be read, and the `reason`."""

    def __init__(self, cells: Row, reason: str) -> None:
        super().__init__(cells)
        self.reason = reason


@dataclass(frozen=True)
class Header:
    """The columns' names, the number of their row, and that of the last row above the data."""

    names: Sequence[str] = ()
    number: int | None = None
    end: int = 0
    warnings: Sequence[str] = ()

    def head(self, name: str, facts: Facts) -> Table:
        facts = facts | {"header_row": self.number}
        return Table(name, self.names, [], [], "row", facts, [*self.warnings])

    def body(self, read: ReadRows) -> Iterator[NumberedRows]:
        for rows, numbers in read():
            above = sum(1 for _ in itertools.takewhile(self.end.__ge__, numbers))
            yield (rows[above:], numbers[above:]) if above else (rows, numbers)


def filled_cells(row: Row) -> list[str]:
    return [text for cell in row if (text := cell_text(cell).strip())]


def each_row(batches: Iterator[NumberedRows]) -> Iterator[tuple[Row, int]]:
    return (pair for rows, numbers in batches for pair in zip(rows, numbers, strict=True))


def stream_rows(
    source: Source, head: Table, body: ReadRows, checked: Iterator[NumberedRows]
) -> TableStream:
    """Measure the rows in `checked`, which each call of `body` gives once more.

    The warnings that `checked` adds to `head` on its way are the stream's too.
    """
    width, length, only_texts = len(head.header), 0, True
    for rows, _ in checked:
        width, length = max(width, *map(len, rows), 0), length + len(rows)
        source.check_cell_count(length, width)
        only_texts = only_texts and table.holds_only_texts([*itertools.chain.from_iterable(rows)])
    names = [*head.header, *[""] * (width - len(head.header))]
    head = replace(head, header=names, columns=[[] for _ in names])

    def batches() -> Iterator[Table]:
        for rows, numbers in body():
            for some in table.batch_slices(len(rows), width):
                yield _batch(head, rows[some], numbers[some])

    return TableStream(head, length, batches, range(width if only_texts else 0))


def stream_grid(source: Source, read: ReadRows, hints: ReadHints, facts: Facts) -> TableStream:
    """The table in rows that may have titles and a header at their top."""
    header = find_header(read, source, hints)
    head = header.head(source.name, facts)
    return stream_rows(source, head, lambda: header.body(read), header.body(read))


def find_header(read: ReadRows, source: Source, hints: ReadHints) -> Header:
    """The header among the first rows. Rows that may be data are never passed over in silence."""
    given, name = hints.header_rows, source.name
    if given is not None:
        check_integer("--header-rows", given, minimum=0)
    rows: dict[int, list[str]] = {}
    for row, number in each_row(read()):
        if len(rows) == _ROWS_SEARCHED or (given is not None and number > given):
            break
        source.check_cell_count(1, len(row))
        if filled_cells(row):
            rows[number] = list(map(cell_text, row))
    if not rows:
        return Header(end=given or 0)
    top = next(iter(rows))
    if survey := _survey_header(*(rows.get(top + i, []) for i in range(3))):
        return Header(survey[0], top, given or top + survey[1] - 1)
    filled = {number: filled_cells(row) for number, row in rows.items()}
    width = max(map(len, filled.values()))
    if given:
        named = [n for n in rows if len(filled[n]) > 1 and any(map(hints.names_texts, filled[n]))]
        found = max(named or rows, key=lambda n: (len(filled[n]), n if width == 1 else -n))
        stacks = itertools.zip_longest(*(rows[n] for n in rows if n >= found), fillvalue="")
        return Header([next(filter(str.strip, stack), "") for stack in stacks], found, given)
    if width > 1 and rows[top] == ["", *map(str, range(width - 1))]:
        return Header(rows[top], top, top)  # How pandas saves columns without names.

    guess = (_header_of_one_column if width == 1 else _header_of_columns)(filled, hints)
    if guess is None:
        return Header()
    cells, warnings = filled[guess], []
    is_labelled = len(cells) > 1 and any(map(hints.holds_labels, filled.values()))
    if not is_labelled and not any(map(hints.is_common_name, cells)):
        # In a script without spaces, a whole sentence is one word.
        is_word = cells[0].isidentifier() and cells[0].lower() != cells[0].upper()
        if text := next(filter(_SENTENCE.match, cells), width == 1 and not is_word and cells[0]):
            raise DataError(
                f"Cannot tell whether {quote(text)}, at the top of {name}, is a header or a text. "
                + _CURE
            )
        warnings.append(
            f"Row {guess} of {name} was taken as the header: {listing(cells, 3)}. If it is data, "
            "give --header-rows 0."
        )
    if guess != top:
        titles = listing((cell for n in rows if n < guess for cell in filled[n]), 3)
        warnings.append(
            f"Row {guess} of {name} was taken as the header; the rows above it are skipped: "
            f"{titles}. If that is wrong, give --header-rows."
        )
    return Header(rows[guess], guess, guess, warnings)


def _batch(head: Table, rows: Sequence[Row], numbers: Sequence[int]) -> Table:
    width, faults, cut = len(head.header), {}, {}
    if BadRow in map(type, rows):
        faults = {i: row.reason for i, row in enumerate(rows) if isinstance(row, BadRow)}
    if min(map(len, rows)) < width:
        if "delimiter" in head.detected:
            named = max((i for i, name in enumerate(head.header, 1) if name.strip()), default=0)
            cut = {i: len(row) for i, row in enumerate(rows) if len(row) < named}
        rows = [[*row, *[None] * (width - len(row))] for row in rows]
    cells = list(itertools.chain.from_iterable(rows))
    columns = [cells[i::width] for i in range(width)]
    return replace(head, columns=columns, row_numbers=numbers, faults=faults, cut=cut)


def _survey_header(
    first: list[str], second: list[str], third: list[str]
) -> tuple[list[str], int] | None:
    """The names in an export of Qualtrics or SurveyMonkey, and how many rows they take."""
    for count, row in ((3, third), (2, second)):
        if row and all(map(_QUALTRICS_ID.match, filled_cells(row))):
            return first, count
    # Its workbooks lack the row of ids.
    described = set(zip(first, second, strict=False))
    if described & {("StartDate", "Start Date"), ("ResponseId", "Response ID")}:
        return first, 2
    start = [re.sub("[ _]", "", match_key(cell)) for cell in first[:2]]
    if start != ["respondentid", "collectorid"] or not second or filled_cells(second[:2]):
        return None
    # A question with several columns stands above the first, and each has its own name below.
    names = []
    for i, (question, part) in enumerate(itertools.zip_longest(first, second, fillvalue="")):
        is_alone = question and (i + 1 >= len(second) or any(first[i + 1 : i + 2]))
        names.append(question if is_alone or part in _SURVEYMONKEY_FILLERS else part)
    return names, 2


def _header_of_one_column(rows: dict[int, list[str]], hints: ReadHints) -> int:
    """An answer can read "feedback" too, so a later row is the header only below evident titles."""
    (top, (first,)), *others = itertools.islice(rows.items(), 5)
    could_be_header = hints.is_common_name(first) or first.isidentifier()
    for number, (cell,) in others[: 1 if could_be_header else None]:
        is_evident = number - 1 not in rows or (match_key(cell) == "text" and not could_be_header)
        if is_evident and hints.names_texts(cell) and match_key(first) != "text":
            return number
    return top


def _header_of_columns(rows: dict[int, list[str]], hints: ReadHints) -> int | None:
    """The widest row above the data that has only titles above it, and if possible names texts."""
    is_labelled = any(map(hints.holds_labels, rows.values()))
    has_numbers = {n: any(map(_NUMBER_OR_DATE.fullmatch, cells)) for n, cells in rows.items()}
    width = max(map(len, rows.values()))

    def is_title(above: int, number: int, is_named: bool) -> bool:
        title, cells = rows[above], rows[number]
        is_apart = has_numbers[above] or any(n not in rows for n in range(above, number))
        if len(title) < len(cells):
            return is_named or is_apart or len(title) == 1 or title[0].endswith(":")
        # A cell of data can read "review" too, so such a row must have more to show than that.
        if not is_named or has_numbers[number]:
            return False
        if is_apart:
            return is_labelled or all(map(hints.is_common_name, cells))
        return (
            is_labelled and len(title) == len(cells) and not any(map(hints.is_common_name, title))
        )

    named: list[int] = []
    unnamed: list[int] = []
    for number, cells in rows.items():
        is_data = hints.holds_labels(cells) or (
            has_numbers[number] and len(cells) > max(2, width - 2)
        )
        is_named = len(cells) > 1 and any(map(hints.names_texts, cells))
        if is_data and (not is_named or any(len(rows[n]) > 1 for n in named + unnamed)):
            break
        is_below_titles = all(is_title(n, number, is_named) for n in rows if n < number)
        if is_below_titles and (is_named or not has_numbers[number]):
            (named if is_named else unnamed).append(number)
    return max(named or unnamed, key=lambda number: len(rows[number]), default=None)
