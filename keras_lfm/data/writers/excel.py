"""XLSX workbooks, and what they cannot hold."""

import contextlib
import datetime
import re
import zipfile
from collections.abc import Iterable
from typing import Any, BinaryIO

from keras_lfm.data.bad_cells import BadCells
from keras_lfm.data.containers.excel import MAX_ROWS
from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.table_stream import TableStream
from keras_lfm.data.writers.common import WriteOptions, peek
from keras_lfm.data.writers.probabilities import Probabilities
from keras_lfm.errors import DataError

_CELL_CHARACTERS = 32_767
_COLUMNS = 16_384
_LARGEST_EXACT = 10**15
# What XML cannot carry, and an underscore that would be mistaken for the start of an escape.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SURELY_SHORT = _CELL_CHARACTERS // len("_x000D_")


def write_xlsx(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    import openpyxl
    from openpyxl.writer.excel import ExcelWriter

    first, batches = peek(batches)
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet(first.detected.get("sheet", "Sheet1"))
    try:
        sheet.append([xlsx_cell(sheet, name) for name in first.header])
        for batch in batches:
            for row in zip(*batch.columns, strict=True):
                sheet.append([xlsx_cell(sheet, value) for value in row])
        # `workbook.save` would leave the archive open if the disk fills up.
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            ExcelWriter(workbook, archive).write_data()
    except BaseException:
        # Left open, either would complain with a traceback when it is collected.
        with contextlib.suppress(Exception):
            sheet.close()
        raise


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
    if len(rows) >= MAX_ROWS or len(head.header) > _COLUMNS:
        raise DataError(
            f"A sheet holds {MAX_ROWS - 1:,} rows of {_COLUMNS:,} columns, and "
            f"{head.name} has {len(rows):,} of {len(head.header):,}. {advice}"
        )
    bad = BadCells(head)
    for batch in rows:
        bad.move_to(batch)
        for column, cells in enumerate(batch.columns):
            texts = [] if isinstance(cells, Probabilities) else batch.strings(column)
            for row, text in enumerate(texts):
                if len(text) > _SURELY_SHORT and len(_escape(text)) > _CELL_CHARACTERS:
                    bad.add(row, column, f"XLSX holds only {_CELL_CHARACTERS:,} characters a cell")
    bad.raise_if_any(advice)


def _is_exact(value: Any) -> bool:
    if isinstance(value, int | float):
        return abs(value) < _LARGEST_EXACT
    if isinstance(value, datetime.date) and value.year < 1900:
        return False
    is_moment = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    return is_moment and getattr(value, "tzinfo", None) is None


def _escape(text: str) -> str:
    return _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
