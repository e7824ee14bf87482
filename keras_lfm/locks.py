"""Keeping a second run out of the files that one is working on."""

import errno
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from keras_lfm.messages import logger

_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def take_lock(path: Path) -> AbstractContextManager[object]:
    """Lock now, and release at the end of the `with` block. `TimeoutError` if another run has it.

    The system releases the lock of a killed process, so none is ever stale. Some network disks
    have no locks, which is no reason to refuse the work.
    """
    from filelock import FileLock

    try:
        return FileLock(path, blocking=False).acquire()
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _UNSUPPORTED:
            raise
        logger.warning("%s has no file locks, so start only one such run at a time.", path.parent)
        return nullcontext()
