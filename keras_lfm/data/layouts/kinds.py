"""The ways in which a table can lay its labels out. Each reads one row into its opinions."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from keras_lfm.common.classes import NEGATIVE, NEUTRAL, NIL, POSITIVE, UNKNOWN
from keras_lfm.common.messages import quote
from keras_lfm.data import names
from keras_lfm.data.labels import UNKNOWN_CELL, LabelMap, label_key
from keras_lfm.data.layouts.cells import Entry, Pair, UnreadableCellError, read_entries, read_pairs
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table, match_key

QUADRUPLE = re.compile(r"-?\d+,-?\d+\s++(\S.{0,100}?)\s++([012])\s++-?\d+,-?\d+")
CEBAB_SUFFIX = "_aspect_majority"

_NO_ASPECT = frozenset({"", "-", "none", "null", "nan", "na", "n/a"})


class Layout(NamedTuple):
    """One way of laying labels out, bound to the columns of a table that hold them.

    Attributes:
        read: Gives the opinions in a row's cells of `columns`. The aspect `UNKNOWN_CELL` makes the
            whole row unknown.
        aspects: The aspect of each column, if each has its own.
        meanings: Label words that the format itself defines.
        groups_rows: Whether a text may have several rows.
        hint: What to say beside bad cells, in case the wrong columns were taken.
    """

    description: str
    columns: Sequence[int]
    read: Callable[[Sequence[str], LabelMap], Iterable[Pair]]
    aspects: Sequence[str] = ()
    meanings: Mapping[str, int] = {}
    groups_rows: bool = False
    hint: str = ""


def wide(table: Table, columns: Sequence[int], hint: str = "", suffix: str = "") -> Layout:
    """A column for each aspect, which is named after it."""
    aspects = [names.tidy_name(table.header[i]).removesuffix(suffix) for i in columns]
    if "" in aspects:
        raise DataError(
            f"Column {columns[aspects.index('')] + 1} of {table.name} holds labels but has no "
            "name. Add a header row that names each aspect, such as: text,food,service"
        )
    key, count = Counter(map(label_key, aspects)).most_common(1)[0]
    if count > 1:
        raise DataError(
            f"{table.name} has {count} columns for the aspect {quote(key)}. Rename or remove one."
        )

    def read(cells: Sequence[str], labels: LabelMap) -> Iterable[Pair]:
        return zip(aspects, cells, strict=True)

    return Layout("one column per aspect", columns, read, aspects, hint=hint)


def cebab(table: Table, columns: Sequence[int]) -> Layout:
    """CEBaB's "unknown" is a verdict, that the text does not say. An empty cell has no label."""
    meanings = {"unknown": NIL, "": UNKNOWN, "no majority": UNKNOWN}
    layout = wide(table, columns, suffix=CEBAB_SUFFIX)
    return layout._replace(description="CEBaB", meanings=meanings)


def listed(column: int) -> Layout:
    """All of a text's opinions in one cell."""

    def read(cells: Sequence[str], labels: LabelMap) -> Iterable[Pair]:
        is_unknown = cells[0].strip() == UNKNOWN_CELL
        return [(UNKNOWN_CELL, UNKNOWN_CELL)] if is_unknown else read_pairs(cells[0], labels)

    return Layout("all of a text's opinions in one cell", [column], read)


def acos(columns: Sequence[int]) -> Layout:
    """A quadruple in each of several cells. Unlike a spreadsheet's codes, its codes are fixed."""

    def read(cells: Sequence[str], labels: LabelMap) -> Iterator[Pair]:
        for position, cell in enumerate(cells):
            if match := QUADRUPLE.fullmatch(cell.strip()):
                yield match[1], match[2]
            elif cell.strip():
                problem = f"{quote(cell)} is not a quadruple such as '1,3 FOOD#QUALITY 2 4,5'"
                raise UnreadableCellError(problem, position)

    meanings = {"0": NEGATIVE, "1": NEUTRAL, "2": POSITIVE}
    return Layout("ACOS quadruples", columns, read, meanings=meanings)


def long(table: Table, aspect: int, polarity: int) -> Layout:
    """A row for each opinion, with the aspect in one column and its polarity in another."""
    known = set(map(match_key, set(table.strings(aspect)))) - _NO_ASPECT

    def read(cells: Sequence[str], labels: LabelMap) -> Iterable[Pair]:
        # One name may have a comma too, but no other name in it.
        parts = re.split("[,;|\n]", cells[0].strip())
        if cells[0].startswith(("['", '["')) or (parts[1:] and known & {*map(match_key, parts)}):
            problem = f"{quote(cells[0])} is a list; give each aspect a polarity of its own"
            raise UnreadableCellError(problem, 0)
        return _with_aspects([(cells[0], cells[1])], labels)

    return Layout("one row per text and aspect", [aspect, polarity], read, groups_rows=True)


def parallel_lists(aspects: int, polarities: int, *, groups_rows: bool) -> Layout:
    """A cell that lists a text's aspects, and one that lists their polarities."""

    def read(cells: Sequence[str], labels: LabelMap) -> Iterable[Pair]:
        return _with_aspects(_zip(*map(read_entries, cells)), labels)

    description = "parallel lists of aspects and polarities"
    return Layout(description, [aspects, polarities], read, groups_rows=groups_rows)


def _zip(aspects: list[Entry], polarities: list[Entry]) -> Iterator[Pair]:
    """Pair two cells' entries by the span that they mark, or else by their position."""
    unknown = Entry([UNKNOWN_CELL])
    if all(entry.span for entry in (*aspects, *polarities)):
        waiting: dict[tuple[str, ...], list[Entry]] = {}
        for entry in reversed(polarities):
            waiting.setdefault(entry.span, []).append(entry)
        polarities = [(waiting.get(entry.span) or [unknown]).pop() for entry in aspects]
        if any(waiting.values()):
            raise UnreadableCellError("a region has a polarity and no aspect")
    if unknown in (aspects[:1] + polarities[:1]) and len(aspects) != len(polarities):
        aspects = polarities = [unknown]
    if not polarities and all(label_key(entry.names[0]) in _NO_ASPECT for entry in aspects):
        return
    if len(aspects) != len(polarities):
        raise UnreadableCellError(
            f"the lists differ in length, with {len(aspects)} aspects and {len(polarities)} "
            "polarities; give each aspect one"
        )
    for aspect, polarity in zip(aspects, polarities, strict=True):
        yield from itertools.product(aspect.names, polarity.names)


def _with_aspects(pairs: Iterable[Pair], labels: LabelMap) -> Iterator[Pair]:
    """Leave out the pairs, such as ("none", ""), that say that a text has no opinion."""
    for aspect, word in pairs:
        if label_key(aspect) not in _NO_ASPECT:
            yield aspect, word
        elif labels.get(word) == UNKNOWN:
            yield UNKNOWN_CELL, word
        elif label_key(word) != "-" and labels.get(word) != NIL:
            raise UnreadableCellError(f"no aspect for the label {quote(word)}", 0)
