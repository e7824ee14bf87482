"""Writing a table, with columns added to it, in the format that a file's extension names."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from keras_lfm.data import targets
from keras_lfm.data.examples import match_key
from keras_lfm.data.table import Table
from keras_lfm.data.table_stream import TableStream
from keras_lfm.data.writers import delimited, excel, json_records, parquet
from keras_lfm.data.writers.common import WriteOptions, free_name
from keras_lfm.data.writers.excel import xlsx_cell as xlsx_cell
from keras_lfm.errors import SettingsError

STANDARD_OUTPUT = "-"

Writer = Callable[[Table, BinaryIO], None]

_WRITERS: dict[str, Callable[[Iterable[Table], BinaryIO, WriteOptions], None]] = {
    ".csv": delimited.write_csv,
    ".tsv": delimited.write_tsv,
    ".jsonl": json_records.write_json_lines,
    ".json": json_records.write_json,
    ".parquet": parquet.write_parquet,
    ".xlsx": excel.write_xlsx,
}


def format_of(target: str) -> str:
    """The extension that chooses the writer."""
    return ".csv" if target == STANDARD_OUTPUT else Path(target).suffix.lower()


def check_target(target: str, source: str, *, overwrite: bool = True) -> None:
    """Raise now, before any slow work, if `target` could not or should not be written."""
    if target == STANDARD_OUTPUT:
        targets.check_standard_output(source)
        return
    targets.check_target(target, [source], _WRITERS)
    if not overwrite and Path(target).expanduser().exists():
        raise _exists(target)


def check_fits(table: Table | TableStream, target: str) -> None:
    """Raise if the format of `target` would cut some of `table` off."""
    if format_of(target) == ".xlsx":
        excel.check_fits(TableStream.of(table) if isinstance(table, Table) else table)


def with_columns(table: Table, added: Mapping[str, Sequence[Any]]) -> Table:
    """The table with more columns. A name that is taken gets a number: pred_food_2."""
    names = free_names(added, table.header)
    return replace(table, header=[*table.header, *names], columns=[*table.columns, *added.values()])


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Each name, with a number after it if it is taken."""
    keys = set(map(match_key, taken))
    return [free_name(name, keys, match_key) for name in wanted]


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
        write_batches([table], target, WriteOptions())
        return
    path = Path(target).expanduser()
    with targets.replacing(target) as file:
        if writer:
            writer(table, file)
        else:
            _WRITERS[format_of(target)]([table], file, WriteOptions())
        if not overwrite:
            file.flush()  # so that a full disk fails before the name is claimed
            try:
                path.resolve().touch(exist_ok=False)
            except FileExistsError:
                raise _exists(target) from None


def write_batches(
    batches: Iterable[Table], target: str, options: WriteOptions, draft: Path | None = None
) -> None:
    """As `write_table`, for one batch or more with the same columns. `draft` is written first."""
    is_piped = target == STANDARD_OUTPUT
    with targets.standard_output() if is_piped else targets.replacing(target, draft) as file:
        _WRITERS[format_of(target)](batches, file, options)


def _exists(target: str) -> SettingsError:
    return SettingsError(
        f"{target} exists, and may hold someone's corrections. Give --out another name."
    )
