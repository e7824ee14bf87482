"""Finding the header among a sheet's first rows, below any titles."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from keras_lfm.data import names
from keras_lfm.data.examples import match_key
from keras_lfm.data.labels import is_polarity_word
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import cell_text
from keras_lfm.data.wording import quote
from keras_lfm.errors import DataError

Row = Sequence[Any]

_ROWS_SEARCHED = 30
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")
_OPINIONS = re.compile(
    r"^-?\d+,-?\d+ \S+ \d "
    r"|\w['\"]?(?:[#:=,] ?| ?\()['\"]?(pos(itive)?|neg(ative)?|neu(tral)?)\b['\"]?([;,|)}\]]|$)",
    re.IGNORECASE,
)
# Four words, or as much in a script without spaces, that do not ask a survey's question.
_SENTENCE = re.compile(r"(?!.*[?？:]$)(?:(?:\S+ +){3}\S|.*?[\u0e00-\ud7ff]{7})", re.DOTALL)


def filled_cells(row: Row) -> list[str]:
    return [text for cell in row if (text := cell_text(cell).strip())]


def names_texts(cell: str, options: ReadOptions) -> bool:
    """Whether a cell is what the user, or common usage, calls the column of texts."""
    wanted = options.text_column
    return names.is_plain_text_name(cell) or (
        wanted is not None and not str(wanted).isdigit() and match_key(cell) == match_key(wanted)
    )


def holds_labels(cells: Sequence[str]) -> bool:
    return any(cell == "+" or is_polarity_word(cell) or _OPINIONS.search(cell) for cell in cells)


def find_header(rows: Iterable[Row], name: str, options: ReadOptions) -> int | None:
    """The index of the header, if there is one. Only the first rows are read."""
    filled = ((index, row) for index, row in enumerate(rows) if filled_cells(row))
    searched = dict(itertools.islice(filled, _ROWS_SEARCHED))
    first = {index: filled_cells(row) for index, row in searched.items()}
    if not first:
        return None
    width = max(map(len, first.values()))
    top = next(iter(first))
    if width > 1 and list(searched[top]) == ["", *map(str, range(width - 1))]:
        return top  # How pandas saves columns without names.
    if width == 1:
        return _header_of_single_column(first, name, options)

    # Titles and the header come before the first row that is evidently data.
    named: list[int] = []
    unnamed: list[int] = []
    for index, cells in first.items():
        has_numbers = any(map(_NUMBER_OR_DATE.fullmatch, cells))
        is_data = holds_labels(cells) or (has_numbers and len(cells) > max(2, width - 2))
        is_named = len(cells) > 1 and any(names_texts(cell, options) for cell in cells)
        if is_data and (not is_named or any(len(first[i]) > 1 for i in named + unnamed)):
            break
        if is_named:
            named.append(index)
        elif not has_numbers:
            unnamed.append(index)

    def has_as_wide_a_row_above(index: int) -> bool:
        return any(len(first[i]) >= len(first[index]) for i in first if i < index)

    # A cell of data can read "review" too, so such a row must have more to show than that.
    is_labelled = any(map(holds_labels, first.values()))
    named = [
        index
        for index in named
        if is_labelled
        or not has_as_wide_a_row_above(index)
        or all(map(names.is_bookkeeping_name, first[index]))
    ]
    unnamed = [index for index in unnamed if not has_as_wide_a_row_above(index)]
    found = max(named or unnamed, key=lambda index: len(first[index]), default=None)
    if found is not None and not named and (len(first[found]) == 1 or not is_labelled):
        sentence = next(filter(_SENTENCE.match, first[found]), None)
        is_known = any(names.is_bookkeeping_name(c) or names.is_text_name(c) for c in first[found])
        if sentence and not is_known:
            raise _header_or_text(sentence, name)
    return found


def _header_of_single_column(first: dict[int, list[str]], name: str, options: ReadOptions) -> int:
    for index, (cell,) in itertools.islice(first.items(), 5):
        if names_texts(cell, options):
            return index
    index, (cell,) = next(iter(first.items()))
    # In a script without spaces, a whole sentence is one word.
    if names.is_text_name(cell) or (cell.isidentifier() and cell.lower() != cell.upper()):
        return index
    raise _header_or_text(cell, name)


def _header_or_text(cell: str, name: str) -> DataError:
    return DataError(
        f"Cannot tell whether {quote(cell)}, at the top of {name}, is a header or a text. If it is "
        "a header, give it as --text-column. If not, add a row above it that names each column, "
        "with 'text' for the texts."
    )
