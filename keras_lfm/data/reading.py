"""Read whatever a user names: as `Examples`, as rows with their texts, or as a stream of them."""

import contextlib
import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keras_lfm.data import layouts, names
from keras_lfm.data.examples import Examples
from keras_lfm.data.in_memory import table_from_frame
from keras_lfm.data.layouts import NoLabelsError
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.sources import Location, names_texts, open_file, open_rows, read_sheets
from keras_lfm.data.texts import BadCells, find_text_column, read_texts, tidy_texts
from keras_lfm.errors import DataError
from keras_lfm.files.formats import is_xml
from keras_lfm.files.table import Table, TableStream, holds_only_texts
from keras_lfm.messages import logger, quote

__all__ = ["NoLabelsError", "read_examples", "read_labelled"]


def read_examples(
    source: Any,
    *,
    split: str = "train",
    text_column: str | None = None,
    labels: Mapping[Any, str] | str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    header_rows: int | None = None,
    aspects: Sequence[str] | str | None = None,
    aspect_column: str | None = None,
    polarity_column: str | None = None,
    opinions_column: str | None = None,
    partly_labelled: Sequence[str] | str | None = None,
) -> Examples:
    """Read labelled texts. The format, the layout and the columns are detected.

    Every record is kept, repeated texts too, except that a table with a row per text and aspect
    is grouped by text. Columns and sheets are given by name, or by position counted from 1. A
    nested field is given as a dotted path, such as "data.text".

    Args:
        source: A path, "-" for standard input, a dataset's name, a pandas DataFrame, a Hugging
            Face dataset or a `tf.data.Dataset`.
        split: The split of a dataset whose name does not end in ":SPLIT".
        text_column: The column that holds the texts.
        labels: What the source's own codes or words mean, as `{0: "nil", 1: "positive"}` or
            as "0=nil,1=positive".
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file.
        header_rows: The number of rows above the data, 0 if there is no header.
        aspects: The columns to read, where each aspect has one.
        aspect_column: The column that names each row's aspect, or lists its aspects.
        polarity_column: The column of polarities that goes with `aspect_column`.
        opinions_column: The column to read, where one cell lists all of a text's opinions.
        partly_labelled: Aspects' columns whose empty cells above the first label and below the
            last are unknown, since the aspect was added later or given up.

    Raises:
        DataError: If the source cannot be read, or could be read in more than one way.
    """
    options = ReadOptions(
        text_column=text_column,
        sheet=sheet,
        encoding=encoding,
        header_rows=header_rows,
        labels=labels,
        aspects=aspects,
        aspect_column=aspect_column,
        polarity_column=polarity_column,
        opinions_column=opinions_column,
        partly_labelled=partly_labelled,
    )
    return read_labelled(source, split, options)[0]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes millions of lists and no cycles, which the collector would scan repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def read_labelled(source: Any, split: str, options: ReadOptions) -> tuple[Examples, dict[str, Any]]:
    """Read labelled texts, and give the facts about how they were found."""
    if any(kind.__module__.startswith("tensorflow.python.data") for kind in type(source).__mro__):
        from keras_lfm.data.tf_data import examples_from_dataset

        return examples_from_dataset(source), {"container": "tf.data.Dataset"}
    if isinstance(source, str | os.PathLike):
        with open_file(source, split) as opened:
            if is_xml(opened):
                from keras_lfm.data.semeval import read_semeval

                facts = {"container": "XML", "layout": "SemEval"}
                return read_semeval(opened.whole(), opened.name), facts
            sheets = read_sheets(opened, options, lambda s: _has_labels(s, options), whole=True)
            table = sheets[0].whole()
    else:
        table = table_from_frame(source, split).with_paths(*options.paths())
    examples, facts = layouts.read_table(table, options)
    return examples, table.detected | facts


@_collector_paused()
def read_unlabelled(source: Location, split: str, options: ReadOptions) -> tuple[Table, list[str]]:
    """Read every row as it is, and each row's text, which is empty where the row has none."""
    with open_rows(source, split, options, whole=True) as rows:
        table = rows.whole()
    return table, _find_texts(TableStream.of(table), options).texts(table)


@dataclass(frozen=True, eq=False)
class TextStream:
    """Every row of a source in batches, and which of its columns holds the texts."""

    rows: TableStream
    column: int

    def texts(self, batch: Table) -> list[str]:
        """The text of each row of one batch, which is empty where the row has none or is bad."""
        texts = tidy_texts(batch.columns[self.column])[0]
        for row in batch.faults:
            texts[row] = ""
        return texts

    def faults(self, batch: Table) -> dict[int, str]:
        """Why each bad row of one batch is bad, by its index in the batch."""
        cells = batch.columns[self.column]
        return {**({} if holds_only_texts(cells) else tidy_texts(cells)[1]), **batch.faults}


@contextlib.contextmanager
def open_texts(source: Location, split: str, options: ReadOptions) -> Iterator[TextStream]:
    """Open a source of any size, to be read in batches any number of times, in flat memory.

    It is first checked to its end, so a fault in its last row costs no work on the others.
    """
    with open_rows(source, split, options) as rows:
        yield _find_texts(rows, options)


def stream_texts(source: Location, options: ReadOptions) -> Iterator[list[str]]:
    """Read the texts in the order of the source, batch by batch, without the blank ones."""
    with open_texts(source, "train", options) as stream:
        for batch in stream.rows:
            if texts := list(filter(None, stream.texts(batch))):
                yield texts


def _find_texts(rows: TableStream, options: ReadOptions) -> TextStream:
    """Find the column of texts, and raise unless every cell of it can be one."""
    head = rows.head
    column = find_text_column(rows, options.text_column)
    if options.text_column is None and not names.is_plain_text_name(head.header[column]):
        logger.info("Reading the texts from column %s.", quote(head.title(column)))
    bad, has_texts = BadCells(head), False
    for batch in rows:
        bad.table = batch
        if not has_texts or not holds_only_texts(batch.columns[column]):
            has_texts = any(read_texts(batch, column, bad)) or has_texts
        if has_texts and (column in rows.vetted or options.skip_bad_rows):
            break
    if not options.skip_bad_rows:
        bad.raise_if_any(options.skip_advice.strip())
    if not has_texts:
        logger.warning("Column %s of %s has no texts.", quote(head.title(column)), head.name)
    return TextStream(rows, column)


def _has_labels(rows: TableStream, options: ReadOptions) -> bool:
    try:
        return layouts.find_layout(rows.whole(), options) is not None
    except DataError:
        return names_texts(rows.head, options)
