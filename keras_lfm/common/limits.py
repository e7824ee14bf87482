"""The largest input that is read, so that a larger one fails at once, not when memory runs out."""

from keras_lfm.errors import DataError

MAX_TEXT_CHARACTERS = 200_000
"""A text is read whole, so memory grows with its length. A longer one is refused, never cut."""

MAX_UNPACKED_BYTES = 2**30
MAX_CELL_CHARACTERS = 1_000_000
MAX_ROW_CHARACTERS = 20_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 30_000_000
MAX_NESTING = 32


def check_unpacked_size(size: int, name: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise DataError(
            f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes. "
            "Split it into smaller files."
        )


def check_row_size(characters: int, place: str, name: str) -> None:
    if characters > MAX_ROW_CHARACTERS:
        raise DataError(
            f"{place} of {name} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. "
            "Shorten it, or export the file again."
        )


def check_sheet_size(rows: int, columns: int, name: str) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise DataError(
            f"A sheet of {name} spans {rows:,} rows of {columns:,} columns, and the limit is "
            f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save as CSV."
        )


def check_cell_count(rows: int, columns: int, name: str) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limit = f"{MAX_COLUMNS:,} columns" if columns > MAX_COLUMNS else f"{MAX_CELLS:,} cells"
        raise DataError(
            f"{name} has at least {rows:,} rows of {columns:,} columns, and the limit is {limit}. "
            "Remove the columns that you do not need, or split the file."
        )
