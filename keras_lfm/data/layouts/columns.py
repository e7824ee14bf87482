"""What kind of values a column holds, judged by its commonest ones."""

import re
from collections import Counter

from keras_lfm.data import names
from keras_lfm.data.labels import (
    POLARITIES,
    LabelMap,
    is_code,
    is_polarity_word,
    label_key,
    likely_meaning,
)
from keras_lfm.data.layouts.cells import UnreadableCellError, read_entries, read_pairs
from keras_lfm.data.layouts.kinds import QUADRUPLE
from keras_lfm.files.table import Table

_VALUES_JUDGED = 100
_FEW_VALUES = 7
_REGIONS = re.compile(r'\[\{.*"start".*labels": ?\[|\[?\{.*"(choices|taxonomy)": ?\[')
_VERSION = re.compile(r"[\w .-]+\.\d+")  # "app.1" reads as an aspect with its code too.


class Column:
    """A column's commonest values, and what they suggest.

    Attributes:
        kinds: How many of those cells are of each kind that `kind_of` gives.
        is_quiet: Whether it has at most "n/a", "?", "-" and the like, as any column may.
        holds_labels: True in spite of slips, so that they are reported and not passed over.
        holds_codes: Whether it is mostly a few small numbers, and not named like an id or stars.
        holds_names: Whether it has only short phrases, which could be the names of aspects.
        holds_regions: Whether it has the JSON of Label Studio's regions or choices.
    """

    def __init__(self, table: Table, index: int, labels: LabelMap) -> None:
        self.index, self.name = index, table.header[index]
        counts = Counter(map(str.strip, table.strings(index)))
        self.blanks = counts.pop("", 0)
        self.values = [cell for cell, _ in counts.most_common(_VALUES_JUDGED)]
        self.kinds: Counter[str] = Counter()
        for cell in self.values:
            self.kinds[kind_of(cell, self.name, labels)] += counts[cell]
        del self.kinds["nothing"]

        self.is_quiet = not self.kinds and all(map(labels.may_be, self.values))
        self.has_few_values = len(self.values) <= _FEW_VALUES
        self.is_bookkeeping = names.is_bookkeeping_name(self.name)
        self.holds_labels = self.mostly("label", "labels", "typo") or (
            "label" in self.kinds and self.mostly("label", "typo", "verdict")
        )
        codes = {abs(int(label_key(cell))) for cell in self.values if is_code(cell)}
        is_small = len(codes) <= _FEW_VALUES and max(codes, default=0) < 100
        self.holds_codes = self.mostly("code") and is_small and not self.is_bookkeeping
        self.holds_names = bool(self.values) and all(
            cell[0].isalpha() and len(cell.split()) <= 4 for cell in self.values
        )
        self.holds_regions = any(_REGIONS.match(cell[:2000]) for cell in self.values)

    def mostly(self, *kinds: str) -> bool:
        """Whether these kinds make up half of the cells that say anything."""
        return 2 * sum(self.kinds[kind] for kind in kinds) >= max(self.kinds.total(), 1)


def kind_of(cell: str, column_name: str, labels: LabelMap) -> str:
    """Say what a cell looks like.

    Returns:
        "nothing" for "n/a", "?" and the like, which any column may have; "label", or "labels" for
        a list of them; "code" for a number that nothing explains; "typo" or "verdict" for a word
        such as "postive" or "good"; "opinions", or "coded opinions" if their labels are not known;
        "quadruple"; or "other".
    """
    key, label = label_key(cell), labels.get(cell)
    if is_code(key):
        # Stars and ids, and columns without a name, share values with the codes of labels.
        return "code" if label is None or names.is_bookkeeping_name(column_name) else "label"
    if label is not None:
        return "label" if label in POLARITIES and (key != "-" or key in labels.own) else "nothing"
    if likely_meaning(key):
        return "typo" if len(key) > len("mixed") else "verdict"
    if QUADRUPLE.fullmatch(cell):
        return "quadruple"
    try:
        words = [name for entry in read_entries(cell) for name in entry.names]
        if words and all(map(labels.may_be, words)):
            is_telling = any(is_polarity_word(word) or word == "+" for word in words)
            return "labels" if is_telling or names.is_polarity_name(column_name) else "other"
        pairs = read_pairs(cell, labels)
    except UnreadableCellError:
        return "other"
    words = [word for aspect, word in pairs if _may_name_aspect(aspect)]
    if _VERSION.fullmatch(cell) and not names.is_opinions_name(column_name):
        return "other"
    if any(labels.get(word) in POLARITIES for word in words):
        return "opinions"
    if any(labels.get(word) is None and (is_code(word) or likely_meaning(word)) for word in words):
        return "coded opinions"
    is_bracketed = cell[0] in "[{" and all(labels.get(word) is not None for _, word in pairs)
    return "nothing" if is_bracketed else "other"


def _may_name_aspect(name: str) -> bool:
    is_short = any(map(str.isalpha, name)) and len(name.split()) <= 6
    return is_short and not names.is_bookkeeping_name(name) and not is_polarity_word(name)
