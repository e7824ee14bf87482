"""The sheet in which people give or check labels: how it is written, and how it is recognised."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from keras_lfm.common.classes import CLASSES, NIL
from keras_lfm.common.messages import counted, listing, logger, quote
from keras_lfm.data.examples import LABELLED_BY_COLUMN
from keras_lfm.data.labels import LABEL_NAMES, UNKNOWN_CELL, LabelMap, label_key
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.texts import BadCells
from keras_lfm.files import writing
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.table import Table, free_names, match_key

CHECKED_COLUMN = "checked_by_person"
"""The column in which a person vouches for a row's guesses. Until then they are unknown."""

_MENU = (*CLASSES, UNKNOWN_CELL)
_CHECKED = dict.fromkeys(("yes", "y", "x", "1", "true", "ok", "done", "checked", "✓", "✔"), True)
_CHECKED |= dict.fromkeys(("", "no", "n", "0", "false"), False)
_LABELS_FROM = 2  # after the row's number and the text


def label_sheet(
    texts: Table,
    aspects: Sequence[str],
    verdicts: Sequence[Mapping[str, str]] | None = None,
    labelled_by: str | None = None,
) -> Table:
    """Lay texts out with their row numbers and a column for each aspect.

    Args:
        texts: A table whose first column has the texts, with the row numbers of the user's file.
        aspects: The aspects' names.
        verdicts: For each text, the aspects that it mentions. Without them the cells are blank.
        labelled_by: The language model that gave the verdicts. Without one they are guesses, which
            count only in the rows that a person marks as checked.
    """
    header = [*free_names(["row", "text"], aspects), *aspects]
    columns = [texts.row_numbers, texts.columns[0]]
    for aspect in aspects:
        # Nil is spelled out: blank rows at the end of a sheet are read as not labelled yet.
        cells = [verdict.get(aspect, CLASSES[NIL]) for verdict in verdicts or ()]
        columns.append(cells or [None] * len(texts))
    if verdicts is not None:
        header.append(LABELLED_BY_COLUMN if labelled_by else CHECKED_COLUMN)
        columns.append([labelled_by] * len(texts))
    facts = {"sheet": "Labels"}
    return Table(texts.name, header, columns, texts.row_numbers, texts.row_word, facts)


def write_label_sheet(
    sheet: Table, target: str, *, overwrite: bool = False, exact_cells: bool = False
) -> None:
    """Write the sheet. By default a file that exists is kept, since it may hold corrections."""
    writing.check_fits(sheet, target)
    options = WriteOptions(escape_formulas=not exact_cells, style=functools.partial(_style, sheet))
    writing.write_table(sheet, target, overwrite=overwrite, options=options)


def _style(table: Table, workbook: Any, sheet: Any) -> None:
    """Wrap the texts and keep them in view, give each label a drop-down list, and grey the nils."""
    wrapped = workbook.add_format({"text_wrap": True, "valign": "top"})
    for column, name in enumerate(table.header):
        width = 70 if column == _LABELS_FROM - 1 else max(12, len(name) + 4)
        sheet.set_column(column, column, width, wrapped)
    sheet.set_row(0, None, workbook.add_format({"bold": True}))
    sheet.freeze_panes(1, _LABELS_FROM)

    marks = find_marks(table)
    labels = 1, _LABELS_FROM, len(table), len(table.header) - len(marks) - 1
    sheet.data_validation(*labels, {"validate": "list", "source": [*_MENU]})
    is_nil = {"type": "cell", "criteria": "==", "value": f'"{CLASSES[NIL]}"'}
    sheet.conditional_format(*labels, is_nil | {"format": workbook.add_format({"color": "gray"})})
    if checked := marks.get(CHECKED_COLUMN):
        menu = {"validate": "list", "source": ["yes", "no"], "show_error": False}
        sheet.data_validation(1, checked, len(table), checked, menu)


def find_marks(table: Table) -> dict[str, int]:
    """The columns that say who stands behind a row's labels, by their names."""
    keys = (re.sub(r"\W+", "_", match_key(name)) for name in table.header)
    return {key: i for i, key in enumerate(keys) if key in (LABELLED_BY_COLUMN, CHECKED_COLUMN)}


def models_named(table: Table) -> tuple[str, ...]:
    """The language models that wrote some of a table's labels."""
    column = find_marks(table).get(LABELLED_BY_COLUMN)
    cells = [] if column is None else table.strings(column)
    return tuple(dict.fromkeys(filter(None, map(str.strip, cells))))


def unchecked_rows(table: Table) -> list[bool]:
    """Whether each row holds guesses that nobody has checked. Other tables give an empty list."""
    if (column := find_marks(table).get(CHECKED_COLUMN)) is None:
        return []
    bad, unchecked = BadCells(table), []
    for row, cell in enumerate(table.strings(column)):
        if label_key(cell) not in _CHECKED:
            bad.add(row, column, f"{quote(cell)} is neither yes nor no")
        unchecked.append(not _CHECKED.get(label_key(cell)))
    bad.raise_if_any("Write yes in the rows that you have checked, and leave the others empty.")
    if any(unchecked):
        logger.info(
            "%s has %s without a yes under %s, whose guesses count as unknown.",
            *(table.name, counted(sum(unchecked), table.row_word), CHECKED_COLUMN),
        )
    return unchecked


def is_sheet(table: Table) -> bool:
    """Whether a table starts with `row` and `text`, and has labels as `label_sheet` spells them."""
    if not re.fullmatch(r"row(_\d+)?,text(_\d+)?", match_key(",".join(table.header[:2]))):
        return False
    columns = _label_words(table).values()
    return bool(find_marks(table)) or any(
        CLASSES[NIL] in words or {""} < words <= {"", *_MENU} for words in columns
    )


def own_options(table: Table, options: ReadOptions) -> ReadOptions:
    """The options without those that, if `table` is our sheet, must be meant for another file."""
    if not is_sheet(table):
        return options
    own, usual = LabelMap(options.labels).own, LabelMap()
    if kept := [word for word in ("", *_MENU) if own.get(word) not in (None, usual.get(word))]:
        logger.info(
            "%s is a label sheet, so --labels leaves its %s alone. Edit the cells to change them.",
            table.name,
            listing(kept),
        )
    labels = {word: LABEL_NAMES[label] for word, label in own.items() if word not in kept}
    options = replace(options, text_column=table.header[1], pros=None, cons=None, labels=labels)
    if not {*map(match_key, options.label_columns())} <= {*map(match_key, table.header)}:
        options = replace(options, aspects=None, opinions_column=None)
        options = replace(options, aspect_column=None, polarity_column=None)
    words = _label_words(table)
    if not options.label_columns() and all(each <= {"", *_MENU} for each in words.values()):
        return replace(options, aspects=[table.title(column) for column in words] or None)
    return options


def _label_words(table: Table) -> dict[int, set[str]]:
    """The distinct cells of each named column where a sheet has its labels."""
    marks = find_marks(table).values()
    columns = (i for i in range(_LABELS_FROM, len(table.header)) if table.header[i].strip())
    return {i: set(map(label_key, set(table.strings(i)))) for i in columns if i not in marks}
