# SHIM
"""Every cell that cannot be read, gathered so that one run reports them all."""

import bisect

from keras_lfm.data.table import Table
from keras_lfm.data.wording import counted, quote
from keras_lfm.errors import DataError

_MOST_SHOWN = 20


class BadCells:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._first: list[tuple[int, int, str]] = []
        self._earlier: list[str] = []
        self._count = 0

    def move_to(self, batch: Table) -> None:
        """Go on with the next batch of the same source."""
        self._earlier, self._first, self._table = self._lines(), [], batch

    def add(self, row: int, column: int, problem: str) -> None:
        self._count += 1
        bisect.insort(self._first, (row, column, problem))
        del self._first[_MOST_SHOWN:]

    def raise_if_any(self, advice: str = "") -> None:
        if not self._count:
            return
        lines = [f"{self._table.name} has {counted(self._count, 'bad cell')}:", *self._lines()]
        if self._count > _MOST_SHOWN:
            lines.append(f"  and {self._count - _MOST_SHOWN:,} more")
        raise DataError("\n".join([*lines, advice]).rstrip())

    def _lines(self) -> list[str]:
        table = self._table
        lines = [
            f"  {table.place(row)}, column {quote(table.title(column))}: {problem}"
            for row, column, problem in self._first
        ]
        return [*self._earlier, *lines][:_MOST_SHOWN]
