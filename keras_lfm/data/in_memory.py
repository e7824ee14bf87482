"""Labelled texts that are given in Python: dicts, a pandas DataFrame or a Hugging Face dataset."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from keras_lfm.common.messages import listing, quote
from keras_lfm.data.examples import Examples, Opinion
from keras_lfm.data.labels import LabelMap, same_spellings
from keras_lfm.data.texts import BadCells
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table, cell_text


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
    bad, spellings = BadCells(table), LabelMap()
    opinions: list[list[Opinion]] = [[] for _ in texts]
    for row, (text, labels) in enumerate(zip(texts, dicts, strict=True)):
        if not isinstance(text, str):
            bad.add(row, 0, f"expected a string, received {type(text).__name__}")
        if not isinstance(labels, Mapping):
            bad.add(row, 1, f"expected a dict, received {type(labels).__name__}")
            continue
        for aspect, word in labels.items():
            if not isinstance(aspect, str) or not aspect.strip():
                bad.add(row, 1, "an aspect's name must be a string that is not blank")
            elif (label := spellings.get(cell_text(word))) is None:
                bad.add(row, 1, f"{quote(cell_text(word))} is not a known label")
            else:
                opinions[row].append((aspect, label))
    bad.raise_if_any(
        'Give each text a dict such as {"food": "positive"}. A label is "positive", "negative" or '
        '"neutral", None for not mentioned, or "?" for unknown.'
    )
    return Examples.from_opinions(texts, same_spellings(opinions, table.name))


def table_from_frame(source: Any, split: str) -> Table:
    """Read a DataFrame or a dataset. Each is known by its methods, so neither is imported."""
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        if named := [n for n in source.index.names if n is not None and n not in source.columns]:
            # An index may hold the texts.
            source = source.reset_index(named, allow_duplicates=True)
        header = [str(name) for name in source.columns]
        columns = [_series_cells(source.iloc[:, i]) for i in range(len(header))]
        return _table("DataFrame", header, columns)
    if hasattr(source, "get_columns"):  # Polars
        return _table(
            "DataFrame", source.columns, [each.to_list() for each in source.get_columns()]
        )
    if hasattr(source, "column_names") and isinstance(source, Mapping):
        if split not in source:
            raise DataError(f"The dataset has no split {split!r}. It has: {listing(source)}.")
        source = source[split]
    if hasattr(source, "column_names") and hasattr(source, "to_dict"):
        cells, features = source.to_dict(), getattr(source, "features", None) or {}
        columns = [_class_names(cells[name], features.get(name)) for name in cells]
        return _table("dataset", list(cells), columns)
    raise DataError(
        "The source must be a path, a dataset's name, a pandas or Polars DataFrame, a Hugging Face "
        f"Dataset or a tf.data.Dataset. Received: {type(source).__name__}"
    )


def _table(kind: str, header: list[str], columns: list[list[Any]]) -> Table:
    positions = range(len(columns[0]) if columns else 0)
    return Table(f"the {kind}", header, columns, positions, "position", {"container": kind})


def _series_cells(series: Any) -> list[Any]:
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    return [None if missing else _plain(cell) for cell, missing in pairs]


def _plain(cell: Any) -> Any:
    """Lists in place of the arrays that pandas makes of nested data."""
    if isinstance(cell, np.ndarray):
        return _plain(cell.tolist())
    if isinstance(cell, list | set | frozenset):
        return [_plain(item) for item in cell]
    if isinstance(cell, dict):
        return {key: _plain(value) for key, value in cell.items()}
    return cell


def _class_names(cells: list[Any], feature: Any) -> list[Any]:
    """A ClassLabel column stores indices into its names, and -1 for no label."""
    if not hasattr(feature, "names"):
        return cells
    names = dict(enumerate(feature.names)) | {-1: "?"}
    return [names.get(cell, cell) for cell in cells]
