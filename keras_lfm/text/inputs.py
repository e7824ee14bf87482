"""The many ways to pass texts in Python, as one checked list."""

from collections.abc import Iterable, Mapping, Set

from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.errors import DataError


def as_texts(texts: Iterable[str], *, start: int = 0) -> list[str]:
    """Take a list, array, Series or iterator of strings. Errors count them from `start`."""
    check_column(texts)
    return [_as_text(text, index) for index, text in enumerate(texts, start)]


def check_column(texts: Iterable[str]) -> None:
    """Refuse what would be misread by iterating over it."""
    if isinstance(texts, str | bytes):
        raise DataError("Expected a list of texts, not one text. Wrap it in a list: [text].")
    # Tables and mappings iterate over their column names, and sets have no order.
    is_table = isinstance(texts, Mapping) or hasattr(texts, "columns")
    if is_table or isinstance(texts, Set) or not isinstance(texts, Iterable):
        raise DataError(
            f"Expected a list of texts, or one column of a table. Received: {type(texts).__name__}"
        )


def _as_text(text: object, index: int) -> str:
    if not isinstance(text, str):
        raise DataError(
            f"The text at index {index} is not a string but {type(text).__name__}: {text!r:.60}. "
            'Decode bytes, and replace missing texts with "".'
        )
    if len(text) > MAX_TEXT_CHARACTERS:
        raise DataError(
            f"The text at index {index} has {len(text):,} characters, and the limit is "
            f"{MAX_TEXT_CHARACTERS:,}. Split it into shorter texts."
        )
    return str(text)
