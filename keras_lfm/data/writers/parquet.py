"""Parquet."""

from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.table_stream import TableStream
from keras_lfm.data.writers.common import WriteOptions, encode, field_names, peek
from keras_lfm.data.writers.probabilities import Probabilities

_ROW_GROUP_BYTES = 2**25
_LARGEST_EXACT_FLOAT = 2**53


def write_parquet(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first, batches = peek(batches)
    types = options.arrow_types or column_types(TableStream.of(first))
    names = [encode(name).decode() for name in field_names(first)]
    metadata = None if first.arrow is None else first.arrow.schema.metadata
    schema = pa.schema(list(zip(names, types, strict=True)), metadata)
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
    """For each column, the Arrow type that holds all its cells as they are, or else string."""
    import pyarrow as pa

    given = [] if rows.head.arrow is None else rows.head.arrow.schema.types
    others = range(len(given), len(rows.head.header))
    surveys = {i: _TypeSurvey() for i in others if i not in rows.vetted}
    for batch in rows if surveys else ():
        for i, survey in surveys.items():
            survey.add(batch.columns[i])
    return given + [surveys[i].arrow_type() if i in surveys else pa.string() for i in others]


class _TypeSurvey:
    """Keeps the cells that decide a column's type: one of each kind, and the extreme integers."""

    def __init__(self) -> None:
        self._examples: dict[type, Any] = {}
        self._extremes: list[int] = []

    def add(self, cells: Sequence[Any]) -> None:
        examples = dict(zip(map(type, cells), cells, strict=True))
        self._examples |= examples
        if int in examples:
            integers = self._extremes + [cell for cell in cells if type(cell) is int]
            self._extremes = [min(integers), max(integers)]

    def arrow_type(self) -> Any:
        import pyarrow as pa

        kinds = self._examples.keys() - {type(None)}
        # Arrow would convert mixed types, or fill objects out with each other's fields.
        if kinds == {int, float}:
            is_exact = max(map(abs, self._extremes)) <= _LARGEST_EXACT_FLOAT
            return pa.float64() if is_exact else pa.string()
        if len(kinds) == 1 and kinds.isdisjoint({str, dict, list}):
            try:
                return pa.array([*self._examples.values(), *self._extremes]).type
            except (pa.ArrowException, OverflowError):
                pass
        return pa.string()


def _array(cells: Sequence[Any], kind: Any) -> Any:
    import pyarrow as pa

    if isinstance(cells, Probabilities):
        return pa.array(cells.values, kind, from_pandas=True)
    if kind != pa.string():
        return pa.array(cells, kind)
    try:
        return pa.array(cells, kind)
    except (pa.ArrowException, UnicodeError):
        return pa.array([None if cell is None else encode(cell_text(cell)) for cell in cells], kind)
