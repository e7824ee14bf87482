"""One row per text and aspect."""

import re
import string
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from keras_lfm.classes import NIL, UNKNOWN
from keras_lfm.data import names
from keras_lfm.data.examples import Examples, Opinion, match_key
from keras_lfm.data.labels import label_key
from keras_lfm.data.layouts.sheet import Sheet
from keras_lfm.data.layouts.survey import Column
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.table import Table
from keras_lfm.data.texts import find_text_column
from keras_lfm.data.wording import listing, quote
from keras_lfm.errors import DataError

_NO_ASPECT = frozenset({"", "-", "none", "null", "nan", "na", "n/a"})


@dataclass(frozen=True)
class Long:
    aspect_column: int
    polarity_column: int
    description = "one row per text and aspect"

    @property
    def columns(self) -> Sequence[int]:
        return self.aspect_column, self.polarity_column

    def read(self, sheet: Sheet) -> Examples:
        cells = sheet.table.strings(self.aspect_column)
        aspects = {
            cell: None if label_key(cell) in _NO_ASPECT else names.aspect_name(cell)
            for cell in set(cells)
        }
        lists = _lists_of_aspects(aspects.keys())
        words = sheet.table.strings(self.polarity_column)
        labelled = sheet.labelled_rows([self.polarity_column])
        groups: dict[str, int] = {}
        texts: list[str] = []
        opinions: list[list[Opinion]] = []
        rows: list[list[int]] = []
        finished = set()
        for row, (text, cell, word) in enumerate(zip(sheet.texts, cells, words, strict=True)):
            group = groups.setdefault(match_key(text), len(groups))
            if group == len(texts):
                texts.append(text)
                opinions.append([])
                rows.append([])
            rows[group].append(row)
            if row < labelled:
                finished.add(group)
            if cell in lists:
                problem = f"{quote(cell)} is a list; give each aspect a row of its own"
                sheet.bad.add(row, self.aspect_column, problem)
            elif (aspect := aspects[cell]) is not None:
                label = sheet.label(word, row, self.polarity_column)
                opinions[group].append((aspect, label if row < labelled else UNKNOWN))
                if not text:
                    sheet.bad.add(row, sheet.text_column, "no text; repeat it on each of its rows")
            elif label_key(word) != "-" and sheet.label(word, row, self.polarity_column) != NIL:
                sheet.bad.add(row, self.aspect_column, f"no aspect for the label {quote(word)}")
        sheet.check()
        sheet.check_dashes()
        examples = sheet.from_opinions(texts, opinions)
        examples.labels[len(finished) :] = UNKNOWN
        return replace(examples, places=[sheet.table.place(*own) for own in rows])


def _lists_of_aspects(cells: Collection[str]) -> set[str]:
    """Cells such as "food, service". One name may have a comma too, but no other name in it."""
    keys = set(map(label_key, cells)) - _NO_ASPECT

    def is_list(cell: str) -> bool:
        parts = re.split("[,;|\n]", cell.strip())
        has_names = len(parts) > 1 and not keys.isdisjoint(map(label_key, parts))
        return has_names or cell.startswith(("['", '["'))

    return set(filter(is_list, cells))


def from_options(table: Table, columns: Sequence[Column], options: ReadOptions) -> Long:
    """The layout when the user names one of its columns, or both."""
    if options.polarity_column is not None:
        polarity = table.find(options.polarity_column)
    else:
        polarity = _only(table, _polarity_columns(columns), "polarities", "--polarity-column")
    if options.aspect_column is not None:
        return Long(table.find(options.aspect_column), polarity)
    others = [column for column in columns if column.index != polarity]
    found = _named_aspect_columns(others) or _categorical(others)
    return Long(_only(table, found, "aspects", "--aspect-column"), polarity)


def find(table: Table, columns: Sequence[Column], options: ReadOptions) -> Long | None:
    polarities = _polarity_columns(columns)
    if not polarities:
        return None
    _refuse_numbered_pairs(table, columns)
    others = [column for column in columns if column not in polarities]
    named = _named_aspect_columns(others)
    if len(polarities) > 1 or any(column.holds_labels for column in others):
        # Beside a column per aspect, "category" is the product's, unless it splits texts.
        taken = [column.index for column in polarities]
        named = [
            column
            for column in named
            if (len(polarities) == 1 and "aspect" in column.name.lower())
            or _splits_texts(
                table, column.index, find_text_column(table, options.text_column, taken)
            )
        ]
        if not named:
            return None
        _only(table, polarities, "polarities", "--polarity-column")
    (polarity,) = polarities
    is_generic = names.is_polarity_name(polarity.name) or not any(map(str.isalpha, polarity.name))
    if named and is_generic:
        return Long(_only(table, named, "aspects", "--aspect-column"), polarity.index)
    text = find_text_column(table, options.text_column, [polarity.index])
    categorical = [column for column in _categorical(others) if column.index != text]
    splitting = [column for column in categorical if _splits_texts(table, column.index, text)]
    if len(named) == 1 and named[0] in splitting:
        return Long(named[0].index, polarity.index)
    if len(splitting) == 1 and is_generic:
        return Long(splitting[0].index, polarity.index)
    if splitting or named or (categorical and is_generic):
        raise DataError(
            f"Cannot tell what the labels in column {quote(table.title(polarity.index))} of "
            f"{table.name} are about. If a column names each row's aspect, give it as "
            f"--aspect-column, one of: {listing(table.titles([c.index for c in categorical]))}. "
            f"If the labels are for a single aspect, add --aspects={polarity.index + 1}"
        )
    return None


def _refuse_numbered_pairs(table: Table, columns: Sequence[Column]) -> None:
    """Columns such as aspect1, polarity1, aspect2, polarity2 would pass for a column per aspect."""
    stems = [c.name.rstrip(string.digits) for c in columns if c.name[-1:].isdigit()]
    if any(map(names.is_aspect_name, stems)) and any(map(names.is_polarity_name, stems)):
        raise DataError(
            f"{table.name} has numbered pairs of columns for aspects and polarities. Give each "
            "pair a row of its own, as pandas.wide_to_long does, or each aspect a column."
        )


def _polarity_columns(columns: Sequence[Column]) -> list[Column]:
    labelled = [column for column in columns if column.holds_labels]
    named = [column for column in columns if names.is_polarity_name(column.name)]
    has_aspects = bool(_named_aspect_columns(columns))
    return (
        [column for column in named if column.holds_labels or column.holds_codes]
        or (named if has_aspects and not labelled else labelled)
        or [column for column in columns if column.holds_codes]
    )


def _named_aspect_columns(columns: Sequence[Column]) -> list[Column]:
    named = [c for c in columns if names.is_aspect_name(c.name) and not c.holds_labels]
    explicit = [c for c in named if "aspectcategor" in "".join(names.name_words(c.name))]
    return explicit or named


def _categorical(columns: Sequence[Column]) -> list[Column]:
    """Columns of a few short words, which could be the names of aspects."""
    return [
        column
        for column in columns
        if column.values
        and not column.holds_labels
        and (not column.name.strip() or not names.is_bookkeeping_name(column.name))
        and not names.is_text_name(column.name)
        and all(value[:1].isalpha() and len(value.split()) <= 4 for value in column.values)
    ]


def _splits_texts(table: Table, column: int, text_column: int) -> bool:
    """Whether rows that share a text differ in this column, as they would in their aspect."""
    texts, cells = (list(map(match_key, table.strings(i))) for i in (text_column, column))
    repeats = len(set(zip(texts, cells, strict=True))) - len(set(texts))
    return repeats > len(table) / 50


def _only(table: Table, found: Sequence[Column], content: str, flag: str) -> int:
    if len(found) != 1:
        choices = table.titles([column.index for column in found] or None)
        raise DataError(
            f"Cannot tell which column of {table.name} holds the {content}. "
            f"Name it with {flag}, one of: {listing(choices)}."
        )
    return found[0].index
