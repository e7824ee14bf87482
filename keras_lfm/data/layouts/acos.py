"""ACOS: a quadruple a cell, such as `1,3 FOOD#QUALITY 2 4,5`, in as many cells as it takes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from keras_lfm.data import names
from keras_lfm.data.examples import Examples, Opinion
from keras_lfm.data.layouts.sheet import Sheet
from keras_lfm.data.layouts.survey import Column
from keras_lfm.data.wording import quote

_QUADRUPLE = re.compile(r"-?\d+,-?\d+\s+(\S+)\s+(\S+)\s+-?\d+,-?\d+")
# Unlike a spreadsheet's codes, these are fixed by the format.
_CODES = {"0": "negative", "1": "neutral", "2": "positive"}


@dataclass(frozen=True)
class Acos:
    columns: Sequence[int]
    description = "ACOS quadruples"

    def read(self, sheet: Sheet) -> Examples:
        opinions: list[list[Opinion]] = [[] for _ in sheet.texts]
        for column in self.columns:
            for row, cell in enumerate(sheet.table.strings(column)):
                if match := _QUADRUPLE.fullmatch(cell.strip()):
                    aspect, code = match.groups()
                    word = code if code in sheet.labels.own else _CODES.get(code, code)
                    label = sheet.label(word, row, column)
                    opinions[row].append((names.aspect_name(aspect), label))
                elif cell.strip():
                    problem = f"{quote(cell)} is not a quadruple such as '1,3 FOOD#QUALITY 2 4,5'"
                    sheet.bad.add(row, column, problem)
        sheet.check()
        return sheet.from_opinions(sheet.texts, opinions)


def find(columns: Sequence[Column]) -> Acos | None:
    found = [column.index for column in columns if _holds_quadruples(column)]
    if not found:
        return None
    overflow = [c.index for c in columns if c.index > found[0] and not c.name.strip()]
    return Acos(sorted({*found, *overflow}))


def _holds_quadruples(column: Column) -> bool:
    # Keys have spaces where the category had underscores.
    return any(re.fullmatch(r"-?\d+,-?\d+ \S.* \S+ -?\d+,-?\d+", key) for key in column.values)
