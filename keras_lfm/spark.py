"""Predictions as new columns of a Spark DataFrame."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from keras_lfm.checks import check_flag
from keras_lfm.classes import CLASSES
from keras_lfm.classifier import load
from keras_lfm.data.names import PREDICTION_PREFIX, PROBABILITY_PREFIX
from keras_lfm.data.wording import listing, quote
from keras_lfm.data.writing import free_names
from keras_lfm.errors import DataError, MissingExtraError, SettingsError
from keras_lfm.extras import require
from keras_lfm.messages import logger
from keras_lfm.scoring.spark import PartitionScorer
from keras_lfm.scoring.spark_shipping import ship

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame


def add_predictions(
    frame: "DataFrame",
    model: str | os.PathLike[str],
    text_column: "str | Column" = "text",
    *,
    probabilities: bool = False,
    precision: str = "auto",
) -> "DataFrame":
    """`frame` with a column pred_ASPECT for each aspect: its polarity, or null for nil.

    A null or blank text gets null in every new column. A name that `frame` has already, in any
    case, gets a number: pred_food_2.

    Args:
        frame: Its rows and columns stay as they are.
        model: A saved classifier's folder on the driver. It is sent to the executors as it is now.
        text_column: A column's name, taken literally, or an expression that gives strings.
        probabilities: Also add prob_ASPECT_CLASS, for nil, positive, negative and neutral.
        precision: As for `keras_lfm.load`.
    """
    require("pyspark", extra="spark")
    _check_spark(frame)
    check_flag("probabilities", probabilities)
    if not isinstance(model, str | os.PathLike) or "://" in str(model):
        raise SettingsError(
            "model must be the path of a saved classifier on the driver's own file system; save "
            f"or copy it there first. Received: {model!r}"
        )
    texts = _text_column(frame, text_column)
    folder = Path(model).expanduser()
    # A damaged classifier fails here with one message, not later in every task.
    load(folder, precision=precision)
    shipped, metadata = ship(frame.sparkSession.sparkContext, folder)

    added = [(PREDICTION_PREFIX + aspect, "string") for aspect in metadata.aspects]
    if probabilities:
        added += [
            (f"{PROBABILITY_PREFIX}{a}_{name}", "float")
            for a in metadata.aspects
            for name in CLASSES
        ]
    return _with_answers(
        frame, texts, PartitionScorer(load, shipped, precision, probabilities), added
    )


def _check_spark(frame: object) -> None:
    import pyspark
    from pyspark.sql import DataFrame, functions

    if not hasattr(functions, "arrow_udf"):
        raise MissingExtraError(
            f"This needs Spark 4.1 or later, and pyspark is {pyspark.__version__}. "
            'Upgrade it, as the "spark" extra does.'
        )
    if not isinstance(frame, DataFrame):
        raise DataError(
            f"Expected a Spark DataFrame. Received: {type(frame).__module__}."
            f"{type(frame).__name__}. For texts in memory, use keras_lfm.load(model).predict."
        )
    if not hasattr(frame.sparkSession, "sparkContext"):
        raise SettingsError(
            "A Spark Connect session has no SparkContext through which to send the classifier. "
            "Use a classic session, as spark-submit starts."
        )


def _text_column(frame: "DataFrame", column: "str | Column") -> "Column":
    from pyspark.sql import Column, types

    strings = (types.StringType, types.CharType, types.VarcharType)
    if isinstance(column, str):
        exact = [name for name in frame.columns if name == column]
        found = exact or [name for name in frame.columns if name.lower() == column.lower()]
        if len(found) > 1:
            raise DataError(
                f"The DataFrame has {len(found)} columns called {quote(column)}. Rename one, or "
                'pass the one you mean as a Column, such as reviews["text"].'
            )
        if not found:
            names = [field.name for field in frame.schema if isinstance(field.dataType, strings)]
            raise DataError(
                f"The DataFrame has no column {quote(column)}. Its columns of strings are: "
                f"{listing(names) or 'none'}. Give text_column one of them, or for a nested "
                'field a Column, such as col("review.body").'
            )
        # Unquoted, a dot would lead into a struct.
        column = frame["`" + found[0].replace("`", "``") + "`"]
    elif not isinstance(column, Column):
        raise SettingsError(f"text_column must be a name or a Column. Received: {column!r}")
    kinds = [field.dataType for field in frame.select(column).schema]
    if len(kinds) != 1 or not isinstance(kinds[0], strings):
        raise DataError(
            f"The texts must be one column of strings, not of "
            f"{', '.join(kind.simpleString() for kind in kinds)}. "
            "Give another text_column, or convert this one."
        )
    return column


def _with_answers(
    frame: "DataFrame", texts: "Column", scorer: PartitionScorer, added: list[tuple[str, str]]
) -> "DataFrame":
    """`added` has a name and a type for each of the scorer's fields."""
    from pyspark.sql import functions

    wanted = [name for name, _ in added]
    *names, struct = free_names([*wanted, "_keras_lfm"], frame.columns)
    if renamed := [name for name, wish in zip(names, wanted, strict=True) if name != wish]:
        logger.warning("Some column names are taken. The new columns are %s.", listing(renamed))

    # Spark tells the kind of a UDF from these annotations.
    def keras_lfm(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        return scorer.score(batches)

    schema = ", ".join(f"_{index} {kind}" for index, (_, kind) in enumerate(added))
    arrow_udf: Any = functions.arrow_udf
    # Only the texts go to Python and back, so no other column can be changed by a conversion.
    scored = frame.select("*", arrow_udf(keras_lfm, schema)(texts).alias(struct))
    columns = [scored[struct][f"_{index}"].alias(name) for index, name in enumerate(names)]
    return scored.select("*", *columns).drop(struct)
