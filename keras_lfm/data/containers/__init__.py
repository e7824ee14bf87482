"""From a file's bytes to tables, one container a file. Content counts for more than extension."""

import re
from pathlib import PurePath

from keras_lfm.data.containers import delimited, excel, json_records, lines, parquet
from keras_lfm.data.containers.decoding import Text, decode
from keras_lfm.data.content import Content
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table
from keras_lfm.data.table_stream import TableStream
from keras_lfm.errors import DataError

_XML_START = re.compile(rb"[\s\xef\xbb\xbf\xfe\xff]*<(\?xml|!|(sentences|reviews)[\s>/])", re.I)
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*([{\[]|"(?:[^"\\]|\\.)*+"\s*[,\]]))')
_JSON_START_CHARACTERS = 2**19


def is_xml(content: bytes, name: str) -> bool:
    without_utf16_padding = content[:1024].replace(b"\0", b"")
    return bool(_XML_START.match(without_utf16_padding)) or (
        _extension(name) == ".xml" and b"<" in without_utf16_padding[:16]
    )


def read_tables(content: bytes, name: str, options: ReadOptions) -> list[Table]:
    """The file's one table, or one for each sheet of a workbook that is not empty."""
    return [stream.whole() for stream in stream_tables(Content.of_bytes(name, content), options)]


def stream_tables(content: Content, options: ReadOptions) -> list[TableStream]:
    """The same in batches. Only a workbook and a single JSON document are held in memory."""
    name, start = content.name, content.start(1024)
    if start.startswith(b"PK\x03\x04"):
        return list(map(TableStream.of, excel.read_sheets(content.whole(), name, options)))
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(
            f"{name} is an old .xls workbook, or has a password. Save it as .xlsx without one."
        )
    if start.startswith(b"PAR1") and b"\0" in start:
        return [parquet.stream_table(content)]
    text = decode(content, options.encoding)
    if all(map(str.isspace, text.blocks())):
        raise DataError(f"{name} is empty.")
    return [_stream_text(text, options).with_facts(encoding=text.encoding)]


def _stream_text(text: Text, options: ReadOptions) -> TableStream:
    extension = _extension(text.name)
    start = text.start(_JSON_START_CHARACTERS)
    if _JSON_START.match(start) or extension in (".json", ".jsonl", ".ndjson"):
        return json_records.stream_table(text, options)
    if lines.has_labels_after_hashes(text):
        return lines.stream_labelled_lines(text)
    is_table = extension in (".csv", ".tsv")
    if delimiter := delimited.find_delimiter(text, options, is_table=is_table):
        return delimited.stream_table(text, delimiter, options)
    if is_table or (extension != ".txt" and delimited.starts_with_text_name(text, options)):
        return delimited.stream_single_column(text, options)
    return lines.stream_plain_lines(text)


def _extension(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix
