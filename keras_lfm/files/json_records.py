"""JSON and JSON Lines."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

from keras_lfm import limits
from keras_lfm.errors import DataError
from keras_lfm.files import grid, table
from keras_lfm.files.grid import BadRow
from keras_lfm.files.options import ReadHints, WriteOptions
from keras_lfm.files.source import UNDECODABLE, Text
from keras_lfm.files.table import Table, TableStream, cell_text, encode
from keras_lfm.messages import Tally, listing, quote

Records = tuple[Sequence[Any], Sequence[int]]
"""Some JSON values, and where the user finds each."""

_VALUE_START = re.compile(r"[^\s\ufeff]")
_LINE_END = re.compile(r"[\r\n]")
_CONTAINERS = frozenset({dict, list})
_NO_OBJECT = 'is not an object, such as {"text": "..."}'
_ENCODER = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, default=cell_text
)


def read_json_lines(text: Text, hints: ReadHints) -> TableStream:
    """Read one record a line."""
    first, is_record = _first_line(text)
    # A list or an indented object is a document, whatever the file is called.
    if first == "{" or (first.startswith("[") and not is_record):
        return _read_document(text, hints)

    def read(*, check: bool = False) -> Iterator[Records]:
        first = 1
        for lines in text.blocks():
            numbers = range(first, first := first + len(lines))
            # Once each line has proved whole, they are parsed several times faster as one list.
            is_proved = not check and not hints.skip_bad_rows
            try:
                records = json.loads(f"[{','.join(lines)}]") if is_proved else None
            except ValueError:  # A blank line, for one.
                records = None
            yield (records, numbers) if records else _parse_lines(lines, numbers, text, hints)

    return _from_records(read(check=True), read, "JSON Lines", text, hints)


def read_json(text: Text, hints: ReadHints) -> TableStream:
    """Read one document, or one record a line if the first line is a whole one and more follow."""
    return (read_json_lines if _first_line(text)[1] else _read_document)(text, hints)


def write_json_lines(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    for objects in _objects(batches):
        file.write(b"\n".join([*objects, b""]))


def write_json(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    file.write(b"[")
    for i, objects in enumerate(_objects(batches)):
        file.write((b",\n" if i else b"\n") + b",\n".join(objects))
    file.write(b"\n]\n")


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        if not containers:
            return False
        level = [
            x for item in containers for x in (item.values() if isinstance(item, dict) else item)
        ]
    return True


def without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`. Without it, the last of two equal keys silently wins."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the key {quote(repeated)} twice")
    return fields


def _parse_lines(lines: list[str], numbers: range, text: Text, hints: ReadHints) -> Records:
    decode, records, places = _decoder(), [], []
    for number, line in zip(numbers, lines, strict=True):
        try:
            if UNDECODABLE in line:
                raise UnicodeError(text.invalid)
            found = decode(line.rstrip())
        except (ValueError, RecursionError) as error:
            if not hints.skip_bad_rows:
                raise _invalid(error, number, text.name, hints.skip_advice) from None
            found = [(BadRow([line.strip().replace(UNDECODABLE, "\ufffd")], _reason(error)), 0)]
        for record, _ in found:
            records.append(record)
            places.append(number)
    return records, places


def _decoder() -> Callable[[str], list[tuple[Any, int]]]:
    """Make a function that checks and gives each value in a text, with its offset."""
    raw_decode = json.JSONDecoder(object_pairs_hook=without_repeated_keys, strict=False).raw_decode

    def decode(content: str) -> list[tuple[Any, int]]:
        values, end = [], 0
        while end < len(content) and (found := _VALUE_START.search(content, end)):
            value, end = raw_decode(content, start := found.start())
            is_flat = type(value) is dict and _CONTAINERS.isdisjoint(map(type, value.values()))
            if not is_flat and is_too_deep(value):
                raise RecursionError
            values.append((value, start))
        return values

    return decode


def _first_line(text: Text) -> tuple[str, bool]:
    """The first line, and whether it is whole JSON that other lines follow."""
    first, *others = _LINE_END.split(text.start().strip(), 1)
    try:
        return first.strip(), bool(others and _decoder()(first))
    except (ValueError, RecursionError):
        return first.strip(), False


def _reason(error: Exception, line: str = "") -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"is not valid JSON at {line}column {error.colno}: {error.msg.removesuffix(' at')}"
    if isinstance(error, RecursionError):
        return f"is nested more than {limits.MAX_NESTING} levels deep"
    return str(error) if isinstance(error, UnicodeError) else f"cannot be read: {error}"


def _invalid(error: Exception, line: int, name: str, advice: str = "") -> DataError:
    if not isinstance(error, json.JSONDecodeError):
        name = f"The JSON from line {line} of {name}"
    reason = _reason(error, f"line {line}, ")
    return DataError(f"{name} {reason}. Mend it there, or export the file again.{advice}")


def _read_document(text: Text, hints: ReadHints) -> TableStream:
    text.source.check_size()
    commas = sum(block.count(b",") for block in text.source.blocks())
    limits.check_cell_count(commas, 1, text.name)
    content = text.start(-1).replace(UNDECODABLE, "\ufffd")
    records, numbers = [], []
    line, counted_to = 1, 0
    try:
        for value, start in _decoder()(content):
            line += content.count("\n", counted_to, counted_to := start)
            records.append(value)
            numbers.append(line)
    except (ValueError, RecursionError) as error:
        raise _invalid(error, getattr(error, "lineno", line), text.name) from None
    container = "JSON" if len(records) == 1 else "JSON Lines"
    if len(records) == 1:
        records = _find_records(records[0], text.name, hints)
        numbers = list(range(1, len(records) + 1))
    read = [(records, numbers)].__iter__
    return _from_records(read(), read, container, text, hints)


def _find_records(document: Any, name: str, hints: ReadHints) -> list[Any]:
    """The records of a document, in the shapes that APIs and pandas write."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or isinstance(document.get("text"), str):
        return [document]
    if document.keys() - {"index"} == {"columns", "data"} and isinstance(document["data"], list):
        return [document["columns"], *document["data"]]
    values = list(document.values())
    lists = [k for k, v in document.items() if isinstance(v, list) and v and type(v[0]) is dict]
    has_texts = any(map(hints.may_name_texts, document.keys() - lists))
    if has_texts and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        if not has_texts:
            return values
        rows = dict.fromkeys(row for column in values for row in column)
        limits.check_cell_count(len(rows), len(values), name)
        return [{key: column.get(row) for key, column in document.items()} for row in rows]
    lists = [k for k in lists if not has_texts or any(map(hints.may_name_texts, document[k][0]))]
    if len(lists) > 1:
        raise DataError(
            f"{name} holds several lists of records: {listing(lists)}. "
            "Save the one that you want as a file of its own."
        )
    if lists:
        return document[lists[0]]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else [document]


def _from_records(
    checked: Iterator[Records],
    again: Callable[[], Iterator[Records]],
    container: str,
    text: Text,
    hints: ReadHints,
) -> TableStream:
    """A table of the records in `checked`, which each call of `again` gives once more."""
    kinds: set[type] = set()
    keys: dict[str, None] = {}
    unvetted: set[str] = set()
    strays, length = Tally(), 0
    for records, numbers in checked:
        length += len(records)
        kinds.update(map(type, records))
        if kinds != {dict}:
            strays.extend(n for n, r in zip(numbers, records, strict=True) if type(r) is not dict)
            records = [record for record in records if type(record) is dict]
        keys.update(dict.fromkeys(itertools.chain.from_iterable(records)))
        text.source.check_cell_count(length, len(keys))
        limits.check_cell_count(min(length, table.BATCH_ROWS), len(keys), text.name)
        for key in set(itertools.chain.from_iterable(records)) - unvetted:
            if not table.holds_only_texts([record.get(key) for record in records]):
                unvetted.add(key)

    kinds.discard(BadRow)
    facts = text.facts | {"container": container}
    if kinds == {list}:
        return grid.stream_grid(text.source, again, hints, facts)
    row_word = "record" if container == "JSON" else "line"
    are_texts = kinds <= {str, type(None)}
    if strays and not are_texts and not hints.skip_bad_rows:
        raise DataError(
            f"A record of {text.name} {_NO_OBJECT}. Mend {row_word} {strays}.{hints.skip_advice}"
        )
    fields = ["text"] if are_texts else list(keys)
    head = Table(text.name, fields, [[] for _ in fields], [], row_word, facts)

    def batch(records: Sequence[Any], numbers: Sequence[int]) -> Table:
        objects, faults = list(records), {}
        for i, record in enumerate(records if set(map(type, records)) != {dict} else ()):
            if type(record) is BadRow:
                objects[i], faults[i] = {}, f"{record.reason}: {record[0]}"
            elif are_texts:
                objects[i] = {"text": record}
            elif type(record) is not dict:
                objects[i], faults[i] = {}, f"{_NO_OBJECT}: {json.dumps(record)}"
        columns = [[record.get(key) for record in objects] for key in fields]
        return replace(head, columns=columns, row_numbers=numbers, records=objects, faults=faults)

    def batches() -> Iterator[Table]:
        for records, numbers in again():
            for some in table.batch_slices(len(records), len(fields)):
                yield batch(records[some], numbers[some])

    vetted = {i for i, key in enumerate(keys) if key not in unvetted}
    return TableStream(head, length, batches, vetted)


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
