"""Labelled texts: what every reader returns and what training takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_lfm.common.classes import CLASSES, NIL, UNKNOWN
from keras_lfm.errors import DataError
from keras_lfm.files.table import match_key

Labels = NDArray[np.int8]
Opinion = tuple[str, int]
"""An aspect's name and its label."""

MAX_ASPECTS = 1_000

LABELLED_BY_COLUMN = "labelled_by_model"
"""The column that names the language model which wrote a row's labels."""


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """Texts, each with one label per aspect.

    Attributes:
        texts: The texts, one per record, repeats included.
        aspects: The aspects' names.
        labels: Integers of shape (texts, aspects): 0 nil, 1 positive, 2 negative, 3 neutral,
            -1 unknown.
        unlisted: The label of any aspect that is not in `aspects`. It is nil where the source
            lists all of a text's opinions, and unknown where the source has a column per aspect
            and so is silent about other aspects.
        places: Where the user finds each text in its source, such as "row 12", if that is known.
        labelled_by: The names of the models that wrote some of the labels.
    """

    texts: list[str]
    aspects: tuple[str, ...]
    labels: Labels
    unlisted: int = NIL
    places: Sequence[str] | None = None
    labelled_by: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        labels = np.asarray(self.labels)
        if labels.shape != (len(self.texts), len(self.aspects)):
            raise DataError(
                "labels must have a row per text and a column per aspect, "
                f"{(len(self.texts), len(self.aspects))}. Received shape: {labels.shape}"
            )
        if not np.isin(labels, range(UNKNOWN, len(CLASSES))).all():
            raise DataError(
                "labels must be 0 (nil), 1 (positive), 2 (negative), 3 (neutral) or -1 (unknown). "
                f"Received: {np.unique(labels)[:10].tolist()}"
            )
        if self.places is not None and len(self.places) != len(self.texts):
            raise DataError(
                f"places must be None or one per text, {len(self.texts)}. "
                f"Received: {len(self.places)}"
            )
        keys = {match_key(aspect) for aspect in self.aspects}
        if len(keys) != len(self.aspects) or "" in keys:
            raise DataError(
                "Aspect names must not be blank, and must differ by more than case or spacing. "
                f"Received: {list(self.aspects)}"
            )
        object.__setattr__(self, "texts", list(self.texts))
        object.__setattr__(self, "aspects", tuple(self.aspects))
        object.__setattr__(self, "labels", labels.astype(np.int8, copy=False))

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"Examples({len(self)} texts, aspects={self.aspects})"

    @classmethod
    def from_opinions(cls, texts: Sequence[str], opinions: Sequence[Sequence[Opinion]]) -> Self:
        """Build from each text's opinions. An aspect given two labels in one text is unknown."""
        typed = dict.fromkeys(aspect for pairs in opinions for aspect, _ in pairs)
        aspects = sorted(all_aspects([[name.strip() for name in typed]]), key=match_key)
        keys = {match_key(aspect): column for column, aspect in enumerate(aspects)}
        columns = {name: keys[match_key(name)] for name in typed}
        labels = np.full((len(opinions), len(aspects)), NIL, np.int8)
        for row, pairs in zip(labels, opinions, strict=True):
            own: dict[int, int] = {}
            for aspect, label in pairs:
                column = columns[aspect]
                row[column] = own[column] = label if own.get(column, label) == label else UNKNOWN
        return cls(list(texts), tuple(aspects), labels)

    @classmethod
    def concatenate(cls, parts: Sequence["Examples"]) -> Self:
        """Join several sets. An aspect that a set never names is unknown in its texts."""
        aspects = all_aspects(part.aspects for part in parts)
        widened = [replace(part, unlisted=UNKNOWN).with_aspects(aspects) for part in parts]
        return cls(
            [text for part in parts for text in part.texts],
            aspects,
            np.concatenate([part.labels for part in widened]),
            NIL if all(part.unlisted == NIL for part in parts) else UNKNOWN,
            labelled_by=tuple(dict.fromkeys(name for part in parts for name in part.labelled_by)),
        )

    def select(self, rows: ArrayLike) -> Self:
        """The records at the given indices, or where a boolean mask is true."""
        indices = np.arange(len(self))[np.asarray(rows)]
        texts = [self.texts[i] for i in indices]
        places = self.places and [self.places[i] for i in indices]
        return replace(self, texts=texts, labels=self.labels[indices], places=places)

    def with_aspects(self, aspects: Sequence[str]) -> Self:
        """The same texts, labelled for `aspects` in that order."""
        columns = {match_key(name): i for i, name in enumerate(self.aspects)}
        labels = np.full((len(self), len(aspects)), self.unlisted, np.int8)
        for target, aspect in enumerate(aspects):
            if (source := columns.get(match_key(aspect))) is not None:
                labels[:, target] = self.labels[:, source]
        return replace(self, aspects=tuple(aspects), labels=labels)

    def rename(self, names: Mapping[str, str | None]) -> Self:
        """The same texts with aspects renamed, or dropped where the new name is None or empty.

        Aspects that get one name are merged, and are unknown for a text where they disagree.
        """
        wanted = {match_key(old): new or "" for old, new in names.items()}
        renamed = [wanted.get(match_key(aspect), aspect) for aspect in self.aspects]
        kept = [name for name in renamed if name]
        labels = merge_labels(self.labels.T[[*map(bool, renamed)]], same_texts(kept)[0], NIL).T
        # The texts may well mention an aspect that was dropped.
        unlisted = self.unlisted if all(renamed) else UNKNOWN
        return replace(self, aspects=all_aspects([kept]), labels=labels, unlisted=unlisted)

    def merge_repeats(self) -> tuple[Self, int]:
        """Keep each text once. Where repeats have known labels that differ, the cell is unknown.

        Returns:
            The merged examples, and the number of cells that became unknown.
        """
        group_of, groups = same_texts(self.texts)
        labels = merge_labels(self.labels, group_of, UNKNOWN)
        is_known = merge_labels(self.labels != UNKNOWN, group_of, False) == 1
        firsts = self.select(np.array([rows[0] for rows in groups], np.intp))
        return replace(firsts, labels=labels), int((is_known & (labels == UNKNOWN)).sum())


def same_texts(texts: Sequence[str]) -> tuple[NDArray[np.intp], list[list[int]]]:
    """Group texts that differ only in case or spacing: each one's group, and each group's texts."""
    groups: dict[str, list[int]] = {}
    for row, text in enumerate(texts):
        groups.setdefault(match_key(text), []).append(row)
    group_of = np.empty(len(texts), np.intp)
    for number, rows in enumerate(groups.values()):
        for row in rows:
            group_of[row] = number
    return group_of, list(groups.values())


def merge_labels(labels: NDArray[Any], group_of: NDArray[np.intp], weak: int) -> Labels:
    """Make one row of each group. `weak` yields to any label; others that differ are unknown."""
    shape = group_of.max(initial=-1) + 1, labels.shape[1]
    lowest, highest = np.full(shape, 9, np.int8), np.full(shape, -9, np.int8)
    np.minimum.at(lowest, group_of, np.where(labels == weak, 9, labels).astype(np.int8))
    np.maximum.at(highest, group_of, np.where(labels == weak, -9, labels).astype(np.int8))
    return np.select([lowest > highest, lowest < highest], [weak, UNKNOWN], lowest).astype(np.int8)


def all_aspects(groups: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Every aspect of the groups once, in order of appearance and as first spelled."""
    spellings: dict[str, str] = {}
    for aspects in groups:
        for aspect in aspects:
            spellings.setdefault(match_key(aspect), aspect)
    return tuple(spellings.values())
