"""Rows and columns, whole or in batches: what every format is read into and written from."""

import datetime
import functools
import itertools
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.limits import MAX_TEXT_CHARACTERS, check_cell_count
from keras_lfm.common.messages import listing, quote
from keras_lfm.errors import DataError

BATCH_ROWS = 16_384
BATCH_CELLS = 500_000

FORMULA = re.compile(r"\s*(=.|[-+@](?![\d.,]+([eE][-+]?\d+)?%?\s*$).*?\w)", re.DOTALL)
"""What a spreadsheet may run. A sign before a number, or alone as a label, is harmless."""


def unescape_formula(text: str) -> str:
    """A text without the apostrophe that keeps it from being a formula in CSV and TSV."""
    return text[1:] if text[:1] == "'" and FORMULA.match(text, 1) else text


def match_key(name: str) -> str:
    """What two texts or names share if they differ only in case, spacing or how they were saved."""
    return " ".join(unicodedata.normalize("NFC", unescape_formula(name)).casefold().split())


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
        detected: Facts about the format, for `keras-lfm inspect` and for writing it alike.
        notices: What to tell the user if this table is the one that gets read.
        doubt: The question to ask if nobody knows a name in the header, since the file itself does
            not show that it is one.
        captions: What stands below each name, such as its question, in a header of several rows.
        cut: For each row that ends before the header does, by its index, how many cells it has.
        arrow: The same rows with their exact types, if the source was Parquet.
        records: The same rows, each with only its own keys, if the source had JSON objects.
        faults: Why each row that could not be read is bad, by its index.
        own_width: How many columns the source has, if columns for dotted paths follow them.
    """

    name: str
    header: Sequence[str]
    columns: Sequence[Sequence[Any]]
    row_numbers: Sequence[int]
    row_word: str = "row"
    detected: dict[str, Any] = field(default_factory=dict)
    arrow: Any = None
    records: Sequence[dict[str, Any]] | None = None
    faults: Mapping[int, str] = field(default_factory=dict)
    own_width: int | None = None
    notices: Sequence[str] = ()
    doubt: str | None = None
    captions: Sequence[str] = ()
    cut: Mapping[int, int] = field(default_factory=dict)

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
        name = str(name)
        found = self._named(name)
        found = [i for i in found if self.header[i] == name] or found
        if len(found) > 1:
            raise DataError(
                f"{self.name} has {len(found)} columns named {quote(name)}. Rename one, or give "
                f"a position instead of the name: {listing(i + 1 for i in found)}."
            )
        if found:
            return found[0]
        if name.isdecimal() and 0 < int(name[:20]) <= len(self.header):
            return int(name) - 1
        raise DataError(
            f"{self.name} has no column {quote(name)}. It has: {listing(self.titles())}."
        )

    def select(self, rows: Sequence[int]) -> Self:
        return replace(
            self,
            columns=[[column[row] for row in rows] for column in self.columns],
            row_numbers=[self.row_numbers[row] for row in rows],
            arrow=None,
            records=self.records and [self.records[row] for row in rows],
            faults=_picked(self.faults, rows),
            cut=_picked(self.cut, rows),
        )

    def slice(self, rows: slice) -> Self:
        return replace(
            self,
            columns=[column[rows] for column in self.columns],
            row_numbers=self.row_numbers[rows],
            arrow=None if self.arrow is None else self.arrow[rows],
            records=self.records and self.records[rows],
            faults=_picked(self.faults, range(len(self))[rows]),
            cut=_picked(self.cut, range(len(self))[rows]),
        )

    def with_columns(self, names: Sequence[str], columns: Sequence[Sequence[Any]]) -> Self:
        """The source's own columns and then these, ready to be written."""
        records = self.records and [record.copy() for record in self.records]
        for name, cells in zip(names, columns, strict=True) if records else ():
            for record, cell in zip(records or (), cells, strict=True):
                record[name] = cell
        own = slice(self.own_width)
        header, columns = [*self.header[own], *names], [*self.columns[own], *columns]
        return replace(self, header=header, columns=columns, records=records, own_width=None)

    def with_paths(self, *names: str | None) -> Self:
        """The table with a column for each name such as "dates.published" that leads to a value."""
        table = self
        for name in names:
            wider = table._with_path(name)
            if wider is not table and _has_values(wider.columns[-1]):
                table = wider
        return table

    def _with_path(self, name: str | None) -> Self:
        """Add a column if `name` is no column's own, but starts with one."""
        steps = name.split(".") if isinstance(name, str) and not self._named(name) else []
        for count in range(len(steps) - 1, 0, -1):
            if found := self._named(".".join(steps[:count])):
                cells = [_follow(cell, steps[count:]) for cell in self.columns[found[0]]]
                header, columns = [*self.header, str(name)], [*self.columns, cells]
                own_width = self.own_width or len(self.header)
                return replace(self, header=header, columns=columns, own_width=own_width)
        return self

    def _named(self, name: str) -> list[int]:
        return self._positions.get(match_key(name), [])

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for i, title in enumerate(self.titles()):
            positions[match_key(title)].append(i)
        return positions


@dataclass(frozen=True, eq=False)
class TableStream:
    """A table that is read a batch of rows at a time, as often as needed.

    Its reader has been through the source once, so every batch has the same columns.

    Attributes:
        head: The table without its rows.
        length: The number of rows.
        batches: Reads the rows from the start.
        vetted: Columns that are known to pass `holds_only_texts`, which saves a reading.
    """

    head: Table
    length: int
    batches: Callable[[], Iterator[Table]]
    vetted: Collection[int] = ()

    @classmethod
    def of(cls, table: Table) -> Self:
        slices = list(batch_slices(len(table), len(table.header)))
        return cls(table.slice(slice(0, 0)), len(table), lambda: map(table.slice, slices))

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Table]:
        return filter(len, self.batches())

    def whole(self) -> Table:
        """All the rows, without `arrow` and `records`."""
        check_cell_count(len(self), len(self.head.header), self.head.name)
        return self._joined(self)

    def select(self, rows: range) -> Table:
        """The rows at a range of positions, read no further than the last of them."""
        picked, end = [], 0
        for batch in self:
            start, end = end, end + len(batch)
            picked.append(batch.select([row - start for row in rows if start <= row < end]))
            if end >= rows.stop:
                break
        return self._joined(picked)

    def with_paths(self, *names: str | None) -> Self:
        """The stream with a column for each dotted name that leads to a value in some row."""
        stream = self
        for name in names:
            wider = stream._with_path(name)
            if wider.head is not stream.head and any(_has_values(b.columns[-1]) for b in wider):
                stream = wider
        return stream

    def _with_path(self, name: str | None) -> Self:
        head = self.head._with_path(name)
        return replace(self, head=head, batches=lambda: (b._with_path(name) for b in self))

    def _joined(self, batches: Iterable[Table]) -> Table:
        columns: list[list[Any]] = [[] for _ in self.head.header]
        numbers: list[int] = []
        faults, cut = {}, {}
        for batch in batches:
            for column, cells in zip(columns, batch.columns, strict=True):
                column.extend(cells)
            faults.update({len(numbers) + row: fault for row, fault in batch.faults.items()})
            cut.update({len(numbers) + row: cells for row, cells in batch.cut.items()})
            numbers.extend(batch.row_numbers)
        head = replace(self.head, arrow=None, records=None)
        return replace(head, columns=columns, row_numbers=numbers, faults=faults, cut=cut)


class Probabilities(Sequence[float | None]):
    """A column of numbers from 0 to 1, rounded alike for every format. NaN is an empty cell."""

    DECIMALS = 6

    def __init__(self, values: NDArray[np.floating]) -> None:
        self.values = values.astype(np.float64).round(self.DECIMALS)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[float | None]:
        return iter(np.where(np.isnan(self.values), np.array(None), self.values).tolist())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Probabilities(self.values[index])
        return None if np.isnan(self.values[index]) else float(self.values[index])

    def spelled(self) -> list[str]:
        """Each as in 0.250000, all at once, since `str` is slow on floats."""
        is_empty = np.isnan(self.values)
        rest = np.rint(np.where(is_empty, 0, self.values) * 10**self.DECIMALS).astype(np.uint32)
        characters = np.full((len(self), self.DECIMALS + 2), ord("."), np.uint32)
        for place in (*range(self.DECIMALS + 1, 1, -1), 0):
            rest, digit = np.divmod(rest, 10)
            characters[:, place] = digit + ord("0")
        numbers = characters.view(f"U{self.DECIMALS + 2}")[:, 0]
        numbers[is_empty] = ""
        return numbers.tolist()


def batch_slices(rows: int, columns: int) -> Iterator[slice]:
    """Cut a table of this size into batches, which are the shorter the wider it is."""
    step = max(1, min(BATCH_ROWS, BATCH_CELLS // max(columns, 1)))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def peek(batches: Iterable[Table]) -> tuple[Table, Iterator[Table]]:
    """The first batch, and all of them."""
    rest = iter(batches)
    first = next(rest)
    return first, itertools.chain([first], rest)


def holds_only_texts(cells: Sequence[Any]) -> bool:
    """Whether each cell is missing, or a string too short to pass the limit on a text."""
    # Normalising its accents can make a text up to three times as long.
    return set(map(type, cells)) <= {str, type(None)} and (
        3 * max(map(len, filter(None, cells)), default=0) <= MAX_TEXT_CHARACTERS
    )


def free_names(
    wanted: Iterable[str], taken: Iterable[str], key: Callable[[str], str] = match_key
) -> list[str]:
    """Each name, with a number after it if it is taken: pred_food_2."""
    last_numbers = dict.fromkeys(map(key, taken), 1)
    names = []
    for name in wanted:
        free = name
        while key(free) in last_numbers:
            last_numbers[key(name)] += 1
            free = f"{name}_{last_numbers[key(name)]}"
        last_numbers[key(free)] = 1
        names.append(free)
    return names


def field_names(table: Table) -> list[str]:
    """The header for formats in which every column needs a name of its own."""
    firsts = {name: i for i, name in reversed(list(enumerate(table.header))) if name}
    others = [i for i, name in enumerate(table.header) if firsts.get(name) != i]
    renamed = dict(zip(others, free_names(table.titles(others), table.header, str), strict=True))
    return [renamed.get(i, name) for i, name in enumerate(table.header)]


def encode(text: str) -> bytes:
    """A text as UTF-8. Half a character, which only JSON can hold, goes out as JSON writes it."""
    return text.encode("utf-8", "backslashreplace")


def _picked(by_row: Mapping[int, Any], rows: Sequence[int]) -> dict[int, Any]:
    return {i: by_row[row] for i, row in enumerate(rows if by_row else ()) if row in by_row}


def _follow(value: Any, steps: list[str]) -> Any:
    if not steps:
        return value
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return None
    if isinstance(value, list) and steps[0].isdecimal():
        position = int(steps[0][:20])
        return _follow(value[position], steps[1:]) if position < len(value) else None
    if isinstance(value, list):
        found = [_follow(item, steps) if isinstance(item, dict) else None for item in value]
        return found if _has_values(found) else None
    if isinstance(value, dict):
        # A key may have dots of its own.
        for count in range(len(steps), 0, -1):
            if (key := ".".join(steps[:count])) in value:
                return _follow(value[key], steps[count:])
    return None


def _has_values(cells: Iterable[Any]) -> bool:
    return any(cell is not None for cell in cells)
