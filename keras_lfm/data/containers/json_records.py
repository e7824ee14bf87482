"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from keras_lfm.data import names
from keras_lfm.data.containers import header
from keras_lfm.data.limits import MAX_NESTING, check_cell_count
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table
from keras_lfm.data.wording import listing, quote
from keras_lfm.errors import DataError

_VALUE_START = re.compile(r"[^\s\ufeff]")


def read_table(text: str, name: str, options: ReadOptions) -> Table:
    values, lines = _parse(text, name)
    if len(values) > 1:
        return _from_records(values, lines, "line", name, options).with_facts(
            container="JSON Lines"
        )
    records = _find_records(values[0], name, options)
    table = _from_records(records, range(1, len(records) + 1), "record", name, options)
    return table.with_facts(container="JSON")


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


def _parse(text: str, name: str) -> tuple[list[Any], list[int]]:
    """Each top-level value, and the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=without_repeated_keys, strict=False)
    values, lines = [], []
    line, counted_to, end = 1, 0, 0
    while start := _VALUE_START.search(text, end):
        line += text.count("\n", counted_to, start.start())
        counted_to = start.start()
        try:
            value, end = decoder.raw_decode(text, counted_to)
            brackets = text.count("[", counted_to, end) + text.count("{", counted_to, end)
            if brackets > MAX_NESTING and is_too_deep(value):
                raise RecursionError
        except RecursionError:
            raise DataError(
                f"The JSON from line {line} of {name} is nested more than {MAX_NESTING} levels "
                "deep. Keep only the texts and their labels."
            ) from None
        except json.JSONDecodeError as error:
            raise DataError(
                f"{name} is not valid JSON at line {error.lineno}, column {error.colno}: "
                f"{error.msg.removesuffix(' at')}. Mend it there, or export the file again."
            ) from None
        except ValueError as error:
            raise DataError(f"Mend the JSON from line {line} of {name}: {error}.") from None
        values.append(value)
        lines.append(line)
    return values, lines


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
    records: list[Any], numbers: Sequence[int], row_word: str, name: str, options: ReadOptions
) -> Table:
    if all(record is None or isinstance(record, str) for record in records):
        return Table(name, ["text"], [records], numbers, row_word)
    if all(isinstance(record, list) for record in records):
        return header.table_from_rows(records, numbers, name, options)
    strays = [n for n, record in zip(numbers, records, strict=True) if not isinstance(record, dict)]
    if strays:
        raise DataError(
            f'Each record of {name} must be an object, such as {{"text": "..."}}. '
            f"Mend {row_word} {listing(strays)}."
        )
    keys = list(dict.fromkeys(key for record in records for key in record))
    check_cell_count(len(records), len(keys), name)
    columns = [[record.get(key) for record in records] for key in keys]
    return Table(name, keys, columns, numbers, row_word)
