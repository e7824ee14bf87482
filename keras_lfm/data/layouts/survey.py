"""What kind of values each column holds, judged by its commonest ones."""

from collections import Counter
from dataclasses import dataclass

from keras_lfm.data import names
from keras_lfm.data.labels import (
    POLARITIES,
    LabelMap,
    is_code,
    is_polarity_word,
    label_key,
    likely_meaning,
)
from keras_lfm.data.table import Table

_VALUES_JUDGED = 100
_MOST_CODES = 7


@dataclass(frozen=True)
class Column:
    """Counts of a column's cells.

    Attributes:
        filled: Cells that are not blank.
        polarities: Cells that say positive, negative or neutral, or that `--labels` explains.
        near_misses: Cells that look like a slip for one of those.
        placeholders: Other known labels, such as "n/a", "?" and "-". Any column may have them.
        codes: Whole numbers that nothing explains.
        values: The commonest values, as `label_key` gives them.
    """

    index: int
    name: str
    filled: int
    polarities: int
    near_misses: int
    placeholders: int
    codes: int
    values: frozenset[str]

    @property
    def holds_labels(self) -> bool:
        """True in spite of typos, so that they are reported and the column is not passed over."""
        evidence = self.polarities + self.near_misses
        return evidence > 0 and 2 * evidence >= self.filled - self.placeholders

    @property
    def holds_codes(self) -> bool:
        codes = [value for value in self.values if is_code(value)]
        return (
            2 * self.codes > self.filled - self.placeholders
            and len(codes) <= _MOST_CODES
            and all(abs(int(code)) < 100 for code in codes)
            and not names.is_bookkeeping_name(self.name)
        )

    @property
    def says_nothing(self) -> bool:
        return self.filled == self.placeholders


def survey(table: Table, index: int, labels: LabelMap) -> Column:
    name = table.header[index]
    counts = Counter(filter(str.strip, table.strings(index)))
    commonest = counts.most_common(_VALUES_JUDGED)
    kinds: Counter[str] = Counter()
    for word, count in commonest:
        kinds[_kind(word, name, labels)] += count
    # Only a slip among real labels, or in spelling one, makes "good" or "ok" a near miss.
    if not kinds["polarity"]:
        kinds["verdict"] = 0
    return Column(
        index,
        name,
        filled=counts.total(),
        polarities=kinds["polarity"],
        near_misses=kinds["typo"] + kinds["verdict"],
        placeholders=kinds["placeholder"],
        codes=kinds["code"],
        values=frozenset(label_key(word) for word, _ in commonest),
    )


def _kind(word: str, column_name: str, labels: LabelMap) -> str:
    key, label = label_key(word), labels.get(word)
    if is_code(key):
        # Stars and ids share values with the codes of labels.
        is_rating = bool(column_name.strip()) and names.is_bookkeeping_name(column_name)
        return "code" if label is None or is_rating or not column_name.strip() else "polarity"
    if label is not None:
        is_evidence = is_polarity_word(key) or key == "+" or key in labels.own
        return "polarity" if is_evidence and label in POLARITIES else "placeholder"
    if likely_meaning(key):
        return "typo" if len(key) > len("mixed") else "verdict"
    return "other"
