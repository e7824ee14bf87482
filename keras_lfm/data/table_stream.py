"""A table that is read a batch of rows at a time, as often as needed."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from keras_lfm.data.limits import check_cell_count
from keras_lfm.data.table import Table
from keras_lfm.limits import MAX_TEXT_CHARACTERS

BATCH_ROWS = 16_384
BATCH_CELLS = 500_000


class Part(NamedTuple):
    """The fields of `Table` in which one batch differs from the next."""

    columns: Sequence[Sequence[Any]]
    row_numbers: Sequence[int]
    arrow: Any = None


@dataclass(frozen=True, eq=False)
class TableStream:
    """Its reader has been through the source once, so every batch has the same columns.

    Attributes:
        head: The table without its rows.
        length: The number of rows.
        parts: Reads the rows from the start.
        vetted: Columns that are known to pass `holds_only_texts`, which saves a reading.
    """

    head: Table
    length: int
    parts: Callable[[], Iterator[Part]]
    vetted: Collection[int] = ()

    @classmethod
    def of(cls, table: Table) -> Self:
        def parts() -> Iterator[Part]:
            for rows in batch_slices(len(table), len(table.header)):
                batch = table.slice(rows)
                yield Part(batch.columns, batch.row_numbers, batch.arrow)

        return cls(table.slice(slice(0, 0)), len(table), parts)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Table]:
        return (replace(self.head, **part._asdict()) for part in self.parts() if part.row_numbers)

    def whole(self) -> Table:
        check_cell_count(len(self), len(self.head.header), self.head.name)
        return self._joined(iter(self))

    def select(self, rows: range) -> Table:
        """The rows at a range of positions, read no further than the last of them."""

        def picked() -> Iterator[Table]:
            start = 0
            for batch in self:
                end = start + len(batch)
                yield batch.select([row - start for row in rows if start <= row < end])
                if (start := end) >= rows.stop:
                    return

        return replace(self._joined(picked()), arrow=None)

    def with_facts(self, **facts: Any) -> Self:
        return replace(self, head=self.head.with_facts(**facts))

    def with_warning(self, warning: str) -> Self:
        return replace(self, head=self.head.with_warning(warning))

    def _joined(self, batches: Iterator[Table]) -> Table:
        columns: list[list[Any]] = [[] for _ in self.head.header]
        numbers, arrows = [], []
        for batch in batches:
            for column, cells in zip(columns, batch.columns, strict=True):
                column.extend(cells)
            numbers.append(batch.row_numbers)
            arrows += [] if batch.arrow is None else [batch.arrow]
        table = replace(self.head, columns=columns, row_numbers=_joined_numbers(numbers))
        if not arrows:
            return table

        import pyarrow as pa

        return replace(table, arrow=pa.concat_tables(arrows))


def batch_slices(rows: int, columns: int) -> Iterator[slice]:
    """Cuts a table of this size into batches, which are the shorter the wider it is."""
    step = max(1, min(BATCH_ROWS, BATCH_CELLS // max(columns, 1)))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def holds_only_texts(cells: Sequence[Any]) -> bool:
    """Whether each cell is missing, or a string no longer than a text may be."""
    return set(map(type, cells)) <= {str, type(None)} and (
        max(map(len, filter(None, cells)), default=0) <= MAX_TEXT_CHARACTERS
    )


def _joined_numbers(parts: list[Sequence[int]]) -> Sequence[int]:
    """A range where there are no gaps, since that takes no memory."""
    ranges = [part for part in parts if isinstance(part, range)]
    if parts and len(ranges) == len(parts):
        spanned = range(ranges[0].start, ranges[-1].stop)
        if len(spanned) == sum(map(len, ranges)):
            return spanned
    return list(itertools.chain.from_iterable(parts))
