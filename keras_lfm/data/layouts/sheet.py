"""What every layout works with: a table, the user's options, and the faults found so far."""

import math
import re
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
_SHORTEST_GAP = 20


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

    def check(self, hint: str = "") -> None:
        """Raise if any cell is bad. `hint` goes before the advice on unknown labels."""
        unknown = [word for word, label in self._known.items() if label is None]
        advice = hint + self.labels.advice(unknown) if unknown else ""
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
        chance given how many such rows the table has, or is most of the table.
        """
        blank = self._blank_rows(columns)
        total, run = len(blank), _last_run(blank)
        is_unlikely = 2 * run > total or _chance_of_run(blank, run) <= _BY_CHANCE
        if run < _SHORTEST_UNLABELLED_RUN or not is_unlikely or "" in self.labels.own:
            return total
        logger.warning(
            "%s looks labelled only down to %s. The %s below count as unknown, not as mentioning "
            "nothing. If they do mention nothing, add --labels==nil",
            self.table.name,
            self.table.place(total - run - 1),
            counted(run, self.table.row_word),
        )
        return total - run

    def warn_of_gaps(self, columns: Sequence[int], labelled: int) -> None:
        """Point out a stretch of rows, or the end of a column, that seems to have been skipped.

        Sorting leaves the same traces, so the labels stay as they are.
        """
        if "" in self.labels.own:
            return
        cure = "They count as not mentioned. If they are not labelled yet, fill them with ?"
        blank = self._blank_rows(columns)[:labelled]
        gap = max(re.finditer(b"\1+", blank), key=lambda match: len(match[0]), default=None)
        if gap and _is_gap(blank, len(gap[0])):
            first, last = self.table.place(gap.start()), self.table.place(gap.end() - 1)
            logger.warning("%s has no labels from %s to %s. %s", self.table.name, first, last, cure)
            return
        blanks = {column: self._blank_rows([column])[:labelled] for column in columns}
        if stopped := [i for i, blank in blanks.items() if _is_gap(blank, _last_run(blank))]:
            titles = listing(self.table.titles(stopped))
            logger.warning(
                "In %s, the labels for %s stop early, above many empty cells. %s",
                self.table.name,
                titles,
                cure,
            )

    def _blank_rows(self, columns: Sequence[int]) -> bytes:
        """A byte a row: 1 if all of `columns` are blank in it."""
        blank = b"\1" * len(self.table)
        for column in columns:
            cells = zip(blank, self.table.strings(column), strict=True)
            blank = bytes(was and cell.strip() in ("", "[]", "{}") for was, cell in cells)
        return blank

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


def _last_run(blank: bytes) -> int:
    return len(blank) - len(blank.rstrip(b"\1"))


def _chance_of_run(blank: bytes, run: int) -> float:
    """The chance that `run` given rows are all blank, if the rows are in random order."""
    total, blanks = len(blank), blank.count(1)
    return math.prod((blanks - i) / (total - i) for i in range(run))


def _is_gap(blank: bytes, run: int) -> bool:
    # It could have been anywhere, and reviews of one place come in runs, so ask for more.
    is_long = run >= max(_SHORTEST_GAP, len(blank) / 5)
    return is_long and len(blank) * _chance_of_run(blank, run) < _BY_CHANCE
