"""Pieces of the readers' messages."""

from collections.abc import Iterable

_LONGEST_QUOTE = 60


def quote(text: str) -> str:
    """A user's text, cut short, with line breaks and terminal escapes made harmless."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def listing(items: Iterable[object], most: int = 20) -> str:
    """The first few items and a count of the rest."""
    shown = [quote(item) if isinstance(item, str) else str(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
