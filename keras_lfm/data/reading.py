"""Read whatever a user names: as `Examples`, as rows with their texts, or as a stream of them."""

import contextlib
import gc
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_lfm.data import layouts, names
from keras_lfm.data.examples import Examples
from keras_lfm.data.in_memory import table_from_frame
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.texts import BadCells, find_text_column, read_texts, tidy_texts
from keras_lfm.errors import DataError
from keras_lfm.files.formats import is_xml, read_tables
from keras_lfm.files.source import STANDARD_INPUT, Source, open_source
from keras_lfm.files.table import Table, TableStream, holds_only_texts
from keras_lfm.messages import listing, logger, quote

Location = str | os.PathLike[str]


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
        from keras_lfm.data.tfds import examples_from_dataset

        return examples_from_dataset(source), {"container": "tf.data.Dataset"}
    if isinstance(source, str | os.PathLike):
        with _open(source, split) as opened:
            if is_xml(opened):
                from keras_lfm.data.semeval import read_semeval

                facts = {"container": "XML", "layout": "SemEval"}
                return read_semeval(opened.whole(), opened.name), facts
            sheets = read_tables(opened, options, whole=True)
            table = _choose(sheets, opened.name, lambda rows: _has_labels(rows, options)).whole()
    else:
        table = table_from_frame(source, split).with_paths(*options.paths())
    examples, facts = layouts.read_table(table, options)
    return examples, table.detected | facts


@_collector_paused()
def read_unlabelled(source: Location, split: str, options: ReadOptions) -> tuple[Table, list[str]]:
    """Read every row as it is, and each row's text, which is empty where the row has none."""
    with _open(source, split) as opened:
        table = _unlabelled_rows(opened, options, whole=True).whole()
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
    with _open(source, split) as opened:
        with _collector_paused():
            stream = _find_texts(_unlabelled_rows(opened, options, whole=False), options)
        yield stream


def stream_texts(source: Location, options: ReadOptions) -> Iterator[list[str]]:
    """Read the texts in the order of the source, batch by batch, without the blank ones."""
    with open_texts(source, "train", options) as stream:
        for batch in stream.rows:
            if texts := list(filter(None, stream.texts(batch))):
                yield texts


def _open(source: Location, split: str) -> contextlib.AbstractContextManager[Source]:
    """Open a file or a dataset. A file wins over a dataset of the same name."""
    from keras_lfm.data import catalogue

    name = os.fspath(source)
    try:
        if source == STANDARD_INPUT or not stat.S_ISDIR(Path(name).expanduser().stat().st_mode):
            return open_source(source)
        problem = f"{name} is a folder. Name a file in it."
    except FileNotFoundError:
        datasets = ", ".join(catalogue.names())
        problem = f"There is no file or dataset named {name!r}. The datasets are: {datasets}."
    except (OSError, ValueError, RuntimeError):
        return open_source(source)  # It says why the file cannot be reached.
    if not catalogue.is_dataset_name(name):
        raise DataError(problem)
    return contextlib.nullcontext(Source.of_bytes(*catalogue.fetch(name, split)))


def _unlabelled_rows(source: Source, options: ReadOptions, *, whole: bool) -> TableStream:
    if is_xml(source):
        from keras_lfm.data.semeval import read_semeval_texts

        cells = read_semeval_texts(source.whole(), source.name)
        numbers = range(1, len(cells) + 1)
        return TableStream.of(Table(source.name, ["text"], [cells], numbers, "sentence"))
    sheets = read_tables(source, options, whole=whole)
    return _choose(sheets, source.name, lambda rows: _names_its_texts(rows.head, options))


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


def _choose(
    sheets: list[TableStream], name: str, is_suitable: Callable[[TableStream], bool]
) -> TableStream:
    """Take the only table, or the only suitable sheet of a workbook, and give its warnings."""
    if len(sheets) > 1:
        suitable = list(filter(is_suitable, sheets))
        if len(suitable) != 1:
            titles = listing(rows.head.detected["sheet"] for rows in suitable or sheets)
            raise DataError(f"{name} has several sheets. Choose with --sheet, one of: {titles}.")
        sheets = suitable
        logger.info("Reading %s.", sheets[0].head.name)
    for warning in sheets[0].head.warnings:
        logger.warning("%s", warning)
    return sheets[0]


def _has_labels(rows: TableStream, options: ReadOptions) -> bool:
    try:
        return layouts.find_layout(rows.whole(), options) is not None
    except DataError:
        return _names_its_texts(rows.head, options)


def _names_its_texts(table: Table, options: ReadOptions) -> bool:
    if options.text_column is None:
        return any(map(names.is_text_name, table.header))
    try:
        table.find(options.text_column)
    except DataError:
        return False
    return True
