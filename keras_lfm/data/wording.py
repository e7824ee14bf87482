"""Pieces of the readers' messages."""

from collections.abc import Iterable

_LONGEST_QUOTE = 60
_MOST_LISTED = 20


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
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
