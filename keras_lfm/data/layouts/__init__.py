"""From a table to `Examples`: find out how its labels are laid out, and read them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keras_lfm.common.classes import NIL, UNKNOWN
from keras_lfm.common.messages import counted, listing, logger, quote
from keras_lfm.data import label_sheet, names
from keras_lfm.data.answers import SEPARATOR
from keras_lfm.data.examples import Examples, Labels, Opinion, merge_labels, same_texts
from keras_lfm.data.labels import (
    POLARITIES,
    UNKNOWN_CELL,
    LabelMap,
    check_aspect_names,
    is_code,
    label_key,
    same_spellings,
)
from keras_lfm.data.layouts import gaps, label_studio
from keras_lfm.data.layouts.cells import UnreadableCellError
from keras_lfm.data.layouts.columns import kind_of
from keras_lfm.data.layouts.finding import find_layout
from keras_lfm.data.layouts.kinds import Layout
from keras_lfm.data.options import ReadOptions, split_names
from keras_lfm.data.texts import BadCells, read_texts, record_rows
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table

Row = tuple[str, ...]
"""A row's cells of labels."""

_EMPTY = ("", "[]", "{}")
_DOCCANO_JOINT = re.compile("(positive|negative|neutral)#", re.IGNORECASE)


def read_table(table: Table, options: ReadOptions) -> tuple[Examples, dict[str, Any]]:
    """Read a table's examples, and give the facts about how they were found."""
    table = label_studio.flatten(_records(table, options), options)
    options = label_sheet.own_options(table, options)
    marks = label_sheet.find_marks(table)
    layout, text_columns = find_layout(table, options, marks.values())
    labels = LabelMap(options.labels, layout.meanings)
    if table.doubt and any(kind_of(table.header[i], "", labels) != "other" for i in layout.columns):
        raise DataError(table.doubt)
    table, texts = _with_texts(table, text_columns, layout)
    cells = gaps.label_cells(table, layout)
    aspects, found, words = _read_labels(table, cells, layout, labels)

    # Beside an aspect's name, only its polarity shows whether a row was labelled.
    polarities = (cell for row in cells for cell in row[layout.groups_rows :])
    blank = np.fromiter((x.strip() in _EMPTY for x in polarities), bool).reshape(len(cells), -1)
    places = [table.place(row) for row in range(len(table))]
    if layout.groups_rows:
        group_of, groups = same_texts(texts)
        found, blank = merge_labels(found, group_of, NIL), merge_labels(blank, group_of, True) == 1
        texts, places = [texts[g[0]] for g in groups], [table.place(*g) for g in groups]
        table = table.select([rows[0] for rows in groups])
    if marks:  # A model that we asked says neutral only if it means it.
        del words["neutral"]
    labels.check_meanings(words, found, table.name)
    examples = Examples(texts, aspects, found, UNKNOWN if layout.aspects else NIL, places)

    used = {*text_columns, *layout.columns, *marks.values()}
    ignored = [i for i, name in enumerate(table.header) if i not in used and name.strip()]
    empty = gaps.EmptyCells(table, blank, layout, labels, split_names(options.partly_labelled))
    examples = empty.settle(examples, ignored)
    return replace(examples, labelled_by=label_sheet.models_named(table)), table.detected | {
        "layout": layout.description,
        "text_column": ", ".join(table.titles(text_columns)),
        "label_columns": table.titles(layout.columns),
        "ignored_columns": table.titles(ignored),
    }


def _records(table: Table, options: ReadOptions) -> Table:
    """The rows that hold data. A first row with labels in it is one of them, and no header."""
    labels = LabelMap(options.labels)
    kinds = {kind_of(cell.strip(), "", labels) for cell in table.header}
    is_named = options.header_rows is not None or any(map(names.is_text_name, table.header))
    if not is_named and kinds & {"label", "opinions", "quadruple"} and table.row_word == "row":
        columns = [[top, *cells] for top, cells in zip(table.header, table.columns, strict=True)]
        numbers = [table.detected.get("header_row") or 1, *table.row_numbers]
        facts = table.detected | {"header_row": None}
        notices = table.notices if numbers[0] > 1 else []  # Only skipped titles are still news.
        header = [""] * len(columns)
        table = Table(table.name, header, columns, numbers, detected=facts, notices=notices)
    for notice in table.notices:
        logger.info("%s", notice)
    if not (rows := record_rows(table)):
        raise DataError(f"{table.name} has no rows of data. Add texts and labels below its header.")
    return table.select(rows) if len(rows) < len(table) else table


def _with_texts(table: Table, columns: Sequence[int], layout: Layout) -> tuple[Table, list[str]]:
    """The rows that have a text, and those texts. Several columns make one text."""
    bad = BadCells(table)
    parts = zip(*(read_texts(table, column, bad) for column in columns), strict=True)
    texts = [SEPARATOR.join(filter(None, each)) for each in parts]
    bad.raise_if_any()
    if not any(texts):
        raise DataError(
            f"Column {table.title(columns[0])!r} of {table.name} is empty. "
            "Name the column that holds the texts with --text-column."
        )
    if not (skipped := [row for row, text in enumerate(texts) if not text]):
        return table, texts
    for row in skipped if layout.groups_rows else ():
        if table.columns[layout.columns[-1]][row] not in (None, ""):  # Perhaps of the text above.
            bad.add(row, columns[0], "no text; repeat it on each of its rows")
    bad.raise_if_any()
    how_many = counted(len(skipped), table.row_word)
    logger.info("Skipped %s of %s without a text: %s.", how_many, table.name, table.place(*skipped))
    return table.select([row for row, text in enumerate(texts) if text]), [*filter(None, texts)]


def _read_labels(
    table: Table, cells: Sequence[Row], layout: Layout, labels: LabelMap
) -> tuple[tuple[str, ...], Labels, Counter[str]]:
    """Give the aspects, each row's labels and their words, or raise for every bad cell."""
    distinct = Counter(cells)  # Rows repeat their labels, so each combination is read once.
    words: Counter[str] = Counter()
    problems: dict[Row, list[tuple[int, str]]] = {}
    opinions: list[list[Opinion]] = []
    is_unknown, is_wide = np.zeros(len(distinct), bool), bool(layout.aspects)
    for i, (row, count) in enumerate(distinct.items()):
        opinions.append([])
        try:
            for position, (aspect, word) in enumerate(layout.read(row, labels)):
                words[label_key(word)] += count
                if (label := labels.get(word)) is None:
                    problem = f"{quote(word)} is not a known label"
                    problems.setdefault(row, []).append((position if is_wide else -1, problem))
                if aspect == UNKNOWN_CELL:
                    is_unknown[i] = True
                elif label != NIL or not is_wide:
                    opinions[-1].append((aspect, UNKNOWN if label is None else label))
        except UnreadableCellError as error:
            problems[row] = [(error.position, str(error))]
    read = Examples.from_opinions([""] * len(opinions), same_spellings(opinions, table.name))
    read = read.with_aspects(layout.aspects or read.aspects)
    read.labels[is_unknown] = UNKNOWN
    index = {row: i for i, row in enumerate(distinct)}
    found = read.labels[[index[row] for row in cells]]

    bad = BadCells(table)
    for number, row in enumerate(cells) if problems else ():
        for position, problem in problems.get(row, ()):
            bad.add(number, layout.columns[position], problem)
    advice, known = labels.advice(words, found, layout.hint), set(map(labels.get, words))
    if known.isdisjoint(POLARITIES) and any(is_code(w) and labels.get(w) is None for w in words):
        raise DataError(f"The labels in {table.name} are numbers. {advice}")
    bad.raise_if_any(advice)
    check_aspect_names(read.aspects, table.name)
    glued = [name for name in read.aspects if name.partition("#")[2] in read.aspects]
    if glued and any(_DOCCANO_JOINT.search(row[0]) for row in distinct):
        raise DataError(
            f"In {table.name}, '#' joins labels, and {listing(glued)} may be two of them. Give "
            "each label a polarity, or export the project as JSONL."
        )
    return read.aspects, found, words
