"""Tell empty cells that mean "not mentioned" from those that were never labelled, or else ask.

A sorted file leaves the same traces as unfinished work, so only the user can settle most of them.
"""

import itertools
import math
import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import NIL, UNKNOWN
from keras_lfm.data import label_sheet
from keras_lfm.data.examples import Examples
from keras_lfm.data.labels import UNKNOWN_CELL, LabelMap
from keras_lfm.data.layouts import label_studio
from keras_lfm.data.layouts.kinds import Layout
from keras_lfm.data.options import ReadOptions, split_names
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files.table import Table, match_key
from keras_lfm.messages import counted, listing, logger, quote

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
    return list(zip(*columns, strict=True))


def blank_cells(cells: Sequence[tuple[str, ...]], layout: Layout) -> Mask:
    """Whether each cell is empty. Beside an aspect's name, only its polarity counts."""
    columns = list(zip(*cells, strict=True))[layout.groups_rows :]
    return np.array([[cell.strip() in ("", "[]", "{}") for cell in each] for each in columns]).T


def without_unlabelled(
    examples: Examples,
    table: Table,
    blank: Mask,
    layout: Layout,
    labels: LabelMap,
    options: ReadOptions,
    others: Sequence[int],
) -> Examples:
    """Make unknown what nobody labelled, and leave out the aspects whose columns are blank."""
    partly, is_sheet = split_names(options.partly_labelled), label_sheet.is_sheet(table)
    is_explained = "" in labels.own or labels.get("") != NIL
    is_blank_row = blank.all(axis=1)
    marked = label_sheet.unchecked_rows(table) or label_studio.unannotated_rows(table)
    if marked or ROWS in partly:
        skipped = np.array(marked) if marked else is_blank_row
    elif is_explained and not is_sheet:
        skipped = np.zeros_like(is_blank_row)
    else:
        skipped = _unfinished_rows(table, is_blank_row)
    rows = np.flatnonzero(~skipped)
    table, blank, found = table.select(rows.tolist()), blank[rows], examples.labels[rows]

    aspects, is_wide = examples.aspects, bool(layout.aspects)
    if is_wide and not is_explained and len(rows):
        is_used = ~blank.all(axis=0)
        aspects = tuple(itertools.compress(aspects, is_used))
        if unused := [name for name in examples.aspects if name not in aspects]:
            logger.info(
                "These columns of %s are blank, so no aspects: %s.", table.name, listing(unused)
            )
        if not is_sheet and 0 < 2 * blank[:, is_used].sum() < (~blank & (found == NIL)).sum():
            logger.info(
                "%s spells out 'not mentioned', so its empty cells are unknown.", table.name
            )
            found[blank], is_explained = UNKNOWN, True
    if not (is_explained or marked):
        _check_rows(table, blank.all(axis=1), others, len(aspects))
    if is_wide:
        named = _partly_labelled(table, layout, partly)
        found[_unlabelled_cells(table, blank, layout.columns, named, is_explained)] = UNKNOWN
    examples.labels[rows], examples.labels[skipped] = found, UNKNOWN
    return examples.with_aspects(aspects)


def _partly_labelled(table: Table, layout: Layout, wanted: Sequence[str]) -> set[int]:
    """The columns that `--partly-labelled` names. Of several files, only some may have them."""
    titles = set(map(match_key, table.header)) - {ROWS}
    found = {table.find(name) for name in wanted if match_key(name) in titles or name.isdecimal()}
    if wrong := sorted(found - {*layout.columns}):
        raise SettingsError(
            f"--partly-labelled names aspects' columns, and {listing(table.titles(wrong))} is none."
        )
    return found


def _unfinished_rows(table: Table, blank: Mask) -> Mask:
    """The rows below the one where the labelling stopped.

    Rows without labels are normal. A run of them at the end is not, if it is too long to be
    chance given how many such rows the table has, or is most of the table.
    """
    tail = np.logical_and.accumulate(blank[::-1])[::-1]
    run = int(tail.sum())
    if run < 5 or (2 * run <= len(blank) and _chance(blank, run) > _BY_CHANCE):
        return np.zeros_like(blank)
    logger.info(
        "%s is labelled only down to %s. The %s below are unknown. If they mention nothing, "
        "write nil in the last one.",
        *(table.name, table.place(max(len(blank) - run - 1, 0)), counted(run, table.row_word)),
    )
    return tail


def _check_rows(table: Table, blank: Mask, others: Sequence[int], aspects: int) -> None:
    """Ask about rows without labels that come in a run, share a value, or are most of the table."""
    if (rows := np.flatnonzero(_long_runs(blank, max(20, len(blank) / 5)))).size:
        doubt = f"has no labels from {table.place(rows[0])} to {table.place(rows[-1])}"
    elif aspects > 1 and blank.sum() > max(50, len(blank) / 2):
        doubt = f"has no labels in {blank.sum():,} of {counted(len(blank), table.row_word)}"
    else:
        doubt = next(filter(None, (_shared_value(table, blank, i) for i in others)), "")
    if doubt:
        raise _asking(f"{table.name} {doubt}", [ROWS])


def _unlabelled_cells(
    table: Table,
    blank: Mask,
    columns: Sequence[int],
    partly_labelled: Collection[int],
    is_explained: bool,
) -> Mask:
    """The cells that are unknown in the `partly_labelled` columns. Ask if others have such gaps."""
    unknown, doubtful = np.zeros_like(blank), {}
    rows = np.flatnonzero(~blank.all(axis=1))  # Rows with no label at all say nothing of a column.
    for i, column in enumerate(columns):
        gaps = rows[_long_runs(blank[rows, i], max(10, len(rows) / 10))]
        if column in partly_labelled:
            for step in (1, -1):
                unknown[::step, i] |= np.logical_and.accumulate(blank[::step, i])
            unknown[gaps, i] = True
        elif gaps.size and not (is_explained or blank[:, i].all()):
            doubtful[table.title(column)] = gaps
    for title, gaps in doubtful.items():
        stretch = f"between {table.place(gaps[0])} and {table.place(gaps[-1])}"
        more = f", and so have {listing([*doubtful][1:])}" if len(doubtful) > 1 else ""
        doubt = f"In {table.name}, {quote(title)} has a long run of empty cells {stretch}{more}"
        raise _asking(doubt, [*table.titles(sorted(partly_labelled)), *doubtful])
    return unknown


def _asking(doubt: str, partly_labelled: Sequence[str]) -> DataError:
    return DataError(
        f"{doubt}. If those were never labelled, add --partly-labelled="
        f"{shlex.quote(','.join(partly_labelled))}, which makes them unknown. If an empty cell "
        "always means not mentioned, add --labels==nil"
    )


def _shared_value(table: Table, blank: Mask, column: int) -> str | None:
    """Describe a value, such as the status "failed", that only rows without labels have."""
    cells, rows = table.strings(column), np.flatnonzero(blank).tolist()
    totals = Counter(cells if rows else ())
    for value, count in Counter(cells[row] for row in rows).most_common(20):
        is_unlikely = count >= 10 and _chance(blank, count) * len(totals) < _BY_CHANCE**2
        if count == totals[value] and (is_unlikely or _FAILURE.match(value)):
            places = table.place(*(row for row in rows if cells[row] == value))
            return (
                f"has no labels wherever {quote(table.title(column))} is {quote(value)}: {places}"
            )
    return None


def _long_runs(blank: Mask, shortest: float) -> Mask:
    """The runs of blanks that are too long for chance. One place's reviews make short ones."""
    found = np.zeros_like(blank)
    for run in re.finditer(b"\1{%d,}" % math.ceil(shortest), blank.tobytes()):
        found[run.start() : run.end()] = len(blank) * _chance(blank, len(run[0])) < _BY_CHANCE
    return found


def _chance(blank: Mask, run: int) -> float:
    """The chance that `run` given rows are all blank, if the rows are in random order."""
    total, blanks = len(blank), int(blank.sum())
    return math.prod((blanks - i) / (total - i) for i in range(run))
