"""The layout with one column per aspect, and CEBaB's form of it."""

import functools
from collections import Counter
from collections.abc import Sequence

from keras_lfm.classes import NIL, UNKNOWN
from keras_lfm.data import names
from keras_lfm.data.examples import Examples, match_key
from keras_lfm.data.labels import LabelMap, resembles_label
from keras_lfm.data.layouts.columns import Column
from keras_lfm.data.layouts.sheet import Layout, Sheet
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table
from keras_lfm.messages import listing, logger, quote

DESCRIPTION = "one column per aspect"

_CEBAB_SUFFIX = "_aspect_majority"
# CEBaB's "unknown" is a verdict, that the text does not say. An empty cell was never labelled.
_CEBAB_MEANINGS = {"unknown": NIL, "": UNKNOWN, "no majority": UNKNOWN}


def layout(columns: list[int], blank: Sequence[int] = (), doubtful: Sequence[int] = ()) -> Layout:
    """Read `columns` as aspects, and warn of the `blank` among them and the `doubtful` others."""
    return Layout(DESCRIPTION, columns, functools.partial(_read, blank, doubtful))


def find(columns: Sequence[Column], labels: LabelMap) -> Layout | None:
    """Take the columns of labels or, failing that, those of codes, which reading asks about."""
    specific = [c for c in columns if not names.is_overall_name(c.name)]
    chosen = _labels_or_codes(specific) or _labels_or_codes(columns)
    if not chosen:
        return None
    # An aspect that no text mentions shows only by standing next to the other aspects.
    unnamed = {c.index for c in columns if not c.name.strip() and not c.filled}
    quiet = {c.index for c in columns if c.says_nothing and not names.is_bookkeeping_name(c.name)}
    for step in (1, -1):
        for index in sorted(quiet | unnamed)[::step]:
            if index - step in chosen:
                chosen.add(index)
    chosen -= unnamed
    among = range(min(chosen), max(chosen))
    blank = [c.index for c in columns if c.index in chosen and not c.filled]
    others = [c for c in columns if c.index not in chosen]
    doubtful = [c.index for c in others if _may_be_aspect(c, c.index in among, labels)]
    return layout(sorted(chosen), blank, doubtful)


def find_cebab(table: Table) -> Layout | None:
    found = [i for i, name in enumerate(table.header) if match_key(name).endswith(_CEBAB_SUFFIX)]
    return Layout("CEBaB", found, _read_cebab, _CEBAB_MEANINGS) if found else None


def _read_cebab(sheet: Sheet, *columns: int) -> Examples:
    aspects = [match_key(sheet.table.header[i]).removesuffix(_CEBAB_SUFFIX) for i in columns]
    return sheet.from_columns(columns, aspects)


def _read(blank: Sequence[int], doubtful: Sequence[int], sheet: Sheet, *columns: int) -> Examples:
    table = sheet.table
    examples = sheet.from_columns(columns, _aspects(table, columns))
    sheet.check_dashes()
    if blank:
        logger.warning(
            "These columns of %s are blank, and were read as aspects that no text mentions: "
            "%s. To leave them out, name the aspects with --aspects.",
            *(table.name, listing(table.titles(blank))),
        )
    if doubtful := [column for column in doubtful if column != sheet.text_column]:
        logger.warning(
            "These columns of %s may be aspects, but were not read as such: %s. To include "
            "them, name every aspect with --aspects, and explain any codes with --labels.",
            *(table.name, listing(table.titles(doubtful))),
        )
    return examples


def _labels_or_codes(columns: Sequence[Column]) -> set[int]:
    labelled = {column.index for column in columns if column.holds_labels}
    return labelled or {column.index for column in columns if column.holds_codes}


def _may_be_aspect(column: Column, is_among_aspects: bool, labels: LabelMap) -> bool:
    if names.is_bookkeeping_name(column.name):
        return column.codes > 0 and column.values <= labels.own.keys()
    if column.polarities or column.holds_codes or is_among_aspects:
        return True
    words = [word for word in column.values if labels.get(word) not in (NIL, UNKNOWN)]
    return 2 * sum(map(resembles_label, words)) > len(words)


def _aspects(table: Table, columns: Sequence[int]) -> list[str]:
    aspects = [names.tidy_name(table.header[column]) for column in columns]
    if "" in aspects:
        raise DataError(
            f"Column {columns[aspects.index('')] + 1} of {table.name} holds labels but has no "
            "name. Add a header row that names each aspect, such as: text,food,service"
        )
    key, count = Counter(map(match_key, aspects)).most_common(1)[0]
    if count > 1:
        raise DataError(
            f"{table.name} has {count} columns for the aspect {quote(key)}. Rename or remove one."
        )
    return aspects
