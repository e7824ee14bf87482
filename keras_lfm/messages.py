"""Notices and warnings for the user, on standard error.

Silence the notices with `logging.getLogger("keras_lfm").setLevel(logging.WARNING)`.
"""

import logging
import sys


class _StderrHandler(logging.Handler):
    """Looks `sys.stderr` up at each message, since progress bars and notebooks replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


logger = logging.getLogger("keras_lfm")
logger.addHandler(_StderrHandler())
logger.setLevel(logger.level or logging.INFO)
logger.propagate = False
