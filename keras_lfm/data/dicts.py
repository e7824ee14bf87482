"""Labels given in Python, as one `{aspect: polarity}` for each text."""

from collections.abc import Iterable, Mapping
from typing import Any

from keras_lfm.data import names
from keras_lfm.data.bad_cells import BadCells
from keras_lfm.data.examples import Examples, Opinion
from keras_lfm.data.labels import LabelMap
from keras_lfm.data.layouts.sheet import Sheet
from keras_lfm.data.table import Table, cell_text
from keras_lfm.errors import DataError

_ADVICE = (
    'Give each text a dict such as {"food": "positive"}. A label is "positive", "negative" or '
    '"neutral", None for not mentioned, or "?" for unknown.'
)


def examples_from_dicts(texts: Iterable[str], dicts: Iterable[Mapping[str, Any]]) -> Examples:
    """Pair each text with its labels, such as `{"food": "positive"}`. Other aspects are nil."""
    for name, value in (("texts", texts), ("labels", dicts)):
        if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
            raise DataError(
                f"The {name} must be a list with one item per text. "
                f"Received: {type(value).__name__}"
            )
    texts, dicts = list(texts), list(dicts)
    if len(texts) != len(dicts):
        raise DataError(
            f"Each text needs one dict of labels. Received {len(texts):,} texts and "
            f"{len(dicts):,} dicts."
        )
    table = Table("The input", ["texts", "labels"], [texts, dicts], range(len(texts)), "position")
    sheet = Sheet(table, texts, 0, LabelMap(), BadCells(table))
    opinions = [_opinions(sheet, row, labels) for row, labels in enumerate(dicts)]
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            sheet.bad.add(row, 0, f"expected a string, received {type(text).__name__}")
    sheet.bad.raise_if_any(_ADVICE)
    return sheet.from_opinions(texts, opinions)


def _opinions(sheet: Sheet, row: int, labels: Any) -> list[Opinion]:
    if not isinstance(labels, Mapping):
        sheet.bad.add(row, 1, f"expected a dict, received {type(labels).__name__}")
        return []
    if not all(isinstance(aspect, str) and aspect.strip() for aspect in labels):
        sheet.bad.add(row, 1, "an aspect's name must be a string that is not blank")
        return []
    return [
        (names.aspect_name(aspect), sheet.label(cell_text(word), row, 1))
        for aspect, word in labels.items()
    ]
