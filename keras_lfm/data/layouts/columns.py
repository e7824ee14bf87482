"""What kind of values a column holds, judged by its commonest ones."""

from collections import Counter
from collections.abc import Iterable

from keras_lfm.data import names
from keras_lfm.data.examples import match_key
from keras_lfm.data.labels import (
    POLARITIES,
    LabelMap,
    is_code,
    is_polarity_word,
    label_key,
    likely_meaning,
)

_VALUES_JUDGED = 100
_MOST_CODES = 7


class Column:
    """Counts of a column's cells, and what they suggest.

    Attributes:
        values: The commonest values, as `label_key` gives them.
        filled: Cells that are not blank.
        polarities: Cells that say positive, negative or neutral, or that `--labels` explains.
        codes: Whole numbers that nothing explains.
        says_nothing: Whether it has at most "n/a", "?", "-" and the like, as any column may.
        holds_labels: True in spite of typos, so that they are reported and not passed over.
        holds_codes: Whether it is mostly a few small numbers, and not named like an id or stars.
        holds_texts: Going by its name, except that "content" or "body" may be an aspect.
    """

    def __init__(self, index: int, name: str, cells: Iterable[str], labels: LabelMap) -> None:
        self.index, self.name = index, name
        counts = Counter(filter(str.strip, cells))
        commonest = counts.most_common(_VALUES_JUDGED)
        kinds: Counter[str] = Counter()
        for word, count in commonest:
            kinds[_kind(word, name, labels)] += count
        self.values = frozenset(label_key(word) for word, _ in commonest)
        self.filled, self.polarities, self.codes = counts.total(), kinds["polarity"], kinds["code"]

        telling = self.filled - kinds["placeholder"]
        # "Good" or "ok" counts as a slip only among real labels.
        evidence = self.polarities + kinds["typo"] + (kinds["verdict"] if self.polarities else 0)
        codes = [abs(int(value)) for value in self.values if is_code(value)]
        self.says_nothing = not telling
        self.holds_labels = evidence > 0 and 2 * evidence >= telling
        self.holds_codes = (
            2 * self.codes > telling
            and len(codes) <= _MOST_CODES
            and max(codes) < 100
            and not names.is_bookkeeping_name(name)
        )
        may_be_aspect = self.holds_labels or 2 * self.codes > self.filled
        self.holds_texts = match_key(name) == "text" or (
            names.is_plain_text_name(name) and not may_be_aspect
        )


def _kind(word: str, column_name: str, labels: LabelMap) -> str:
    key, label = label_key(word), labels.get(word)
    if is_code(key):
        # Stars and ids, and columns without a name, share values with the codes of labels.
        return "code" if label is None or names.is_bookkeeping_name(column_name) else "polarity"
    if label is not None:
        is_evidence = is_polarity_word(key) or key == "+" or key in labels.own
        return "polarity" if is_evidence and label in POLARITIES else "placeholder"
    if likely_meaning(key):
        return "typo" if len(key) > len("mixed") else "verdict"
    return "other"
