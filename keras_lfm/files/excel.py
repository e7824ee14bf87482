"""Workbooks: XLSX, XLS and ODS are read by calamine, and XLSX is written by XlsxWriter."""

import contextlib
import datetime
import io
import re
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO
from zipfile import ZipFile

from keras_lfm.common.limits import check_cell_count, check_sheet_size, check_unpacked_size
from keras_lfm.common.messages import Tally, listing, quote
from keras_lfm.errors import DataError
from keras_lfm.files import grid
from keras_lfm.files.options import FileOptions, WriteOptions
from keras_lfm.files.source import ZIP_SIGNATURE, Source
from keras_lfm.files.table import (
    Probabilities,
    Table,
    TableStream,
    cell_text,
    encode,
    match_key,
    peek,
)

SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")
MAX_ROWS = 1_048_576

_MAX_COLUMNS = 16_384
_MAX_CELL_CHARACTERS = 32_767
_LARGEST_EXACT = 10**15
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*+(?<!/)>(?!</)')
_UNSAVED_FORMULA = re.compile(rb'(?<!t="str")><f\b[^>]*>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def read_workbook(source: Source, options: FileOptions) -> list[TableStream]:
    """Read the sheet that the user names, or else every visible one that is not empty."""
    import python_calamine as calamine

    name, content = source.name, source.whole()
    with _reporting_damage(name):
        kind, content = _prepared(content, name)
        workbook = calamine.load_workbook(io.BytesIO(content))
    titles = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == calamine.SheetVisibleEnum.Visible
        and sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    if options.sheet is not None:
        titles = [_find(workbook.sheet_names, options.sheet, name)]
    sheets = {}
    for title in titles:
        with _reporting_damage(name):
            if cells := _cells(workbook.get_sheet_by_name(title), name):
                sheets[title] = cells
    if not sheets:
        raise DataError(f"{name} has no cells to read. Check the file and --sheet.")
    tables = []
    for title, (rows, merged) in sheets.items():
        where = name if len(sheets) == 1 else f"{name} (sheet {quote(title)})"
        facts = {"container": kind, "sheet": title}
        sheet = replace(source, name=where, is_held=True)
        tables.append(_read_sheet(sheet, rows, merged, options, facts))
    return list(filter(len, tables)) or tables  # A sheet of one line is a note.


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


def check_fits(rows: TableStream) -> None:
    """Raise if a sheet would cut some of the rows off."""
    head, advice = rows.head, "Write a .csv or .parquet file instead."
    if len(rows) >= MAX_ROWS or len(head.header) > _MAX_COLUMNS:
        raise DataError(
            f"A sheet holds {MAX_ROWS - 1:,} rows of {_MAX_COLUMNS:,} columns, and "
            f"{head.name} has {len(rows):,} of {len(head.header):,}. {advice}"
        )
    overlong = Tally()
    for batch in rows:
        for column, cells in enumerate(batch.columns):
            texts = [] if isinstance(cells, Probabilities) else batch.strings(column)
            overlong.extend(
                f"{batch.place(row)}, column {batch.title(column)}"
                for row, text in enumerate(texts)
                if len(text) > _MAX_CELL_CHARACTERS
            )
    if overlong:
        raise DataError(
            f"XLSX holds only {_MAX_CELL_CHARACTERS:,} characters a cell, and {head.name} has more "
            f"in {overlong}. {advice}"
        )


@contextlib.contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (DataError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic of calamine's is no `Exception`.
        raise DataError(
            f"{name} is not a workbook, or is damaged or has a password ({quote(str(error))}). "
            "Save it again without one, as .xlsx or as CSV."
        ) from None


def _prepared(content: bytes, name: str) -> tuple[str, bytes]:
    """The kind of a workbook, and its content with nothing that calamine would take for blank.

    That is an error such as #N/A, and a formula whose result was never saved. Both become text.
    """
    if not content.startswith(ZIP_SIGNATURE):
        return "XLS", content
    archive, changed = ZipFile(io.BytesIO(content)), {}
    check_unpacked_size(sum(member.file_size for member in archive.infolist()), name)
    for part in filter(re.compile(r"worksheets/[^/]*xml$").search, archive.namelist()):
        check_sheet_size(*_span(xml := archive.read(part)), name)
        shown = _UNSAVED_FORMULA.sub(rb"><is><t>=\1</t></is></c>", xml) if b"</f>" in xml else xml
        if (shown := shown.replace(b' t="e">', b' t="str">')) != xml:
            changed[part] = shown
    if changed:
        with ZipFile(copy := io.BytesIO(), "w") as target:
            for part in archive.namelist():
                target.writestr(part, changed.pop(part, b"") or archive.read(part))
        content = copy.getvalue()
    return "ODS" if "mimetype" in archive.namelist() else "XLSX", content


def _span(xml: bytes) -> tuple[int, int]:
    """The last row and column of a sheet, up to which calamine would allocate every cell."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    last_rows = {cell[1]: cell[2] for cell in _FILLED_CELL.finditer(xml)}
    ends = [xl_cell_to_rowcol((column + row).decode()) for column, row in last_rows.items()]
    rows, columns = zip((0, 0), *ends, strict=True)
    return max(rows) + 1, max(columns) + 1


def _find(titles: list[str], wanted: str | int, name: str) -> str:
    found = [title for title in titles if match_key(title) == match_key(str(wanted))]
    found = found or [title for i, title in enumerate(titles, 1) if str(i) == str(wanted)]
    if not found:
        raise DataError(f"{name} has no sheet {quote(str(wanted))}. It has: {listing(titles)}.")
    return found[0]


def _cells(sheet: Any, name: str) -> tuple[list[list[Any]], list[Any]] | None:
    """A sheet's rows from cell A1 and its merged ranges, unless it is empty."""
    if sheet.end is None:
        return None
    check_sheet_size(sheet.end[0] + 1, sheet.end[1] + 1, name)
    margin = [None] * sheet.start[1]  # calamine keeps the empty rows above, but not the columns.
    rows = [[*margin, *map(_value, row)] for row in sheet.iter_rows()]
    while rows and not any(cell_text(cell).strip() for cell in rows[-1]):
        rows.pop()
    return (rows, sheet.merged_cell_ranges or []) if rows else None


def _value(cell: Any) -> Any:
    """A cell's value. calamine gives "" for none, 7.0 for 7, and a date for midnight."""
    if type(cell) is str:
        return (sys.intern(cell) if len(cell) < 20 else cell) or None  # Short ones mostly recur.
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**63:
        return int(cell)
    return datetime.datetime.combine(cell, datetime.time()) if type(cell) is datetime.date else cell


def _read_sheet(
    source: Source,
    rows: list[list[Any]],
    merged: list[Any],
    options: FileOptions,
    facts: dict[str, Any],
) -> TableStream:
    """Read a sheet, in which a merged cell counts on each row of data and in each named column."""
    read = [(rows, range(1, len(rows) + 1))].__iter__
    head, body = grid.read_head(source, read, options, facts)
    start = len(rows) - sum(len(some) for some, _ in body())
    named = [i for i, name in enumerate(head.header) if name.strip()]
    # A row that has nothing of its own only adds height.
    in_use = [row.count(None) < len(row) for row in rows] if merged else []
    check_cell_count(sum((b - t + 1) * (r - c + 1) for (t, c), (b, r) in merged), 1, source.name)
    for (top, left), (bottom, right) in merged:
        if start <= top < len(rows) and left < len(rows[top]):
            # What starts in the first column and runs across the others is a heading.
            beside = [i for i in named if named[0] < left < i <= right]
            for row in filter(in_use.__getitem__, range(top, min(bottom + 1, len(rows)))):
                for column in (left, *beside):
                    rows[row][column] = rows[top][left]
    return grid.stream_rows(source, head, body, options)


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
