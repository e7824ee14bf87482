"""Find out which columns of a table hold its texts and its labels, or else ask."""

import difflib
import re
import shlex
import string
from collections.abc import Collection, Sequence

from keras_lfm.common.messages import listing, quote
from keras_lfm.data import names
from keras_lfm.data.labels import LabelMap, is_code, is_polarity_word, label_key
from keras_lfm.data.layouts import kinds, label_studio
from keras_lfm.data.layouts.cells import UnreadableCellError, read_pairs
from keras_lfm.data.layouts.columns import Column
from keras_lfm.data.layouts.kinds import Layout
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.texts import find_text_column, only_column
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files.table import Table, match_key


class NoLabelsError(DataError):
    """A table has no labels at all."""


def find_layout(
    table: Table, options: ReadOptions, marks: Collection[int] = ()
) -> tuple[Layout, list[int]]:
    """Give the layout of the labels and the columns of texts. The `marks` are neither."""
    pair = options.aspect_column, options.polarity_column
    if sum([options.aspects is not None, options.opinions_column is not None, any(pair)]) > 1:
        raise SettingsError(
            "--aspects, --opinions-column and --aspect-column with --polarity-column each "
            "describe another layout. Give the one that fits the file."
        )
    if options.aspects is not None and not len(options.aspects):
        raise SettingsError("aspects must name at least one column. Received none.")
    named = [table.find(name) for name in options.label_columns()]
    texts = [table.find(name) for name in options.text_columns()]
    if both := {*texts} & {*named}:
        raise SettingsError(f"Column {table.title(min(both))!r} cannot be both texts and labels.")

    labels = LabelMap(options.labels)
    skipped = {*marks, *texts, *label_studio.own_columns(table)}
    columns = [
        Column(table, i, labels)
        for i, name in enumerate(table.header)
        if i in named or not (i in skipped or names.is_prediction_name(name))
    ]
    taken = {*marks, *named, *(column.index for column in columns if _may_hold_labels(column))}
    if taken == {*marks}:
        raise _no_labels(table)
    taken |= {column.index for column in _aspect_columns(columns)}
    texts = texts or [find_text_column(table, None, taken)]
    columns = [column for column in columns if column.index not in texts]

    if options.aspects is not None:
        return kinds.wide(table, named), texts
    if options.opinions_column is not None:
        return kinds.listed(named[0]), texts
    layout = (
        (not named and (_find_published(table, columns) or _find_listed(table, columns, labels)))
        or _find_paired(table, columns, texts[0], options)
        or _find_wide(table, columns)
        or next((kinds.listed(c.index) for c in columns if _may_list_opinions(c)), None)
    )
    if layout is None:
        raise _no_labels(table)
    return layout, texts


def _may_hold_labels(column: Column) -> bool:
    if match_key(column.name) == "text":
        return False
    is_named = names.is_polarity_name(column.name) or column.name.endswith(kinds.CEBAB_SUFFIX)
    has_opinions = column.mostly("opinions", "quadruple") or _may_list_opinions(column)
    return column.holds_labels or column.holds_codes or has_opinions or is_named


def _may_list_opinions(column: Column) -> bool:
    """Whether a column is meant to list opinions, so that reading it can say what is wrong."""
    words = (word for cell in column.values for word in re.findall(r"\w+", cell))
    is_meant = names.is_opinions_name(column.name) and any(map(is_polarity_word, words))
    return is_meant or column.mostly("opinions", "coded opinions")


def _find_published(table: Table, columns: Sequence[Column]) -> Layout | None:
    """Take the columns of CEBaB, or those of ACOS with the unnamed ones that follow them."""
    if found := [c.index for c in columns if c.name.endswith(kinds.CEBAB_SUFFIX)]:
        return kinds.cebab(table, found)
    if found := [c.index for c in columns if c.kinds["quadruple"]]:
        unnamed = [c.index for c in columns if c.index > found[0] and not c.name.strip()]
        return kinds.acos(sorted({*found, *unnamed}))
    return None


def _find_listed(table: Table, columns: Sequence[Column], labels: LabelMap) -> Layout | None:
    """Take the column that lists opinions."""
    found = [c.index for c in columns if c.mostly("opinions") and not names.is_notes_name(c.name)]
    found = [i for i in found if names.is_category_name(table.header[i])] or found
    if not found:
        return None
    if not all(_agree(table, found[0], other, labels) for other in found[1:]):
        raise DataError(
            f"Several columns of {table.name} list opinions, and they differ. "
            f"Choose with --opinions-column, one of: {listing(table.titles(found))}."
        )
    # A remark such as "maybe neutral" reads as an opinion too.
    rivals = [c.index for c in columns if c.holds_labels and not names.is_overall_name(c.name)]
    if rivals and not names.is_opinions_name(table.header[found[0]]):
        raise DataError(
            f"{table.name} has labels in {listing(table.titles(rivals))}, and what may be lists of "
            f"opinions in {listing(table.titles(found))}. Choose with --aspects or "
            "--opinions-column."
        )
    return kinds.listed(found[0])


def _agree(table: Table, first: int, second: int, labels: LabelMap) -> bool:
    def opinions(cell: str) -> set[tuple[str, ...]] | None:
        try:
            return {tuple(map(label_key, pair)) for pair in read_pairs(cell, labels)}
        except UnreadableCellError:
            return None

    cells = set(zip(table.strings(first), table.strings(second), strict=True))
    return all(a == b or opinions(a) == opinions(b) for a, b in cells)


def _find_paired(
    table: Table, columns: Sequence[Column], text: int, options: ReadOptions
) -> Layout | None:
    """Take a column of aspects and one of their polarities."""
    labelled = [c for c in columns if c.holds_labels]
    generic = [c for c in columns if names.is_polarity_name(c.name)]
    named = _aspect_columns(columns)
    polarities = (
        [c for c in generic if c.holds_labels or c.holds_codes]
        or labelled
        or (named and generic)
        or [c for c in columns if c.holds_codes]
    )
    phrases = [
        c
        for c in columns
        if c.holds_names and not (c.holds_labels or (c.is_bookkeeping and c.name.strip()))
    ]
    by_index = {column.index: column for column in columns}
    if options.polarity_column is not None:
        polarities = [by_index[table.find(options.polarity_column)]]
    if options.aspect_column is not None:
        aspects = [by_index[table.find(options.aspect_column)]]
    elif options.polarity_column is not None:
        aspects = [column for column in named or phrases if column not in polarities]
    else:
        _refuse_numbered_pairs(table)
        is_lone = len({*labelled, *polarities}) == 1
        aspects = _find_aspects(table, text, named, phrases, polarities, is_lone)
        if not aspects:
            return None
    aspect = only_column(table, [c.index for c in aspects], "aspects", "--aspect-column")
    found = only_column(table, [c.index for c in polarities], "polarities", "--polarity-column")
    has_regions = aspects[0].holds_regions or polarities[0].holds_regions
    is_nested = 2 * sum(cell[0] == "[" for cell in aspects[0].values) > len(aspects[0].values)
    if has_regions or is_nested or polarities[0].kinds["labels"]:
        # In a labelling tool's export, a repeated text is a second person's work.
        return kinds.parallel_lists(aspect, found, groups_rows=not has_regions)
    return kinds.long(table, aspect, found)


def _find_aspects(
    table: Table,
    text: int,
    named: list[Column],
    phrases: list[Column],
    polarities: list[Column],
    is_lone: bool,
) -> list[Column]:
    """The columns that say what the polarities are about, if that is not their own names."""
    if not polarities:
        return []
    polarity, *others = polarities
    is_generic = names.is_polarity_name(polarity.name) or not any(map(str.isalpha, polarity.name))
    is_evident = (is_lone and is_generic) or polarity.kinds["labels"]
    # Beside a column per aspect, "category" is the product's, unless it splits texts.
    found = [
        c
        for c in named
        if (not others and (is_evident or c.holds_regions or "aspect" in c.name.lower()))
        or _splits_texts(table, c.index, text)
    ]
    if found or not is_lone:
        return found
    splitting = [c for c in phrases if _splits_texts(table, c.index, text)]
    if len(splitting) == 1 and is_generic:
        return splitting
    if splitting or named or (phrases and is_generic):
        choices = listing(table.titles(sorted({c.index for c in named + phrases})))
        raise DataError(
            f"Cannot tell what the labels in column {quote(table.title(polarity.index))} of "
            f"{table.name} are about. If a column names each row's aspect, give it as "
            f"--aspect-column, one of: {choices}. "
            f"If the labels are for a single aspect, add --aspects={polarity.index + 1}"
        )
    return []


def _aspect_columns(columns: Sequence[Column]) -> list[Column]:
    others = [c for c in columns if not c.holds_labels and not c.is_quiet]
    named = [c for c in others if names.is_aspect_name(c.name)]
    explicit = [c for c in named if "aspectcategor" in "".join(names.name_words(c.name))]
    return [c for c in others if c.holds_regions] or explicit or named


def _splits_texts(table: Table, column: int, text_column: int) -> bool:
    """Whether rows that share a text differ in this column, as they would in their aspect."""
    texts, values = (list(map(match_key, table.strings(i))) for i in (text_column, column))
    return len(set(zip(texts, values, strict=True))) - len(set(texts)) > len(table) / 50


def _refuse_numbered_pairs(table: Table) -> None:
    """Columns such as aspect1, polarity1, aspect2, polarity2 would pass for a column per aspect."""
    stems = [name.rstrip(string.digits) for name in table.header if name[-1:].isdigit()]
    if any(map(names.is_aspect_name, stems)) and any(map(names.is_polarity_name, stems)):
        raise DataError(
            f"{table.name} has numbered pairs of columns for aspects and polarities. Give each "
            "pair a row of its own, as pandas.wide_to_long does, or each aspect a column."
        )


def _find_wide(table: Table, columns: Sequence[Column]) -> Layout | None:
    """Take the columns of labels or codes, and any that may be an aspect's too.

    Reading such a column asks what its words mean, so that no aspect is passed over in silence.
    """
    specific = [c for c in columns if not names.is_overall_name(c.name)]
    for pool in (specific, columns):
        if sure := [c for c in pool if c.holds_labels] or [c for c in pool if c.holds_codes]:
            break
    else:
        return None
    is_coded = any(is_code(cell) for column in sure for cell in column.values)
    free = [c for c in specific if not c.is_bookkeeping and not names.is_text_name(c.name)]
    chosen = {c.index for c in (*sure, *filter(_resembles_labels, free))}
    chosen |= {c.index for c in free if sure[0].index < c.index < sure[-1].index and _is_terse(c)}
    spacers = {c.index for c in columns if not c.name.strip() and not c.values}
    beside = {
        c.index
        for c in free
        if c.is_quiet or (_is_terse(c) and 4 * c.blanks > len(table)) or c.holds_codes * is_coded
    }
    for step in (1, -1):
        for index in sorted(beside | spacers)[::step]:
            if index - step in chosen:
                chosen.add(index)
    flag = shlex.quote(",".join(table.titles([column.index for column in sure])))
    found = sorted(chosen - spacers)
    hint = f"The aspects were taken to be {listing(table.titles(found), 12)}; if not, name them"
    return kinds.wide(table, found, f"{hint}, as in --aspects={flag}\n")


def _is_terse(column: Column) -> bool:
    return column.has_few_values and (column.holds_names or column.holds_codes)


def _resembles_labels(column: Column) -> bool:
    """Whether a column has words such as "good", or only slips of the pen, as a rare aspect may."""
    spellings = ("positive", "negative", "neutral", "pos", "neg", "neu", *"-" * (column.blanks > 0))
    slips = [difflib.get_close_matches(cell[:20], spellings, 1, 0.75) for cell in column.values]
    has_label = column.kinds["label"] > 0 and column.holds_names
    return has_label or column.mostly("verdict") or 2 * sum(map(len, slips)) > len(slips)


def _no_labels(table: Table) -> NoLabelsError:
    if predicted := [name for name in table.header if name.startswith(names.PREDICTION_PREFIX)]:
        return NoLabelsError(
            f"{table.name} has predictions ({listing(predicted, 5)}) but no labels. Once you have "
            f"checked them, remove {names.PREDICTION_PREFIX!r} from the names of those columns."
        )
    return NoLabelsError(
        f"Found no labels in {table.name}, whose columns are: {listing(table.titles())}. "
        "Add a column per aspect that says positive, negative or neutral. If the labels are "
        "there in other words, explain them, as in --labels=good=positive,bad=negative, or name "
        "their columns with --aspects, --polarity-column or --opinions-column."
    )
