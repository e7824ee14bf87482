"""Parquet files, whose types survive from the input to the output."""

import contextlib
import functools
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

from keras_lfm.common.limits import check_unpacked_size
from keras_lfm.errors import DataError
from keras_lfm.files import source as sources
from keras_lfm.files import table
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.source import Source
from keras_lfm.files.table import Probabilities, Table, TableStream, cell_text, encode

_ROWS_READ = 1024
_BYTES_READ = 2**26
_ROW_GROUP_BYTES = 2**25
_LARGEST_EXACT_FLOAT = 2**53
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"


def read_parquet(source: Source) -> TableStream:
    name = source.name
    if source.is_packed:
        source = replace(Source.of_bytes(name, source.whole()), is_held=source.is_held)
    with _opened(source) as file:
        schema, length = file.schema_arrow, file.metadata.num_rows
        source.check_cell_count(length, file.metadata.num_columns)
        columns: list[list[Any]] = [[] for _ in schema]
        facts = {"container": "Parquet"}
        head = Table(name, schema.names, columns, [], "record", facts, arrow=schema.empty_table())

    vetted = {i for i, kind in enumerate(schema.types) if str(kind).endswith("string")}
    rows = size = 0
    for batch, batch_size in _arrow_tables(source, check=True):
        rows, size = rows + batch.num_rows, size + batch_size
        # Measured, since the size that the file states counts a repeated value once.
        held = size if source.is_held else size * _ROWS_READ // max(rows, _ROWS_READ)
        check_unpacked_size(held, name)
        vetted = {i for i in vetted if table.holds_only_texts(batch[i].to_pylist())}

    def batches() -> Iterator[Table]:
        first = 1
        for batch, _ in _arrow_tables(source, check=False):
            cells = list(map(_Cells, batch.columns))
            numbers = range(first, first := first + batch.num_rows)
            yield replace(head, columns=cells, row_numbers=numbers, arrow=batch)

    return TableStream(head, length, batches, vetted)


def write_parquet(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first, batches = table.peek(batches)
    types = options.arrow_types or column_types(TableStream.of(first))
    names = [encode(name).decode() for name in table.field_names(first)]
    schema = pa.schema(list(zip(names, types, strict=True)))
    if first.arrow is not None:
        schema = schema.with_metadata(_metadata(first.arrow.schema, schema))
    with pq.ParquetWriter(file, schema) as writer:
        group, size = [], 0
        for batch in batches:
            arrays = [] if batch.arrow is None else batch.arrow.columns
            arrays.extend(map(_array, batch.columns[len(arrays) :], types[len(arrays) :]))
            group.append(pa.table(arrays, schema=schema))
            if (size := size + group[-1].nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.concat_tables(group))


def column_types(rows: TableStream) -> list[Any]:
    """For each of the source's columns, the Arrow type that holds all its cells, or else string."""
    import pyarrow as pa

    given = [] if rows.head.arrow is None else rows.head.arrow.schema.types
    others = range(len(given), rows.head.own_width or len(rows.head.header))
    # The cells that decide a column's type: one of each kind, and the extreme integers.
    examples: dict[int, list[Any]] = {i: [] for i in others if i not in rows.vetted}
    for batch in rows if examples else ():
        for i, earlier in examples.items():
            cells = [*earlier, *batch.columns[i]]
            integers = [cell for cell in cells if type(cell) is int]
            examples[i] = list(dict(zip(map(type, cells), cells, strict=True)).values())
            examples[i] += [min(integers), max(integers)] if integers else []
    return given + [_type_of(examples[i]) if i in examples else pa.string() for i in others]


def _type_of(cells: list[Any]) -> Any:
    import pyarrow as pa

    kinds = set(map(type, cells)) - {type(None)}
    # Arrow would convert mixed types, or fill objects out with each other's fields.
    if kinds == {int, float}:
        is_exact = all(abs(cell) <= _LARGEST_EXACT_FLOAT for cell in cells if type(cell) is int)
        return pa.float64() if is_exact else pa.string()
    if len(kinds) == 1 and kinds.isdisjoint({str, dict, list}):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return pa.array(cells).type
    return pa.string()


def _array(cells: Sequence[Any], kind: Any) -> Any:
    import pyarrow as pa

    if isinstance(cells, Probabilities):
        return pa.array(cells.values, kind, from_pandas=True)
    try:
        return pa.array(cells, kind)
    except (pa.ArrowException, UnicodeError):  # Cells of several types, in a column of strings.
        return pa.array([None if cell is None else encode(cell_text(cell)) for cell in cells], kind)


def _metadata(old: Any, new: Any) -> dict[bytes, bytes]:
    """The old schema's metadata. Spark sees only the columns that its own entry there lists."""
    metadata = dict(old.metadata or {})
    with contextlib.suppress(KeyError, TypeError, ValueError):
        described = json.loads(metadata.pop(_SPARK_SCHEMA))
        described["fields"] += [
            {"name": field.name, "type": str(field.type), "nullable": True, "metadata": {}}
            for field in list(new)[len(old) :]
        ]
        if [field["name"] for field in described["fields"]] == new.names:
            metadata[_SPARK_SCHEMA] = json.dumps(described).encode()
    return metadata


def _arrow_tables(source: Source, *, check: bool) -> Iterator[tuple[Any, int]]:
    """Arrow tables of about a block's size, however long the rows are, with their sizes."""
    import pyarrow as pa

    with _opened(source) as file:
        rows = max(1, min(_ROWS_READ, _BYTES_READ // _largest_dictionary(file.metadata)))
        pieces, size = [], 0
        for piece in file.iter_batches(rows, use_threads=False):
            piece.validate(full=check)
            pieces.append(piece)
            if (size := size + piece.nbytes) >= sources.BLOCK_BYTES:
                yield pa.Table.from_batches(pieces, file.schema_arrow), size
                pieces, size = [], 0
        yield pa.Table.from_batches(pieces, file.schema_arrow), size


def _largest_dictionary(metadata: Any) -> int:
    """About its unpacked size. Any row may repeat a value as large as that."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    sizes = (
        (chunk.data_page_offset - chunk.dictionary_page_offset)
        * chunk.total_uncompressed_size
        // max(chunk.total_compressed_size, 1)
        for group in groups
        for chunk in map(group.column, range(group.num_columns))
        if chunk.has_dictionary_page and chunk.physical_type == "BYTE_ARRAY"
    )
    return max(1, max(sizes, default=0))


@contextlib.contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with source.open() as file:
            yield pq.ParquetFile(
                file,
                # By default Arrow holds whole row groups, which may be the whole file.
                buffer_size=8 * io.DEFAULT_BUFFER_SIZE,
                pre_buffer=False,
                # Spark's timestamps are microseconds, and it cannot read them back as nanoseconds.
                coerce_int96_timestamp_unit="us",
            )
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise DataError(
            f"{source.name} is a damaged Parquet file ({str(error).strip()!r}). Export it again."
        ) from None


class _Cells(Sequence[Any]):
    """A column that is converted only if it is looked at. From Parquet to Parquet, most are not."""

    def __init__(self, column: Any) -> None:
        self._column = column

    def __len__(self) -> int:
        return len(self._column)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __getitem__(self, index: Any) -> Any:
        return _Cells(self._column[index]) if isinstance(index, slice) else self._values[index]

    @functools.cached_property
    def _values(self) -> list[Any]:
        return _to_python(self._column)


def _to_python(column: Any) -> list[Any]:
    """The values. One that Python's dates cannot hold, such as year 10000, is spelled out."""
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):
        if len(column) > 1:
            return [_to_python(column[i : i + 1])[0] for i in range(len(column))]
        is_nested = column.type.num_fields > 0
        return [column.to_string() if is_nested else column.cast("string")[0].as_py()]
