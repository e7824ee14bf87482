"""Parquet."""

import contextlib
import functools
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from keras_lfm.data import content as contents
from keras_lfm.data.content import Content
from keras_lfm.data.limits import check_cell_count, check_unpacked_size
from keras_lfm.data.table import Table
from keras_lfm.data.table_stream import Part, TableStream, holds_only_texts
from keras_lfm.errors import DataError

_ROWS_READ = 1024
_TEMPORAL = re.compile("date|time|duration")


def stream_table(content: Content) -> TableStream:
    name = content.name
    if content.is_packed:
        content = Content.of_bytes(name, content.whole())
    with _opened(content) as file:
        schema = file.schema_arrow
        if content.held is not None:
            metadata = file.metadata
            check_cell_count(metadata.num_rows, metadata.num_columns, name)
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            check_unpacked_size(sum(group.total_byte_size for group in groups), name)
        header = schema.names
        empty = schema.empty_table()

    temporal = {i for i, kind in enumerate(schema.types) if _TEMPORAL.search(str(kind))}
    vetted = {i for i, kind in enumerate(schema.types) if str(kind).endswith("string")}
    as_strings: set[int] = set()
    length = 0
    for batch in _batches(content):
        length += batch.num_rows
        with _reporting_damage(name):
            batch.validate(full=True)
            as_strings |= {i for i in temporal - as_strings if not _fits_python(batch[i])}
            vetted = {i for i in vetted if holds_only_texts(batch[i].to_pylist())}

    def parts() -> Iterator[Part]:
        numbers = range(1, 1)
        for batch in _batches(content):
            numbers = range(numbers.stop, numbers.stop + batch.num_rows)
            columns = [
                _Cells(cells, i in as_strings, name) for i, cells in enumerate(batch.columns)
            ]
            yield Part(columns, numbers, batch)

    facts = {"container": "Parquet"}
    head = Table(name, header, [[] for _ in header], [], "record", facts, arrow=empty)
    return TableStream(head, length, parts, vetted)


def _batches(content: Content) -> Iterator[Any]:
    """Arrow tables of about a block's size, however long the rows are."""
    import pyarrow as pa

    with _opened(content) as file:
        pieces, size, total = [], 0, 0
        for piece in file.iter_batches(_ROWS_READ, use_threads=False):
            pieces.append(piece)
            size += piece.nbytes
            # The size that the file states counts a repeated value once, so measure this too.
            check_unpacked_size(size + (0 if content.held is None else total), content.name)
            if size >= contents.BLOCK_BYTES:
                yield pa.Table.from_batches(pieces, file.schema_arrow)
                pieces, size, total = [], 0, total + size
        yield pa.Table.from_batches(pieces, file.schema_arrow)


@contextlib.contextmanager
def _opened(content: Content) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with _reporting_damage(content.name), content.open() as file:
        # By default Arrow holds whole row groups, which may be the whole file.
        yield pq.ParquetFile(file, buffer_size=8 * io.DEFAULT_BUFFER_SIZE, pre_buffer=False)


@contextlib.contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise DataError(
            f"{name} is a damaged Parquet file ({str(error).strip()!r}). Export it again."
        ) from None


def _fits_python(column: Any) -> bool:
    try:
        column.to_pylist()
    except (ValueError, OverflowError):  # Nanoseconds, or a year that Python's dates lack.
        return False
    return True


class _Cells(Sequence[Any]):
    """A column that is converted only if it is looked at. From Parquet to Parquet, most are not."""

    def __init__(self, column: Any, as_strings: bool, name: str) -> None:
        self._column, self._as_strings, self._name = column, as_strings, name

    def __len__(self) -> int:
        return len(self._column)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Cells(self._column[index], self._as_strings, self._name)
        return self._values[index]

    @functools.cached_property
    def _values(self) -> list[Any]:
        with _reporting_damage(self._name):
            return (self._column.cast("string") if self._as_strings else self._column).to_pylist()
