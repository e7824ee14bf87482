"""From a table to `Examples`: find out how its labels are laid out, and read them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from keras_lfm.classes import UNKNOWN
from keras_lfm.data import names
from keras_lfm.data.examples import LABELLED_BY_COLUMN, Examples, match_key
from keras_lfm.data.labels import LabelMap
from keras_lfm.data.layouts import gaps, label_studio, listed, two_columns, wide
from keras_lfm.data.layouts.columns import Column
from keras_lfm.data.layouts.sheet import Layout, Sheet
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.texts import find_text_column, record_rows
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files.table import Table
from keras_lfm.messages import counted, listing, logger


class NoLabelsError(DataError):
    """A table has no labels at all."""


def read_table(table: Table, options: ReadOptions) -> tuple[Examples, dict[str, Any]]:
    """Read a table's examples, and give the facts about how they were found."""
    table = table.select(record_rows(table))
    if not len(table):
        raise DataError(f"{table.name} has no rows of data. Add texts and labels below its header.")
    table = label_studio.flatten(table, options.text_column)
    layout = find_layout(table, options)
    if layout is None:
        raise _no_labels(table)
    marks = _columns_named(table, LABELLED_BY_COLUMN)
    text_column = find_text_column(table, options.text_column, {*layout.columns, *marks})
    if text_column in layout.columns:
        raise SettingsError(f"Column {table.title(text_column)!r} cannot be both texts and labels.")
    if not layout.groups_rows:  # There, a row without a text may belong to the text above it.
        table = _with_texts_only(table, text_column)

    sheet = Sheet(table, text_column, LabelMap(options.labels, layout.meanings))
    unannotated = label_studio.unannotated_rows(table)
    sheet.unlabelled |= gaps.unfinished_rows(sheet, layout) if unannotated is None else unannotated
    examples = layout.read(sheet, *layout.columns)
    partial = _find_all(table, options.partly_labelled or ())
    for column in partial:
        examples.labels[gaps.outer_blanks(table, column), _aspect_of(column, layout)] = UNKNOWN
    gaps.warn_of_gaps(sheet, layout, partial)

    if "" in examples.texts:
        examples = examples.select([bool(text) for text in examples.texts])
    models = dict.fromkeys(name.strip() for i in marks for name in table.strings(i))
    used = {text_column, *layout.columns, *marks}
    ignored = [i for i, name in enumerate(table.header) if i not in used and name.strip()]
    return replace(examples, labelled_by=tuple(filter(None, models))), {
        "layout": layout.description,
        "text_column": table.title(text_column),
        "label_columns": table.titles(layout.columns),
        "ignored_columns": table.titles(ignored),
    }


def find_layout(table: Table, options: ReadOptions) -> Layout | None:
    """The layout that the options name, or else the first that fits the table's columns."""
    has_two = options.aspect_column is not None or options.polarity_column is not None
    if has_two + (options.aspects is not None) + (options.opinions_column is not None) > 1:
        raise SettingsError(
            "--aspects, --opinions-column and --aspect-column with --polarity-column each "
            "describe another layout. Give the one that fits the file."
        )
    if options.aspects is not None:
        if not len(options.aspects):
            raise SettingsError("aspects must name at least one column. Received none.")
        return wide.layout(_find_all(table, options.aspects))
    if options.opinions_column is not None:
        return listed.layout(table.find(options.opinions_column))

    labels = LabelMap(options.labels)
    taken = _columns_named(table, LABELLED_BY_COLUMN) | label_studio.own_columns(table)
    if options.text_column is not None:
        taken.add(table.find(options.text_column))
    surveyed = (
        Column(i, name, table.strings(i), labels)
        for i, name in enumerate(table.header)
        if i not in taken and not names.is_prediction_name(name)
    )
    columns = [column for column in surveyed if not column.holds_texts]
    if has_two:
        return two_columns.from_options(table, columns, options, labels)
    return (
        wide.find_cebab(table)
        or listed.find_acos(columns)
        or listed.find(table, columns, labels)
        or two_columns.find_lists(table, columns, labels)
        or two_columns.find_rows(table, columns, options.text_column)
        or wide.find(columns, labels)
        or listed.find(table, columns, labels, codes=True)
        or listed.find_by_name(columns)
    )


def _find_all(table: Table, wanted: Sequence[str] | str) -> list[int]:
    return [table.find(name) for name in (wanted.split(",") if isinstance(wanted, str) else wanted)]


def _columns_named(table: Table, key: str) -> set[int]:
    return {i for i, name in enumerate(table.header) if match_key(name) == key}


def _aspect_of(column: int, layout: Layout) -> int:
    if layout.description != wide.DESCRIPTION or column not in layout.columns:
        raise SettingsError(
            "--partly-labelled names columns that each hold one aspect's labels, and column "
            f"{column + 1} is not read as one."
        )
    return layout.columns.index(column)


def _no_labels(table: Table) -> DataError:
    if predicted := [name for name in table.header if name.startswith(names.PREDICTION_PREFIX)]:
        return NoLabelsError(
            f"{table.name} has predictions ({listing(predicted, 5)}) but no labels. Once you have "
            f"checked them, remove {names.PREDICTION_PREFIX!r} from the names of those columns."
        )
    return NoLabelsError(
        f"Found no labels in {table.name}, whose columns are: {listing(table.titles())}. "
        "Add a column per aspect that says positive, negative or neutral. If the labels are "
        "there in other words, explain them, as in --labels=good=positive,bad=negative, or name "
        "their columns with --aspects, --polarity-column or --opinions-column."
    )


def _with_texts_only(table: Table, column: int) -> Table:
    texts = table.strings(column)
    kept = [row for row, text in enumerate(texts) if text.strip()]
    if not kept:
        raise DataError(
            f"Column {table.title(column)!r} of {table.name} is empty. "
            "Name the column that holds the texts with --text-column."
        )
    if skipped := [row for row, text in enumerate(texts) if not text.strip()]:
        how_many, places = counted(len(skipped), table.row_word), table.place(*skipped)
        logger.warning("Skipped %s of %s without a text: %s.", how_many, table.name, places)
    return table.select(kept) if skipped else table
