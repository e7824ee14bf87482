"""A labelled table while it is read, and the checks that its labels pass in every layout."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_lfm.classes import NEGATIVE, NIL, POSITIVE, UNKNOWN
from keras_lfm.data.examples import Examples, Opinion, match_key
from keras_lfm.data.labels import (
    LABEL_NAMES,
    POLARITIES,
    LabelMap,
    check_aspect_names,
    is_code,
    is_polarity_word,
    label_key,
    same_spellings,
)
from keras_lfm.data.texts import BadCells, read_texts
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table
from keras_lfm.messages import listing, logger, quote


class Layout(NamedTuple):
    """One way of laying labels out, bound to the columns of a table that hold them.

    Attributes:
        read: Is given the `Sheet`, and then each of the columns.
        meanings: Label words that the format itself defines.
        groups_rows: Whether a text has a row for each of its opinions.
    """

    description: str
    columns: Sequence[int]
    read: Callable[..., Examples]
    meanings: Mapping[str, int] = {}
    groups_rows: bool = False


class Sheet:
    """A table whose labels are being read. Bad cells are gathered, and raised together.

    Attributes:
        unlabelled: Whether each row was never labelled, and so is unknown for every aspect.
    """

    def __init__(self, table: Table, text_column: int, labels: LabelMap) -> None:
        self.table, self.text_column, self.labels = table, text_column, labels
        self.bad = BadCells(table)
        self.texts = read_texts(table, text_column, self.bad)
        self.unlabelled = np.zeros(len(table), bool)
        self._words: Counter[str] = Counter()

    def label(self, word: str, row: int, column: int) -> int:
        """The label that `word` spells. If there is none, the cell is noted as bad."""
        self._words[word] += 1
        if (label := self.labels.get(word)) is None:
            self.bad.add(row, column, f"{quote(word)} is not a known label")
            return UNKNOWN
        return label

    def from_columns(self, columns: Sequence[int], aspects: Sequence[str]) -> Examples:
        """Check and return the examples, given a column of labels for each aspect."""
        labels = np.empty((len(self.table), len(columns)), np.int8)
        for i, column in enumerate(columns):
            words = self.table.strings(column)
            labels[:, i] = [self.label(word, row, column) for row, word in enumerate(words)]
        places = [self.table.place(row) for row in range(len(self.table))]
        examples = Examples(self.texts, tuple(aspects), labels, UNKNOWN, places)
        hint = f"The aspects were taken to be {listing(aspects, 12)}; if not, give --aspects.\n"
        self._check(examples.select(~self.unlabelled), hint)
        examples.labels[self.unlabelled] = UNKNOWN
        return examples

    def from_opinions(self, opinions: list[list[Opinion]], by_text: bool = False) -> Examples:
        """Check and return the examples, given each row's opinions. `by_text` groups the rows."""
        groups: dict[object, list[int]] = {}
        for row, text in enumerate(self.texts):
            groups.setdefault(match_key(text) if by_text else row, []).append(row)
        opinions, unlabelled = same_spellings(opinions, self.table.name), self.unlabelled.tolist()
        merged = [
            [
                (name, UNKNOWN if unlabelled[row] else label)
                for row in rows
                for name, label in opinions[row]
            ]
            for rows in groups.values()
        ]
        examples = Examples.from_opinions([self.texts[rows[0]] for rows in groups.values()], merged)
        self._check(examples)
        examples.labels[[all(unlabelled[r] for r in rows) for rows in groups.values()]] = UNKNOWN
        return replace(examples, places=[self.table.place(*rows) for rows in groups.values()])

    def check_dashes(self) -> None:
        """Among labels that are words, a dash is as likely to mean "nothing here" as negative."""
        keys = {label_key(word) for word in self._words}
        if "-" not in keys or "+" in keys or "-" in self.labels.own:
            return
        if any(map(is_polarity_word, keys)):
            doubt = f"{self.table.name} has '-' among labels that are words, and no '+'."
            if NIL not in map(self.labels.get, keys):
                raise DataError(f"{doubt} Say what it means: --labels=-=nil or --labels=-=negative")
            logger.warning(
                "%s It was read as negative. If it means not mentioned, add --labels=-=nil", doubt
            )

    def _check(self, examples: Examples, hint: str = "") -> None:
        keys: Counter[str] = Counter()
        for word, count in self._words.items():
            keys[label_key(word)] += count
        stand_in = _stand_in_for_nil(examples, keys)
        unknown = Counter({key: n for key, n in keys.items() if self.labels.get(key) is None})
        advice = hint + self.labels.advice(unknown, stand_in) if unknown else ""
        has_polarities = any(self.labels.get(key) in POLARITIES for key in keys)
        if has_polarities or not unknown or not all(map(is_code, unknown)):
            self.bad.raise_if_any(advice)
        check_aspect_names(examples.aspects, self.table.name)
        if unknown:
            raise DataError(f"The labels in {self.table.name} are numbers. {advice}")
        if stand_in is not None:
            self._warn_of_stand_in(stand_in, keys[stand_in] / keys.total())

    def _warn_of_stand_in(self, key: str, share: float) -> None:
        label = self.labels.get(key)
        is_settled = "" in self.labels.own or (key in self.labels.own and not is_code(key))
        is_plain = label in (NIL, POSITIVE) or (label == NEGATIVE and not is_code(key))
        if label is not None and not is_settled and not is_plain:
            logger.warning(
                "In %s, %s of the labels are %s and hardly any cell is empty. If %s stands for "
                "not mentioned, use %s",
                self.table.name,
                f"{share:.0%}",
                LABEL_NAMES[label],
                key,
                self.labels.flag({key: "nil"}),
            )


def _stand_in_for_nil(examples: Examples, keys: Counter[str]) -> str | None:
    """The label that prevails where every text seems to mention every aspect, as none do."""
    labels = examples.labels
    if len(examples) < 3 or len(examples.aspects) < 2 or (labels == NIL).mean() > 0.02:
        return None
    filled = [(count, key) for key, count in keys.items() if key]
    count, key = max(filled, default=(0, ""))
    return key if count >= 0.4 * labels.size else None
