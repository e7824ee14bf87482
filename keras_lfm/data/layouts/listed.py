"""Layouts that list a text's opinions: all in one cell, or an ACOS quadruple in each of several."""

import itertools
import re
from collections.abc import Sequence

from keras_lfm.classes import NEGATIVE, NEUTRAL, POSITIVE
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
from keras_lfm.data.layouts import cells
from keras_lfm.data.layouts.columns import Column
from keras_lfm.data.layouts.sheet import Layout, Sheet
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table, cell_text
from keras_lfm.messages import listing, quote

_CELLS_JUDGED = 100
_CELLS_REMEMBERED = 10_000
_VERSION = re.compile(r"[\w .-]+\.\d+$")  # "app.1" reads as an aspect with its code too.
_QUADRUPLE = re.compile(r"-?\d+,-?\d+\s+(\S.*?)\s+(\S+)\s+-?\d+,-?\d+")
# Unlike a spreadsheet's codes, these are fixed by the format.
_ACOS_MEANINGS = {"0": NEGATIVE, "1": NEUTRAL, "2": POSITIVE}


def layout(column: int) -> Layout:
    return Layout("all of a text's opinions in one cell", [column], _read)


def find(
    table: Table, columns: Sequence[Column], labels: LabelMap, *, codes: bool = False
) -> Layout | None:
    """Take the column of opinions. With `codes`, its labels may be unexplained numbers."""
    found = [
        column.index
        for column in columns
        if not (column.holds_labels or names.is_notes_name(column.name))
        and (names.is_opinions_name(column.name) or not any(map(_VERSION.match, column.values)))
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
    return layout(found[0])


def find_by_name(columns: Sequence[Column]) -> Layout | None:
    """Take a column that is meant to list opinions but cannot be read, so that reading says why."""
    for column in columns:
        words = (word for value in column.values for word in re.findall(r"\w+", value))
        if names.is_opinions_name(column.name) and any(map(is_polarity_word, words)):
            return layout(column.index)
    return None


def find_acos(columns: Sequence[Column]) -> Layout | None:
    """Take the columns of cells like `1,3 FOOD#QUALITY 2 4,5`, and the unnamed ones after them."""
    found = [c.index for c in columns if any(map(_QUADRUPLE.fullmatch, c.values))]
    if not found:
        return None
    found = sorted(
        {*found, *(c.index for c in columns if c.index > found[0] and not c.name.strip())}
    )
    return Layout("ACOS quadruples", found, _read_acos, _ACOS_MEANINGS)


def _read(sheet: Sheet, column: int) -> Examples:
    parsed: dict[str, list[cells.Pair]] = {"?": []}
    opinions, has_terms = [], False
    for row, cell in enumerate(sheet.table.columns[column]):
        key = cell.strip() if isinstance(cell, str) else repr(cell)
        if key == "?":
            sheet.unlabelled[row] = True
        try:
            found = parsed[key] if key in parsed else cells.read_pairs(cell, sheet.labels)
        except cells.UnreadableCellError as error:
            sheet.bad.add(row, column, str(error))
            found, has_terms = [], has_terms or isinstance(error, cells.NoCategoryError)
        else:
            if len(parsed) < _CELLS_REMEMBERED:
                parsed[key] = found
        opinions.append([(aspect, sheet.label(word, row, column)) for aspect, word in found])
    if has_terms and not any(opinions):
        raise DataError(
            f"{sheet.table.name} has terms and no categories. Aspects are a fixed set of "
            "categories, such as food and service, not the words of each text. Give each opinion "
            "in the file a category."
        )
    return sheet.from_opinions(opinions)


def _read_acos(sheet: Sheet, *columns: int) -> Examples:
    opinions: list[list[Opinion]] = [[] for _ in sheet.texts]
    for column in columns:
        for row, cell in enumerate(sheet.table.strings(column)):
            if match := _QUADRUPLE.fullmatch(cell.strip()):
                label = sheet.label(match[2], row, column)
                opinions[row].append((names.tidy_name(match[1]), label))
            elif cell.strip():
                problem = f"{quote(cell)} is not a quadruple such as '1,3 FOOD#QUALITY 2 4,5'"
                sheet.bad.add(row, column, problem)
    return sheet.from_opinions(opinions)


def _holds_opinions(table: Table, column: int, labels: LabelMap, codes: bool) -> bool:
    def is_evidence(aspect: str, word: str) -> bool:
        may_be_label = codes and (is_code(word) or likely_meaning(word) is not None)
        is_name = any(map(str.isalpha, aspect)) and len(aspect.split()) <= 6
        is_other = names.is_bookkeeping_name(aspect) or is_polarity_word(aspect)
        return (labels.get(word) in POLARITIES or may_be_label) and is_name and not is_other

    filled = (c for c in table.columns[column] if cell_text(c).strip() not in ("", "[]", "{}", "?"))
    with_opinions = without = 0
    for cell in itertools.islice(filled, _CELLS_JUDGED):
        found = _try_read(cell, labels)
        if found and any(itertools.starmap(is_evidence, found)):
            with_opinions += 1
        elif found is None or any(labels.get(word) is None for _, word in found):
            without += 1
        else:
            without += cell_text(cell).isalnum()  # A lone word parses, but shows nothing.
    return with_opinions > 0 and with_opinions >= without


def _agree(table: Table, first: int, second: int, labels: LabelMap) -> bool:
    def opinions(cell: object) -> set[cells.Pair]:
        return {(match_key(a), label_key(word)) for a, word in _try_read(cell, labels) or ()}

    pairs = set(zip(table.strings(first), table.strings(second), strict=True))
    return all(a == b or opinions(a) == opinions(b) for a, b in pairs)


def _try_read(cell: object, labels: LabelMap) -> list[cells.Pair] | None:
    try:
        return cells.read_pairs(cell, labels)
    except cells.UnreadableCellError:
        return None
