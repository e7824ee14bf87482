"""From rows of cells, as a format's parser gives them, to a checked table of columns."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from keras_lfm.common.checks import check_integer
from keras_lfm.common.messages import Tally, listing
from keras_lfm.errors import DataError
from keras_lfm.files import table
from keras_lfm.files.header import Header, Rows, filled, find_header
from keras_lfm.files.options import FileOptions
from keras_lfm.files.source import UNDECODABLE, Source, Text
from keras_lfm.files.table import Table, TableStream, cell_text

Row = Sequence[Any]
NumberedRows = tuple[Sequence[Any], Sequence[int]]
"""Some rows, and where the user finds each."""
ReadRows = Callable[[], Iterator[NumberedRows]]
"""Gives the rows from the start, in batches."""

LONE_COLUMN = "text"
"""The name of the one column of a file of lines, or of a list of strings."""

_SAMPLE_ROWS = 120
_BAD_ROWS_NAMED = 10


class BadRow(list[Any]):
    """The cells that could be made of a row that cannot be read, the `reason` and the `cure`."""

    def __init__(self, cells: Row, reason: str, cure: str = "Mend it.") -> None:
        super().__init__(cells)
        self.reason, self.cure = reason, cure


def undecodable(cells: Sequence[str], text: Text) -> BadRow:
    mended = [cell.replace(UNDECODABLE, "\ufffd") for cell in cells]
    return BadRow(mended, f"is not valid {text.encoding}")


def each_row(batches: Iterator[NumberedRows]) -> Iterator[tuple[Any, int]]:
    return (pair for rows, numbers in batches for pair in zip(rows, numbers, strict=True))


def sample(batches: Iterator[NumberedRows]) -> Rows:
    """The first rows that are not empty, as text."""
    rows, size = {}, 0
    for row, number in each_row(batches):
        if filled(cells := list(map(cell_text, row))):
            rows[number], size = cells, size + len(cells)
        if len(rows) == _SAMPLE_ROWS or size > table.BATCH_CELLS:
            break
    return rows


def read_head(
    source: Source, read: ReadRows, options: FileOptions, facts: dict[str, Any]
) -> tuple[Table, ReadRows]:
    """Split rows into a table that has only their header, and the rows of data."""
    if options.header_rows is not None:
        check_integer("--header-rows", options.header_rows, minimum=0)
    top = sample(read())
    source.check_cell_count(1, max(map(len, top.values()), default=0))
    header = find_header(top, options.header_rows)
    head = Table(source.name, header.names, [], [], "row", facts | {"header_row": header.number})
    if header.number and header.end > header.number:
        head = replace(head, captions=top.get(header.number + 1, ()))
    # A bad row in the header cannot be skipped.
    above = itertools.takewhile(lambda pair: pair[1] <= header.end, each_row(read()))
    list(checked((([row], [number]) for row, number in above), head, FileOptions()))

    def body() -> Iterator[NumberedRows]:
        for rows, numbers in read():
            above = sum(1 for _ in itertools.takewhile(header.end.__ge__, numbers))
            yield (rows[above:], numbers[above:]) if above else (rows, numbers)

    return head if options.header_rows is not None else _explained(head, header, top), body


def stream_grid(
    source: Source, read: ReadRows, options: FileOptions, facts: dict[str, Any]
) -> TableStream:
    """The table in rows that may have titles and a header at their top."""
    return stream_rows(source, *read_head(source, read, options, facts), options)


def stream_rows(source: Source, head: Table, body: ReadRows, options: FileOptions) -> TableStream:
    """Check and measure the rows of `body`, and give them as a table below `head`."""
    width, length, only_texts = len(head.header), 0, True
    named = max((i for i, name in enumerate(head.header, 1) if name.strip()), default=0)
    short = Tally(_BAD_ROWS_NAMED)
    for rows, numbers in checked(body(), head, options):
        widths = set(map(len, rows))
        if min(widths, default=named) < named:
            short.extend(n for row, n in zip(rows, numbers, strict=True) if len(row) < named)
        width, length = max(width, *widths, 0), length + len(rows)
        source.check_cell_count(length, width)
        only_texts = only_texts and table.holds_only_texts([*itertools.chain.from_iterable(rows)])
    names = [*head.header, *[""] * (width - len(head.header))]
    head = replace(head, header=names, columns=[[] for _ in names])
    if short:
        notice = f"{head.name} has fewer cells than names in {head.row_word} {short}."
        head = replace(head, notices=[*head.notices, notice])

    def batch(rows: Sequence[Row], numbers: Sequence[int]) -> Table:
        faults, cut = {}, {}
        if BadRow in map(type, rows):
            faults = {i: row.reason for i, row in enumerate(rows) if isinstance(row, BadRow)}
        if min(map(len, rows)) < width:
            cut = {i: len(row) for i, row in enumerate(rows) if len(row) < named}
            rows = [[*row, *[None] * (width - len(row))] for row in rows]
        cells = list(itertools.chain.from_iterable(rows))
        columns = [cells[i::width] for i in range(width)]
        return replace(head, columns=columns, row_numbers=numbers, faults=faults, cut=cut)

    vetted = range(width if only_texts else 0)
    return TableStream(head, length, lambda: batches(body, width, batch), vetted)


def batches(
    read: ReadRows, width: int, batch: Callable[[Sequence[Any], Sequence[int]], Table]
) -> Iterator[Table]:
    for rows, numbers in read():
        for some in table.batch_slices(len(rows), width):
            yield batch(rows[some], numbers[some])


def checked(
    read: Iterator[NumberedRows], head: Table, options: FileOptions
) -> Iterator[NumberedRows]:
    """Pass rows on, and then raise for the first bad ones, unless those may pass."""
    bad: list[tuple[BadRow, int]] = []
    for rows, numbers in read:
        if not options.skip_bad_rows and BadRow in map(type, rows):
            bad += [pair for pair in zip(rows, numbers, strict=True) if type(pair[0]) is BadRow]
        if len(bad) > _BAD_ROWS_NAMED:
            break
        yield rows, numbers
    if bad:
        (row, number), *others = bad[:_BAD_ROWS_NAMED]
        also = f" The next bad {head.row_word}s: {listing(n for _, n in others)}." if others else ""
        raise DataError(
            f"{head.row_word.capitalize()} {number} of {head.name} {row.reason}. "
            f"{row.cure}{also}{options.skip_advice}"
        )


def _explained(head: Table, header: Header, top: Rows) -> Table:
    """The head with what the user should hear about a header that was found, or be asked."""
    if others := [row for n, row in top.items() if n <= header.end and n != header.number]:
        passed = listing(filled([cell for row in others for cell in row]), 3)
        notice = f"The data of {head.name} starts below row {header.end}, after: {passed}."
        head = replace(head, notices=[f"{notice} --header-rows says otherwise."])
    if header.is_evident:
        return head
    doubt = (
        f"Cannot tell whether row {header.number} of {head.name} is a header or a text: "
        f"{listing(filled(header.names), 3)}. Say how many rows are above the data: "
        f"--header-rows {header.end} if that is the header, or --header-rows 0 if there is none."
    )
    return replace(head, doubt=doubt)
