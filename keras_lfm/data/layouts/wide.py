"""One column per aspect."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_lfm.classes import NEUTRAL, NIL, UNKNOWN
from keras_lfm.data import names
from keras_lfm.data.examples import Examples, match_key
from keras_lfm.data.labels import LabelMap, resembles_label
from keras_lfm.data.layouts.sheet import Sheet
from keras_lfm.data.layouts.survey import Column
from keras_lfm.data.table import Table
from keras_lfm.data.wording import listing, quote
from keras_lfm.errors import DataError
from keras_lfm.messages import logger


@dataclass(frozen=True)
class Wide:
    columns: Sequence[int]
    doubtful: Sequence[int] = ()
    blank: Sequence[int] = ()
    description = "one column per aspect"

    def read(self, sheet: Sheet) -> Examples:
        table = sheet.table
        aspects = _aspects(table, self.columns)
        labels = np.empty((len(table), len(aspects)), np.int8)
        for i, column in enumerate(self.columns):
            words = table.strings(column)
            labels[:, i] = [sheet.label(word, row, column) for row, word in enumerate(words)]
        sheet.check(
            f"The aspects were taken to be {listing(aspects, 12)}; if not, give --aspects.\n"
        )
        sheet.check_dashes()
        labelled = sheet.labelled_rows(self.columns)
        if not sheet.labels.own:
            _warn_of_stand_in_for_nil(labels[:labelled], table.name)
        sheet.warn_of_gaps(self.columns, labelled)
        labels[labelled:] = UNKNOWN
        if self.blank:
            logger.warning(
                "These columns of %s are blank, and were read as aspects that no text mentions: "
                "%s. To leave them out, name the aspects with --aspects.",
                table.name,
                listing(table.titles(self.blank)),
            )
        if doubtful := [column for column in self.doubtful if column != sheet.text_column]:
            logger.warning(
                "These columns of %s may be aspects, but were not read as such: %s. To include "
                "them, name every aspect with --aspects, and explain any codes with --labels.",
                table.name,
                listing(table.titles(doubtful)),
            )
        return Examples(sheet.texts, aspects, labels, unlisted=UNKNOWN)


def find(columns: Sequence[Column], labels: LabelMap) -> Wide | None:
    """The columns of labels or, failing that, those of codes, which reading will ask about."""
    specific = [c for c in columns if not names.is_overall_name(c.name)]
    found = _labels_or_codes(specific) or _labels_or_codes(columns)
    if not found:
        return None
    chosen = {column.index for column in found}
    others = [column for column in columns if column.index not in chosen]
    # An aspect that no text mentions shows only by standing next to the other aspects.
    unnamed = {c.index for c in others if not c.name.strip() and not c.filled}
    quiet = {c.index for c in others if c.says_nothing and not names.is_bookkeeping_name(c.name)}
    block = set(chosen)
    for step in (1, -1):
        for index in sorted(quiet | unnamed)[::step]:
            if index - step in block:
                block.add(index)
    chosen = block - unnamed
    doubtful = [
        column.index
        for column in others
        if column.index not in chosen and _may_be_aspect(column, min(chosen), max(chosen), labels)
    ]
    blank = [c.index for c in others if c.index in chosen and not c.filled]
    return Wide(sorted(chosen), doubtful, blank)


def _labels_or_codes(columns: Sequence[Column]) -> list[Column]:
    return [c for c in columns if c.holds_labels] or [c for c in columns if c.holds_codes]


def _may_be_aspect(column: Column, first: int, last: int, labels: LabelMap) -> bool:
    if names.is_bookkeeping_name(column.name):
        return column.codes > 0 and column.values <= labels.own.keys()
    if column.polarities or column.holds_codes or first < column.index < last:
        return True
    words = [word for word in column.values if labels.get(word) not in (NIL, UNKNOWN)]
    return 2 * sum(map(resembles_label, words)) > len(words)


def _aspects(table: Table, columns: Sequence[int]) -> tuple[str, ...]:
    aspects = tuple(names.aspect_name(table.header[column]) for column in columns)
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


def _warn_of_stand_in_for_nil(labels: np.typing.NDArray[np.int8], name: str) -> None:
    if labels.shape[1] < 2 or (labels == NIL).mean() > 0.02:
        return
    for word, label in (("neutral", NEUTRAL), ("unknown", UNKNOWN)):
        if (share := (labels == label).mean()) >= 0.4:
            logger.warning(
                "In %s, %s of the labels are %s and hardly any cell is empty. If %s stands for "
                "not mentioned, add --labels=%s=nil",
                name,
                f"{share:.0%}",
                word,
                word,
                word,
            )
