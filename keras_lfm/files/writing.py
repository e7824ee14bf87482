"""Writing a user's output so that neither a mistake nor a failure loses anything."""

import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from keras_lfm.errors import SettingsError
from keras_lfm.files import atomic, excel
from keras_lfm.files.formats import WRITERS
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.source import STANDARD_INPUT
from keras_lfm.files.table import Table, TableStream

STANDARD_OUTPUT = "-"


def format_of(target: str) -> str:
    """The extension that chooses the writer."""
    return ".csv" if target == STANDARD_OUTPUT else Path(target).suffix.lower()


def refuse_existing(target: str | os.PathLike[str], *, overwrite: bool) -> None:
    """Raise now, before any work, if a file or a model at `target` would be lost unasked.

    Standard output, an empty file and an empty folder hold nothing to lose.
    """
    if overwrite or target == STANDARD_OUTPUT:
        return
    path = Path(target).expanduser()
    with reporting_faults(os.fspath(target)):
        if path.exists() and (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
            raise FileExistsError


def check_target(
    target: str, *sources: str, suffixes: Collection[str] | None = None, overwrite: bool = True
) -> None:
    """Raise now, before any slow work, if `target` cannot be written or is one of `sources`.

    Args:
        target: A path, or for a table "-", which is CSV on standard output.
        sources: The inputs, which are never written over.
        suffixes: The extensions that are allowed. By default, those of the tables' formats.
        overwrite: Whether a file that exists may be replaced.
    """
    if target == STANDARD_OUTPUT and suffixes is None:
        if _is_among(_status(sys.stdout), sources):
            raise SettingsError("Standard output is the input file. Redirect it to another.")
        return
    path, suffixes = Path(target).expanduser(), suffixes or WRITERS
    if path.suffix.lower() not in suffixes:
        raise SettingsError(f"--out must end in {', '.join(suffixes)}. Received: {target!r}")
    if _is_among(_status(path), sources):
        raise SettingsError(f"{target} is the input file. Give --out another name.")
    with reporting_faults(target):
        atomic.check_writable(path)
    refuse_existing(target, overwrite=overwrite)


def check_fits(table: Table | TableStream, target: str) -> None:
    """Raise if the format of `target` would cut some of `table` off."""
    if format_of(target) == ".xlsx":
        excel.check_fits(TableStream.of(table) if isinstance(table, Table) else table)


def write_table(
    table: Table, target: str, *, overwrite: bool = True, options: WriteOptions | None = None
) -> None:
    """Write a table in the format that the extension of `target` names."""
    write_batches([table], target, options or WriteOptions(), overwrite=overwrite)


def write_batches(
    batches: Iterable[Table],
    target: str,
    options: WriteOptions,
    draft: Path | None = None,
    *,
    overwrite: bool = True,
) -> None:
    """Write one batch or more that have the same columns, first to `draft` if there is one."""
    with replacing(target, overwrite=overwrite, draft=draft) as file:
        WRITERS[format_of(target)](batches, file, options)


@contextmanager
def replacing(
    target: str, *, overwrite: bool = True, draft: Path | None = None
) -> Iterator[BinaryIO]:
    """Yield standard output for "-", or else a file that becomes `target` once it is complete."""
    if target != STANDARD_OUTPUT:
        path = Path(target).expanduser()
        with (
            reporting_faults(target),
            atomic.writing_file(path, overwrite=overwrite, draft=draft) as file,
        ):
            yield file
        return
    try:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        # Python would try the rest of the buffer again as it exits.
        with suppress(OSError):
            sys.stdout.close()
        raise SettingsError(
            f"Cannot write to standard output: {error.strerror or error}. What it has is "
            "incomplete. Make room, or name a file with --out."
        ) from None


@contextmanager
def reporting_faults(target: str) -> Iterator[None]:
    """Turn the system's errors in writing `target` into messages that name the cure."""
    try:
        yield
    except FileExistsError:
        raise SettingsError(
            f"{target} exists, and may hold someone's corrections. Give --out another name, or "
            "add --overwrite (in Python, overwrite=True) to replace it."
        ) from None
    except OSError as error:
        raise SettingsError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Give --out the name of a file, in a folder that exists and has room."
        ) from None


def _is_among(target: os.stat_result | None, sources: Iterable[str]) -> bool:
    found = (_status(sys.stdin if s == STANDARD_INPUT else Path(s)) for s in sources)
    is_file = target is not None and stat.S_ISREG(target.st_mode)
    return any(is_file and target and each and os.path.samestat(each, target) for each in found)


def _status(file: Any) -> os.stat_result | None:
    with suppress(OSError, ValueError, RuntimeError):
        return file.expanduser().stat() if isinstance(file, Path) else os.fstat(file.fileno())
    return None
