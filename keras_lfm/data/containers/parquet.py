"""Parquet."""

from typing import Any

from keras_lfm.data.limits import check_cell_count, check_unpacked_size
from keras_lfm.data.table import Table
from keras_lfm.errors import DataError

_BATCH_ROWS = 1024


def read_table(content: bytes, name: str) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        metadata = file.metadata
        check_cell_count(metadata.num_rows, metadata.num_columns, name)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_unpacked_size(sum(group.total_byte_size for group in groups), name)
        # That size counts a repeated value once, so measure what comes out too.
        batches, size = [], 0
        for batch in file.iter_batches(_BATCH_ROWS):
            size += batch.nbytes
            check_unpacked_size(size, name)
            batches.append(batch)
        arrow = pa.Table.from_batches(batches, file.schema_arrow)
        arrow.validate(full=True)
        header, columns = arrow.column_names, [_cells(column) for column in arrow.columns]
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise DataError(
            f"{name} is a damaged Parquet file ({str(error).strip()!r}). Export it again."
        ) from None
    numbers = range(1, arrow.num_rows + 1)
    return Table(name, header, columns, numbers, "record", {"container": "Parquet"}, arrow=arrow)


def _cells(column: Any) -> list[Any]:
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):  # Nanoseconds, or a year that Python's dates lack.
        return column.cast("string").to_pylist()
