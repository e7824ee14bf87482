"""CSV and TSV, with commas, tabs, semicolons or bars, and files of one text a line."""

import collections
import contextlib
import csv
import functools
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from types import SimpleNamespace
from typing import Any, BinaryIO

from keras_lfm.common import limits
from keras_lfm.common.messages import counted, logger
from keras_lfm.files import grid
from keras_lfm.files.grid import BadRow, NumberedRows, Row
from keras_lfm.files.header import Rows, are_words, filled, find_header
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.source import UNDECODABLE, Text
from keras_lfm.files.table import (
    FORMULA,
    Probabilities,
    Table,
    TableStream,
    cell_text,
    encode,
    peek,
)

Parse = Callable[[list[str], bool], tuple[list[Row], int]]
"""From lines, and whether they are the last, to records and the number of lines that they take."""

_DELIMITERS = "\t,;|"
_NO_DELIMITER = "\udcfe"  # No text has it, so each row is one cell.
_EXCEL_HINT = re.compile(r'"?sep=([\t,;|])"?[ \t]*(\r\n?|\n)', re.IGNORECASE)
_NAME = re.compile(r'"?[a-z]\w*"?\s*', re.IGNORECASE | re.ASCII)
_HASHES = "####"
_LIST_AFTER_HASHES = re.compile(r"####\s*\[.*\]\s*$")
_QUOTING = 'Put the cell in quotation marks and double those inside it: "a ""good"" meal".'


def read_delimited(text: Text, *, is_table: bool | None) -> TableStream:
    """Read a table of one column or more, or else one text a line.

    Args:
        text: What to read.
        is_table: Whether the file's name promises a table, or None if it says nothing.
    """
    # The csv module has one limit for the whole process, so it is raised but never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_CHARACTERS))
    lines = list(filter(str.strip, text.head))[:20]
    if 2 * sum(bool(_LIST_AFTER_HASHES.search(line[-10_000:])) for line in lines) > len(lines):
        return _read_lines(text, [grid.LONE_COLUMN, "labels"], _split_at_hashes)
    if is_table is None and text.options.header_rows is None and len(lines) > 1:
        is_table = bool(_NAME.fullmatch(lines[0]))
    is_table = bool(is_table or text.options.header_rows)
    delimiter = _find_delimiter(text, is_table)
    if is_table or delimiter != _NO_DELIMITER:
        return _read_table(text, delimiter)
    return _read_lines(text, [grid.LONE_COLUMN], _whole_lines)


def write_csv(
    batches: Iterable[Table], file: BinaryIO, options: WriteOptions, delimiter: str = ","
) -> None:
    # `writerow` returns what `write` does, which here is the line. A writer quotes a cell for the
    # characters of its line ending, but is twice as fast without one, so most rows get none.
    lines = SimpleNamespace(write=str)
    plain = csv.writer(lines, delimiter=delimiter, lineterminator="").writerow
    with_breaks = csv.writer(lines, delimiter=delimiter, lineterminator="\r\n").writerow

    def write(columns: Sequence[Sequence[Any]]) -> int:
        spelled = [_spell(cells, options.escape_formulas) for cells in columns]
        encoded = [
            encode(with_breaks(row)[:-2] if "\n" in (line := plain(row)) or "\r" in line else line)
            for row in zip(*(texts for texts, _ in spelled), strict=True)
        ]
        file.write(b"\n".join([*encoded, b""]))
        return sum(escaped for _, escaped in spelled)

    first, batches = peek(batches)
    if first.detected.get("byte_order_mark"):
        file.write(encode("\ufeff"))  # Without it, Excel takes UTF-8 for the local code page.
    escaped = write([[name] for name in first.header])
    if escaped := escaped + sum(write(batch.columns) for batch in batches):
        cells = counted(escaped, "cell")
        logger.info("Put an apostrophe before %s that a spreadsheet would run.", cells)


def _spell(cells: Sequence[Any], escape: bool) -> tuple[list[str], int]:
    """A column as it is written, and how many of its cells got an apostrophe."""
    if isinstance(cells, Probabilities):
        return cells.spelled(), 0
    texts = [c if type(c) is str else "" if c is None else cell_text(c) for c in cells]
    formulas = []
    if escape and any(map("".join(texts).__contains__, "=+-@")):
        matches = enumerate(map(FORMULA.match, texts))
        formulas = [i for i, match in matches if match and isinstance(cells[i], str | bytes)]
    for i in formulas:
        texts[i] = "'" + texts[i]
    return texts, len(formulas)


def _find_delimiter(text: Text, is_table: bool) -> str:
    """The mark that splits the first rows most evenly, of those that are not just punctuation."""
    if hint := _EXCEL_HINT.match(text.head[0]):
        return hint[1]
    ranks = {d: rank for d in _DELIMITERS if (rank := _rank(text, d, is_table))}
    return max(ranks, key=ranks.__getitem__, default=_NO_DELIMITER)


def _rank(text: Text, delimiter: str, is_table: bool) -> tuple[bool, float, int] | None:
    dialect = _dialect(text.head, text.head.__iter__, delimiter)
    rows = _sample(_parse(dialect, text.head, is_last=True)[0])
    widths = [len(row) for row in rows.values() if len(row) > 1]
    if not widths:
        return None
    width, top, is_spaced = statistics.mode(widths), min(rows), dialect["skipinitialspace"]
    starts_with_tabs = delimiter == "\t" and len(rows[top]) > 1
    rank = starts_with_tabs, (len(widths) + widths.count(width)) / len(rows), width
    is_split = len(rows[top]) > 1 or 2 * widths.count(width) > len(rows)
    if (starts_with_tabs and len(widths) == len(rows)) or (is_table and is_split and not is_spaced):
        return rank
    # Sentences have commas too, so it takes a header to show that these separate cells.
    header = find_header(rows, text.options.header_rows)
    body = [row for number, row in rows.items() if number > header.end]
    is_even = sum(len(row) == len(header.names) for row in body) >= 0.8 * len(body)
    has_phrases = any(" " in cell.strip() for row in body for cell in row)
    is_header = header.is_evident or (are_words(header.names) and has_phrases)
    is_below_a_line = is_spaced and header.number == top + 1
    return rank if len(header.names) > 1 and is_even and is_header and not is_below_a_line else None


def _sample(rows: Sequence[Row]) -> Rows:
    return grid.sample(iter([(rows, range(1, len(rows) + 1))]))


def _dialect(head: list[str], lines: Callable[[], Iterable[str]], delimiter: str) -> dict[str, Any]:
    """The csv module's settings for a file that starts with `head`."""
    split = [line for line in head[:10] if delimiter in line] or [delimiter]
    is_spaced = split[0].count(delimiter) == split[0].count(delimiter + " ")
    is_spaced = is_spaced and all(delimiter + " " in line for line in split)
    is_unquoted = delimiter == "\t" and _is_unquoted(head, lines)
    quoting = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
    return {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": is_spaced}


def _is_unquoted(head: list[str], lines: Callable[[], Iterable[str]]) -> bool:
    """Whether a TSV file has a record a line, and quotation marks that can only be text."""
    with contextlib.suppress(csv.Error):
        collections.deque(csv.reader(_unspaced(lines(), "\t"), delimiter="\t", strict=True), 0)
        return False
    tabs = {line.count("\t") for line in lines() if line.strip()}
    is_headed = find_header(_sample([line.split("\t") for line in head]), None).names
    return 0 not in tabs and (len(tabs) == 1 or not is_headed)


def _unspaced(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """The lines without spaces after a closing quotation mark, which a strict reader refuses."""
    spaces = re.compile(f'" +(?=[{delimiter}\\r\\n]|$)')
    return (spaces.sub('"', line) if '" ' in line else line for line in lines)


def _parse(dialect: dict[str, Any], lines: list[str], is_last: bool) -> tuple[list[Row], int]:
    """The complete records in `lines`, and how many lines they take.

    A record that cannot be parsed is a `BadRow` of its first line, and parsing goes on after that.
    """
    with contextlib.suppress(csv.Error):
        return list(csv.reader(lines, strict=True, **dialect)), len(lines)
    delimiter = dialect["delimiter"]
    rows: list[Row] = []
    done, is_retry = 0, False
    while (start := done) < len(lines):
        rest: Iterator[str] = map(lines.__getitem__, range(start, len(lines)))
        rest = _unspaced(rest, delimiter) if is_retry else rest
        reader = csv.reader(rest, strict=True, **dialect)
        try:
            for row in islice(reader, 1 if is_retry else None):
                rows.append(row)
                done = start + reader.line_num
            is_retry = False
        except csv.Error as error:
            if "end of data" in str(error) and not is_last:
                break
            if is_retry:
                rows.append(_unparsed(lines[done].rstrip("\r\n"), delimiter, error))
                done += 1
            is_retry = not is_retry
    return rows, done


def _unparsed(line: str, delimiter: str, error: csv.Error) -> Row:
    cells = line.split(delimiter, limits.MAX_COLUMNS)
    if "field limit" in str(error):
        reason = f"has a cell past the limit of {limits.MAX_CELL_CHARACTERS:,} characters"
        return BadRow(cells, reason, "Shorten it, or close its quotation mark.")
    if delimiter == _NO_DELIMITER and line.count('"') % 2 == 0:
        return cells  # In a single column, people leave quotation marks as they are.
    reason = "opens a quotation mark that does not close at the end of a cell"
    return BadRow(cells, reason, _QUOTING)


def _whole_lines(lines: list[str], is_last: bool) -> tuple[list[Row], int]:
    return list(zip(map(str.rstrip, lines, repeat("\r\n")))), len(lines)


def _split_at_hashes(lines: list[str], is_last: bool) -> tuple[list[Row], int]:
    def split(line: str) -> Row:
        before, mark, after = line.rpartition(_HASHES)
        if mark or not line.strip():
            return [before, after.strip()] if mark else []
        return BadRow([line.rstrip("\r\n"), ""], f"has no {_HASHES}", f"End it with {_HASHES}[].")

    return list(map(split, lines)), len(lines)


def _records(text: Text, parse: Parse, has_columns: bool) -> Iterator[NumberedRows]:
    """The records, in a batch for each block. A blank line is one only in a single column."""
    pending: list[str] = []
    first = 1
    for i, block in enumerate(chain(text.blocks(), [[]])):
        lines = pending + block[i == 0 and bool(_EXCEL_HINT.match(text.head[0])) :]
        rows, done = parse(lines, not block)
        numbers: Sequence[int] = range(first, first := first + len(rows))
        pending = lines[done:]
        limits.check_row_size(sum(map(len, pending)), f"Row {first}", text.name)
        if text.options.skip_bad_rows:
            rows = [grid.undecodable(r, text) if UNDECODABLE in "".join(r) else r for r in rows]
        if not has_columns:
            rows = rows if all(rows) else [row or [""] for row in rows]
        elif min(map(len, rows), default=2) < 2:
            kept = [i for i, row in enumerate(rows) if len(row) > 1 or "".join(row).strip()]
            rows, numbers = [rows[i] for i in kept], [numbers[i] for i in kept]
        yield rows, numbers


def _read_lines(text: Text, names: list[str], parse: Parse) -> TableStream:
    facts = text.facts | {"container": "text"} | ({"delimiter": _HASHES} if names[1:] else {})
    read = functools.partial(_records, text, parse, len(names) > 1)
    head = Table(text.name, names, [], [], "line", facts)
    return grid.stream_rows(text.source, head, read, text.options)


def _read_table(text: Text, delimiter: str) -> TableStream:
    has_columns, skipped = delimiter != _NO_DELIMITER, bool(_EXCEL_HINT.match(text.head[0]))
    facts = text.facts | {"container": "TSV" if delimiter == "\t" else "CSV"}
    facts |= {"delimiter": delimiter} if has_columns else {}
    dialect = _dialect(text.head[skipped:], lambda: islice(text.lines(), skipped, None), delimiter)
    read = functools.partial(_records, text, functools.partial(_parse, dialect), has_columns)
    head, body = grid.read_head(text.source, read, text.options, facts)
    top, width = list(grid.sample(body()).values()), len(head.header)
    # Some programs end every row, but not the header, with a delimiter.
    widest = max(width, statistics.mode(map(len, top or [[]])))
    known = {(i, cell) for row in top for i, cell in enumerate(row)}

    def judged(row: Row) -> Row:
        if width and (len(row) > widest or "".join(row[width:]).strip()):
            cells = [*row[: width - 1], delimiter.join(row[width - 1 :])]
            if isinstance(row, BadRow):
                return BadRow(cells, row.reason, row.cure)
            cure = f"Put quotation marks around a text with {delimiter!r}, and name every column."
            return BadRow(cells, f"has more cells than the header's {width}", cure)
        if "\n" in "".join(row) and _has_swallowed_rows(row, delimiter, known):
            reason = "has a stray quotation mark that joins it to the rows below"
            return BadRow(row, reason, f"{_QUOTING} If they are one text, save the file as .xlsx.")
        return row

    def rows() -> Iterator[NumberedRows]:
        for some, numbers in body():
            if not is_proved and (
                0 < width < max(map(len, some), default=0) or "\n" in "".join(map("".join, some))
            ):
                some = list(map(judged, some))
            yield some, numbers

    is_proved = not has_columns
    stream = grid.stream_rows(text.source, head, rows, text.options)
    is_proved = is_proved or not text.options.skip_bad_rows
    return stream


def _has_swallowed_rows(row: Row, delimiter: str, known: set[tuple[int, str]]) -> bool:
    """Whether each line of a row has all the cells, and in one column, what belongs there.

    That is a number, or one of the `known` pairs of a column and a value.
    """
    lines = [line.split(delimiter) for line in delimiter.join(row).splitlines() if line.strip()]
    if len(lines) < 2 or any(len(cells) != len(row) for cells in lines):
        return False
    for i, column in enumerate(zip(*lines, strict=True)):
        shapes = {re.sub(r"\d+", "0", cell) for cell in column}
        is_numbered = len(shapes) == 1 and "0" in shapes.pop()
        is_known = len(filled(column)) > 1 and all(
            (i, cell) in known or not cell for cell in column
        )
        if "\n" not in row[i] and (is_numbered or is_known):
            return True
    return False
