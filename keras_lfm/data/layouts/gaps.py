"""Empty cells that may mean "never labelled" and not "not mentioned"."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import NIL
from keras_lfm.data.layouts import wide
from keras_lfm.data.layouts.sheet import Layout, Sheet
from keras_lfm.files.table import Table
from keras_lfm.messages import counted, listing, logger, quote

Mask = NDArray[np.bool_]

_BY_CHANCE = 0.01
_FAILURE = re.compile(r"(fail(ed|ure)?|error|time ?d?[ _]?out|skip(ped)?|pending|to ?do)\b", re.I)
_CURE = "They count as not mentioned. If they are not labelled yet,"


def unfinished_rows(sheet: Sheet, layout: Layout) -> Mask:
    """The rows below the one where the labelling stopped, with a warning if there are any.

    Rows without labels are normal. A run of them at the end is not, if it is too long to be
    chance given how many such rows the table has, or is most of the table.
    """
    table = sheet.table
    blank = _blank_rows(table, layout.columns[1:] if layout.groups_rows else layout.columns)
    run = _first_run(blank[::-1])
    is_unlikely = 2 * run > len(table) or _chance(blank, run) <= _BY_CHANCE
    if run < 5 or not is_unlikely or _blanks_are_explained(sheet):
        return np.zeros(len(table), bool)
    logger.warning(
        "%s looks labelled only down to %s. The %s below count as unknown, not as mentioning "
        "nothing. If they do mention nothing, add --labels==nil",
        table.name,
        table.place(len(table) - run - 1),
        counted(run, table.row_word),
    )
    return np.arange(len(table)) >= len(table) - run


def outer_blanks(table: Table, column: int) -> Mask:
    """The rows above a column's first label and below its last."""
    blank = _blank_rows(table, [column])
    return np.logical_and.accumulate(blank) | np.logical_and.accumulate(blank[::-1])[::-1]


def warn_of_gaps(sheet: Sheet, layout: Layout, partly_labelled: Collection[int]) -> None:
    """Point out rows, and stretches of a column, that seem to have been passed over.

    Sorting leaves the same traces, so the labels stay as they are.
    """
    if _blanks_are_explained(sheet):
        return
    table = sheet.table
    if sheet.unlabelled.any():
        table = table.select(np.flatnonzero(~sheet.unlabelled).tolist())
    blank = _blank_rows(table, layout.columns)
    used = {sheet.text_column, *layout.columns}
    others = [column for column in range(len(table.header)) if column not in used]
    warning = next(_shared_values(table, blank, others), None) or _longest_gap(table, blank)
    if warning:
        logger.warning("%s %s remove them or fill them with ?", warning, _CURE)
    if layout.description != wide.DESCRIPTION:
        return
    # Rows with no label at all are dealt with above.
    own = {i: _blank_rows(table, [i])[~blank] for i in layout.columns if i not in partly_labelled}
    for fault, step in (("start late, below", 1), ("stop early, above", -1)):
        if found := [i for i, mask in own.items() if _is_gap(mask, _first_run(mask[::step]), 10)]:
            logger.warning(
                "In %s, the labels for %s %s many empty cells. %s name the columns with "
                "--partly-labelled.",
                *(table.name, listing(table.titles(found)), fault, _CURE),
            )


def _shared_values(table: Table, blank: Mask, columns: Sequence[int]) -> Iterator[str]:
    """Describe each value, such as the status "failed", that only rows without labels have."""
    rows = np.flatnonzero(blank).tolist()
    for column in columns if rows else ():
        cells = table.strings(column)
        totals = Counter(cells)
        for value, count in Counter(cells[row] for row in rows).most_common(20):
            is_unlikely = count >= 10 and _chance(blank, count) * len(totals) < _BY_CHANCE**2
            if count == totals[value] and (is_unlikely or _FAILURE.match(value)):
                places = table.place(*(row for row in rows if cells[row] == value))
                yield (
                    f"In {table.name}, no {table.row_word} whose {quote(table.title(column))} is "
                    f"{quote(value)} has labels: {places}."
                )


def _longest_gap(table: Table, blank: Mask) -> str | None:
    gap = max(re.finditer(b"\1+", blank.tobytes()), key=lambda run: len(run[0]), default=None)
    if gap is None or not _is_gap(blank, len(gap[0]), 5) or len(gap[0]) < 20:
        return None
    first, last = table.place(gap.start()), table.place(gap.end() - 1)
    return f"{table.name} has no labels from {first} to {last}."


def _blanks_are_explained(sheet: Sheet) -> bool:
    return "" in sheet.labels.own or sheet.labels.get("") != NIL


def _blank_rows(table: Table, columns: Sequence[int]) -> Mask:
    blank = np.ones(len(table), bool)
    for column in columns:
        cells = (cell.strip() in ("", "[]", "{}") for cell in table.strings(column))
        blank &= np.fromiter(cells, bool, len(table))
    return blank


def _first_run(blank: Mask) -> int:
    return int(np.logical_and.accumulate(blank).sum())


def _chance(blank: Mask, run: int) -> float:
    """The chance that `run` given rows are all blank, if the rows are in random order."""
    total, blanks = len(blank), int(blank.sum())
    return math.prod((blanks - i) / (total - i) for i in range(run))


def _is_gap(blank: Mask, run: int, parts: int) -> bool:
    """Reviews of one place come in runs, so a gap must also fill one of the table's `parts`."""
    return run >= max(10, len(blank) / parts) and len(blank) * _chance(blank, run) < _BY_CHANCE
