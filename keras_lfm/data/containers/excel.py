"""XLSX workbooks."""

import contextlib
import io
import re
import warnings
import zipfile
from typing import Any

from keras_lfm.data.containers import grid, header
from keras_lfm.data.examples import match_key
from keras_lfm.data.labels import is_polarity_word
from keras_lfm.data.limits import check_cell_count, check_unpacked_size
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.wording import listing, quote
from keras_lfm.errors import DataError

MAX_ROWS = 1_048_576
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+[1-9]\d*:[A-Z]+[1-9]\d*)"')


def read_sheets(content: bytes, name: str, options: ReadOptions) -> list[Table]:
    """The sheet that `options` name, or else every visible one that has a table in it."""
    try:
        with warnings.catch_warnings():
            # It warns of each style or extension that it could not write back.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            sheets = _read_rows(content, name, options.sheet)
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
        try:
            table = grid.table_from_rows(rows, range(1, len(rows) + 1), where, options)
        except DataError as error:  # Perhaps only a sheet of notes.
            failure = error
        else:
            tables.append(table.with_facts(container="XLSX", sheet=title))
    if not tables:
        raise failure
    return tables


def _read_rows(content: bytes, name: str, wanted: str | int | None) -> dict[str, list[list[Any]]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked_size(sum(member.file_size for member in archive.infolist()), name)
    sheets = {}
    with _open(content, data_only=False) as workbook:
        for sheet in _choose(workbook.worksheets, name, wanted):
            rows, formulas = _cells(sheet, name)
            if formulas:
                _put_results(rows, formulas, content, sheet.title)
            _fill_merged_cells(rows, _merged_ranges(sheet), name)
            while rows and not header.filled_cells(rows[-1]):
                rows.pop()
            if rows:
                sheets[sheet.title] = rows
    return sheets


def _open(content: bytes, *, data_only: bool) -> contextlib.closing[Any]:
    import openpyxl  # It parses with defusedxml, which refuses entities.

    return contextlib.closing(
        openpyxl.load_workbook(
            io.BytesIO(content), read_only=True, data_only=data_only, keep_links=False
        )
    )


def _choose(sheets: list[Any], name: str, wanted: str | int | None) -> list[Any]:
    if wanted is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    found = [sheet for sheet in sheets if match_key(sheet.title) == match_key(str(wanted))]
    found = found or [sheet for i, sheet in enumerate(sheets, 1) if str(i) == str(wanted)]
    if not found:
        titles = listing(sheet.title for sheet in sheets)
        raise DataError(f"{name} has no sheet {quote(str(wanted))}. It has: {titles}.")
    return found[:1]


def _cells(sheet: Any, name: str) -> tuple[list[list[Any]], set[tuple[int, int]]]:
    """The sheet's rows, and the places in them that hold formulas."""
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    rows: list[list[Any]] = []
    formulas: set[tuple[int, int]] = set()
    width = 0
    for cells in sheet.iter_rows():
        width = max(width, len(cells))
        check_cell_count(len(rows), width, name)
        if len(rows) == MAX_ROWS:
            raise ValueError(f"a sheet has more than {MAX_ROWS:,} rows")
        formulas.update((len(rows), i) for i, cell in enumerate(cells) if cell.data_type == "f")
        values = [_value(cell) for cell in cells]
        while values and values[-1] is None:
            values.pop()
        rows.append(values)
    return rows, formulas


def _put_results(
    rows: list[list[Any]], formulas: set[tuple[int, int]], content: bytes, title: str
) -> None:
    """Replace formulas by their saved results. One without a result stays, so it is not blank."""
    with _open(content, data_only=True) as workbook:
        sheet = workbook[title]
        sheet.reset_dimensions()
        for row, cells in enumerate(sheet.iter_rows()):
            for column, cell in enumerate(cells):
                if (row, column) in formulas and (cell.value is not None or cell.data_type != "n"):
                    rows[row][column] = _value(cell)


def _merged_ranges(sheet: Any) -> set[str]:
    """Ranges such as "A2:A3". openpyxl lists them only if it holds every cell in memory."""
    ranges, tail = set(), b""
    with sheet._get_source() as xml:
        while chunk := xml.read(2**20):
            ranges.update(_MERGED_RANGE.findall(tail + chunk))
            tail = chunk[-100:]
    return {each.decode() for each in ranges}


def _fill_merged_cells(rows: list[list[Any]], ranges: set[str], name: str) -> None:
    """Repeat a merged value on each row that it spans, unless the row only adds height."""
    from openpyxl.utils import range_boundaries

    in_use = [bool(row) for row in rows]
    filled = 0
    for left, top, right, bottom in sorted(map(range_boundaries, ranges)):
        if top > len(rows) or left > len(rows[top - 1]):
            continue
        value = rows[top - 1][left - 1]
        if not is_polarity_word(cell_text(value)):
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
