"""From whatever a user names (a file, a dataset, a frame) to its rows."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_lfm.common.messages import listing, logger
from keras_lfm.data import catalogue, names
from keras_lfm.data.in_memory import table_from_frame
from keras_lfm.data.options import ReadOptions, each_of
from keras_lfm.data.semeval import read_semeval_texts
from keras_lfm.errors import DataError
from keras_lfm.files.formats import is_xml, read_tables
from keras_lfm.files.source import STANDARD_INPUT, Source, open_source
from keras_lfm.files.table import Table, TableStream, free_names, match_key

Location = str | os.PathLike[str]


@contextlib.contextmanager
def open_rows(
    source: Any, split: str, options: ReadOptions, *, whole: bool = False
) -> Iterator[TableStream]:
    """Open a source's rows, whatever labels they have. With `whole`, all must fit in memory."""
    if not isinstance(source, str | os.PathLike):
        yield TableStream.of(table_from_frame(source, split).with_paths(*options.paths()))
        return
    with open_file(source, split) as opened:
        if is_xml(opened):
            texts = read_semeval_texts(opened, options.encoding)
            numbers = range(1, len(texts) + 1)
            yield TableStream.of(Table(opened.name, ["text"], [texts], numbers, "sentence"))
            return
        sheets = read_sheets(opened, options, lambda s: names_texts(s.head, options), whole=whole)
        for head in (sheet.head for sheet in sheets):
            for notice in head.notices:
                logger.info("%s", notice)
            if head.doubt and not _has_known_name(head, options):
                raise DataError(head.doubt)
        yield sheets[0] if len(sheets) == 1 else _stacked(sheets, opened.name)


def open_file(source: Location, split: str) -> contextlib.AbstractContextManager[Source]:
    """Open a file or a dataset. A file wins over a dataset of the same name."""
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


def read_sheets(
    source: Source, options: ReadOptions, suits: Callable[[TableStream], bool], *, whole: bool
) -> list[TableStream]:
    """Read the sheets that the options name, or else the file's only table that `suits`."""
    chosen = []
    for sheet in dict.fromkeys(each_of(options.sheet)) or [None]:
        tables = read_tables(source, replace(options, sheet=sheet), whole=whole)
        tables = [rows.with_paths(*options.paths()) for rows in tables]
        if len(tables) > 1:
            suitable = list(filter(suits, tables))
            if len(suitable) != 1:
                titles = listing(rows.head.detected["sheet"] for rows in suitable or tables)
                raise DataError(
                    f"{source.name} has several sheets. Choose with --sheet, one of: {titles}. "
                    "Repeat the flag to read more than one."
                )
            tables = suitable
            logger.info("Reading %s.", tables[0].head.name)
        chosen += tables
    return chosen


def names_texts(table: Table, options: ReadOptions) -> bool:
    """Whether a table has the columns of texts that the options name, or one named like them."""
    try:
        found = [table.find(name) for name in options.text_columns()]
    except DataError:
        return False
    return bool(found) or any(map(names.is_text_name, table.header))


def _has_known_name(table: Table, options: ReadOptions) -> bool:
    """Whether the row that was taken for the header has a name that a user gave, or a usual one."""
    given = {match_key(str(name)) for name in options.paths() if not str(name).isdecimal()}
    return any(
        match_key(cell) in given or names.is_text_name(cell) or names.is_bookkeeping_name(cell)
        for cell in table.header
        if any(map(str.isalpha, cell))
    )


def _stacked(sheets: Sequence[TableStream], name: str) -> TableStream:
    """Put sheets one below the other, matching columns by name. A last column names the sheet."""
    own = [{match_key(t): t for t in free_names(sheet.head.titles(), ())} for sheet in sheets]
    titles = {key: title for each in own for key, title in each.items()}
    header = [*titles.values(), *free_names(["sheet"], titles)]
    head = Table(name, header, [[] for _ in header], [], detected=sheets[0].head.detected)

    def batches() -> Iterator[Table]:
        for sheet, keys in zip(sheets, own, strict=True):
            for batch in sheet:
                cells = dict(zip(keys, batch.columns, strict=True))
                columns = [cells.get(key, [None] * len(batch)) for key in titles]
                columns.append([sheet.head.detected.get("sheet")] * len(batch))
                yield replace(batch, header=header, columns=columns, own_width=None)

    return TableStream(head, sum(map(len, sheets)), batches)
