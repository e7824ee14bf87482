"""What the writers share."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from keras_lfm.data.table import Table


@dataclass(frozen=True)
class WriteOptions:
    """What a caller can tell the writers.

    Attributes:
        escape_formulas: Whether CSV and TSV cells that look like formulas get an apostrophe.
        formula_cure: What the warning about such cells advises otherwise.
        arrow_types: Each column's type in Parquet. Needed if there are several batches.
    """

    escape_formulas: bool = False
    formula_cure: str = "write .xlsx"
    arrow_types: Sequence[Any] | None = None


def peek(batches: Iterable[Table]) -> tuple[Table, Iterator[Table]]:
    """The first batch, and all of them."""
    rest = iter(batches)
    first = next(rest)
    return first, itertools.chain([first], rest)


def free_name(name: str, taken: set[str], key: Callable[[str], str]) -> str:
    free, number = name, 1
    while key(free) in taken:
        number += 1
        free = f"{name}_{number}"
    taken.add(key(free))
    return free


def field_names(table: Table) -> list[str]:
    """The header for formats in which every column needs a name of its own."""
    taken = set(table.header)
    return [
        name if name and table.header.index(name) == i else free_name(table.title(i), taken, str)
        for i, name in enumerate(table.header)
    ]


def encode(text: str) -> bytes:
    # Half a character, which only JSON can hold, goes out as JSON would write it.
    return text.encode("utf-8", "backslashreplace")


def encode_lines(lines: Iterable[str], separator: bytes = b"\n") -> bytes:
    """Each is encoded first: joined, they would all be widened to four bytes by a single emoji."""
    return separator.join(map(encode, lines))
