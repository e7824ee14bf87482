"""A column of aspects beside one of polarities: a row for each opinion, or parallel lists."""

import contextlib
import functools
import itertools
import re
import string
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from keras_lfm.classes import NIL
from keras_lfm.data import names
from keras_lfm.data.examples import Examples, Opinion, match_key
from keras_lfm.data.labels import LabelMap, is_code, label_key
from keras_lfm.data.layouts import cells, label_studio
from keras_lfm.data.layouts.columns import Column
from keras_lfm.data.layouts.sheet import Layout, Sheet
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.texts import find_text_column, only_column
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table
from keras_lfm.messages import listing, quote

_NO_ASPECT = frozenset({"", "-", "none", "null", "nan", "na", "n/a"})
_LIST = re.compile("[,;|\n[]")
_WORD = re.compile(r"""[^][,;|'" ]+""")
_CELLS_JUDGED = 100


def from_options(
    table: Table, columns: Sequence[Column], options: ReadOptions, labels: LabelMap
) -> Layout:
    """The layout when the user names one of its columns, or both."""

    def named(name: str) -> Column:
        index = table.find(name)
        return Column(index, table.header[index], table.strings(index), labels)

    if options.polarity_column is not None:
        polarity = named(options.polarity_column)
    else:
        polarity = _only(table, _polarity_columns(columns), "polarity")
    if options.aspect_column is not None:
        aspect = named(options.aspect_column)
    else:
        others = [column for column in columns if column.index != polarity.index]
        found = _named_aspect_columns(others) or _categorical(others)
        aspect = _only(table, found, "aspect")
    has_lists = _is_nested(aspect) or _lists_polarities(polarity, labels)
    return _lists(aspect, polarity) if has_lists else _rows(aspect, polarity)


def find_lists(table: Table, columns: Sequence[Column], labels: LabelMap) -> Layout | None:
    """Take a column that lists each text's aspects, and one that lists their polarities."""
    aspects = [c for c in columns if names.is_aspect_name(c.name) or _has_tags(c)]
    if not aspects:
        return None
    polarities = [c for c in columns if _holds_polarity_entries(table, c, labels)]
    aspects = sorted(set(aspects) - set(polarities), key=lambda column: column.index)
    if listed := [column for column in polarities if _lists_polarities(column, labels)]:
        polarities = listed
        if not any(map(_is_nested, listed)):  # "pos; neg" may be a slip in one aspect's column.
            aspects = [c for c in aspects if any(map(_LIST.search, table.strings(c.index)))]
    else:
        # Beside a column per aspect, a list of "topics" is not what the labels are about.
        is_generic = all(map(_is_generic, polarities))
        is_lone_control = len(polarities) == 1 and label_studio.is_export(table)
        aspects = [c for c in aspects if _is_nested(c) and (is_generic or is_lone_control)]
    if not aspects or not polarities:
        return None
    aspects = [c for c in aspects if _has_tags(c)] or _named_aspect_columns(aspects) or aspects
    return _lists(
        _only(table, aspects, "aspect"),
        _only(table, polarities, "polarity"),
    )


def find_rows(table: Table, columns: Sequence[Column], text_name: str | None) -> Layout | None:
    """Take the two columns of a table that has a row for each text and aspect."""
    polarities = _polarity_columns(columns)
    if not polarities:
        return None
    _refuse_numbered_pairs(table, columns)
    taken = {column.index for column in polarities}
    text = functools.cache(lambda: find_text_column(table, text_name, taken))
    others = [column for column in columns if column.index not in taken]
    named = _named_aspect_columns(others)
    if len(polarities) > 1 or any(column.holds_labels for column in others):
        # Beside a column per aspect, "category" is the product's, unless it splits texts.
        named = [
            column
            for column in named
            if (len(polarities) == 1 and "aspect" in column.name.lower())
            or _splits_texts(table, column.index, text())
        ]
        if not named:
            return None
    polarity = _only(table, polarities, "polarity")
    is_generic = names.is_polarity_name(polarity.name) or not any(map(str.isalpha, polarity.name))
    if named and is_generic:
        return _rows(_only(table, named, "aspect"), polarity)
    categorical = [column for column in _categorical(others) if column.index != text()]
    splitting = [column for column in categorical if _splits_texts(table, column.index, text())]
    if len(named) == 1 and named[0] in splitting:
        return _rows(named[0], polarity)
    if len(splitting) == 1 and is_generic:
        return _rows(splitting[0], polarity)
    if splitting or named or (categorical and is_generic):
        raise DataError(
            f"Cannot tell what the labels in column {quote(table.title(polarity.index))} of "
            f"{table.name} are about. If a column names each row's aspect, give it as "
            f"--aspect-column, one of: {listing(table.titles([c.index for c in categorical]))}. "
            f"If the labels are for a single aspect, add --aspects={polarity.index + 1}"
        )
    return None


def _rows(aspect: Column, polarity: Column) -> Layout:
    columns = aspect.index, polarity.index
    return Layout("one row per text and aspect", columns, _read_rows, groups_rows=True)


def _lists(aspect: Column, polarity: Column) -> Layout:
    columns = aspect.index, polarity.index
    read = functools.partial(_read_lists, _has_tags(aspect) or _has_tags(polarity))
    return Layout("parallel lists of aspects and polarities", columns, read)


def _read_rows(sheet: Sheet, aspect_column: int, polarity_column: int) -> Examples:
    aspects, words = sheet.table.strings(aspect_column), sheet.table.strings(polarity_column)
    lists = _cells_that_list_aspects(set(aspects))
    opinions = []
    for row, pair in enumerate(zip(aspects, words, strict=True)):
        if pair[0] in lists:
            problem = f"{quote(pair[0])} is a list; give each aspect a polarity of its own"
            sheet.bad.add(row, aspect_column, problem)
        opinions.append(_opinions(sheet, [pair], row, aspect_column, polarity_column))
        if opinions[-1] and not sheet.texts[row]:
            sheet.bad.add(row, sheet.text_column, "no text; repeat it on each of its rows")
    examples = sheet.from_opinions(opinions, by_text=True)
    sheet.check_dashes()
    return examples


def _read_lists(has_tags: bool, sheet: Sheet, aspect_column: int, polarity_column: int) -> Examples:
    table, opinions = sheet.table, []
    for row in range(len(table)):
        try:
            pairs = [*_zip(table.columns[aspect_column][row], table.columns[polarity_column][row])]
        except cells.UnreadableCellError as error:
            sheet.bad.add(row, polarity_column, str(error))
            pairs = []
        sheet.unlabelled[row] |= table.columns[aspect_column][row] == "?"
        pairs = [pair for pair in pairs if pair[0] != "?"]
        opinions.append(_opinions(sheet, pairs, row, aspect_column, polarity_column))
    # In a labelling tool's export, a repeated text is a second person's work.
    by_text = not has_tags and _splits_texts(table, aspect_column, sheet.text_column)
    return sheet.from_opinions(opinions, by_text)


def _zip(aspect_cell: Any, polarity_cell: Any) -> Iterator[cells.Pair]:
    """Pair two cells' entries by the span that they mark, or else by their position."""
    aspects, polarities = cells.read_entries(aspect_cell), cells.read_entries(polarity_cell)
    if all(entry.span for entry in (*aspects, *polarities)):
        waiting: dict[Any, list[cells.Entry]] = {}
        for entry in reversed(polarities):
            waiting.setdefault(entry.span, []).append(entry)
        unmarked = cells.Entry([cells.NO_POLARITY])
        polarities = [(waiting.get(entry.span) or [unmarked]).pop() for entry in aspects]
        if any(waiting.values()):
            raise cells.UnreadableCellError("a region has a polarity and no aspect")
    if len(aspects) != len(polarities):
        if [entry.names for entry in aspects] == [["?"]] or (
            not polarities and all(label_key(e.names[0]) in _NO_ASPECT for e in aspects)
        ):
            return
        raise cells.UnreadableCellError(
            f"the lists differ in length, with {len(aspects)} aspects and {len(polarities)} "
            "polarities; give each aspect one"
        )
    for aspect, polarity in zip(aspects, polarities, strict=True):
        yield from itertools.product(aspect.names, polarity.names)


def _opinions(
    sheet: Sheet, pairs: list[cells.Pair], row: int, aspect_column: int, polarity_column: int
) -> list[Opinion]:
    opinions = []
    for aspect, word in pairs:
        if label_key(aspect) not in _NO_ASPECT:
            opinions.append((names.tidy_name(aspect), sheet.label(word, row, polarity_column)))
        elif label_key(word) != "-" and sheet.label(word, row, polarity_column) != NIL:
            sheet.bad.add(row, aspect_column, f"no aspect for the label {quote(word)}")
    return opinions


def _cells_that_list_aspects(aspects: Collection[str]) -> set[str]:
    """Cells such as "food, service". One name may have a comma too, but no other name in it."""
    keys = set(map(label_key, aspects)) - _NO_ASPECT

    def is_list(cell: str) -> bool:
        parts = re.split("[,;|\n]", cell.strip())
        has_names = len(parts) > 1 and not keys.isdisjoint(map(label_key, parts))
        return has_names or cell.startswith(("['", '["'))

    return set(filter(is_list, aspects))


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
    return (
        [column for column in named if column.holds_labels or column.holds_codes]
        or (named if not labelled and _named_aspect_columns(columns) else labelled)
        or [column for column in columns if column.holds_codes]
    )


def _holds_polarity_entries(table: Table, column: Column, labels: LabelMap) -> bool:
    words = []
    for cell in itertools.islice(filter(str.strip, table.strings(column.index)), _CELLS_JUDGED):
        with contextlib.suppress(cells.UnreadableCellError):
            words += [name for entry in cells.read_entries(cell) for name in entry.names]
    entries = Column(column.index, column.name, words, labels)
    return entries.holds_labels or (entries.holds_codes and _is_generic(column))


def _lists_polarities(column: Column, labels: LabelMap) -> bool:
    lists = (words for value in column.values if len(words := _WORD.findall(value)) > 1)
    return _is_nested(column) or any(
        all(labels.get(word) is not None or is_code(word) for word in words) for words in lists
    )


def _is_nested(column: Column) -> bool:
    bracketed = sum(value.startswith("[") for value in column.values)
    return _has_tags(column) or 2 * bracketed > len(column.values)


def _has_tags(column: Column) -> bool:
    return any(map(cells.TAGGED.search, column.values))


def _is_generic(column: Column) -> bool:
    return names.is_polarity_name(column.name) or names.is_overall_name(column.name)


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
    texts, values = (list(map(match_key, table.strings(i))) for i in (text_column, column))
    repeats = len(set(zip(texts, values, strict=True))) - len(set(texts))
    return repeats > len(table) / 50


def _only(table: Table, found: Sequence[Column], role: str) -> Column:
    content = {"aspect": "aspects", "polarity": "polarities"}[role]
    by_index = {column.index: column for column in found}
    return by_index[only_column(table, [*by_index], content, f"--{role}-column")]
