"""Predictions for the rows of a pandas Series or DataFrame."""

from typing import Any

from keras_lfm.classifier import AspectClassifier
from keras_lfm.data.in_memory import table_from_frame
from keras_lfm.data.names import PROBABILITY_PREFIX
from keras_lfm.data.texts import BadCells, find_text_column, read_texts
from keras_lfm.errors import DataError
from keras_lfm.workflows.predict_file import prediction_columns


def predict_frame(
    classifier: AspectClassifier,
    data: Any,
    *,
    text_column: str | None = None,
    probabilities: bool = False,
    explain: bool = False,
) -> Any:
    """Return the columns that `keras-lfm predict` adds, as a DataFrame on the index of `data`.

    A cell is missing where the aspect is not mentioned, and a whole row where the text is missing
    or blank.

    Args:
        classifier: A trained classifier.
        data: A pandas Series of texts, or a DataFrame with a column of them.
        text_column: That column. By default it is detected, as in a file.
        probabilities: Also give prob_ASPECT_CLASS, for nil, positive, negative and neutral.
        explain: Also give the phrases behind each verdict.
    """
    if not hasattr(data, "iloc"):
        raise DataError(
            "Expected a pandas Series or DataFrame. For a list of texts, use the classifier's "
            f"`predict`. Received: {type(data).__name__}"
        )

    import pandas as pd

    is_series = isinstance(data, pd.Series)
    table = table_from_frame(pd.DataFrame({"text": data.array}) if is_series else data, "test")
    column = 0 if is_series else find_text_column(table, text_column)
    bad = BadCells(table)
    texts = read_texts(table, column, bad)
    bad.raise_if_any("Give each row one text, or none.")
    if explain:
        # Offsets must fit the cells as they are, not the tidied texts.
        texts = [text and cell for text, cell in zip(texts, table.strings(column), strict=True)]
    columns = prediction_columns(classifier, texts, probabilities=probabilities, explain=explain)
    # A column without any value would otherwise have another type than the rest.
    types = {name: float if name.startswith(PROBABILITY_PREFIX) else object for name in columns}
    return pd.DataFrame(columns, index=data.index, dtype=object).astype(types)
