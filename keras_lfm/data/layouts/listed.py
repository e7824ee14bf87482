"""All of a text's opinions in one cell: pairs, quadruples, an object, or a list of objects."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from keras_lfm.classes import UNKNOWN
from keras_lfm.data import names
from keras_lfm.data.examples import Examples, Opinion, match_key
from keras_lfm.data.labels import (
    POLARITIES,
    LabelMap,
    is_code,
    is_polarity_word,
    label_key,
    likely_meaning,
)
from keras_lfm.data.layouts import pairs
from keras_lfm.data.layouts.sheet import Sheet
from keras_lfm.data.layouts.survey import Column
from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.wording import listing
from keras_lfm.errors import DataError

_CELLS_JUDGED = 100
_CELLS_REMEMBERED = 10_000


@dataclass(frozen=True)
class Listed:
    column: int
    description = "all of a text's opinions in one cell"

    @property
    def columns(self) -> Sequence[int]:
        return (self.column,)

    def read(self, sheet: Sheet) -> Examples:
        opinions = read_opinions(sheet, self.column)
        sheet.check()
        examples = sheet.from_opinions(sheet.texts, opinions)
        labelled = sheet.labelled_rows(self.columns)
        sheet.warn_of_gaps(self.columns, labelled)
        examples.labels[labelled:] = UNKNOWN
        return examples


def read_opinions(sheet: Sheet, column: int) -> list[list[Opinion]]:
    parsed: dict[str, list[pairs.Pair]] = {}
    opinions = []
    for row, cell in enumerate(sheet.table.columns[column]):
        key = cell if isinstance(cell, str) else repr(cell)
        try:
            found = parsed[key] if key in parsed else pairs.parse(cell, sheet.labels)
        except pairs.UnreadableCellError as error:
            sheet.bad.add(row, column, str(error))
            found = []
        else:
            if len(parsed) < _CELLS_REMEMBERED:
                parsed[key] = found
        opinions.append([(aspect, sheet.label(word, row, column)) for aspect, word in found])
    return opinions


def find(
    table: Table, columns: Sequence[Column], labels: LabelMap, *, codes: bool = False
) -> Listed | None:
    """The column of opinions. With `codes`, also one whose labels are unexplained numbers."""
    found = [
        column.index
        for column in columns
        if not (column.holds_labels or names.is_notes_name(column.name))
        and _holds_opinions(table, column.index, labels, codes)
    ]
    found = [i for i in found if names.is_category_name(table.header[i])] or found
    if not found:
        return None
    if not all(_agree(table, found[0], other, labels) for other in found[1:]):
        raise DataError(
            f"Several columns of {table.name} list opinions, and they differ. "
            f"Choose with --opinions-column, one of: {listing(table.titles(found))}."
        )
    # A remark such as "maybe neutral" reads as a pair too.
    rivals = [c.index for c in columns if c.holds_labels and not names.is_overall_name(c.name)]
    if rivals and not names.is_opinions_name(table.header[found[0]]):
        raise DataError(
            f"{table.name} has labels in {listing(table.titles(rivals))}, and what may be lists of "
            f"opinions in {listing(table.titles(found))}. Choose with --aspects or "
            "--opinions-column."
        )
    return Listed(found[0])


def find_by_name(columns: Sequence[Column]) -> Listed | None:
    """A column that is meant to list opinions but cannot be read, so that reading says why."""
    for column in columns:
        words = (word for value in column.values for word in re.findall(r"\w+", value))
        if names.is_opinions_name(column.name) and any(map(is_polarity_word, words)):
            return Listed(column.index)
    return None


def _holds_opinions(table: Table, column: int, labels: LabelMap, codes: bool) -> bool:
    def is_evidence(aspect: str, word: str) -> bool:
        is_label = labels.get(word) in POLARITIES or (codes and is_code(word))
        is_label = is_label or (codes and likely_meaning(word) is not None)
        is_name = any(map(str.isalpha, aspect)) and len(aspect.split()) <= 6
        return is_label and is_name and not names.is_bookkeeping_name(aspect)

    filled = (c for c in table.columns[column] if cell_text(c).strip() not in ("", "[]", "{}"))
    with_opinions = without = 0
    for cell in itertools.islice(filled, _CELLS_JUDGED):
        found = _try_parse(cell, labels)
        if found and any(itertools.starmap(is_evidence, found)):
            with_opinions += 1
        elif found is None or any(labels.get(word) is None for _, word in found):
            without += 1
        else:
            without += cell_text(cell).isalnum()  # A lone word parses, but shows nothing.
    return with_opinions > 0 and with_opinions >= without


def _agree(table: Table, first: int, second: int, labels: LabelMap) -> bool:
    def opinions(cell: object) -> set[pairs.Pair]:
        return {(match_key(a), label_key(word)) for a, word in _try_parse(cell, labels) or ()}

    cells = set(zip(table.strings(first), table.strings(second), strict=True))
    return all(a == b or opinions(a) == opinions(b) for a, b in cells)


def _try_parse(cell: object, labels: LabelMap) -> list[pairs.Pair] | None:
    try:
        return pairs.parse(cell, labels)
    except pairs.UnreadableCellError:
        return None
