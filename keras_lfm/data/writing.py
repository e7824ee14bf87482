# SHIM
from keras_lfm.files.writing import (
    STANDARD_OUTPUT,
    check_fits,
    check_target,
    format_of,
    free_names,
    with_columns,
    write_table,
    xlsx_cell,
)

__all__ = [
    "STANDARD_OUTPUT",
    "check_fits",
    "check_target",
    "format_of",
    "free_names",
    "with_columns",
    "write_table",
    "xlsx_cell",
]
