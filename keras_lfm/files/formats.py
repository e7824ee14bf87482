"""The table of formats, each with its reader and its writer. A new format is one entry here."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import BinaryIO

from keras_lfm.errors import DataError
from keras_lfm.files import delimited, excel, json_records, parquet
from keras_lfm.files.options import ReadHints, WriteOptions
from keras_lfm.files.source import Source, Text
from keras_lfm.files.table import Table, TableStream

Reader = Callable[[Source, ReadHints], list[TableStream]]
Writer = Callable[[Iterable[Table], BinaryIO, WriteOptions], None]

_XML_START = re.compile(rb"[\s\xef\xbb\xbf\xfe\xff]*<(\?xml|(!)|(sentences|reviews)[\s>/])", re.I)
_JSON_STRING = r'"(?:[^"\\]|\\.)*+"'
# An object's first key, or a first row, on a line that ends as JSON does or is very long.
_JSON_RECORDS = re.compile(
    rf"\s*(?=[^\r\n]*[][{{}},]\s*?([\r\n]|$)|[^\r\n]{{10000}})"
    rf"((\[\s*)?\{{\s*{_JSON_STRING}\s*:|\[\s*\[\s*({_JSON_STRING}\s*[,\]]|\[))"
)
_JSON_START = re.compile(rf'\s*(\{{\s*"|\[\s*(\{{\s*["}}]|\[|{_JSON_STRING}\s*[,\]]))')


@dataclass(frozen=True)
class Format:
    """How a kind of file is read and written.

    Attributes:
        read: Gives the file's table, or one for each sheet.
        write: Is given at least one batch, which may have no rows.
        signature: How every such file starts and no text does, so that a wrong name is harmless.
        check_fits: Raises if the format would cut some of a table off.
    """

    read: Reader
    write: Writer | None = None
    signature: bytes | None = None
    check_fits: Callable[[TableStream], None] | None = None


def _of_text(read: Callable[[Text, ReadHints], TableStream], *, is_json: bool = False) -> Reader:
    def read_source(source: Source, hints: ReadHints) -> list[TableStream]:
        text = Text(source, hints)
        if not text.start().strip() and all(map(str.isspace, text.lines())):
            raise DataError(f"{source.name} is empty.")
        is_misnamed = not is_json and _JSON_RECORDS.match(text.start())
        return [(json_records.read_json if is_misnamed else read)(text, hints)]

    return read_source


def _read_unnamed(text: Text, hints: ReadHints) -> TableStream:
    if _JSON_START.match(text.start()):
        return json_records.read_json(text, hints)
    is_table = hints.header_rows is None and delimited.starts_with_text_name(text, hints)
    return (delimited.read_csv if is_table else delimited.read_text)(text, hints)


_JSON_LINES = Format(
    _of_text(json_records.read_json_lines, is_json=True), json_records.write_json_lines
)
FORMATS = {
    ".csv": Format(_of_text(delimited.read_csv), delimited.write_csv),
    ".tsv": Format(_of_text(delimited.read_csv), partial(delimited.write_csv, delimiter="\t")),
    ".jsonl": _JSON_LINES,
    ".ndjson": _JSON_LINES,
    ".json": Format(_of_text(json_records.read_json, is_json=True), json_records.write_json),
    ".parquet": Format(parquet.read_parquet, parquet.write_parquet, b"PAR1\x15"),
    ".xlsx": Format(excel.read_xlsx, excel.write_xlsx, b"PK\x03\x04", excel.check_fits),
    ".txt": Format(_of_text(delimited.read_text)),
}
_UNNAMED = Format(_of_text(_read_unnamed))


def read_tables(source: Source, hints: ReadHints, *, whole: bool = False) -> list[TableStream]:
    """Check a source from end to end, and give its table, or one for each sheet of a workbook.

    Args:
        source: What to read. It must stay open for as long as the tables are read.
        hints: The user's flags, and the words that mark a header.
        whole: Whether the caller will hold all the rows, so that a file which is too large for
            that is refused now, before most of it is parsed.
    """
    start = source.start()
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(
            f"{source.name} is an old .xls workbook, or has a password. Save it as .xlsx without "
            "one."
        )
    if whole:
        source = replace(source, is_held=True)
        source.check_size()
    signed = (f for f in FORMATS.values() if f.signature and start.startswith(f.signature))
    chosen = next(signed, None) or FORMATS.get(_extension(source), _UNNAMED)
    return [table.with_paths(*hints.paths()) for table in chosen.read(source, hints)]


def is_xml(source: Source) -> bool:
    """Whether a source is XML, which holds no table and is parsed by whoever knows its schema."""
    start, extension = source.start().replace(b"\0", b""), _extension(source)
    if found := _XML_START.match(start):
        return not found[2] or extension not in FORMATS
    return extension == ".xml" and b"<" in start[:16]


def _extension(source: Source) -> str:
    return PurePath(source.name.lower().removesuffix(".gz")).suffix
