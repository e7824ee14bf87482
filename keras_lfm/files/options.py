"""What the readers and the writers are told by their callers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What a user can say about a file, where the file itself leaves it open.

    Attributes:
        sheet: A workbook's sheet, by name or by position counted from 1. Several make one table.
        encoding: The encoding of a text file.
        header_rows: The number of rows above the data, 0 if there is no header.
        skip_bad_rows: Whether a row that cannot be read is passed on with its fault, instead of
            being an error. None where the user cannot ask for that.
    """

    sheet: str | int | Sequence[str | int] | None = None
    encoding: str | None = None
    header_rows: int | None = None
    skip_bad_rows: bool | None = None

    @property
    def skip_advice(self) -> str:
        advice = " To go on without such rows, add --skip-bad-rows."
        return advice if self.skip_bad_rows is False else ""


class ReadHints(Protocol):
    """The user's flags, and the words by which a header is told from a row of data."""

    @property
    def sheet(self) -> Any: ...
    @property
    def encoding(self) -> str | None: ...
    @property
    def header_rows(self) -> int | None: ...
    @property
    def skip_bad_rows(self) -> bool | None: ...
    @property
    def skip_advice(self) -> str: ...

    def paths(self) -> Sequence[str | None]:
        """The columns that the user has named, any of which may be a dotted path."""

    def names_texts(self, cell: str) -> bool:
        """Whether a cell is just what the user, or common usage, calls the column of texts."""

    def may_name_texts(self, cell: str) -> bool:
        """Whether a cell is that, or a few words that end in it, such as "guest comment"."""

    def is_common_name(self, cell: str) -> bool:
        """Whether a cell is any name that columns often have, such as "id" or "date"."""

    def is_label(self, cell: str) -> bool:
        """Whether a cell is one label, spelled out."""

    def holds_labels(self, cells: Sequence[str]) -> bool:
        """Whether any of the cells is a label or a list of them."""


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
