"""Writing a table, with columns added to it, in the format that a file's extension names."""

import csv
import datetime
import io
import itertools
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from keras_lfm.data import targets
from keras_lfm.data.bad_cells import BadCells
from keras_lfm.data.containers import excel
from keras_lfm.data.examples import match_key
from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.wording import counted
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.messages import logger

STANDARD_OUTPUT = "-"

Writer = Callable[[Table, BinaryIO], None]

_XLSX_CELL_CHARACTERS = 32_767
_XLSX_COLUMNS = 16_384
_XLSX_LARGEST_EXACT = 10**15
# What XML cannot carry, and an underscore that would be mistaken for the start of an escape.
_XLSX_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# A sign before a number, or alone as a label, is harmless.
_FORMULA = re.compile(r"\s*(=.|[-+@].*?[^\W\d]{2})")


def check_target(target: str, source: str, *, overwrite: bool = True) -> None:
    """Raise now, before any slow work, if `target` could not or should not be written."""
    if target == STANDARD_OUTPUT:
        return
    targets.check_target(target, [source], _WRITERS)
    if not overwrite and Path(target).expanduser().exists():
        raise _exists(target)


def check_fits(table: Table, target: str) -> None:
    """Raise if the format of `target` would cut some of `table` off."""
    if not target.lower().endswith(".xlsx"):
        return
    advice = "Write a .csv or .parquet file instead."
    if len(table) >= excel.MAX_ROWS or len(table.header) > _XLSX_COLUMNS:
        raise DataError(
            f"A sheet holds {excel.MAX_ROWS - 1:,} rows of {_XLSX_COLUMNS:,} columns, and "
            f"{table.name} has {len(table):,} of {len(table.header):,}. {advice}"
        )
    bad = BadCells(table)
    for column in range(len(table.header)):
        for row, text in enumerate(table.strings(column)):
            if len(_escape_for_xlsx(text)) > _XLSX_CELL_CHARACTERS:
                bad.add(row, column, f"XLSX holds only {_XLSX_CELL_CHARACTERS:,} characters a cell")
    bad.raise_if_any(advice)


def with_columns(table: Table, added: Mapping[str, Sequence[Any]]) -> Table:
    """The table with more columns. A name that is taken gets a number: pred_food_2."""
    names = free_names(added, table.header)
    return replace(table, header=[*table.header, *names], columns=[*table.columns, *added.values()])


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Each name, with a number after it if it is taken."""
    keys = set(map(match_key, taken))
    return [_free_name(name, keys, match_key) for name in wanted]


def write_table(
    table: Table, target: str, *, overwrite: bool = True, writer: Writer | None = None
) -> None:
    """Write beside `target` and rename, so that a failure leaves what was there before.

    Args:
        table: What to write.
        target: A path, or "-" for CSV on standard output.
        overwrite: Whether to replace a file that exists.
        writer: Writes the file, in place of the usual writer for its extension.
    """
    if target == STANDARD_OUTPUT:
        sys.stdout.flush()
        _write_csv(table, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    path = Path(target).expanduser()
    with targets.replacing(target) as file:
        (writer or _WRITERS[path.suffix.lower()])(table, file)
        if not overwrite:
            file.flush()  # so that a full disk fails before the name is claimed
            try:
                path.resolve().touch(exist_ok=False)
            except FileExistsError:
                raise _exists(target) from None


def xlsx_cell(sheet: Any, value: Any) -> Any:
    """A cell for a write-only sheet, which holds `value` exactly and is never a formula."""
    from openpyxl.cell import WriteOnlyCell

    if _is_exact_in_xlsx(value):
        return WriteOnlyCell(sheet, value)
    if not (text := cell_text(value)):
        return None
    cell = WriteOnlyCell(sheet, _escape_for_xlsx(text))
    cell.data_type = "s"  # Otherwise "=..." becomes a formula, and "#N/A" an error.
    return cell


def _exists(target: str) -> SettingsError:
    return SettingsError(
        f"{target} exists, and may hold someone's corrections. Give --out another name."
    )


def _free_name(name: str, taken: set[str], key: Callable[[str], str]) -> str:
    free, number = name, 1
    while key(free) in taken:
        number += 1
        free = f"{name}_{number}"
    taken.add(key(free))
    return free


def _field_names(table: Table) -> list[str]:
    """The header for formats in which every column needs a name of its own."""
    taken = set(table.header)
    return [
        name if name and table.header.index(name) == i else _free_name(table.title(i), taken, str)
        for i, name in enumerate(table.header)
    ]


def _rows(table: Table) -> Iterator[tuple[Any, ...]]:
    return zip(*table.columns, strict=True)


def _encode(text: str) -> bytes:
    # Half a character, which only JSON can hold, goes out as JSON would write it.
    return text.encode(errors="backslashreplace")


def _write_csv(table: Table, file: BinaryIO, delimiter: str = ",") -> None:
    line = io.StringIO()
    # The writer quotes only the line breaks that it ends rows with, so it keeps its CRLF.
    writer = csv.writer(line, delimiter=delimiter)

    def write(row: Sequence[Any]) -> None:
        writer.writerow(map(cell_text, row))
        file.write(_encode(line.getvalue().removesuffix("\r\n") + "\n"))
        line.seek(0)
        line.truncate()

    write(table.header)
    for row in _rows(table):
        write(row)
    _warn_of_formulas(table)


def _warn_of_formulas(table: Table) -> None:
    """CSV cannot mark a cell as text. An apostrophe before it would change it for other readers."""
    cells = itertools.chain(table.header, *table.columns)
    if count := sum(1 for cell in cells if isinstance(cell, str) and _FORMULA.match(cell)):
        logger.warning(
            "A spreadsheet may run %s of this output as a formula. To open it in one, write .xlsx.",
            counted(count, "cell"),
        )


def _write_tsv(table: Table, file: BinaryIO) -> None:
    _write_csv(table, file, "\t")


def _json_objects(table: Table) -> Iterator[bytes]:
    names = _field_names(table)
    for row in _rows(table):
        record = dict(zip(names, map(_finite, row), strict=True))
        yield _encode(json.dumps(record, ensure_ascii=False, default=cell_text))


def _finite(cell: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(cell, float) and not math.isfinite(cell):
        return cell_text(cell) or None
    if isinstance(cell, dict):
        return {key: _finite(value) for key, value in cell.items()}
    return [_finite(item) for item in cell] if isinstance(cell, list) else cell


def _write_json_lines(table: Table, file: BinaryIO) -> None:
    file.writelines(record + b"\n" for record in _json_objects(table))


def _write_json(table: Table, file: BinaryIO) -> None:
    file.write(b"[")
    for i, record in enumerate(_json_objects(table)):
        file.write((b",\n" if i else b"\n") + record)
    file.write(b"\n]\n")


def _write_parquet(table: Table, file: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def to_array(cells: Sequence[Any]) -> Any:
        # Arrow would convert mixed types, or fill objects out with each other's fields.
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {int, float} or (len(kinds) == 1 and kinds.isdisjoint({str, dict, list})):
            try:
                return pa.array(cells)
            except (pa.ArrowException, OverflowError):
                pass
        texts = [None if cell is None else _encode(cell_text(cell)) for cell in cells]
        return pa.array(texts, pa.string())

    arrays = [] if table.arrow is None else table.arrow.columns
    arrays += [to_array(cells) for cells in table.columns[len(arrays) :]]
    names = [_encode(name).decode() for name in _field_names(table)]
    metadata = None if table.arrow is None else table.arrow.schema.metadata
    pq.write_table(pa.table(arrays, names=names, metadata=metadata), file)


def _write_xlsx(table: Table, file: BinaryIO) -> None:
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet(table.detected.get("sheet", "Sheet1"))
    for row in itertools.chain([table.header], _rows(table)):
        sheet.append([xlsx_cell(sheet, value) for value in row])
    workbook.save(file)


def _is_exact_in_xlsx(value: Any) -> bool:
    if isinstance(value, int | float):
        return abs(value) < _XLSX_LARGEST_EXACT
    if isinstance(value, datetime.date) and value.year < 1900:
        return False
    is_moment = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    return is_moment and getattr(value, "tzinfo", None) is None


def _escape_for_xlsx(text: str) -> str:
    return _XLSX_ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


_WRITERS: dict[str, Writer] = {
    ".csv": _write_csv,
    ".tsv": _write_tsv,
    ".jsonl": _write_json_lines,
    ".json": _write_json,
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
}
