"""Writing a file or a folder so that it appears whole or not at all, and locking one.

Faults are raised as `OSError`, for each caller to word with the cure that suits it.
"""

import errno
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from keras_lfm.common.messages import logger

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextmanager
def writing_file(
    target: Path, *, overwrite: bool = True, draft: Path | None = None
) -> Iterator[BinaryIO]:
    """Yield an open file that becomes `target` if the block ends without an error.

    Args:
        target: The file to make or replace, in a folder that exists. A link is followed.
        overwrite: If false, a file that holds anything by then is a `FileExistsError`.
        draft: Where to write meanwhile, on the same disk. Whoever holds a lock can give a fixed
            name, so that the next run removes what a killed one left.
    """
    target = target.resolve()
    with drafting(target, draft) as path:
        with path.open("xb") as file:
            _copy_permissions(target, path)  # Before the content, which may be private.
            yield file
        _sync(path)
        if not overwrite and not (target.exists() and target.stat().st_size == 0):
            target.touch(exist_ok=False)
        try:
            path.replace(target)
        except PermissionError as error:
            raise _in_use(target) from error


@contextmanager
def writing_folder(
    target: Path, *, overwrite: bool = True, outdated: Collection[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder that becomes `target` if the block ends without an error.

    Args:
        target: The folder to make or replace. Missing parents are made.
        overwrite: If true, entries of the old folder that the new one lacks move over to it.
            If false, a folder that is not empty by then is a `FileExistsError`.
        outdated: Names in the old folder that do not move over.
    """
    target = target.resolve()
    with drafting(target) as draft:
        draft.mkdir(parents=True)
        _copy_permissions(target, draft)
        yield draft
        for path in draft.iterdir():
            _copy_permissions(target / path.name, path)
        if overwrite and target.is_dir():
            _swap(draft, target, outdated)
        else:
            with suppress(OSError):
                target.rmdir()  # Windows does not rename onto a folder, even an empty one.
            publish(draft, target)


@contextmanager
def drafting(target: Path, draft: Path | None = None) -> Iterator[Path]:
    """Yield an unused path beside `target`, and remove whatever is left there afterwards."""
    draft = draft or target.with_name(f".keras-lfm-{secrets.token_hex(4)}.partial")
    _remove(draft)
    try:
        yield draft
    finally:
        _remove(draft)


def publish(draft: Path, target: Path) -> None:
    """Give a finished folder the name `target`. It is a `FileExistsError` if that is taken."""
    _sync(draft)
    try:
        draft.rename(target)
    except OSError as error:
        if target.exists():
            raise FileExistsError(errno.EEXIST, "it exists already", str(target)) from error
        raise


def check_writable(target: Path, *, folder: bool = False) -> None:
    """Raise now, before any slow work, what writing a file or a `folder` there would raise."""
    target = trial = target.resolve()
    if target.exists():
        if target.is_dir() != folder:
            raise OSError(f"it is {'not ' if folder else ''}a folder")
        if not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        # `Path.is_mount` raises on Windows before Python 3.12.
        if Path.cwd().is_relative_to(target) or os.path.ismount(target):
            raise OSError("it holds the working directory or is a mount point")
        if target.is_file():
            try:
                target.open("rb+").close()
            except PermissionError as error:
                raise _in_use(target) from error
    while folder and not trial.parent.exists():
        trial = trial.parent
    with drafting(trial) as draft:
        draft.touch()


def take_lock(path: Path, *, wait_seconds: float = 0) -> AbstractContextManager[object]:
    """Lock now, and release at the end of the `with` block. `TimeoutError` if another run has it.

    The system releases the lock of a killed process, so none is ever stale. Some network disks
    have no locks, which is no reason to refuse the work.
    """
    from filelock import FileLock

    try:
        return FileLock(path, timeout=wait_seconds).acquire()
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        logger.warning("%s has no file locks, so start only one such run at a time.", path.parent)
        return nullcontext()


def _swap(draft: Path, target: Path, outdated: Collection[str]) -> None:
    previous = draft.with_suffix(".previous")
    _sync(draft)
    try:
        target.rename(previous)
        draft.rename(target)
    except BaseException:
        if not target.exists():
            previous.rename(target)
        raise
    for path in list(previous.iterdir()):
        if path.name not in outdated and not (target / path.name).exists():
            path.rename(target / path.name)
    _remove(previous)


def _sync(draft: Path) -> None:
    """Reach the disk, or a power cut could leave the final name on a file without its content."""
    for path in filter(Path.is_file, [draft, *draft.rglob("*")]):
        # Windows syncs only a file that is open for writing.
        with suppress(PermissionError), path.open("rb+") as file:
            os.fsync(file.fileno())


def _copy_permissions(old: Path, new: Path) -> None:
    if old.exists() and old.is_dir() == new.is_dir():
        # Not every user may set that group, and not every disk has groups or modes.
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(new, -1, old.stat().st_gid)
        with suppress(OSError):
            shutil.copymode(old, new)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _in_use(target: Path) -> PermissionError:
    reason = "it is protected, or open in a program such as Excel, which must close it first"
    return PermissionError(errno.EACCES, reason, str(target))
