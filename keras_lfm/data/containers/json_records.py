"""JSON and JSON Lines."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from keras_lfm.data import names
from keras_lfm.data.containers import header
from keras_lfm.data.containers.decoding import Text
from keras_lfm.data.containers.grid import Grid
from keras_lfm.data.limits import MAX_NESTING, check_cell_count
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table
from keras_lfm.data.table_stream import (
    BATCH_ROWS,
    Part,
    TableStream,
    batch_slices,
    holds_only_texts,
)
from keras_lfm.data.wording import Tally, listing, quote
from keras_lfm.errors import DataError

Records = tuple[Sequence[Any], Sequence[int]]
"""Some JSON values, and where the user finds each."""

_VALUE_START = re.compile(r"[^\s\ufeff]")
_CONTAINERS = frozenset({dict, list})


def stream_table(text: Text, options: ReadOptions) -> TableStream:
    checked = _parse(text, check=True)
    batches = [next(checked)]
    while sum(len(values) for values, _ in batches) < 2 and (more := next(checked, None)):
        batches.append(more)
    first = [value for values, _ in batches for value in values]
    if not first:
        raise DataError(f"{text.name} is empty.")
    if len(first) == 1:
        records = _find_records(first[0], text.name, options)
        batches = [(records, range(1, len(records) + 1))]
        table = _from_records(iter(batches), batches.__iter__, "record", text.name, options)
        return table.with_facts(container="JSON")
    if is_held := text.content.held is not None:
        batches += checked

    def again() -> Iterator[Records]:
        return iter(batches) if is_held else _parse(text, check=False)

    table = _from_records(itertools.chain(batches, checked), again, "line", text.name, options)
    return table.with_facts(container="JSON Lines")


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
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


def _parse(text: Text, *, check: bool) -> Iterator[Records]:
    """Each top-level value, and the line on which it starts, in a batch for each block.

    A text that has been through this with `check` is read faster without.
    """
    hook = without_repeated_keys if check else None
    decode = json.JSONDecoder(object_pairs_hook=hook, strict=False).raw_decode
    blocks = text.blocks()
    line, indent, rest = 1, 0, ""
    while True:
        block = _grown(rest, blocks)
        text.content.check_size(len(block))
        is_last = len(block) == len(rest)
        values, lines = [], []
        start = end = 0
        try:
            while found := _VALUE_START.search(block, end):
                line += block.count("\n", start, start := found.start())
                value, end = decode(block, start)
                if check and _is_nested(value) and is_too_deep(value):
                    raise RecursionError
                values.append(value)
                lines.append(line)
            line += block.count("\n", start, start := len(block))
        except json.JSONDecodeError as error:
            is_cut_off = error.pos >= len(block) or error.msg.startswith("Unterminated")
            if is_last or not is_cut_off:
                at = line + block.count("\n", start, error.pos)
                column = error.colno + (indent if error.lineno == 1 else 0)
                raise DataError(
                    f"{text.name} is not valid JSON at line {at}, column {column}: "
                    f"{error.msg.removesuffix(' at')}. Mend it there, or export the file again."
                ) from None
        except RecursionError:
            raise DataError(
                f"The JSON from line {line} of {text.name} is nested more than {MAX_NESTING} "
                "levels deep. Keep only the texts and their labels."
            ) from None
        except ValueError as error:
            raise DataError(f"Mend the JSON from line {line} of {text.name}: {error}.") from None
        yield values, lines
        if is_last:
            return
        line_start = block.rfind("\n", 0, start) + 1
        indent, rest = start - line_start + (0 if line_start else indent), block[start:]


def _grown(rest: str, blocks: Iterator[str]) -> str:
    """An unfinished value with more text, so much that all attempts together stay linear."""
    parts, size = [rest], len(rest)
    for block in blocks:
        parts.append(block)
        size += len(block)
        if size > 8 * len(rest):
            break
    return "".join(parts)


def _is_nested(value: Any) -> bool:
    """A quick test, which most records fail."""
    if type(value) is dict:
        return not _CONTAINERS.isdisjoint(map(type, value.values()))
    return type(value) is list


def _find_records(document: Any, name: str, options: ReadOptions) -> list[Any]:
    """The records of a document, in the shapes that APIs and pandas write."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        return [document]
    if document.keys() - {"index"} == {"columns", "data"} and isinstance(document["data"], list):
        return [document["columns"], *document["data"]]
    values = list(document.values())
    lists = [key for key, value in document.items() if _is_list_of_objects(value)]
    texts = [
        value
        for key, value in document.items()
        if (header.names_texts(key, options) or names.is_text_name(key)) and key not in lists
    ]
    if texts and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        if not texts:
            return values
        rows = dict.fromkeys(row for column in values for row in column)
        check_cell_count(len(rows), len(values), name)
        return [{key: column.get(row) for key, column in document.items()} for row in rows]
    lists = [key for key in lists if not texts or any(map(names.is_text_name, document[key][0]))]
    if len(lists) > 1:
        raise DataError(
            f"{name} holds several lists of records: {listing(lists)}. "
            "Save the one that you want as a file of its own."
        )
    if lists:
        return document[lists[0]]
    if len(values) == 1 and isinstance(values[0], list):
        return values[0]
    return [document]


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _from_records(
    batches: Iterator[Records],
    again: Callable[[], Iterator[Records]],
    row_word: str,
    name: str,
    options: ReadOptions,
) -> TableStream:
    """A table of the records in `batches`, which each call of `again` gives once more."""
    kinds: set[type] = set()
    only_texts: dict[str, bool] = {}
    strays, length = Tally(), 0
    for records, numbers in batches:
        length += len(records)
        kinds.update(map(type, records))
        if kinds != {dict}:
            strays.extend(n for n, r in zip(numbers, records, strict=True) if type(r) is not dict)
            continue
        keys = dict.fromkeys(itertools.chain.from_iterable(records))
        check_cell_count(min(length, BATCH_ROWS), len(only_texts.keys() | keys), name)
        for key in keys:
            only_texts[key] = only_texts.get(key, True) and holds_only_texts(_field(records, key))

    if kinds == {list}:
        return Grid(again, name, options).stream()
    are_texts = kinds <= {str, type(None)}
    if strays and not are_texts:
        raise DataError(
            f'Each record of {name} must be an object, such as {{"text": "..."}}. '
            f"Mend {row_word} {strays}."
        )
    fields = ["text"] if are_texts else list(only_texts)

    def parts() -> Iterator[Part]:
        for records, numbers in again():
            for rows in batch_slices(len(records), len(fields)):
                some = records[rows]
                columns = [some] if are_texts else [_field(some, key) for key in fields]
                yield Part(columns, numbers[rows])

    head = Table(name, fields, [[] for _ in fields], [], row_word)
    return TableStream(head, length, parts, [i for i, ok in enumerate(only_texts.values()) if ok])


def _field(records: Sequence[dict[str, Any]], key: str) -> list[Any]:
    return [record.get(key) for record in records]
