"""Limits that more than one part of the package enforces."""

MAX_TEXT_CHARACTERS = 200_000
"""A text is read whole, so memory grows with its length. A longer one is refused, never cut."""
