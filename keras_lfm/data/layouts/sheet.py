"""What every layout works with: a table, the user's options, and the faults found so far."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from keras_lfm.classes import NIL, UNKNOWN
from keras_lfm.data.bad_cells import BadCells
from keras_lfm.data.examples import Examples, Opinion
from keras_lfm.data.labels import POLARITIES, LabelMap, is_code, is_polarity_word, label_key
from keras_lfm.data.limits import MAX_ASPECTS
from keras_lfm.data.table import Table
from keras_lfm.data.wording import counted, listing, quote
from keras_lfm.errors import DataError
from keras_lfm.messages import logger

_SHORTEST_UNLABELLED_RUN = 5
_BY_CHANCE = 0.01


class Layout(Protocol):
    """One way of laying labels out, bound to the columns of a table that hold them."""

    @property
    def description(self) -> str: ...

    @property
    def columns(self) -> Sequence[int]: ...

    def read(self, sheet: "Sheet") -> Examples: ...


@dataclass
class Sheet:
    """A table being read. Faults are gathered, and `check` raises them together."""

    table: Table
    texts: list[str]
    text_column: int
    labels: LabelMap
    bad: BadCells

    def __post_init__(self) -> None:
        self._words: Counter[str] = Counter()
        self._known: dict[str, int | None] = {}

    def label(self, word: str, row: int, column: int) -> int:
        """The label that `word` spells. If none, the cell is noted as bad."""
        if word not in self._known:
            self._known[word] = self.labels.get(word)
        self._words[word] += 1
        if (label := self._known[word]) is None:
            self.bad.add(row, column, f"{quote(word)} is not a known label")
            return UNKNOWN
        return label

    def check(self) -> None:
        unknown = [word for word, label in self._known.items() if label is None]
        advice = self.labels.advice(unknown)
        if unknown and all(map(is_code, unknown)) and not self._has_polarities():
            raise DataError(f"The labels in {self.table.name} are numbers. {advice}")
        self.bad.raise_if_any(advice)

    def _has_polarities(self) -> bool:
        return any(label in POLARITIES for label in self._known.values())

    def check_dashes(self) -> None:
        """Among labels that are words, a dash is as likely to mean "nothing here" as negative."""
        keys = {label_key(word) for word in self._words}
        if "-" not in keys or "+" in keys or "-" in self.labels.own:
            return
        if not any(map(is_polarity_word, keys)):
            return
        doubt = f"{self.table.name} has '-' among labels that are words, and no '+'."
        if NIL not in self._known.values():
            raise DataError(f"{doubt} Say what it means: --labels=-=nil or --labels=-=negative")
        logger.warning(
            "%s It was read as negative. If it means not mentioned, add --labels=-=nil", doubt
        )

    def labelled_rows(self, columns: Sequence[int]) -> int:
        """How many rows were labelled before the work stopped, with a warning if not all.

        Rows without labels are normal. A run of them at the end is not, if it is too long to be
        chance given how many such rows the table has.
        """
        blank = [True] * len(self.table)
        for column in columns:
            cells = self.table.strings(column)
            blank = [was and not cell.strip() for was, cell in zip(blank, cells, strict=True)]
        run = blank[::-1].index(False) if False in blank else len(blank)
        total, blanks = len(blank), sum(blank)
        chance = math.prod((blanks - i) / (total - i) for i in range(run))
        if run < _SHORTEST_UNLABELLED_RUN or chance > _BY_CHANCE or "" in self.labels.own:
            return total
        logger.warning(
            "%s looks labelled only down to %s. The %s below count as unknown, not as mentioning "
            "nothing. If they do mention nothing, add --labels==nil",
            self.table.name,
            self.table.place(total - run - 1),
            counted(run, self.table.row_word),
        )
        return total - run

    def from_opinions(self, texts: list[str], opinions: Sequence[Sequence[Opinion]]) -> Examples:
        """`Examples.from_opinions`, once it is clear that the aspects are categories."""
        # Typed again in each cell, a name varies as a label does: "Wait time", "wait_time."
        aspects: dict[str, str] = {}
        spellings = {
            name: aspects.setdefault(label_key(name), name)
            for name in dict.fromkeys(aspect for pairs in opinions for aspect, _ in pairs)
        }
        if len(aspects) > MAX_ASPECTS:
            raise DataError(
                f"{self.table.name} names {len(aspects):,} aspects ({listing(aspects, 5)}), and "
                f"the limit is {MAX_ASPECTS:,}. Aspects are a fixed set of categories, such as "
                "food and service, not the words of each text. Check which column holds them."
            )
        if len(aspects) < len(spellings):
            opinions = [[(spellings[name], label) for name, label in pairs] for pairs in opinions]
        return Examples.from_opinions(texts, opinions)
