"""From rows of cells, with or without a header, to a table."""

import itertools
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from keras_lfm.data.containers.header import Row, filled_cells, find_header
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.table_stream import Part, TableStream, batch_slices, holds_only_texts

NumberedRows = tuple[Sequence[Row], Sequence[int]]
"""Some rows, and where the user finds each."""


@dataclass
class Shape:
    """What one reading of all the rows shows: how many have each width, and if all are texts."""

    widths: Counter[int] = field(default_factory=Counter)
    only_texts: bool = True

    def add(self, rows: Sequence[Row]) -> None:
        self.widths.update(map(len, rows))
        cells = list(itertools.chain.from_iterable(rows))
        self.only_texts = self.only_texts and holds_only_texts(cells)


class Grid:
    """Rows that `read` gives from the start at each call, and the header among them."""

    def __init__(
        self,
        read: Callable[[], Iterator[NumberedRows]],
        name: str,
        options: ReadOptions,
        shape: Shape | None = None,
    ) -> None:
        self._read, self._name = read, name
        if shape is None:
            shape = Shape()
            for rows, _ in read():
                shape.add(rows)
        self._only_texts = shape.only_texts
        top = find_header((row for row, _ in self._each_row()), name, options)
        self._start = 0 if top is None else top + 1
        self.header: Row = []
        self.header_number: int | None = None
        self.body_widths = shape.widths.copy()
        self._has_titles = False
        for row, number in itertools.islice(self._each_row(), self._start):
            self._has_titles = self._has_titles or bool(filled_cells(self.header))
            self.header, self.header_number = row, number
            self.body_widths -= Counter([len(row)])

    def body(self) -> Iterator[NumberedRows]:
        """The rows below the header, or all rows if there is no header."""
        above = self._start
        for rows, numbers in self._read():
            yield (rows[above:], numbers[above:]) if above else (rows, numbers)
            above = max(0, above - len(rows))

    def stream(self) -> TableStream:
        width = max([len(self.header), *self.body_widths])
        is_regular = self.body_widths.keys() == {width}

        def parts() -> Iterator[Part]:
            for rows, numbers in self.body():
                for some in batch_slices(len(rows), width):
                    yield Part(_columns(rows[some], width, is_regular), numbers[some])

        names = [cell_text(cell) for cell in self.header] + [""] * (width - len(self.header))
        facts = {"header_row": self.header_number}
        head = Table(self._name, names, [[] for _ in names], [], detected=facts)
        if self._has_titles:
            head = head.with_warning(
                f"Row {self.header_number} of {self._name} was taken as the header; the rows "
                "above it are skipped."
            )
        vetted = range(width if self._only_texts else 0)
        return TableStream(head, self.body_widths.total(), parts, vetted)

    def _each_row(self) -> Iterator[tuple[Row, int]]:
        for rows, numbers in self._read():
            yield from zip(rows, numbers, strict=True)


def table_from_rows(
    rows: Sequence[Row], numbers: Sequence[int], name: str, options: ReadOptions
) -> Table:
    return Grid([(rows, numbers)].__iter__, name, options).stream().whole()


def _columns(rows: Sequence[Row], width: int, is_regular: bool) -> list[list[Any]]:
    if is_regular:
        return [list(map(operator.itemgetter(i), rows)) for i in range(width)]
    return [[row[i] if i < len(row) else None for row in rows] for i in range(width)]
