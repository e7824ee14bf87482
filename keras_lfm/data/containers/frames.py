"""pandas DataFrames and Hugging Face datasets, known by their methods so neither is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_lfm.data.table import Table
from keras_lfm.data.wording import listing
from keras_lfm.errors import DataError


def read_table(source: Any, split: str) -> Table:
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        if named := [n for n in source.index.names if n is not None and n not in source.columns]:
            source = source.reset_index(
                named, allow_duplicates=True
            )  # An index may hold the texts.
        header = [str(name) for name in source.columns]
        columns = [_series_cells(source.iloc[:, i]) for i in range(len(header))]
        return _table("DataFrame", header, columns)
    if hasattr(source, "column_names") and isinstance(source, Mapping):
        if split not in source:
            raise DataError(f"The dataset has no split {split!r}. It has: {listing(source)}.")
        source = source[split]
    if hasattr(source, "column_names") and hasattr(source, "to_dict"):
        cells, features = source.to_dict(), getattr(source, "features", None) or {}
        columns = [_class_names(cells[name], features.get(name)) for name in cells]
        return _table("dataset", list(cells), columns)
    raise DataError(
        "The source must be a path, a dataset's name, a pandas DataFrame, a Hugging Face Dataset "
        f"or a tf.data.Dataset. Received: {type(source).__name__}"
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
