"""Read whatever a user names: as `Examples`, as rows with their texts, or as a stream of them."""

import contextlib
import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_lfm.common.classes import UNKNOWN
from keras_lfm.common.messages import listing, logger
from keras_lfm.data import layouts
from keras_lfm.data.examples import Examples, all_aspects
from keras_lfm.data.in_memory import table_from_frame
from keras_lfm.data.label_sheet import CHECKED_COLUMN, is_sheet
from keras_lfm.data.labels import check_aspect_names
from keras_lfm.data.layouts.finding import NoLabelsError, find_layout
from keras_lfm.data.names import tidy_name
from keras_lfm.data.options import ReadOptions, each_of, split_pairs
from keras_lfm.data.semeval import read_semeval
from keras_lfm.data.sources import names_texts, open_file, open_rows, read_sheets
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files.formats import is_xml
from keras_lfm.files.table import TableStream, match_key

Facts = dict[str, Any]


def read_examples(
    source: Any,
    *,
    split: str = "train",
    text_column: str | Sequence[str] | None = None,
    labels: Mapping[Any, str] | str | None = None,
    sheet: str | int | Sequence[str | int] | None = None,
    encoding: str | None = None,
    header_rows: int | None = None,
    aspects: Sequence[str] | str | None = None,
    aspect_column: str | None = None,
    polarity_column: str | None = None,
    opinions_column: str | None = None,
    partly_labelled: Sequence[str] | str | None = None,
    rename: Mapping[str, str | None] | str | None = None,
) -> Examples:
    """Read labelled texts. The format, the layout and the columns are detected.

    Every record is kept, repeated texts too, except that a table with a row per text and aspect
    is grouped by text. Columns and sheets are given by name, or by position counted from 1. A
    nested field is given as a dotted path, such as "data.text".

    Args:
        source: A path, "-" for standard input, a dataset's name, a pandas or Polars DataFrame, a
            Hugging Face dataset or a `tf.data.Dataset`.
        split: The split of a dataset whose name does not end in ":SPLIT".
        text_column: The column that holds the texts, or several whose cells are joined.
        labels: What the source's own codes or words mean, as `{0: "nil", 1: "positive"}` or
            as "0=nil,1=positive".
        sheet: The sheet of a workbook, or several.
        encoding: The encoding of a text file.
        header_rows: The number of rows above the data, 0 if there is no header.
        aspects: The columns to read, where each aspect has one.
        aspect_column: The column that names each row's aspect, or lists its aspects.
        polarity_column: The column of polarities that goes with `aspect_column`.
        opinions_column: The column to read, where one cell lists all of a text's opinions.
        partly_labelled: Aspects' columns whose empty cells are unknown above the first label, below
            the last and in long runs. "rows" makes each row without any label unknown.
        rename: New names for aspects, as `{"meal": "food", "misc": None}` or as "meal=food,misc=".
            Aspects that get one name are merged, and one that gets none is dropped.

    Raises:
        DataError: If the source cannot be read, or could be read in more than one way.
    """
    options = ReadOptions(
        text_column=text_column,
        sheet=sheet,
        encoding=encoding,
        header_rows=header_rows,
        labels=labels,
        aspects=aspects,
        aspect_column=aspect_column,
        polarity_column=polarity_column,
        opinions_column=opinions_column,
        partly_labelled=partly_labelled,
        rename=rename,
    )
    return read_labelled(source, split, options)[0]


def read_labelled(source: Any, split: str, options: ReadOptions) -> tuple[Examples, Facts]:
    """Read labelled texts, and give the facts about how they were found."""
    parts, facts = zip(*_read_parts(source, split, options), strict=True)
    return _joined(parts, split, options), facts[0]


def read_data(sources: Any, split: str, options: ReadOptions) -> Examples:
    """Read a source, or a list of them, to train or score on. Each must have a known label."""
    parts, sources = [], each_of(sources)
    for source in sources:
        own = options if len(sources) == 1 else _options_for(source, options)
        for examples, facts in _read_parts(source, split, own):
            if ignored := facts.get("ignored_columns"):
                text = facts["text_column"]
                logger.info("Texts are from column %r. Not used: %s.", text, listing(ignored, 8))
            if (examples.labels == UNKNOWN).all():
                raise DataError(
                    f"{source} has no known label. Fill its labels in or, if they are a model's "
                    f"guesses, write yes under {CHECKED_COLUMN} in each row that you have checked."
                )
            parts.append(examples)
    return _joined(parts, split, options)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes millions of lists and no cycles, which the collector would scan repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def _read_parts(source: Any, split: str, options: ReadOptions) -> list[tuple[Examples, Facts]]:
    """Read a source's examples, apart for each sheet that is asked for."""
    if any(kind.__module__.startswith("tensorflow.python.data") for kind in type(source).__mro__):
        from keras_lfm.data.tf_data import examples_from_dataset

        return [(examples_from_dataset(source), {"container": "tf.data.Dataset"})]
    if not isinstance(source, str | os.PathLike):
        table = table_from_frame(source, split).with_paths(*options.paths())
        return [layouts.read_table(table, options)]
    with open_file(source, split) as opened:
        if is_xml(opened):
            facts = {"container": "XML", "layout": "SemEval"}
            return [(read_semeval(opened, options.encoding), facts)]
        sheets = read_sheets(opened, options, lambda rows: _has_labels(rows, options), whole=True)
        return [layouts.read_table(rows.whole(), options) for rows in sheets]


def _joined(parts: Sequence[Examples], split: str, options: ReadOptions) -> Examples:
    """Rename the aspects of each part, and join the parts."""
    if renames := split_pairs(options.rename, "--rename", "meal=food,misc="):
        _check_renames(renames, all_aspects(part.aspects for part in parts), split)
        parts = [part.rename({old: tidy_name(new) for old, new in renames}) for part in parts]
        if not any(part.aspects for part in parts):
            raise SettingsError("--rename drops every aspect. Keep at least one.")
    return parts[0] if len(parts) == 1 else Examples.concatenate(parts)


def _check_renames(renames: list[tuple[str, str]], aspects: Sequence[str], split: str) -> None:
    check_aspect_names([new for _, new in renames], "With --rename, the data")
    if len({match_key(old) for old, _ in renames}) < len(renames):
        raise SettingsError("--rename names an aspect twice. Give each one new name.")
    known = set(map(match_key, aspects))
    missing = [old for old, _ in renames if match_key(old) not in known]
    # Texts to score against may lack a rare aspect of the training texts, or have the new names.
    is_related = any(match_key(name) in known for pair in renames for name in pair)
    if missing and (split == "train" or not is_related):
        raise SettingsError(
            f"--rename names {listing(missing)}, but the aspects are: {listing(aspects, 50)}."
        )
    if missing:
        logger.info("The %s data has no %s to rename.", split, listing(missing))


def _options_for(source: Any, options: ReadOptions) -> ReadOptions:
    """The options for one of several files. Our own sheet needs no encoding, sheet or header."""
    plain = replace(options, sheet=None, encoding=None, header_rows=None)
    if plain != options and isinstance(source, str | os.PathLike) and Path(source).is_file():
        with contextlib.suppress(DataError), open_rows(source, "train", plain, whole=True) as rows:
            return plain if is_sheet(rows.whole()) else options
    return options


def _has_labels(rows: TableStream, options: ReadOptions) -> bool:
    try:
        find_layout(rows.whole(), options)
    except NoLabelsError:
        return False
    except DataError:
        return names_texts(rows.head, options)
    return True
