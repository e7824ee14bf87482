"""CSV and TSV, with commas, tabs, semicolons or bars."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from keras_lfm.data import content
from keras_lfm.data.containers import header
from keras_lfm.data.containers.decoding import Text, split_lines
from keras_lfm.data.containers.grid import Grid, NumberedRows, Shape
from keras_lfm.data.limits import MAX_CELL_CHARACTERS
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table_stream import BATCH_ROWS, TableStream
from keras_lfm.data.wording import Tally, counted
from keras_lfm.errors import DataError

_DELIMITERS = "\t,;|"
_EXCEL_HINT = re.compile(r'"?sep=([\t,;|])"?[ \t]*(\r\n?|\n)', re.IGNORECASE)
# A cell that opens with a quotation mark and does not close with one before a tab or line end.
_STRAY_QUOTE = re.compile(r'"(?<![^\t\r\n]")(?:[^"\t\r\n]|"")*+(?!" *(?:[\t\r\n]|$))')
_SAMPLE_ROWS = 100


def find_delimiter(text: Text, options: ReadOptions, *, is_table: bool) -> str | None:
    """The delimiter, or None if the text has only one column.

    Sentences have commas too, so unless the file's name says `is_table`, it takes a header or
    labels to show that they separate cells.
    """
    if hint := _EXCEL_HINT.match(next(text.lines())):
        return hint[1]
    scores = {
        delimiter: score
        for delimiter in _DELIMITERS
        if (score := _evidence(text, delimiter, options, is_table))
    }
    return max(scores, key=scores.__getitem__, default=None)


def _evidence(
    text: Text, delimiter: str, options: ReadOptions, is_table: bool
) -> tuple[int, float, int] | None:
    """A rank for `delimiter`: the kind of evidence, the share of regular rows, their width."""
    rows = _sample(text, delimiter)
    split = [row for row in rows if len(row) > 1]
    if not split:
        return None
    width, count = Counter(map(len, split)).most_common(1)[0]
    regular = count / len(rows)
    named = any(header.names_texts(cell, options) for row in split[:10] for cell in row)
    named = named or (len(rows[0]) > 1 and rows[0][0].casefold() == "id")
    labelled = 2 * sum(header.holds_labels(row[1:]) for row in split) >= len(split)
    is_punctuation = not labelled and _has_spaces_after_delimiters(text, delimiter)
    if named and (is_table or (regular > 0.5 and not is_punctuation)):
        return 2, regular, width
    if is_punctuation or (starts_with_text_name(text, options) and not labelled):
        return None
    if delimiter == "\t" and len(rows[0]) > 1 and (labelled or regular == 1):
        return 1, regular, width
    return (0, regular, width) if (is_table or labelled) and regular > 0.5 else None


def starts_with_text_name(text: Text, options: ReadOptions) -> bool:
    first = next((line.strip() for line in text.lines() if line.strip()), "")
    return header.names_texts(first.strip('"'), options)


def stream_table(text: Text, delimiter: str, options: ReadOptions) -> TableStream:
    if _EXCEL_HINT.match(next(text.lines())):
        text = text.without_first_line()
    dialect = {
        "delimiter": delimiter,
        "quoting": _quoting(text.blocks(), text.lines(), delimiter),
        "skipinitialspace": _has_spaces_after_delimiters(text, delimiter),
    }
    # Only a strict reader notices a quotation mark that swallows the following rows. But it also
    # refuses spaces after a closing one, so it is not shown those.
    spaces = re.compile(f'" +(?=[{delimiter}\\r\\n]|$)')
    tidy = (spaces.sub('"', block) for block in text.blocks())
    shape = Shape()
    for rows, _ in _parse(tidy, text.name, strict=True, **dialect):
        shape.add(rows)
    grid = Grid(lambda: _parse(text.blocks(), text.name, **dialect), text.name, options, shape)
    table = grid.stream()
    if grid.header_number is not None and grid.body_widths.keys() - {len(grid.header)}:
        table = _check_widths(table, grid, delimiter)
    return table.with_facts(container="TSV" if delimiter == "\t" else "CSV", delimiter=delimiter)


def stream_single_column(text: Text, options: ReadOptions) -> TableStream:
    """A file of one column, in which people leave commas and quotation marks as they are."""

    def read() -> Iterator[NumberedRows]:
        rows, first, size = [], 1, 0
        for cell in _single_cells(text):
            rows.append([cell])
            size += len(cell)
            if size >= content.BLOCK_BYTES or len(rows) == BATCH_ROWS:
                yield rows, range(first, first + len(rows))
                rows, first, size = [], first + len(rows), 0
        yield rows, range(first, first + len(rows))

    return Grid(read, text.name, options).stream().with_facts(container="CSV")


def _single_cells(text: Text) -> Iterator[str]:
    lines = text.lines()
    for row, line in enumerate(lines, 1):
        # Only a cell that is quoted as a whole can go on past the end of its line.
        if line.startswith('"'):
            parts, quotes, size = [line], line.count('"'), 0
            while quotes % 2 and size <= MAX_CELL_CHARACTERS and (more := next(lines, "")):
                parts.append(more)
                quotes += more.count('"')
                size += len(more)
            cell = "".join(parts).rstrip("\r\n")
            if quotes % 2 == 0 and cell.endswith('"') and '"' not in cell[1:-1].replace('""', ""):
                yield cell[1:-1].replace('""', '"')
                continue
            if len(parts) > 1:
                raise _bad_quotes(text.name, row)
        yield line.rstrip("\r\n")


def _reader(lines: Iterable[str], **dialect: Any) -> Iterator[list[str]]:
    # The csv module has one limit for the whole process, so it is raised but never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    return csv.reader(lines, **dialect)


def _sample(text: Text, delimiter: str) -> list[list[str]]:
    first = list(itertools.islice(text.lines(), _SAMPLE_ROWS))
    quoting = _quoting(first, first, delimiter)
    reader = _reader(text.lines(), delimiter=delimiter, skipinitialspace=True, quoting=quoting)
    rows = []
    try:
        for row in itertools.islice(filter(header.filled_cells, reader), _SAMPLE_ROWS):
            rows.append(row)
    except csv.Error:
        pass  # The full parse reports it, with its row.
    return rows


def _parse(blocks: Iterable[str], name: str, **dialect: Any) -> Iterator[NumberedRows]:
    """The records, in a batch for each block, though one may go on into the next."""
    is_new_block = False

    def lines_of(block: str) -> Iterator[str]:
        nonlocal is_new_block
        is_new_block = True
        return split_lines(block)

    rows: list[list[str]] = []
    first = 1
    try:
        for row in _reader(itertools.chain.from_iterable(map(lines_of, blocks)), **dialect):
            rows.append(row)
            if is_new_block:
                yield _without_blank_lines(rows, first)
                rows, first, is_new_block = [], first + len(rows), False
    except csv.Error as error:
        if "field limit" in str(error):
            raise DataError(
                f"Row {first + len(rows)} of {name} has a cell past the limit of "
                f"{MAX_CELL_CHARACTERS:,} characters. Shorten it, or close its quotation mark."
            ) from None
        raise _bad_quotes(name, first + len(rows)) from None
    yield _without_blank_lines(rows, first)


def _without_blank_lines(rows: list[list[str]], first: int) -> NumberedRows:
    """A row of empty cells is a record. A blank line is not."""
    if min(map(len, rows), default=0) > 1:
        return rows, range(first, first + len(rows))
    numbers = [n for n, row in enumerate(rows, first) if len(row) > 1 or "".join(row).strip()]
    return [rows[n - first] for n in numbers], numbers


def _quoting(blocks: Iterable[str], lines: Iterable[str], delimiter: str) -> int:
    """QUOTE_NONE for a TSV file with a record a line, in which quotation marks are just text."""
    if delimiter != "\t" or not any(map(_STRAY_QUOTE.search, blocks)):
        return csv.QUOTE_MINIMAL
    filled = filter(str.strip, lines)
    first = next(filled)
    tabs = {line.count("\t") for line in itertools.chain([first], filled)}
    # Without a header, a line may have as many cells as it has opinions.
    is_regular = len(tabs) == 1 or (0 not in tabs and header.holds_labels(first.split("\t")))
    return csv.QUOTE_NONE if is_regular else csv.QUOTE_MINIMAL


def _has_spaces_after_delimiters(text: Text, delimiter: str) -> bool:
    lines = [line for line in itertools.islice(text.lines(), 10) if delimiter in line]
    return (
        bool(lines)
        and lines[0].count(delimiter) == lines[0].count(delimiter + " ")
        and all(delimiter + " " in line for line in lines)
    )


def _check_widths(table: TableStream, grid: Grid, delimiter: str) -> TableStream:
    """Rows of another width than the header's have lost their quotes, or their end."""
    width = len(grid.header)
    named = max(i for i, name in enumerate(grid.header, 1) if name.strip())
    # Some programs end every row, but not the header, with a delimiter.
    widest = max(width, _usual_width(grid.body_widths, grid.body()))
    long, short = Tally(), Tally()
    for rows, numbers in grid.body():
        odd = {n: row for n, row in zip(numbers, rows, strict=True) if len(row) != width}
        long.extend(
            n for n, row in odd.items() if len(row) > widest or "".join(row[width:]).strip()
        )
        short.extend(n for n, row in odd.items() if len(row) < named)
    name = table.head.name
    if long:
        raise DataError(
            f"{name} has {counted(len(long), 'row')} with more cells than the header's "
            f"{width}: row {long}. Put quotation marks around any text that "
            f"contains {delimiter!r}, and give every column a name."
        )
    if short:
        return table.with_warning(
            f"{name} has {counted(len(short), 'row')} with fewer cells than the header: row "
            f"{short}. The missing cells are read as empty. Check for a line break in a "
            "text that has no quotation marks around it."
        )
    return table


def _usual_width(widths: Counter[int], body: Iterable[NumberedRows]) -> int:
    """The commonest width, and of several the one that comes first."""
    most = max(widths.values())
    return next(len(row) for rows, _ in body for row in rows if widths[len(row)] == most)


def _bad_quotes(name: str, row: int) -> DataError:
    return DataError(
        f"Row {row} of {name} opens a quotation mark that does not close at the end of a cell. "
        'Put the whole cell in quotation marks and double those inside it: "a ""good"" meal".'
    )
