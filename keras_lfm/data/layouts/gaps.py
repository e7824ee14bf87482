"""Tell empty cells that mean "not mentioned" from those that were never labelled, or else ask.

A sorted file can leave the same traces as unfinished work, so often only the user can tell.
"""

import itertools
import math
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import NIL, UNKNOWN
from keras_lfm.common.messages import counted, listing, logger, quote
from keras_lfm.data import label_sheet
from keras_lfm.data.examples import Examples, Labels
from keras_lfm.data.labels import UNKNOWN_CELL, LabelMap
from keras_lfm.data.layouts import label_studio
from keras_lfm.data.layouts.kinds import Layout
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files.table import Table, match_key

Mask = NDArray[np.bool_]

ROWS = "rows"
"""What `--partly-labelled` calls the rows that have no label at all."""

_BY_CHANCE = 0.01
_FAILURE = re.compile(r"(fail(ed|ure)?|error|time ?d?[ _]?out|skip(ped)?|pending|to ?do)\b", re.I)


def label_cells(table: Table, layout: Layout) -> list[tuple[str, ...]]:
    """Each row's cells of labels. Those that a cut row lacks are unknown."""
    columns = [table.strings(column) for column in layout.columns]
    last = max((i for i, name in enumerate(table.header) if name.strip()), default=0)
    # Some programs, and people, leave out the empty cells at the end of every row.
    ends_in_label = any(n > layout.columns[0] for r, n in table.cut.items() if r < len(table) - 1)
    is_usual = ends_in_label or len(table.cut) > max(1, len(table) / 20)
    is_trimmed = is_usual and "" not in table.columns[last]
    cut = [row for row, n in table.cut.items() if n <= max(layout.columns) and not is_trimmed]
    for row in cut:
        for column, cells in zip(layout.columns, columns, strict=True):
            cells[row] = cells[row] if column < table.cut[row] else UNKNOWN_CELL
    if cut:
        logger.info("The labels cut off in %s of %s are unknown.", table.place(*cut), table.name)
    distinct: dict[tuple[str, ...], tuple[str, ...]] = {}  # Equal rows share their memory.
    return [distinct.setdefault(row, row) for row in zip(*columns, strict=True)]


@dataclass(frozen=True)
class EmptyCells:
    """Which of a table's cells of labels are empty, and what the user has said about them.

    Attributes:
        blank: A row for each text, and a column for each of the layout's that holds polarities.
        partly: The names in `--partly-labelled`.
    """

    table: Table
    blank: Mask
    layout: Layout
    labels: LabelMap
    partly: Sequence[str]

    @property
    def are_explained(self) -> bool:
        return "" in self.labels.own or self.labels.get("") != NIL

    @property
    def blank_rows(self) -> Mask:
        return np.asarray(self.blank.all(axis=1))

    def settle(self, examples: Examples, other_columns: Sequence[int]) -> Examples:
        """Make unknown what nobody labelled, and leave out the aspects whose columns are blank."""
        table, found = self.table, examples.labels
        marked = label_sheet.unchecked_rows(table) or label_studio.unannotated_rows(table)
        skipped = np.array(marked) if marked else self._unfinished_rows()
        found[skipped] = UNKNOWN
        if skipped.all():
            return examples
        rows = np.flatnonzero(~skipped)
        labelled = table.select(rows.tolist()) if skipped.any() else table
        rest = replace(self, table=labelled, blank=self.blank[rows])

        is_used = np.ones(len(examples.aspects), bool)
        if self.layout.aspects and not self.are_explained:
            is_used[:] = ~rest.blank.all(axis=0)
            if unused := listing(itertools.compress(examples.aspects, ~is_used)):
                logger.info("Left out the blank columns of %s: %s.", table.name, unused)
            spelled = (~self.blank & (found == NIL)).sum()
            if 0 < 2 * rest.blank[:, is_used].sum() < spelled and not label_sheet.is_sheet(table):
                logger.info("%s spells nil out, so its empty cells are unknown.", table.name)
                found[self.blank] = UNKNOWN
                rest = replace(rest, blank=np.zeros_like(rest.blank))
        if not marked and not self.are_explained:
            rest._check_rows(other_columns, is_used.sum())
        for aspect, unknown in rest._column_gaps(found[rows]):
            found[rows[unknown], aspect] = UNKNOWN
        return examples.with_aspects([*itertools.compress(examples.aspects, is_used)])

    def _unfinished_rows(self) -> Mask:
        """The rows that the user calls unlabelled, or those below where the labelling stopped.

        Rows without labels are normal. A run of them at the end is not, if it is too long to be
        chance given how many such rows the table has, or is most of the table.
        """
        table, blank = self.table, self.blank_rows
        if ROWS in self.partly:
            return blank
        tail = np.logical_and.accumulate(blank[::-1])[::-1]
        run = int(tail.sum())
        is_normal = run < 5 or (2 * run <= len(blank) and _chance(blank, run) > _BY_CHANCE)
        if is_normal or (self.are_explained and not label_sheet.is_sheet(table)):
            return np.zeros_like(blank)
        logger.info(
            "%s is labelled only down to %s. The %s below are unknown. If they mention nothing, "
            "write nil in the last one.",
            *(table.name, table.place(max(len(blank) - run - 1, 0)), counted(run, table.row_word)),
        )
        return tail

    def _check_rows(self, other_columns: Sequence[int], aspects: int) -> None:
        """Ask about rows without labels that come in a run, are most rows, or share a value."""
        table, blank = self.table, self.blank_rows
        if (rows := _long_runs(blank, max(20, len(blank) / 5))).size:
            self._ask(f"from {table.place(rows[0])} to {table.place(rows[-1])}", [ROWS])
        if aspects > 1 and blank.sum() > max(50, len(blank) / 2):
            self._ask(f"in {blank.sum():,} of {counted(len(blank), table.row_word)}", [ROWS])
        for column in other_columns if blank.any() else ():
            totals = Counter(cells := table.strings(column))
            for value, count in Counter(itertools.compress(cells, blank)).most_common(20):
                is_unlikely = count >= 10 and _chance(blank, count) * len(totals) < _BY_CHANCE**2
                if count == totals[value] and (is_unlikely or _FAILURE.match(value)):
                    places = table.place(*(row for row, x in enumerate(cells) if x == value))
                    where = f"wherever {quote(table.title(column))} is {quote(value)}: {places}"
                    self._ask(where, [ROWS])

    def _column_gaps(self, found: Labels) -> Iterator[tuple[int, Mask]]:
        """Give each partly labelled aspect with its unknown rows. Ask if others have such gaps."""
        table, doubtful = self.table, {}
        # Of several files, only some may have a column of that name.
        titles = set(map(match_key, table.header)) - {ROWS}
        named = {table.find(n) for n in self.partly if match_key(n) in titles or n.isdecimal()}
        columns = self.layout.columns if self.layout.aspects else ()
        if wrong := listing(table.titles(sorted(named - {*columns}))):
            raise SettingsError(f"--partly-labelled takes aspects' columns. Received: {wrong}")
        rows = np.flatnonzero(~self.blank_rows)  # Blank rows say nothing of one column.
        for aspect, (column, blank) in enumerate(zip(columns, self.blank.T, strict=False)):
            # An aspect comes up in bursts, so a gap between two labels must be the longer.
            gaps = rows[_long_runs(blank[rows], max(10, len(rows) / 10), len(rows) / 3)]
            if column in named:
                outer = np.logical_and.accumulate
                unknown = outer(blank) | outer(blank[::-1])[::-1]
                unknown[gaps] = True
                yield aspect, unknown
            elif gaps.size and not (self.are_explained or _comes_of_sorting(found, aspect, gaps)):
                doubtful[table.title(column)] = gaps
        for title, gaps in doubtful.items():
            stretch = f"a long run between {table.place(gaps[0])} and {table.place(gaps[-1])}"
            self._ask(f"for {quote(title)} in {stretch}", [*doubtful])

    def _ask(self, where: str, names: Sequence[str]) -> NoReturn:
        raise DataError(
            f"{self.table.name} has no labels {where}. If those were never labelled, add "
            f"--partly-labelled={shlex.quote(','.join([*self.partly, *names]))}, which makes them "
            "unknown. If an empty cell always means not mentioned, add "
            + self.labels.flag({"": "nil"})
        )


def _comes_of_sorting(found: Labels, aspect: int, gap: NDArray[np.intp]) -> bool:
    """Whether the rows are in order of this aspect's labels, or of another's that fill the gap."""
    if np.count_nonzero(np.diff(found[:, aspect])) < len(set(found[:, aspect])) > 2:
        return True
    # Where an aspect was passed over, the texts that mention nothing else have no label at all.
    if len(gap) <= gap[-1] - gap[0]:
        return False
    for polarities in (column[column > NIL] for column in found.T):
        # In random order, the polarity would change about twice for each of the rarer ones.
        rarer = len(polarities) - np.bincount(polarities).max(initial=0)
        if 3 * np.count_nonzero(np.diff(polarities)) < rarer:
            return True
    return False


def _long_runs(blank: Mask, shortest: float, shortest_inside: float = 0) -> NDArray[np.intp]:
    """The rows in runs of blanks that are too long to be chance."""
    found = np.zeros_like(blank)
    for run in re.finditer(b"\1{%d,}" % math.ceil(shortest), blank.tobytes()):
        (start, end), length = run.span(), len(run[0])
        if start == 0 or end == len(blank) or length >= shortest_inside:
            found[start:end] = len(blank) * _chance(blank, length) < _BY_CHANCE
    return np.flatnonzero(found)


def _chance(blank: Mask, run: int) -> float:
    """The chance that `run` given rows are all blank, if the rows are in random order."""
    total, blanks = len(blank), int(blank.sum())
    return math.prod((blanks - i) / (total - i) for i in range(run))
