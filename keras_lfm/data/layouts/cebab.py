"""CEBaB: a column per aspect, with label words of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_lfm.classes import UNKNOWN
from keras_lfm.data.examples import Examples, match_key
from keras_lfm.data.labels import label_key
from keras_lfm.data.layouts.sheet import Sheet
from keras_lfm.data.table import Table

_SUFFIX = "_aspect_majority"
# Its "unknown" is a verdict, that the text does not say. An empty cell was never labelled.
_MEANINGS = {"unknown": "nil", "": "?", "no majority": "?"}


@dataclass(frozen=True)
class Cebab:
    columns: Sequence[int]
    description = "CEBaB"

    def read(self, sheet: Sheet) -> Examples:
        table = sheet.table
        meanings = {key: word for key, word in _MEANINGS.items() if key not in sheet.labels.own}
        labels = np.empty((len(table), len(self.columns)), np.int8)
        for i, column in enumerate(self.columns):
            words = (meanings.get(label_key(word), word) for word in table.strings(column))
            labels[:, i] = [sheet.label(word, row, column) for row, word in enumerate(words)]
        sheet.check()
        aspects = (match_key(table.header[i]).removesuffix(_SUFFIX) for i in self.columns)
        return Examples(sheet.texts, tuple(aspects), labels, unlisted=UNKNOWN)


def find(table: Table) -> Cebab | None:
    columns = [i for i, name in enumerate(table.header) if match_key(name).endswith(_SUFFIX)]
    return Cebab(columns) if columns else None
