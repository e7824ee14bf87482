"""JSON and JSON Lines."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from json.encoder import encode_basestring
from typing import Any, BinaryIO

from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.writers.common import WriteOptions, encode_lines, field_names, peek
from keras_lfm.data.writers.probabilities import Probabilities

_ENCODER = json.JSONEncoder(ensure_ascii=False, default=cell_text)


def write_json_lines(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    for objects in _objects(batches):
        file.write(encode_lines([*objects, ""]))


def write_json(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    file.write(b"[")
    for i, objects in enumerate(_objects(batches)):
        file.write((b",\n" if i else b"\n") + encode_lines(objects, b",\n"))
    file.write(b"\n]\n")


def _objects(batches: Iterable[Table]) -> Iterator[Iterator[str]]:
    """The rows of each batch that has any. Column by column is several times faster."""
    first, batches = peek(batches)
    keys = (encode_basestring(name).replace("%", "%%") for name in field_names(first))
    template = "{" + ", ".join(f"{key}: %s" for key in keys) + "}"
    for batch in filter(len, batches):
        yield map(template.__mod__, zip(*map(_spell, batch.columns), strict=True))


def _spell(cells: Sequence[Any]) -> list[str]:
    if isinstance(cells, Probabilities):
        return cells.spelled("null")
    return [
        "null" if cell is None else encode_basestring(cell) if type(cell) is str else _value(cell)
        for cell in cells
    ]


def _value(cell: Any) -> str:
    if type(cell) is int or (type(cell) is float and math.isfinite(cell)):
        return repr(cell)
    return _ENCODER.encode(_finite(cell))


def _finite(cell: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(cell, float) and not math.isfinite(cell):
        return cell_text(cell) or None
    if isinstance(cell, dict):
        return {key: _finite(value) for key, value in cell.items()}
    return [_finite(item) for item in cell] if isinstance(cell, list) else cell
