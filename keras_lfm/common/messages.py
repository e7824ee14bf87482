"""The logger for notices and warnings, and the pieces that messages are worded from.

Silence the notices with `logging.getLogger("keras_lfm").setLevel(logging.WARNING)`.
"""

import logging
import sys
from collections.abc import Iterable

_LONGEST_QUOTE = 60
_MOST_LISTED = 20


class _StderrHandler(logging.Handler):
    """Looks `sys.stderr` up at each message, since progress bars and notebooks replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


logger = logging.getLogger("keras_lfm")
logger.addHandler(_StderrHandler())
logger.setLevel(logger.level or logging.INFO)
logger.propagate = False


def quote(text: str) -> str:
    """A user's text, cut short, with line breaks and terminal escapes made harmless."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def listing(items: Iterable[object], most: int = _MOST_LISTED) -> str:
    """The first few items and a count of the rest."""
    tally = Tally(most)
    tally.extend(items)
    return str(tally)


class Tally:
    """A `listing` that grows, and keeps only the items that it will show."""

    def __init__(self, most: int = _MOST_LISTED) -> None:
        self._most, self._count = most, 0
        self._shown: list[str] = []

    def extend(self, items: Iterable[object]) -> None:
        for item in items:
            self._count += 1
            if self._count <= self._most:
                self._shown.append(quote(item) if isinstance(item, str) else str(item))

    def __len__(self) -> int:
        return self._count

    def __str__(self) -> str:
        rest = self._count - len(self._shown)
        return ", ".join(self._shown) + (f" and {rest:,} more" if rest else "")


def counted(number: int, noun: str) -> str:
    """A number with its noun: `1 row`, `1,200 rows`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
