"""From a table to `Examples`, one layout of labels a file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from keras_lfm.data import names
from keras_lfm.data.bad_cells import BadCells
from keras_lfm.data.examples import LABELLED_BY_COLUMN, Examples, match_key
from keras_lfm.data.labels import LabelMap
from keras_lfm.data.layouts import acos, cebab, listed, long, wide
from keras_lfm.data.layouts.sheet import Layout, Sheet
from keras_lfm.data.layouts.survey import Column, survey
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.texts import find_text_column, read_texts
from keras_lfm.data.wording import counted, listing
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.messages import logger


def read_table(table: Table, options: ReadOptions) -> tuple[Examples, dict[str, Any]]:
    """The examples, and the facts about how they were found."""
    table = _records_only(table)
    if not len(table):
        raise DataError(f"{table.name} has no rows of data. Add texts and labels below its header.")
    table, models = _without_model_names(table)
    layout = find_layout(table, options)
    if layout is None:
        raise _no_labels(table)
    text_column = find_text_column(table, options.text_column, layout.columns)
    if text_column in layout.columns:
        raise SettingsError(f"Column {table.title(text_column)!r} cannot be both texts and labels.")
    if not isinstance(layout, long.Long):  # There, such a row may belong to the text above it.
        table = _with_texts_only(table, text_column)
    bad = BadCells(table)
    texts = read_texts(table, text_column, bad)
    examples = layout.read(Sheet(table, texts, text_column, LabelMap(options.labels), bad))
    if examples.places is None:
        examples = replace(examples, places=[table.place(row) for row in range(len(table))])
    if "" in examples.texts:
        examples = examples.select([bool(text) for text in examples.texts])
    used = {text_column, *layout.columns}
    ignored = [i for i, name in enumerate(table.header) if i not in used and name.strip()]
    return replace(examples, labelled_by=models), {
        "layout": layout.description,
        "text_column": table.title(text_column),
        "label_columns": table.titles(layout.columns),
        "ignored_columns": table.titles(ignored),
    }


def find_layout(table: Table, options: ReadOptions) -> Layout | None:
    is_long = options.aspect_column is not None or options.polarity_column is not None
    if is_long + (options.aspects is not None) + (options.opinions_column is not None) > 1:
        raise SettingsError(
            "--aspects, --opinions-column and --aspect-column with --polarity-column each "
            "describe another layout. Give the one that fits the file."
        )
    if options.aspects is not None:
        wanted = options.aspects.split(",") if isinstance(options.aspects, str) else options.aspects
        if not len(wanted):
            raise SettingsError("aspects must name at least one column. Received none.")
        return wide.Wide([table.find(name) for name in wanted])
    if options.opinions_column is not None:
        return listed.Listed(table.find(options.opinions_column))

    labels = LabelMap(options.labels)
    text = None if options.text_column is None else table.find(options.text_column)
    columns = [
        survey(table, i, labels)
        for i, name in enumerate(table.header)
        if i != text and not names.is_prediction_name(name)
    ]
    columns = [column for column in columns if not _holds_texts(column)]
    if is_long:
        return long.from_options(table, columns, options)
    return (
        cebab.find(table)
        or acos.find(columns)
        or listed.find(table, columns, labels)
        or long.find(table, columns, options)
        or wide.find(columns, labels)
        or listed.find(table, columns, labels, codes=True)
        or listed.find_by_name(columns)
    )


def _without_model_names(table: Table) -> tuple[Table, tuple[str, ...]]:
    keys = [match_key(name) for name in table.header]
    if LABELLED_BY_COLUMN not in keys:
        return table, ()
    column = keys.index(LABELLED_BY_COLUMN)
    models = tuple(dict.fromkeys(filter(None, map(str.strip, table.strings(column)))))
    header, columns = list(table.header), list(table.columns)
    header[column], columns[column] = "", [None] * len(table)
    return replace(table, header=header, columns=columns), models


def _no_labels(table: Table) -> DataError:
    if predicted := [name for name in table.header if name.startswith(names.PREDICTION_PREFIX)]:
        return DataError(
            f"{table.name} has predictions ({listing(predicted, 5)}) but no labels. Once you have "
            f"checked them, remove {names.PREDICTION_PREFIX!r} from the names of those columns."
        )
    return DataError(
        f"Found no labels in {table.name}, whose columns are: {listing(table.titles())}. "
        "Add a column per aspect that says positive, negative or neutral. If the labels are "
        "there in other words, explain them, as in --labels=good=positive,bad=negative, or name "
        "their columns with --aspects, --polarity-column or --opinions-column."
    )


def _holds_texts(column: Column) -> bool:
    """Going by its name, except that "content" or "body" may as well be an aspect."""
    has_labels = column.holds_labels or 2 * column.codes > column.filled
    is_aspect = has_labels and match_key(column.name) != "text"
    return names.is_plain_text_name(column.name) and not is_aspect


def _records_only(table: Table) -> Table:
    """Without empty rows, and without the repeats of the header that joining files leaves."""
    empty: Sequence[int] = range(len(table))
    repeats: Sequence[int] = range(len(table) if any(table.header) else 0)
    for name, cells in zip(table.header, table.columns, strict=True):
        empty = [row for row in empty if not cell_text(cells[row]).strip()]
        key, longest = match_key(name), 2 * len(name) + 8
        repeats = [
            row
            for row in repeats
            if len(text := cell_text(cells[row])) < longest
            and match_key(text.lstrip("\ufeff")) == key
        ]
    dropped = {*empty, *repeats}
    return (
        table.select([row for row in range(len(table)) if row not in dropped]) if dropped else table
    )


def _with_texts_only(table: Table, column: int) -> Table:
    has_text = [bool(text.strip()) for text in table.strings(column)]
    if all(has_text):
        return table
    if not any(has_text):
        raise DataError(
            f"Column {table.title(column)!r} of {table.name} is empty. "
            "Name the column that holds the texts with --text-column."
        )
    skipped = [number for number, kept in zip(table.row_numbers, has_text, strict=True) if not kept]
    logger.warning(
        "Skipped %s of %s without a text: %s %s.",
        counted(len(skipped), table.row_word),
        table.name,
        table.row_word,
        listing(skipped),
    )
    return table.select([row for row, kept in enumerate(has_text) if kept])
