"""What the readers refuse, so that a damaged file fails at once and not when memory runs out."""

from keras_lfm.errors import DataError

MAX_UNPACKED_BYTES = 2**30
MAX_CELL_CHARACTERS = 1_000_000
MAX_CELLS = 100_000_000
MAX_NESTING = 32
MAX_ASPECTS = 1_000


def check_unpacked_size(size: int, name: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise DataError(
            f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes. "
            "Split it into smaller files."
        )


def check_cell_count(rows: int, columns: int, name: str) -> None:
    if rows * columns > MAX_CELLS:
        raise DataError(
            f"{name} has at least {rows:,} rows of {columns:,} columns, and the limit is "
            f"{MAX_CELLS:,} cells. Remove the columns that you do not need, or split the file."
        )
