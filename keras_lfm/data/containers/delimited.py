"""CSV and TSV, with commas, tabs, semicolons or bars."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from keras_lfm.data.containers import header
from keras_lfm.data.containers.lines import split_lines
from keras_lfm.data.limits import MAX_CELL_CHARACTERS
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table
from keras_lfm.data.wording import counted, listing
from keras_lfm.errors import DataError

_DELIMITERS = "\t,;|"
_EXCEL_HINT = re.compile(r'"?sep=([\t,;|])"?[ \t]*(\r\n?|\n)', re.IGNORECASE)
# A cell that opens with a quotation mark and does not close with one before a tab or line end.
_STRAY_QUOTE = re.compile(r'(?<![^\t\r\n])"(?:[^"\t\r\n]|"")*+(?!" *(?:[\t\r\n]|$))')
_SAMPLE_ROWS = 100


def find_delimiter(text: str, options: ReadOptions, *, is_table: bool) -> str | None:
    """The delimiter, or None if the text has only one column.

    Sentences have commas too, so unless the file's name says `is_table`, it takes a header or
    labels to show that they separate cells.
    """
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    scores = {
        delimiter: score
        for delimiter in _DELIMITERS
        if (score := _evidence(text, delimiter, options, is_table))
    }
    return max(scores, key=scores.__getitem__, default=None)


def _evidence(
    text: str, delimiter: str, options: ReadOptions, is_table: bool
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


def starts_with_text_name(text: str, options: ReadOptions) -> bool:
    first = next((line.strip() for line in split_lines(text) if line.strip()), "")
    return header.names_texts(first.strip('"'), options)


def read_table(text: str, name: str, delimiter: str, options: ReadOptions) -> Table:
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
    rows = _parse(text, name, delimiter)
    # A row of empty cells is a record. A blank line is not.
    numbers = [n for n, row in enumerate(rows, 1) if len(row) > 1 or "".join(row).strip()]
    table = header.table_from_rows([rows[n - 1] for n in numbers], numbers, name, options)
    if table.detected["header_row"] is not None:
        table = _check_widths(table, rows, delimiter)
    return table.with_facts(container="TSV" if delimiter == "\t" else "CSV", delimiter=delimiter)


def read_single_column(text: str, name: str, options: ReadOptions) -> Table:
    """A file of one column, in which people leave commas and quotation marks as they are."""
    rows: list[list[str]] = []
    lines = split_lines(text)
    for line in lines:
        # Only a cell that is quoted as a whole can go on past the end of its line.
        if line.startswith('"'):
            parts = [line]
            quotes = line.count('"')
            while quotes % 2 and (more := next(lines, None)) is not None:
                parts.append(more)
                quotes += more.count('"')
            cell = "".join(parts).rstrip("\r\n")
            if quotes % 2 == 0 and cell.endswith('"') and '"' not in cell[1:-1].replace('""', ""):
                rows.append([cell[1:-1].replace('""', '"')])
                continue
            if len(parts) > 1:
                raise _bad_quotes(name, len(rows) + 1)
        rows.append([line.rstrip("\r\n")])
    table = header.table_from_rows(rows, range(1, len(rows) + 1), name, options)
    return table.with_facts(container="CSV")


def _reader(text: str, delimiter: str, **dialect: Any) -> Iterator[list[str]]:
    # The csv module has one limit for the whole process, so it is raised but never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    return csv.reader(split_lines(text), delimiter=delimiter, **dialect)


def _sample(text: str, delimiter: str) -> list[list[str]]:
    quoting = _quoting("".join(itertools.islice(split_lines(text), _SAMPLE_ROWS)), delimiter)
    reader = _reader(text, delimiter, skipinitialspace=True, quoting=quoting)
    rows = []
    try:
        for row in itertools.islice(filter(header.filled_cells, reader), _SAMPLE_ROWS):
            rows.append(row)
    except csv.Error:
        pass  # The full parse reports it, with its row.
    return rows


def _parse(text: str, name: str, delimiter: str) -> list[list[str]]:
    dialect = {
        "quoting": _quoting(text, delimiter),
        "skipinitialspace": _has_spaces_after_delimiters(text, delimiter),
    }
    # Only a strict reader notices a quotation mark that swallows the following rows. But it also
    # refuses spaces after a closing one, so it is not shown those.
    tidy = re.sub(f'" +(?=[{delimiter}\\r\\n]|$)', '"', text)
    rows: list[list[str]] = []
    try:
        for row in _reader(tidy, delimiter, strict=True, **dialect):
            rows.append(row)
        return rows if len(tidy) == len(text) else list(_reader(text, delimiter, **dialect))
    except csv.Error as error:
        if "field limit" in str(error):
            raise DataError(
                f"Row {len(rows) + 1} of {name} has a cell past the limit of "
                f"{MAX_CELL_CHARACTERS:,} characters. Shorten it, or close its quotation mark."
            ) from None
        raise _bad_quotes(name, len(rows) + 1) from None


def _quoting(text: str, delimiter: str) -> int:
    """QUOTE_NONE for a TSV file with a record a line, in which quotation marks are just text."""
    if delimiter != "\t" or '"' not in text or not _STRAY_QUOTE.search(text):
        return csv.QUOTE_MINIMAL
    first, *others = filter(str.strip, split_lines(text))
    tabs = {line.count("\t") for line in (first, *others)}
    # Without a header, a line may have as many cells as it has opinions.
    is_regular = len(tabs) == 1 or (0 not in tabs and header.holds_labels(first.split("\t")))
    return csv.QUOTE_NONE if is_regular else csv.QUOTE_MINIMAL


def _has_spaces_after_delimiters(text: str, delimiter: str) -> bool:
    lines = [line for line in itertools.islice(split_lines(text), 10) if delimiter in line]
    return (
        bool(lines)
        and lines[0].count(delimiter) == lines[0].count(delimiter + " ")
        and all(delimiter + " " in line for line in lines)
    )


def _check_widths(table: Table, rows: list[list[str]], delimiter: str) -> Table:
    """Rows of another width than the header's have lost their quotes, or their end."""
    names = rows[table.detected["header_row"] - 1]
    named = max(i for i, name in enumerate(names, 1) if name.strip())
    odd = [n for n in table.row_numbers if len(rows[n - 1]) != len(names)]
    usual = Counter(len(rows[n - 1]) for n in table.row_numbers).most_common(1)
    # Some programs end every row, but not the header, with a delimiter.
    long = [
        n
        for n in odd
        if header.filled_cells(rows[n - 1][len(names) :])
        or len(rows[n - 1]) > max(len(names), usual[0][0])
    ]
    if long:
        raise DataError(
            f"{table.name} has {counted(len(long), 'row')} with more cells than the header's "
            f"{len(names)}: row {listing(long)}. Put quotation marks around any text that "
            f"contains {delimiter!r}, and give every column a name."
        )
    if short := [n for n in odd if len(rows[n - 1]) < named]:
        return table.with_warning(
            f"{table.name} has {counted(len(short), 'row')} with fewer cells than the header: row "
            f"{listing(short)}. The missing cells are read as empty. Check for a line break in a "
            "text that has no quotation marks around it."
        )
    return table


def _bad_quotes(name: str, row: int) -> DataError:
    return DataError(
        f"Row {row} of {name} opens a quotation mark that does not close at the end of a cell. "
        'Put the whole cell in quotation marks and double those inside it: "a ""good"" meal".'
    )
