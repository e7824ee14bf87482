"""XLSX workbooks, and what they cannot hold."""

import contextlib
import datetime
import io
import re
import tempfile
import traceback
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import IO, Any, BinaryIO

from keras_lfm.errors import DataError
from keras_lfm.files import grid
from keras_lfm.files.options import ReadHints, WriteOptions
from keras_lfm.files.source import BLOCK_BYTES, Source
from keras_lfm.files.table import (
    Probabilities,
    Table,
    TableStream,
    cell_text,
    encode,
    match_key,
    peek,
)
from keras_lfm.limits import check_cell_count, check_unpacked_size
from keras_lfm.messages import Tally, listing, quote

MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_CHARACTERS = 32_767
_LARGEST_EXACT = 10**15
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+[1-9]\d*:[A-Z]+[1-9]\d*)"')
# The start of a cell that has content, with its column and row if it states them.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b(?:[^>]*?\sr="([A-Z]+)(\d+)")?[^>]*+(?<!/)>(?!</)')
# What XML cannot carry, and an underscore that would be mistaken for the start of an escape.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def read_xlsx(source: Source, hints: ReadHints) -> list[TableStream]:
    """Read the sheet that the user names, or else every visible one that has a table in it."""
    name, content = source.name, source.whole()
    try:
        with warnings.catch_warnings():
            # It warns of each style or extension that it could not write back.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            sheets = _read_sheets(content, name, hints)
    except DataError:
        raise
    except Exception as error:  # openpyxl lets out whatever its zip and XML parsers raise.
        raise DataError(
            f"{name} is not an XLSX workbook, or it is damaged ({quote(str(error))}). "
            "Save it again as .xlsx or as CSV; unpack it first if it is a zip archive."
        ) from None
    tables, failure = [], DataError(f"{name} has no cells to read. Check the file and --sheet.")
    for title, rows in sheets.items():
        where = name if len(sheets) == 1 else f"{name} (sheet {quote(title)})"
        sheet = replace(source, name=where, is_held=True)
        read = [(rows, range(1, len(rows) + 1))].__iter__
        facts = {"container": "XLSX", "sheet": title}
        try:
            tables.append(grid.stream_grid(sheet, read, hints, facts))
        except DataError as error:  # Perhaps only a sheet of notes.
            failure = error
    if not tables:
        raise failure
    return tables


def write_xlsx(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError, InvalidWorksheetName

    first, batches = peek(batches)
    packed = io.BytesIO()  # If the disk fills up, XlsxWriter leaves its archive open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        workbook = xlsxwriter.Workbook(packed, settings)
        try:
            sheet = workbook.add_worksheet(first.detected.get("sheet"))
        except InvalidWorksheetName:  # ODS allows more.
            sheet = workbook.add_worksheet()
        try:
            if options.style:
                options.style(workbook, sheet)
            formats = {k: workbook.add_format({"num_format": v}) for k, v in _TIME_FORMATS.items()}
            _write_row(sheet, 0, first.header, formats)
            rows = (row for batch in batches for row in zip(*batch.columns, strict=True))
            for number, row in enumerate(rows, 1):
                _write_row(sheet, number, row, formats)
            workbook.close()
        except FileCreateError as error:
            traceback.clear_frames(error.args[0].__traceback__)  # This closes the archive.
            raise error.args[0] from None
        finally:
            with contextlib.suppress(OSError):
                sheet.row_data_fh.close()
    file.write(packed.getbuffer())


def xlsx_cell(sheet: Any, value: Any) -> Any:
    """A cell for a write-only sheet, which holds `value` exactly and is never a formula."""
    if value is None:
        return None

    from openpyxl.cell import WriteOnlyCell

    if _is_exact(value):
        return WriteOnlyCell(sheet, value)
    if not (text := cell_text(value)):
        return None
    cell = WriteOnlyCell(sheet, _escape(text))
    cell.data_type = "s"  # Otherwise "=..." becomes a formula, and "#N/A" an error.
    return cell


def check_fits(rows: TableStream) -> None:
    """Raise if a sheet would cut some of the rows off."""
    head, advice = rows.head, "Write a .csv or .parquet file instead."
    if len(rows) >= MAX_ROWS or len(head.header) > _MAX_COLUMNS:
        raise DataError(
            f"A sheet holds {MAX_ROWS - 1:,} rows of {_MAX_COLUMNS:,} columns, and "
            f"{head.name} has {len(rows):,} of {len(head.header):,}. {advice}"
        )
    overlong, surely_short = Tally(), _MAX_CELL_CHARACTERS // len("_x000D_")
    for batch in rows:
        for column, cells in enumerate(batch.columns):
            texts = [] if isinstance(cells, Probabilities) else batch.strings(column)
            overlong.extend(
                f"{batch.place(row)}, column {batch.title(column)}"
                for row, text in enumerate(texts)
                if len(text) > surely_short and len(_escape(text)) > _MAX_CELL_CHARACTERS
            )
    if overlong:
        raise DataError(
            f"XLSX holds only {_MAX_CELL_CHARACTERS:,} characters a cell, and {head.name} has more "
            f"in {overlong}. {advice}"
        )


def _read_sheets(content: bytes, name: str, hints: ReadHints) -> dict[str, list[list[Any]]]:
    from openpyxl.reader.excel import ExcelReader  # It parses with defusedxml.

    def open_workbook(*, data_only: bool) -> Any:
        reader = ExcelReader(io.BytesIO(content), True, data_only=data_only, keep_links=False)
        check_unpacked_size(sum(member.file_size for member in reader.archive.infolist()), name)
        reader.read()
        return reader

    reader, sheets = open_workbook(data_only=False), {}
    parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
    for sheet in _choose(reader.wb.worksheets, name, hints.sheet):
        with reader.archive.open(parts[sheet.title]) as xml:
            bounds, merged = _survey(xml, name)
        rows, formulas = _cells(sheet, bounds, name)
        if formulas:
            # A formula without a saved result stays as it is, so that it is not taken for blank.
            results = open_workbook(data_only=True).wb[sheet.title]
            results.reset_dimensions()
            for row, cells in enumerate(results.iter_rows(**bounds)):
                for column in formulas.get(row, ()):
                    if cells[column].value is not None or cells[column].data_type != "n":
                        rows[row][column] = _value(cells[column])
        _fill_merged_cells(rows, merged, name, hints)
        while rows and not grid.filled_cells(rows[-1]):
            rows.pop()
        if rows:
            sheets[sheet.title] = rows
    return sheets


def _choose(sheets: list[Any], name: str, wanted: str | int | None) -> list[Any]:
    if wanted is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    found = [sheet for sheet in sheets if match_key(sheet.title) == match_key(str(wanted))]
    found = found or [sheet for i, sheet in enumerate(sheets, 1) if str(i) == str(wanted)]
    if not found:
        titles = listing(sheet.title for sheet in sheets)
        raise DataError(f"{name} has no sheet {quote(str(wanted))}. It has: {titles}.")
    return found[:1]


def _survey(xml: IO[bytes], name: str) -> tuple[dict[str, int], set[bytes]]:
    """The last row and column that have content, if the cells say, and the merged ranges.

    When openpyxl streams a sheet, it lists no merged ranges, and it pads each row out to the
    last cell that has a format.
    """
    from openpyxl.utils import column_index_from_string

    letters: set[bytes] = set()
    merged: set[bytes] = set()
    last_row, tail = 0, b""
    while block := xml.read(BLOCK_BYTES):
        # A tag may go on into the next block.
        block, tail = tail + block, block[-1000:]
        merged.update(_MERGED_RANGE.findall(block))
        if cells := _FILLED_CELL.findall(block):
            letters.update(letter for letter, _ in cells)
            last_row = max(last_row, *(int(row or 0) for _, row in cells))
    if not letters or b"" in letters:
        return {}, merged
    last_column = max(column_index_from_string(letter.decode()) for letter in letters)
    check_cell_count(last_row, last_column, name)
    return {"max_row": last_row, "max_col": last_column}, merged


def _cells(
    sheet: Any, bounds: dict[str, int], name: str
) -> tuple[list[list[Any]], dict[int, list[int]]]:
    """The sheet's rows, and for each row that has formulas, their columns."""
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    rows: list[list[Any]] = []
    formulas = {}
    for cells in sheet.iter_rows(**bounds):
        check_cell_count(len(rows), len(cells), name)
        if len(rows) == MAX_ROWS:
            raise ValueError(f"a sheet has more than {MAX_ROWS:,} rows")
        if columns := [i for i, cell in enumerate(cells) if cell.data_type == "f"]:
            formulas[len(rows)] = columns
        values = [_value(cell) for cell in cells]
        while values and values[-1] is None:
            values.pop()
        rows.append(values)
    return rows, formulas


def _fill_merged_cells(
    rows: list[list[Any]], ranges: set[bytes], name: str, hints: ReadHints
) -> None:
    """Repeat a merged value on each row that it spans, unless the row only adds height."""
    from openpyxl.utils import range_boundaries

    in_use = [bool(row) for row in rows]
    filled = 0
    for left, top, right, bottom in sorted(range_boundaries(each.decode()) for each in ranges):
        if top > len(rows) or left > len(rows[top - 1]):
            continue
        value = rows[top - 1][left - 1]
        if not hints.is_label(cell_text(value)):
            right = left  # A title that is repeated sideways would pass for the header.
        spanned = range(top - 1, min(bottom, len(rows)))
        filled += len(spanned) * right
        check_cell_count(filled, 1, name)
        for row in (rows[i] for i in spanned if in_use[i]):
            row.extend([None] * (right - len(row)))
            row[left - 1 : right] = [value] * (right - left + 1)


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str) and "_x" in value:
        from openpyxl.utils.escape import unescape

        return unescape(value)  # Excel saves a carriage return as _x000D_.
    if type(value) is int and value >= 0 and set(cell.number_format) == {"0"}:
        shown = str(value).zfill(len(cell.number_format))  # A postcode or id with leading zeros.
        return value if shown == str(value) else shown
    return value


def _is_exact(value: Any) -> bool:
    if isinstance(value, int | float):
        return abs(value) < _LARGEST_EXACT
    if isinstance(value, datetime.date) and value.year < 1900:
        return False
    is_moment = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    return is_moment and getattr(value, "tzinfo", None) is None


def _escape(text: str) -> str:
    return _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _write_row(sheet: Any, number: int, row: Sequence[Any], formats: dict[type, Any]) -> None:
    """Write each value exactly, and none as a formula or a link."""
    for column, value in enumerate(row):
        kind = next((k for k in formats if isinstance(value, k)), None) if _is_time(value) else None
        if kind:
            sheet.write_datetime(number, column, value, formats[kind])
        elif isinstance(value, int | float) and abs(value) < _LARGEST_EXACT:
            sheet.write(number, column, value)
        elif (text := encode(cell_text(value)).decode()).startswith("<r>"):
            # XlsxWriter would take this for its own markup.
            sheet.write_rich_string(number, column, text[0], text[1], text[2:])
        elif text:
            sheet.write_string(number, column, text)


def _is_time(value: Any) -> bool:
    """Whether a value is a date, a time or a duration that a sheet can hold."""
    is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    return is_time and getattr(value, "year", 1900) >= 1900 and not getattr(value, "tzinfo", None)
