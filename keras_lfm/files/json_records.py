"""JSON and JSON Lines, in the shapes that APIs and pandas write."""

import contextlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

from keras_lfm.common import limits
from keras_lfm.common.messages import listing, quote
from keras_lfm.errors import DataError
from keras_lfm.files import grid, table
from keras_lfm.files.grid import BadRow, NumberedRows, ReadRows
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.source import UNDECODABLE, Text
from keras_lfm.files.table import Table, TableStream, cell_text, encode

_VALUE_START = re.compile(r"[^\s\ufeff]")
_HAS_DIGIT = re.compile(r"\d").search
_ENCODER = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, default=cell_text
)


def read_json(text: Text, *, by_line: bool = False) -> TableStream:
    """Read one document, or one record a line if the first line is a whole one and more follow.

    Args:
        text: What to read.
        by_line: Whether the file's name promises a record a line. A list or an indented object is
            a document all the same.
    """
    first, *others = re.split("[\r\n]", text.start().strip(), maxsplit=1)
    by_line = by_line and first.strip() != "{" and not first.startswith("[")
    if by_line or (others and type(_parse_line(first, text)) is not BadRow):
        return _read_lines(text)
    return _read_document(text)


def write_json_lines(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    for objects in _objects(batches):
        file.write(b"\n".join([*objects, b""]))


def write_json(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    file.write(b"[")
    for i, objects in enumerate(_objects(batches)):
        file.write((b",\n" if i else b"\n") + b",\n".join(objects))
    file.write(b"\n]\n")


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`. Without it, the last of two equal keys silently wins."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the key {quote(repeated)} twice")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeated_keys, strict=False)


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.MAX_NESTING + 1):
        inner = (x.values() if type(x) is dict else x for x in level if type(x) in (dict, list))
        level = list(itertools.chain.from_iterable(inner))
    if level:
        raise RecursionError


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"is not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
    if isinstance(error, RecursionError):
        return f"is nested more than {limits.MAX_NESTING} levels deep"
    return f"cannot be read: {error}"


def _parse_line(line: str, text: Text) -> Any:
    if UNDECODABLE in line:
        return grid.undecodable([line.strip()], text)
    try:
        record = _DECODER.decode(line.rstrip().lstrip("\ufeff"))
        if line.count("{") + line.count("[") > limits.MAX_NESTING:
            _check_depth(record)
    except (ValueError, RecursionError) as error:
        return BadRow([line.strip()], _reason(error))
    return record


def _read_lines(text: Text) -> TableStream:
    is_proved = False

    def read() -> Iterator[NumberedRows]:
        first = 1
        for lines in text.blocks():
            numbers: Sequence[int] = range(first, first := first + len(lines))
            records = None
            # Once each line has proved whole, they are parsed several times faster as one list.
            with contextlib.suppress(ValueError):  # A blank line, for one.
                records = json.loads(f"[{','.join(lines)}]") if is_proved else None
            if not records:
                numbers = [n for n, line in zip(numbers, lines, strict=True) if not line.isspace()]
                records = [_parse_line(line, text) for line in lines if not line.isspace()]
            yield records, numbers

    stream = _from_records(read, "JSON Lines", text)
    is_proved = not text.options.skip_bad_rows
    return stream


def _read_document(text: Text) -> TableStream:
    """Read one value, or several in a row, as jq writes them."""
    text.source.check_size()
    commas = sum(block.count(b",") for block in text.source.blocks())
    limits.check_cell_count(commas, 1, text.name)
    content, values, numbers = text.whole(), [], []
    line, start, end = 1, 0, 0
    try:
        while found := _VALUE_START.search(content, end):
            line += content.count("\n", start, start := found.start())
            value, end = _DECODER.raw_decode(content, start)
            _check_depth(value)
            values.append(value)
            numbers.append(line)
    except (ValueError, RecursionError) as error:
        place = f"Line {getattr(error, 'lineno', line)} of {text.name}"
        raise DataError(f"{place} {_reason(error)}. Mend it, or export the file again.") from None
    if len(values) != 1:
        return _from_records([(values, numbers)].__iter__, "JSON Lines", text)
    records = _find_records(values[0], text.name)
    return _from_records([(records, range(1, len(records) + 1))].__iter__, "JSON", text)


def _find_records(document: Any, name: str) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or isinstance(document.get(grid.LONE_COLUMN), str):
        return [document]
    if document.keys() - {"index"} == {"columns", "data"} and isinstance(document["data"], list):
        return [document["columns"], *document["data"]]
    values, kinds = list(document.values()), set(map(type, document.values()))
    if kinds == {dict}:
        # Records by their ids, or columns by the rows' ids. Ids are the keys that have digits.
        rows = dict.fromkeys(itertools.chain.from_iterable(values))
        if all(map(_HAS_DIGIT, document)) or not all(map(_HAS_DIGIT, rows)):
            return values
        limits.check_cell_count(len(rows), len(values), name)
        return [{key: column.get(row) for key, column in document.items()} for row in rows]
    lists = [k for k, v in document.items() if type(v) is list and v and type(v[0]) in (dict, list)]
    if kinds == {list} and len(lists) < len(values) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    lists = [k for k in lists if type(document[k][0]) is dict or len(values) == 1]
    if len(lists) > 1:
        raise DataError(
            f"{name} holds several lists of records: {listing(lists)}. "
            "Save the one that you want as a file of its own."
        )
    return document[lists[0]] if lists else [document]


def _from_records(read: ReadRows, container: str, text: Text) -> TableStream:
    """A table of objects, of strings or of lists, as the first record says."""
    facts = text.facts | {"container": container}
    kinds = (type(record) for record, _ in grid.each_row(read()))
    kind = next((kind for kind in kinds if kind in (dict, list, str)), dict)

    def conformed(record: Any) -> Any:
        if kind is str and (record is None or type(record) is str):
            return {grid.LONE_COLUMN: record}
        if type(record) in (kind, BadRow):
            return record
        expected = {dict: 'an object, such as {"text": "..."}', list: "a list", str: "a string"}
        return BadRow([json.dumps(record)], f"is not {expected[kind]}")

    def rows() -> Iterator[NumberedRows]:
        for records, numbers in read():
            is_plain = kind is not str and set(map(type, records)) == {kind}
            yield records if is_plain else list(map(conformed, records)), numbers

    if kind is list:
        return grid.stream_grid(text.source, rows, text.options, facts)
    head = Table(text.name, [], [], [], "record" if container == "JSON" else "line", facts)
    keys: dict[str, None] = {}
    unvetted: set[str] = set()
    length = 0
    for records, _ in grid.checked(rows(), head, text.options):
        objects, length = [r for r in records if type(r) is dict], length + len(records)
        keys |= (used := dict.fromkeys(itertools.chain.from_iterable(objects)))
        text.source.check_cell_count(length, len(keys))
        limits.check_cell_count(min(length, table.BATCH_ROWS), len(keys), text.name)
        for key in used.keys() - unvetted:
            if not table.holds_only_texts([record.get(key) for record in objects]):
                unvetted.add(key)
    keys = keys or {grid.LONE_COLUMN: None}
    head = replace(head, header=list(keys), columns=[[] for _ in keys])

    def batch(records: Sequence[Any], numbers: Sequence[int]) -> Table:
        faults = {i: f"{r.reason}: {r[0]}" for i, r in enumerate(records) if type(r) is BadRow}
        objects = [{} if i in faults else r for i, r in enumerate(records)] if faults else records
        columns = [[record.get(key) for record in objects] for key in keys]
        return replace(head, columns=columns, row_numbers=numbers, records=objects, faults=faults)

    vetted = {i for i, key in enumerate(keys) if key not in unvetted}
    return TableStream(head, length, lambda: grid.batches(rows, len(keys), batch), vetted)


def _objects(batches: Iterable[Table]) -> Iterator[list[bytes]]:
    """The rows of each batch that has any."""
    first, batches = table.peek(batches)
    keys = table.field_names(first)
    for batch in filter(len, batches):
        rows = zip(*batch.columns, strict=True)
        records = batch.records or (dict(zip(keys, row, strict=True)) for row in rows)
        yield list(map(_encoded, records))


def _encoded(record: dict[str, Any]) -> bytes:
    try:
        return encode(_ENCODER.encode(record))
    except ValueError:  # JSON has no NaN and no infinity.
        spelled = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
        finite = json.loads(json.dumps(record, default=cell_text), parse_constant=spelled.get)
        return encode(_ENCODER.encode(finite))
