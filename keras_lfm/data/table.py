"""Rows and columns: what every container gives, and what every layout reads."""

import datetime
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from keras_lfm.data.examples import match_key
from keras_lfm.data.wording import listing, quote
from keras_lfm.errors import DataError


def cell_text(cell: Any) -> str:
    """A cell of any type as a person would type it."""
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, float):
        return "" if cell != cell else str(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime) and cell.tzinfo is None:
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=cell_text, skipkeys=True)
    return str(cell)


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as the source has them: nothing is stripped or converted, and empty rows are kept.

    Attributes:
        name: The source, as messages call it.
        header: Each column's name. Names may be blank or repeated.
        columns: Each column's cells.
        row_numbers: Where the user finds each row in the source.
        row_word: What `row_numbers` count: rows, lines or records.
        detected: Facts about the container, for `keras-lfm inspect`.
        warnings: What to tell the user if this table is the one that gets read.
        arrow: The same data with its exact types, if the source was Parquet.
    """

    name: str
    header: Sequence[str]
    columns: Sequence[Sequence[Any]]
    row_numbers: Sequence[int]
    row_word: str = "row"
    detected: dict[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    arrow: Any = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def strings(self, column: int) -> list[str]:
        return [cell if type(cell) is str else cell_text(cell) for cell in self.columns[column]]

    def title(self, column: int) -> str:
        """A column's name, or its position if it has none."""
        return self.header[column].strip() or f"column {column + 1}"

    def titles(self, columns: Sequence[int] | None = None) -> list[str]:
        return [self.title(i) for i in (range(len(self.header)) if columns is None else columns)]

    def place(self, row: int, *more: int) -> str:
        """Where the user finds one row, or several: "row 2", "rows 2, 3, 9"."""
        if more:
            return f"{self.row_word}s {listing(self.row_numbers[i] for i in (row, *more))}"
        return f"{self.row_word} {self.row_numbers[row]}"

    def find(self, name: str | int) -> int:
        """The column that a user means by a name, or by a position counted from 1."""
        name, titles = str(name), self.titles()
        found = [i for i, title in enumerate(self.header) if title == name] or [
            i for i, title in enumerate(titles) if match_key(title) == match_key(name)
        ]
        if len(found) > 1:
            raise DataError(
                f"{self.name} has {len(found)} columns named {quote(name)}. Rename one, or give "
                f"a position instead of the name: {listing(i + 1 for i in found)}."
            )
        found = found or [i for i in range(len(titles)) if name == str(i + 1)]
        if not found:
            raise DataError(f"{self.name} has no column {quote(name)}. It has: {listing(titles)}.")
        return found[0]

    def select(self, rows: Sequence[int]) -> Self:
        return replace(
            self,
            columns=[[column[row] for row in rows] for column in self.columns],
            row_numbers=[self.row_numbers[row] for row in rows],
            arrow=None,
        )

    def slice(self, rows: slice) -> Self:
        return replace(
            self,
            columns=[column[rows] for column in self.columns],
            row_numbers=self.row_numbers[rows],
            arrow=None if self.arrow is None else self.arrow[rows],
        )

    def with_facts(self, **facts: Any) -> Self:
        return replace(self, detected=facts | self.detected)

    def with_warning(self, warning: str) -> Self:
        return replace(self, warnings=[*self.warnings, warning])
