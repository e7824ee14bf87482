"""Which column holds the texts, and the texts in it."""

import re
import unicodedata
from collections.abc import Collection

from keras_lfm.classes import CLASSES
from keras_lfm.data import names
from keras_lfm.data.bad_cells import BadCells
from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.table_stream import TableStream
from keras_lfm.data.wording import listing, quote
from keras_lfm.errors import DataError
from keras_lfm.limits import MAX_TEXT_CHARACTERS

_SAMPLE_ROWS = 500
_CLEAR_LEAD = 3
# A letter beside a space, or a script that may do without spaces.
_PROSE = re.compile(r"[^\W\d] | [^\W\d]|[\u0e00-\ud7ff]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def find_text_column(
    rows: Table | TableStream, name: str | None, taken: Collection[int] = ()
) -> int:
    """The column called `name`, or else the one that evidently holds the texts."""
    head = rows if isinstance(rows, Table) else rows.head
    if name is not None:
        return head.find(name)
    free = [i for i in range(len(head.header)) if i not in taken]
    if plain := [i for i in free if names.name_words(head.header[i]) == ("text",)]:
        return _only(head, plain)
    table = rows.select(range(0, len(rows), len(rows) // _SAMPLE_ROWS + 1))
    free = [i for i in free if not _holds_predictions(table, i)]
    prose = {i: _amount_of_prose(table, i) for i in free}
    if named := _named_and_their_rivals(table, prose):
        return _only(head, named)
    _refuse_nested_texts(rows.select(range(min(len(rows), _SAMPLE_ROWS))), free)
    unassuming = [i for i in free if not names.is_bookkeeping_name(table.header[i])]
    candidates = [i for i in free if prose[i]] or [
        i for i in unassuming or free if _has_letters(table, i)
    ]
    ranked = sorted(candidates, key=lambda i: -prose[i])
    if len(ranked) == 1 or (ranked and prose[ranked[0]] > _CLEAR_LEAD * prose[ranked[1]]):
        return ranked[0]
    raise _unsure(table, candidates)


def _only(table: Table, candidates: list[int]) -> int:
    if len(candidates) > 1:
        raise _unsure(table, candidates)
    return candidates[0]


def _holds_predictions(table: Table, column: int) -> bool:
    """Going by its name, except that a "pred_summary" full of prose is none of ours."""
    name = table.header[column]
    if names.is_probability_name(name) or name.startswith(names.EVIDENCE_COLUMNS):
        return True
    return names.is_prediction_name(name) and set(_sample(table, column)) <= {"", *CLASSES}


def _named_and_their_rivals(table: Table, prose: dict[int, int]) -> list[int]:
    """Columns named like texts. A "comment" may be the labeller's, so also any with more prose."""
    named = [i for i in prose if names.is_text_name(table.header[i])]
    if not named:
        return []
    full = [i for i in named if prose[i] and not _is_mostly_empty(table, i)]
    named = full or [i for i in named if prose[i]] or named
    most = max(prose[i] for i in named) * (_CLEAR_LEAD if full else 1)
    return [i for i in prose if i in named or prose[i] > most]


def _refuse_nested_texts(table: Table, columns: list[int]) -> None:
    """Otherwise some other prose, such as an author's name, would be taken for the texts."""
    for column in columns:
        objects = (cell for cell in table.columns[column] if isinstance(cell, dict))
        for key, value in (field for cell in objects for field in cell.items()):
            if isinstance(value, str) and names.is_text_name(str(key)) and _PROSE.search(value):
                raise DataError(
                    f"The texts of {table.name} seem to be nested, in {quote(str(key))} of "
                    f"{quote(table.title(column))}. Move them to a field of the record itself, "
                    "or name another with --text-column."
                )


def read_texts(table: Table, column: int, bad: BadCells) -> list[str]:
    """Each row's text, the same however it was saved. A row without one has an empty string."""
    texts = []
    for row, cell in enumerate(table.columns[column]):
        if type(text := cell) is not str:
            if isinstance(cell, list | tuple | dict):
                bad.add(row, column, "a text must be a string, not a list or an object")
            text = cell_text(cell)
        if len(text) > MAX_TEXT_CHARACTERS:
            bad.add(
                row,
                column,
                f"the text has {len(text):,} characters and the limit is "
                f"{MAX_TEXT_CHARACTERS:,}; shorten or split it",
            )
        if not text.isascii():
            # Exports that cut a text at a fixed length can leave half of an emoji.
            text = unicodedata.normalize("NFC", _HALF_CHARACTER.sub("\ufffd", text))
        texts.append(text.replace("\r\n", "\n").strip("\0").strip())
    return texts


def _sample(table: Table, column: int) -> list[str]:
    return [cell.strip() for cell in table.strings(column)]


def _amount_of_prose(table: Table, column: int) -> int:
    cells = set(_sample(table, column))
    return sum(len(cell) for cell in cells if _PROSE.search(cell) and cell[0] not in "[{")


def _has_letters(table: Table, column: int) -> bool:
    return any(cell[:1].isalpha() for cell in _sample(table, column))


def _is_mostly_empty(table: Table, column: int) -> bool:
    cells = _sample(table, column)
    return 2 * cells.count("") > len(cells)


def _unsure(table: Table, candidates: list[int]) -> DataError:
    if not candidates:
        return DataError(
            f"Found no column of texts in {table.name}. If it has one, name it with "
            f"--text-column, one of: {listing(table.titles())}."
        )
    return DataError(
        f"Cannot tell which column of {table.name} holds the texts. "
        f"Name it with --text-column, one of: {listing(table.titles(candidates))}."
    )
