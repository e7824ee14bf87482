"""CSV and TSV, with commas, tabs, semicolons or bars, and files of one text a line."""

import contextlib
import csv
import functools
import itertools
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, BinaryIO

from keras_lfm import limits
from keras_lfm.errors import DataError
from keras_lfm.files import grid
from keras_lfm.files.grid import BadRow, NumberedRows, Row
from keras_lfm.files.options import ReadHints, WriteOptions
from keras_lfm.files.source import UNDECODABLE, Text
from keras_lfm.files.table import Probabilities, Table, TableStream, cell_text, encode, peek
from keras_lfm.messages import Tally, counted, logger

Parse = Callable[[list[str], bool], tuple[list[Row], int]]
"""From lines, and whether they are the last, to records and the number of lines that they take."""

_DELIMITERS = "\t,;|"
_SAMPLE_ROWS = 100
_EXCEL_HINT = re.compile(r'"?sep=([\t,;|])"?[ \t]*(\r\n?|\n)', re.IGNORECASE)
# A cell that opens with a quotation mark and does not close with one before a tab or line end.
_STRAY_QUOTE = re.compile(r'"(?<![^\t\r\n]")(?:[^"\t\r\n]|"")*+(?!" *(?:[\t\r\n]|$))')
_LABELS_MARK = "####"
_LABELS_AT_END = re.compile(r"####\s*\[.*\]\s*$")
# A sign before a number, or alone as a label, is harmless.
_FORMULA = re.compile(r"\s*(=.|[-+@](?![\d.,]+([eE][-+]?\d+)?%?\s*$).*?\w)", re.DOTALL)

_OPEN_QUOTE = "opens a quotation mark that does not close at the end of a cell"
_LONG_CELL = f"has a cell past the limit of {limits.MAX_CELL_CHARACTERS:,} characters"
_LONG_ROW = "has more cells than the header"
_NO_LABELS = f"has no {_LABELS_MARK} between the text and its labels"
_CURES = {
    _OPEN_QUOTE: 'Put the cell in quotation marks and double those inside it: "a ""good"" meal".',
    _LONG_CELL: "Shorten it, or close its quotation mark.",
}


def read_csv(text: Text, hints: ReadHints) -> TableStream:
    """Read a table of one column or more."""
    if _has_labels_after_hashes(text):
        return _read_lines(text, hints, is_labelled=True)
    return _read_table(text, _find_delimiter(text, hints, is_table=True), hints)


def read_text(text: Text, hints: ReadHints) -> TableStream:
    """Read one text a line, unless a header or labels show that the lines are rows."""
    if hints.header_rows or _has_labels_after_hashes(text):
        return read_csv(text, hints)
    if delimiter := _find_delimiter(text, hints, is_table=False):
        return _read_table(text, delimiter, hints)
    return _read_lines(text, hints, is_labelled=False)


def starts_with_text_name(text: Text, hints: ReadHints) -> bool:
    return hints.names_texts(next(filter(str.strip, text.head), "").strip().strip('"'))


def write_csv(
    batches: Iterable[Table], file: BinaryIO, options: WriteOptions, delimiter: str = ","
) -> None:
    # `writerow` returns what `write` does, which here is the line. A writer quotes a cell for the
    # characters of its line ending, but is twice as fast without one, so most rows get none.
    lines = SimpleNamespace(write=str)
    plain = csv.writer(lines, delimiter=delimiter, lineterminator="").writerow
    with_breaks = csv.writer(lines, delimiter=delimiter, lineterminator="\r\n").writerow

    def write(columns: Sequence[Sequence[Any]]) -> int:
        spelled = [_spell(cells, bool(options.escape_formulas)) for cells in columns]
        encoded = [
            encode(with_breaks(row)[:-2] if "\n" in (line := plain(row)) or "\r" in line else line)
            for row in zip(*(texts for texts, _ in spelled), strict=True)
        ]
        file.write(b"\n".join([*encoded, b""]))
        return sum(formulas for _, formulas in spelled)

    first, batches = peek(batches)
    if first.detected.get("byte_order_mark"):
        file.write(encode("\ufeff"))  # Without it, Excel takes UTF-8 for the local code page.
    formulas = write([[name] for name in first.header])
    formulas += sum(write(batch.columns) for batch in batches)
    if formulas and options.escape_formulas:
        logger.info("Put an apostrophe before %s that may be formulas.", counted(formulas, "cell"))
    elif formulas:
        # CSV cannot mark a cell as text, and an apostrophe would change it for other readers.
        logger.warning(
            "A spreadsheet may run %s of this output as a formula. To open it in one, %s.",
            counted(formulas, "cell"),
            "write .xlsx" if options.escape_formulas is None else "add --escape-formulas",
        )


def _spell(cells: Sequence[Any], escape: bool) -> tuple[list[str], int]:
    """A column as it is written, and how many of its cells look like formulas."""
    if isinstance(cells, Probabilities):
        return cells.spelled(), 0
    texts = [c if type(c) is str else "" if c is None else cell_text(c) for c in cells]
    formulas = []
    if any(map("".join(texts).__contains__, "=+-@")):
        matches = enumerate(map(_FORMULA.match, texts))
        formulas = [i for i, match in matches if match and isinstance(cells[i], str | bytes)]
    for i in formulas if escape else ():
        texts[i] = "'" + texts[i]
    return texts, len(formulas)


def _has_labels_after_hashes(text: Text) -> bool:
    first = list(filter(str.strip, text.head))[:20]
    return 2 * sum(bool(_LABELS_AT_END.search(line[-10_000:])) for line in first) > len(first)


def _find_delimiter(text: Text, hints: ReadHints, *, is_table: bool) -> str | None:
    """The delimiter, or None if the text has only one column."""
    if hint := _EXCEL_HINT.match(text.head[0]):
        return hint[1]
    ranks = {d: rank for d in _DELIMITERS if (rank := _rank(text, d, hints, is_table))}
    return max(ranks, key=ranks.__getitem__, default=None)


def _rank(
    text: Text, delimiter: str, hints: ReadHints, is_table: bool
) -> tuple[int, float, int] | None:
    """The kind of evidence for `delimiter`, the share of regular rows, and their width.

    Sentences have commas too, so unless the file's name says `is_table`, it takes a header to show
    that they separate cells.
    """
    parsed, _ = _parse(_dialect(text.head, text.head, delimiter, hints), text.head, is_last=True)
    rows = list(itertools.islice(filter(grid.filled_cells, parsed), _SAMPLE_ROWS))
    split = [row for row in rows if len(row) > 1]
    if not split:
        return None
    width, count = Counter(map(len, split)).most_common(1)[0]
    regular = count / len(rows)
    named = any(hints.names_texts(cell) for row in split[:10] for cell in row)
    named = named or (len(rows[0]) > 1 and rows[0][0].casefold() == "id")
    labelled = 2 * sum(hints.holds_labels(row[1:]) for row in split) >= len(split)
    is_punctuation = not labelled and _has_spaces_after(delimiter, text.head)
    if named and (is_table or (regular > 0.5 and not is_punctuation)):
        return 2, regular, width
    if is_punctuation or (starts_with_text_name(text, hints) and not labelled):
        return None
    if delimiter == "\t" and len(rows[0]) > 1 and (labelled or regular == 1):
        return 1, regular, width
    has_header = labelled and regular == 1 and not hints.holds_labels(rows[0])
    has_header = has_header and not _has_spaces_after(delimiter, text.head)
    return (0, regular, width) if has_header or (is_table and regular > 0.5) else None


def _has_spaces_after(delimiter: str, head: list[str]) -> bool:
    lines = [line for line in head[:10] if delimiter in line]
    return (
        bool(lines)
        and lines[0].count(delimiter) == lines[0].count(delimiter + " ")
        and all(delimiter + " " in line for line in lines)
    )


def _dialect(
    head: list[str], lines: Iterable[str], delimiter: str, hints: ReadHints
) -> dict[str, Any]:
    """The csv module's settings. In a TSV file with a record a line, a stray quote is just text."""
    quoting: int = csv.QUOTE_MINIMAL
    if delimiter == "\t":
        tabs, has_stray_quote = set(), False
        for line in filter(str.strip, lines):
            tabs.add(line.count("\t"))
            has_stray_quote = has_stray_quote or bool('"' in line and _STRAY_QUOTE.search(line))
        # Without a header, a line may have as many cells as it has opinions.
        is_ragged = hints.holds_labels(next(filter(str.strip, head), "").split("\t"))
        if has_stray_quote and (len(tabs) == 1 or (0 not in tabs and is_ragged)):
            quoting = csv.QUOTE_NONE
    spaced = _has_spaces_after(delimiter, head)
    return {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": spaced}


def _parse(dialect: dict[str, Any], lines: list[str], is_last: bool) -> tuple[list[Row], int]:
    """The complete records in `lines`, and how many lines they take.

    A record that cannot be parsed is a `BadRow` of its first line, and parsing goes on after that.
    """
    # The csv module has one limit for the whole process, so it is raised but never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_CHARACTERS))
    with contextlib.suppress(csv.Error):
        return list(csv.reader(lines, strict=True, **dialect)), len(lines)
    rows: list[Row] = []
    done, is_retry = 0, False
    while (start := done) < len(lines):
        rest: Iterator[str] = map(lines.__getitem__, range(start, len(lines)))
        if is_retry:
            # Only a strict reader notices a quotation mark that swallows the following rows. But
            # it also refuses spaces after a closing one, so it gets a second try without those.
            spaces = re.compile(f'" +(?=[{dialect["delimiter"]}\\r\\n]|$)')
            rest = map(spaces.sub, itertools.repeat('"'), rest)
        reader = csv.reader(rest, strict=True, **dialect)
        try:
            for row in itertools.islice(reader, 1 if is_retry else None):
                rows.append(row)
                done = start + reader.line_num
            is_retry = False
        except csv.Error as error:
            if "end of data" in str(error) and not is_last:
                break
            if is_retry:
                reason = _LONG_CELL if "field limit" in str(error) else _OPEN_QUOTE
                cells = lines[done].rstrip("\r\n").split(dialect["delimiter"], limits.MAX_COLUMNS)
                rows.append(BadRow(cells, reason))
                done += 1
            is_retry = not is_retry
    return rows, done


def _parse_one_column(lines: list[str], is_last: bool) -> tuple[list[Row], int]:
    """As `_parse`, for a single column, in which people leave commas and quotes as they are."""
    rows: list[Row] = []
    done = 0
    while done < len(lines):
        row, end = [lines[done].rstrip("\r\n")], done + 1
        # Only a cell that is quoted as a whole can go on past the end of its line.
        if row[0].startswith('"'):
            quotes = row[0].count('"')
            while quotes % 2 and end < len(lines):
                quotes, end = quotes + lines[end].count('"'), end + 1
            if quotes % 2 and not is_last:
                break
            cell = "".join(lines[done:end]).rstrip("\r\n")
            if quotes % 2 == 0 and cell.endswith('"') and '"' not in cell[1:-1].replace('""', ""):
                row = [cell[1:-1].replace('""', '"')]
            elif end > done + 1:
                row, end = BadRow(row, _OPEN_QUOTE), done + 1
        rows.append(row)
        done = end
    return rows, done


def _parse_texts(lines: list[str], is_last: bool) -> tuple[list[Row], int]:
    return list(zip(map(str.rstrip, lines, itertools.repeat("\r\n")))), len(lines)


def _parse_labelled(lines: list[str], is_last: bool) -> tuple[list[Row], int]:
    rows: list[Row] = []
    for line in lines:
        before, mark, after = line.rpartition(_LABELS_MARK)
        unmarked = BadRow([line.rstrip("\r\n"), ""], _NO_LABELS) if line.strip() else []
        rows.append([before, after.strip()] if mark else unmarked)
    return rows, len(lines)


def _records(text: Text, parse: Parse, hints: ReadHints) -> Iterator[NumberedRows]:
    """The records, in a batch for each block. A blank line is one only in a single column."""
    pending: list[str] = []
    first, has_columns = 1, parse not in (_parse_texts, _parse_one_column)
    for i, block in enumerate(itertools.chain(text.blocks(), [[]])):
        lines = pending + block[i == 0 and bool(_EXCEL_HINT.match(text.head[0])) :]
        rows, done = parse(lines, not block)
        numbers: Sequence[int] = range(first, first := first + len(rows))
        pending = lines[done:]
        limits.check_row_size(sum(map(len, pending)), f"Row {first}", text.name)
        for at, row in enumerate(rows) if hints.skip_bad_rows else ():
            if UNDECODABLE in "".join(row):
                rows[at] = BadRow([c.replace(UNDECODABLE, "\ufffd") for c in row], text.invalid)
        if has_columns and min(map(len, rows), default=2) < 2:
            kept = [i for i, row in enumerate(rows) if len(row) > 1 or "".join(row).strip()]
            rows, numbers = [rows[i] for i in kept], [numbers[i] for i in kept]
        yield rows, numbers


def _read_lines(text: Text, hints: ReadHints, *, is_labelled: bool) -> TableStream:
    names, parse, facts = ["text"], _parse_texts, text.facts | {"container": "text"}
    if is_labelled:
        names, parse, facts["delimiter"] = ["text", "labels"], _parse_labelled, _LABELS_MARK
    head = Table(text.name, names, [], [], "line", facts)
    read = functools.partial(_records, text, parse, hints)
    return grid.stream_rows(text.source, head, read, _checked(read(), head, hints))


def _read_table(text: Text, delimiter: str | None, hints: ReadHints) -> TableStream:
    parse: Parse = _parse_one_column
    facts = text.facts | {"container": "TSV" if delimiter == "\t" else "CSV"}
    if delimiter:
        skipped = bool(_EXCEL_HINT.match(text.head[0]))
        lines = itertools.islice(text.lines(), skipped, None)
        parse = functools.partial(_parse, _dialect(text.head[skipped:], lines, delimiter, hints))
        facts["delimiter"] = delimiter
    read = functools.partial(_records, text, parse, hints)
    header = grid.find_header(read, text.source, hints)
    for row, number in grid.each_row(read()):
        if number > header.end:
            break
        if isinstance(row, BadRow):
            raise _bad_row(number, text.name, row.reason, "")

    # Some programs end every row, but not the header, with a delimiter.
    sample = itertools.islice(grid.each_row(header.body(read)), _SAMPLE_ROWS)
    width = len(header.names)
    widest = max(width, statistics.mode([len(row) for row, _ in sample] or [0]))

    def fitted(row: Row) -> Row:
        if len(row) <= widest and not "".join(row[width:]).strip():
            return row
        cells = [*row[: width - 1], (delimiter or "").join(row[width - 1 :])]
        return BadRow(cells, getattr(row, "reason", _LONG_ROW))

    def body() -> Iterator[NumberedRows]:
        for rows, numbers in header.body(read):
            is_too_wide = 0 < width < max(map(len, rows), default=0)
            yield list(map(fitted, rows)) if is_too_wide else rows, numbers

    head = header.head(text.name, facts)
    return grid.stream_rows(text.source, head, body, _checked(body(), head, hints, delimiter))


def _checked(
    batches: Iterator[NumberedRows], head: Table, hints: ReadHints, delimiter: str | None = None
) -> Iterator[NumberedRows]:
    """Pass the rows on. Bad ones are an error unless they may pass, and odd ones get a warning."""
    name = head.name
    named = max((i for i, title in enumerate(head.header, 1) if title.strip()), default=0)
    found: dict[str, Tally] = defaultdict(Tally)
    for rows, numbers in batches:
        yield rows, numbers
        is_plain = BadRow not in map(type, rows) and min(map(len, rows), default=0) >= named
        if is_plain and not (delimiter and "\n" in "".join(itertools.chain.from_iterable(rows))):
            continue
        for row, number in zip(rows, numbers, strict=True):
            if type(row) is BadRow:
                if hints.skip_bad_rows:
                    continue
                if row.reason in _CURES:
                    raise _bad_row(number, name, row.reason, hints.skip_advice)
                found[row.reason].extend([number])
            elif len(row) < named:
                found["short"].extend([number])
            elif delimiter and "\n" in "".join(row) and _looks_like_records(row, delimiter):
                found["swallowed"].extend([number])

    if unmarked := found[_NO_LABELS]:
        raise DataError(
            f"Each line of {name} needs a text, then {_LABELS_MARK}, then its labels or []. "
            f"There is no {_LABELS_MARK} on line {unmarked}.{hints.skip_advice}"
        )
    if long := found[_LONG_ROW]:
        raise DataError(
            f"{name} has {counted(len(long), 'row')} with more cells than the header's "
            f"{len(head.header)}: row {long}. Put quotation marks around any text that contains "
            f"{delimiter!r}, and give every column a name.{hints.skip_advice}"
        )
    if short := found["short"]:
        head.warnings.append(
            f"{name} has {counted(len(short), 'row')} with fewer cells than the header: row "
            f"{short}. The missing cells are read as empty. Check for a line break in a "
            "text that has no quotation marks around it."
        )
    if swallowed := found["swallowed"]:
        head.warnings.append(
            f"A cell in row {swallowed} of {name} holds lines that look like records of their "
            "own. If they are, a stray quotation mark has joined them. " + _CURES[_OPEN_QUOTE]
        )


def _looks_like_records(row: Row, delimiter: str) -> bool:
    """Whether each line of a row has all the cells, and one column is alike in all of them."""
    if sum("\n" in cell for cell in row) > 1:
        return False
    lines = [line.split(delimiter) for line in delimiter.join(row).splitlines() if line.strip()]
    if len(lines) < 2 or any(len(cells) != len(row) for cells in lines):
        return False
    return any(
        len({re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", cells[i])) for cells in lines}) == 1
        for i, cell in enumerate(row)
        if "\n" not in cell
    )


def _bad_row(number: int, name: str, reason: str, advice: str) -> DataError:
    return DataError(f"Row {number} of {name} {reason}. {_CURES.get(reason, 'Mend it.')}{advice}")
