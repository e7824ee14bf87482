"""Which reader a file gets, by its content and its name, and which writer."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import BinaryIO

from keras_lfm.errors import DataError
from keras_lfm.files import delimited, excel, json_records, parquet
from keras_lfm.files.options import FileOptions, WriteOptions
from keras_lfm.files.source import Source, Text
from keras_lfm.files.table import Table, TableStream

WRITERS: dict[str, Callable[[Iterable[Table], BinaryIO, WriteOptions], None]] = {
    ".csv": delimited.write_csv,
    ".tsv": partial(delimited.write_csv, delimiter="\t"),
    ".jsonl": json_records.write_json_lines,
    ".ndjson": json_records.write_json_lines,
    ".json": json_records.write_json,
    ".parquet": parquet.write_parquet,
    ".xlsx": excel.write_xlsx,
}
"""Each is given at least one batch, which may have no rows."""

_IS_TABLE = {".csv": True, ".tsv": True, ".xls": True, ".txt": False}
_XML_START = re.compile(rb"[\s\xef\xbb\xbf\xfe\xff]*<(\?xml|(!)|(sentences|reviews)[\s>/])", re.I)
_JSON_STRING = r'"(?:[^"\\]|\\.)*+"'
# An object's first key, or a first row, on a line that ends as JSON does or is very long.
_JSON_RECORDS = re.compile(
    rf"\s*(?=[^\r\n]*[][{{}},]\s*?([\r\n]|$)|[^\r\n]{{10000}})"
    rf"((\[\s*)?\{{\s*{_JSON_STRING}\s*:|\[\s*\[\s*({_JSON_STRING}\s*[,\]]|\[))"
)
_JSON_START = re.compile(rf'\s*(\{{\s*"|\[\s*(\{{\s*["}}]|\[|{_JSON_STRING}\s*[,\]]))')


def read_tables(source: Source, options: FileOptions, *, whole: bool = False) -> list[TableStream]:
    """Check a source from end to end, and give its table, or one for each sheet of a workbook.

    Args:
        source: What to read. It must stay open for as long as the tables are read.
        options: What the user has said about it.
        whole: Whether the caller will hold all the rows, so that a file which is too large for
            that is refused now, before most of it is parsed.
    """
    if whole:
        source = replace(source, is_held=True)
        source.check_size()
    start, extension = source.start(), _extension(source)
    # No text starts with these signatures, so a wrong name is harmless.
    if start.startswith(b"PAR1\x15") or extension == ".parquet":
        return [parquet.read_parquet(source)]
    if start.startswith(excel.SIGNATURES) or extension in (".xlsx", ".ods"):
        return excel.read_workbook(source, options)
    text = Text(source, options)
    if not text.start().strip() and all(map(str.isspace, text.lines())):
        raise DataError(f"{source.name} is empty.")
    is_table, by_line = _IS_TABLE.get(extension), extension in (".jsonl", ".ndjson")
    json_start = _JSON_START if is_table is None else _JSON_RECORDS
    if by_line or extension == ".json" or json_start.match(text.start()):
        return [json_records.read_json(text, by_line=by_line)]
    return [delimited.read_delimited(text, is_table=is_table)]


def is_xml(source: Source) -> bool:
    """Whether a source is XML, which holds no table and is parsed by whoever knows its schema."""
    start, extension = source.start().replace(b"\0", b""), _extension(source)
    if found := _XML_START.match(start):
        return not found[2] or extension not in (*WRITERS, ".txt")
    return extension == ".xml" and b"<" in start[:16]


def _extension(source: Source) -> str:
    return PurePath(source.name.lower().removesuffix(".gz")).suffix
