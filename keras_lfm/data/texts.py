"""Find the column of a table that holds the texts, and read them, gathering every bad cell."""

import bisect
import re
import unicodedata
from collections.abc import Collection, Sequence

from keras_lfm.common.classes import CLASSES
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.common.messages import counted, listing, quote
from keras_lfm.data import names
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table, TableStream, cell_text, match_key, unescape_formula

_SAMPLE_ROWS = 500
_CLEAR_LEAD = 3
_MOST_SHOWN = 20
# A letter beside a space, or a script that may do without spaces.
_PROSE = re.compile(r"[^\W\d] | [^\W\d]|[\u0e00-\ud7ff]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_OWNER = "owner|developer|dev|business|manager|management|company|host|hotel|seller|vendor|our"
_REPLY = re.compile(
    rf"^(\w+ )?repl(y|ies)\b|^(review )?({_OWNER})(s| s)? (response|answer|reply|comment)"
    rf"|^(response|answer) (from|of|by) (the )?({_OWNER})"
)


class BadCells:
    """The cells of a table that cannot be read, gathered so that one run reports them all."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._first: list[tuple[int, int, str]] = []
        self._count = 0

    def add(self, row: int, column: int, problem: str) -> None:
        self._count += 1
        table = self.table
        line = f"  {table.place(row)}, column {quote(table.title(column))}: {problem}"
        bisect.insort(self._first, (table.row_numbers[row], column, line))
        del self._first[_MOST_SHOWN:]

    def raise_if_any(self, advice: str = "") -> None:
        if self._count:
            lines = [f"{self.table.name} has {counted(self._count, 'bad cell')}:"]
            lines += [line for *_, line in self._first]
            if self._count > _MOST_SHOWN:
                lines.append(f"  and {self._count - _MOST_SHOWN:,} more")
            raise DataError("\n".join([*lines, advice]).rstrip())


def record_rows(table: Table) -> Sequence[int]:
    """The rows that are neither empty nor a repeat of the header, as joining files leaves."""
    empty: Sequence[int] = range(len(table))
    repeats: Sequence[int] = range(len(table) if any(table.header) else 0)
    for name, cells in zip(table.header, table.columns, strict=True):
        empty = [row for row in empty if not cell_text(cells[row]).strip()]
        key, longest = match_key(name), 2 * len(name) + 8
        repeats = [
            row
            for row in repeats
            if len(text := cell_text(cells[row])) < longest
            and match_key(text.lstrip("\ufeff")) == key
        ]
    dropped = {*empty, *repeats}
    return [row for row in range(len(table)) if row not in dropped]


def find_text_column(
    rows: Table | TableStream, name: str | None, taken: Collection[int] = ()
) -> int:
    """The column called `name`, or else the one that evidently holds the texts."""
    head = rows if isinstance(rows, Table) else rows.head
    if name is not None:
        return head.find(name)
    free = [i for i in range(len(head.header)) if i not in taken]
    if plain := [i for i in free if names.name_words(head.header[i]) == ("text",)]:
        return only_column(head, plain, "texts", "--text-column")
    table = rows.select(range(0, len(rows), len(rows) // _SAMPLE_ROWS + 1))
    cells = {i: [cell.strip() for cell in table.strings(i)] for i in free}
    free = [i for i in free if not _holds_predictions(head.header[i], cells[i])]
    prose = {i: _amount_of_prose(cells[i]) for i in free}
    others = [i for i in free if not is_reply_name(head.header[i])]
    if any(prose[i] or names.is_text_name(head.header[i]) for i in others):
        free = others
    if named := [i for i in free if names.is_text_name(head.header[i])]:
        full = [i for i in named if prose[i] and 2 * cells[i].count("") <= len(table)]
        named = full or [i for i in named if prose[i]] or named
        # A column with more prose is a rival, since a "comment" may be a labeller's.
        most = max(prose[i] for i in named) * (_CLEAR_LEAD if full else 1)
        rivals = [i for i in free if i in named or prose[i] > most]
        return only_column(head, rivals, "texts", "--text-column")
    _refuse_nested_texts(rows.select(range(min(len(rows), _SAMPLE_ROWS))), free)
    unassuming = [i for i in free if not names.is_bookkeeping_name(head.header[i])]
    candidates = [i for i in free if prose[i]] or [
        i for i in unassuming or free if any(cell[:1].isalpha() for cell in cells[i])
    ]
    if not candidates:
        raise DataError(
            f"Found no column of texts in {head.name}. If it has one, name it with "
            f"--text-column, one of: {listing(head.titles())}."
        )
    ranked = sorted(candidates, key=lambda i: -prose[i])
    has_lead = len(ranked) > 1 and prose[ranked[0]] > _CLEAR_LEAD * prose[ranked[1]]
    return ranked[0] if has_lead else only_column(head, candidates, "texts", "--text-column")


def is_reply_name(name: str) -> bool:
    """True of "replyContent" and "owner response", but not of a survey's "response"."""
    return bool(_REPLY.search(" ".join(names.name_words(name))))


def only_column(table: Table, found: Sequence[int], content: str, flag: str) -> int:
    """The one column that was found, or else an error that asks for it by its `flag`."""
    if len(found) != 1:
        raise DataError(
            f"Cannot tell which column of {table.name} holds the {content}. "
            f"Name it with {flag}, one of: {listing(table.titles(found or None))}."
            + " To read several, repeat the flag."
            * (content == "texts")
        )
    return found[0]


def _amount_of_prose(cells: list[str]) -> int:
    return sum(len(cell) for cell in set(cells) if _PROSE.search(cell) and cell[0] not in "[{")


def _holds_predictions(name: str, cells: list[str]) -> bool:
    """Whether `predict` wrote the column. A user's "pred_summary", full of prose, it did not."""
    remarks = (*names.EVIDENCE_COLUMNS, names.ERROR_COLUMN)
    if names.is_probability_name(name) or name.startswith(remarks):
        return True
    return names.is_prediction_name(name) and set(cells) <= {"", *CLASSES}


def _refuse_nested_texts(table: Table, columns: list[int]) -> None:
    """Refuse texts inside objects, or an author's name might be taken for the texts."""
    for column in columns:
        objects = (cell for cell in table.columns[column] if isinstance(cell, dict))
        for key, value in (field for cell in objects for field in cell.items()):
            if isinstance(value, str) and names.is_text_name(str(key)) and _PROSE.search(value):
                raise DataError(
                    f"The texts of {table.name} seem to be nested. Name them, or another column, "
                    f"as in: --text-column {quote(f'{table.title(column)}.{key}')}"
                )


def read_texts(table: Table, column: int, bad: BadCells) -> list[str]:
    """Read each row's text, which is empty where the row has none or a bad cell."""
    texts, faults = tidy_texts(table.columns[column])
    for row, problem in faults.items():
        bad.add(row, column, problem)
    return texts


def tidy_texts(cells: Sequence[object]) -> tuple[list[str], dict[int, str]]:
    """Each cell's text, the same however it was saved, and why the others cannot be texts."""
    texts, faults = [], {}
    for row, cell in enumerate(cells):
        text = cell if type(cell) is str else cell_text(cell)
        if not text.isascii() and len(text) <= MAX_TEXT_CHARACTERS:
            # Exports that cut a text at a fixed length can leave half of an emoji.
            text = unicodedata.normalize("NFC", _HALF_CHARACTER.sub("\ufffd", text))
        if text is not cell and isinstance(cell, list | tuple | dict):
            text, faults[row] = "", "a text must be a string, not a list or an object"
        elif len(text) > MAX_TEXT_CHARACTERS:  # Normalising can make a text longer.
            limit = f"the limit is {MAX_TEXT_CHARACTERS:,}; shorten or split it"
            text, faults[row] = "", f"the text has {len(text):,} characters and {limit}"
        text = text.replace("\r\n", "\n").strip("\0").strip()
        texts.append(unescape_formula(text) if text[:1] == "'" else text)
    return texts, faults
