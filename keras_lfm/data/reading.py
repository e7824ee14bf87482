"""From whatever a user has to `Examples`: first its container, then its layout."""

import contextlib
import gc
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from keras_lfm.data import containers, layouts, names, sources
from keras_lfm.data.containers import compression
from keras_lfm.data.content import Content
from keras_lfm.data.examples import Examples
from keras_lfm.data.in_memory import table_from_frame
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table
from keras_lfm.data.table_stream import TableStream, holds_only_texts
from keras_lfm.data.texts import BadCells, find_text_column, read_texts
from keras_lfm.data.wording import listing, quote
from keras_lfm.errors import DataError
from keras_lfm.messages import logger


def read_examples(
    source: Any,
    *,
    split: str = "train",
    text_column: str | None = None,
    labels: Mapping[Any, str] | str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    aspects: Sequence[str] | str | None = None,
    aspect_column: str | None = None,
    polarity_column: str | None = None,
    opinions_column: str | None = None,
) -> Examples:
    """Read labelled texts. The container, the layout and the columns are detected.

    Every record is kept, repeated texts too, except that a table with a row per text and aspect
    is grouped by text. Columns and sheets are given by name, or by position counted from 1.

    Args:
        source: A path, "-" for standard input, a dataset's name, a pandas DataFrame, a Hugging
            Face dataset or a `tf.data.Dataset`.
        split: The split of a dataset whose name does not end in ":SPLIT".
        text_column: The column that holds the texts.
        labels: What the source's own codes or words mean, as `{0: "nil", 1: "positive"}` or
            as "0=nil,1=positive".
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file.
        aspects: The columns to read, where each aspect has one.
        aspect_column: The column of aspects, where each text has a row per aspect.
        polarity_column: The column of polarities that goes with `aspect_column`.
        opinions_column: The column to read, where one cell lists all of a text's opinions.

    Raises:
        DataError: If the source cannot be read, or could be read in more than one way.
    """
    options = ReadOptions(
        text_column=text_column,
        sheet=sheet,
        encoding=encoding,
        labels=labels,
        aspects=aspects,
        aspect_column=aspect_column,
        polarity_column=polarity_column,
        opinions_column=opinions_column,
    )
    return read_labelled(source, split, options)[0]


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of lists and no cycles, which the collector would scan repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def read_labelled(source: Any, split: str, options: ReadOptions) -> tuple[Examples, dict[str, Any]]:
    """The examples, and the facts about how they were found."""
    if _is_tf_dataset(source):
        from keras_lfm.data.tfds import examples_from_dataset

        return examples_from_dataset(source), {"container": "tf.data.Dataset"}
    if isinstance(source, str | os.PathLike):
        name, content = _fetch(source, split)
        if containers.is_xml(content, name):
            from keras_lfm.data.semeval import read_semeval

            return read_semeval(content, name), {"container": "XML", "layout": "SemEval"}
        tables = containers.read_tables(content, name, options)
        del content
        table = _choose(tables, name, lambda table: _has_labels(table, options))
    else:
        table = table_from_frame(source, split)
    examples, facts = layouts.read_table(table, options)
    return examples, table.detected | facts


@collector_paused()
def read_unlabelled(
    source: str | os.PathLike[str], split: str, options: ReadOptions
) -> tuple[Table, list[str]]:
    """Every row as it is, and each row's text, which is empty where the row has none."""
    table = stream_unlabelled(Content.of_bytes(*_fetch(source, split)), options).whole()
    column = find_texts(TableStream.of(table), options)
    return table, read_texts(table, column, BadCells(table))


def stream_unlabelled(content: Content, options: ReadOptions) -> TableStream:
    name = content.name
    if containers.is_xml(content.start(1024), name):
        from keras_lfm.data.semeval import read_semeval_texts

        cells = read_semeval_texts(content.whole(), name)
        return TableStream.of(Table(name, ["text"], [cells], range(1, len(cells) + 1), "sentence"))
    streams = {stream.head: stream for stream in containers.stream_tables(content, options)}
    return streams[_choose(list(streams), name, lambda head: _names_its_texts(head, options))]


def find_texts(rows: TableStream, options: ReadOptions) -> int:
    """The column of texts, once every cell of it has proved fit to be one."""
    head = rows.head
    column = find_text_column(rows, options.text_column)
    if options.text_column is None and not names.is_plain_text_name(head.header[column]):
        logger.info("Reading the texts from column %s.", quote(head.title(column)))
    bad, has_texts = BadCells(head), False
    for batch in rows:
        bad.table = batch
        if not has_texts or not holds_only_texts(batch.columns[column]):
            has_texts = any(read_texts(batch, column, bad)) or has_texts
        if has_texts and column in rows.vetted:
            break
    bad.raise_if_any()
    if not has_texts:
        logger.warning("Column %s of %s has no texts.", quote(head.title(column)), head.name)
    return column


def _fetch(source: str | os.PathLike[str], split: str) -> tuple[str, bytes]:
    name, content = sources.fetch(source, split)
    return name, compression.unpack(content, name)


def _choose(tables: list[Table], name: str, is_suitable: Callable[[Table], bool]) -> Table:
    """The only table, or the only suitable sheet of a workbook."""
    if len(tables) > 1:
        suitable = list(filter(is_suitable, tables))
        if len(suitable) != 1:
            sheets = listing(table.detected["sheet"] for table in suitable or tables)
            raise DataError(f"{name} has several sheets. Choose with --sheet, one of: {sheets}.")
        tables = suitable
        logger.info("Reading %s.", tables[0].name)
    for warning in tables[0].warnings:
        logger.warning("%s", warning)
    return tables[0]


def _has_labels(table: Table, options: ReadOptions) -> bool:
    try:
        return layouts.find_layout(table, options) is not None
    except DataError:
        return _names_its_texts(table, options)


def _names_its_texts(table: Table, options: ReadOptions) -> bool:
    if options.text_column is None:
        return any(map(names.is_text_name, table.header))
    try:
        table.find(options.text_column)
    except DataError:
        return False
    return True


def _is_tf_dataset(source: Any) -> bool:
    return any(
        kind.__module__.startswith("tensorflow.python.data") for kind in type(source).__mro__
    )
