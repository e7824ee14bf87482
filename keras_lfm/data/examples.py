"""Labelled texts: what every reader returns and what training takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_lfm.classes import CLASSES, NIL, UNKNOWN
from keras_lfm.errors import DataError
from keras_lfm.files.table import match_key as match_key

Labels = NDArray[np.int8]
Opinion = tuple[str, int]
"""An aspect's name and its label."""

MAX_ASPECTS = 1_000

LABELLED_BY_COLUMN = "labelled_by_model"
"""The column that names the model which wrote a row's labels. It is empty where people did."""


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
    def from_opinions(cls, texts: Sequence[str], opinions: Sequence[Iterable[Opinion]]) -> Self:
        """Build from each text's opinions. An aspect given two labels in one text is unknown."""
        spellings: dict[str, str] = {}
        keys: dict[str, str] = {}
        cells: dict[tuple[int, str], int] = {}
        for row, pairs in enumerate(opinions):
            for aspect, label in pairs:
                if aspect not in keys:
                    keys[aspect] = match_key(aspect)
                    spellings.setdefault(keys[aspect], aspect.strip())
                cell = row, keys[aspect]
                if cells.setdefault(cell, label) != label:
                    cells[cell] = UNKNOWN
        columns = {key: column for column, key in enumerate(sorted(spellings))}
        labels = np.full((len(opinions), len(columns)), NIL, np.int8)
        for (row, key), label in cells.items():
            labels[row, columns[key]] = label
        return cls(list(texts), tuple(spellings[key] for key in columns), labels)

    @classmethod
    def concatenate(cls, parts: Sequence["Examples"]) -> Self:
        """Join several sets, over all of their aspects."""
        aspects = all_aspects(part.aspects for part in parts)
        return cls(
            [text for part in parts for text in part.texts],
            aspects,
            np.concatenate([part.with_aspects(aspects).labels for part in parts]),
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

    def merge_repeats(self) -> tuple[Self, int]:
        """Keep each text once. Where repeats have known labels that differ, the cell is unknown.

        Returns:
            The merged examples, and the number of cells that became unknown.
        """
        groups: dict[str, int] = {}
        group_of = np.array(
            [groups.setdefault(match_key(text), len(groups)) for text in self.texts], np.intp
        )
        first_rows = np.unique(group_of, return_index=True)[1]
        highest = np.full((len(groups), len(self.aspects)), UNKNOWN, np.int8)
        np.maximum.at(highest, group_of, self.labels)
        differs = (self.labels != UNKNOWN) & (self.labels != highest[group_of])
        disputed = np.zeros_like(highest, bool)
        np.logical_or.at(disputed, group_of, differs)
        highest[disputed] = UNKNOWN
        return replace(self.select(first_rows), labels=highest), int(disputed.sum())


def all_aspects(groups: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Every aspect of the groups once, in order of appearance and as first spelled."""
    spellings: dict[str, str] = {}
    for aspects in groups:
        for aspect in aspects:
            spellings.setdefault(match_key(aspect), aspect)
    return tuple(spellings.values())
