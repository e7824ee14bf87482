"""What the readers and the writers are told by their callers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What a user can say about a file, where the file itself leaves it open.

    Attributes:
        sheet: A workbook's sheet, by name or by position counted from 1.
        encoding: The encoding of a text file.
        header_rows: The number of rows above the data, 0 if there is no header.
        skip_bad_rows: Whether a row that cannot be read is passed on with its fault, instead of
            being an error. None where the user cannot ask for that.
    """

    sheet: Any = None
    encoding: str | None = None
    header_rows: int | None = None
    skip_bad_rows: bool | None = None

    @property
    def skip_advice(self) -> str:
        advice = " To go on without such rows, add --skip-bad-rows."
        return advice if self.skip_bad_rows is False else ""


@dataclass(frozen=True)
class WriteOptions:
    """How to write a table, where its format leaves a choice.

    Attributes:
        escape_formulas: Whether CSV and TSV cells that a spreadsheet may run get an apostrophe.
        arrow_types: Each column's type in Parquet. Needed if there are several batches.
        style: Is given XlsxWriter's workbook and sheet, before any row is written.
    """

    escape_formulas: bool = True
    arrow_types: Sequence[Any] | None = None
    style: Callable[[Any, Any], None] | None = None
