"""From a file's bytes to tables, one container a file. Content counts for more than extension."""

import re
from pathlib import PurePath

from keras_lfm.data.containers import delimited, excel, json_records, lines, parquet
from keras_lfm.data.containers.decoding import decode
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table
from keras_lfm.errors import DataError

_XML_START = re.compile(rb"[\s\xef\xbb\xbf\xfe\xff]*<(\?xml|!|(sentences|reviews)[\s>/])", re.I)
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*([{\[]|"(?:[^"\\]|\\.)*+"\s*[,\]]))')


def is_xml(content: bytes, name: str) -> bool:
    without_utf16_padding = content[:1024].replace(b"\0", b"")
    return bool(_XML_START.match(without_utf16_padding)) or (
        _extension(name) == ".xml" and b"<" in without_utf16_padding[:16]
    )


def read_tables(content: bytes, name: str, options: ReadOptions) -> list[Table]:
    """The file's one table, or one for each sheet of a workbook that is not empty."""
    if content.startswith(b"PK\x03\x04"):
        return excel.read_sheets(content, name, options)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(
            f"{name} is an old .xls workbook, or has a password. Save it as .xlsx without one."
        )
    if content.startswith(b"PAR1") and b"\0" in content[:1024]:
        return [parquet.read_table(content, name)]
    text, encoding = decode(content, name, options.encoding)
    if not text or text.isspace():
        raise DataError(f"{name} is empty.")
    return [_read_text(text, name, options).with_facts(encoding=encoding)]


def _read_text(text: str, name: str, options: ReadOptions) -> Table:
    extension = _extension(name)
    if _JSON_START.match(text) or extension in (".json", ".jsonl", ".ndjson"):
        return json_records.read_table(text, name, options)
    if lines.has_labels_after_hashes(text):
        return lines.read_labelled_lines(text, name)
    is_table = extension in (".csv", ".tsv")
    if delimiter := delimited.find_delimiter(text, options, is_table=is_table):
        return delimited.read_table(text, name, delimiter, options)
    if is_table or (extension != ".txt" and delimited.starts_with_text_name(text, options)):
        return delimited.read_single_column(text, name, options)
    return lines.read_plain_lines(text, name)


def _extension(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix
