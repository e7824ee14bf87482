"""Predictions as new columns of a Spark DataFrame: first the driver's code, then the workers'."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from keras_lfm.classifier import AspectClassifier, ModelLike, load
from keras_lfm.classifier.verdicts import find_unread, judge_answers
from keras_lfm.common.checks import check_flag
from keras_lfm.common.classes import CLASSES, NIL
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.common.messages import listing, quote
from keras_lfm.data.answers import Answers
from keras_lfm.errors import DataError, MissingExtraError, ModelError, SettingsError
from keras_lfm.extras import require
from keras_lfm.files.table import free_names
from keras_lfm.storage.metadata import FILE_NAME, read_metadata
from keras_lfm.workflows.predict_file import Extras, added_columns, name_columns

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import Column, DataFrame

__all__ = ["add_predictions"]

_CLASSIFIERS_PER_WORKER = 8
_SPARK_TYPES = {"string": "string", "double": "float"}
# Spark refuses two files of one name, which two threads would otherwise both add.
_shipping = threading.Lock()


def add_predictions(
    frame: "DataFrame",
    model: ModelLike,
    text_column: "str | Column" = "text",
    *,
    probabilities: bool = False,
    precision: str = "auto",
) -> "DataFrame":
    """`frame` with a column pred_ASPECT for each aspect: its polarity, or null for nil.

    A null or blank text, or a non-answer, gets null in every new column. A name that `frame` has
    already, in any case, gets a number: pred_food_2.

    Args:
        frame: Its rows and columns stay as they are.
        model: A classifier, or its folder on the driver. It is sent to the executors as it is now.
        text_column: A column's name, taken literally, or an expression that gives strings.
        probabilities: Also add prob_ASPECT_CLASS, for nil, positive, negative and neutral.
        precision: As for `keras_lfm.load`.
    """
    require("pyspark", extra="spark")
    _check_spark(frame)
    check_flag("probabilities", probabilities)
    if not isinstance(model, AspectClassifier | str | os.PathLike) or "://" in str(model):
        raise SettingsError(
            "model must be a classifier, or the path of one on the driver's own file system; "
            f"save or copy it there first. Received: {model!r}"
        )
    texts = _text_column(frame, text_column)
    with tempfile.TemporaryDirectory(prefix="keras-lfm-") as scratch:
        if isinstance(model, AspectClassifier):
            model.save(folder := Path(scratch, "model"))
        else:
            folder = Path(model).expanduser()
        # A damaged classifier fails here with one message, not later in every task.
        load(folder, precision=precision)
        shipped, aspects = _ship(frame.sparkSession.sparkContext, folder)

    added = added_columns(aspects, Extras(probabilities))
    names = name_columns(added, frame.columns)
    [struct] = free_names(["_keras_lfm"], frame.columns)

    # It travels with every task, so it holds the classifier's name and no weights. Spark tells the
    # kind of a UDF from these annotations.
    def keras_lfm(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        return _score(batches, shipped, precision, probabilities)

    from pyspark.sql import functions

    schema = ", ".join(f"_{i} {_SPARK_TYPES[kind]}" for i, (_, kind) in enumerate(added))
    arrow_udf: Any = functions.arrow_udf
    # Only the texts go to Python and back, so no other column can be changed by a conversion.
    scored = frame.select("*", arrow_udf(keras_lfm, schema)(texts).alias(struct))
    columns = [scored[struct][f"_{i}"].alias(name) for i, name in enumerate(names)]
    return scored.select("*", *columns).drop(struct)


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


def _ship(context: "SparkContext", folder: Path) -> tuple[str, Sequence[str]]:
    """Send the classifier as it is now, unless it was sent before. Return its name and aspects.

    Spark keeps a file's first content for the whole session. The name therefore comes from the
    metadata, which holds the checksum of every other file, and never from the folder's path.
    """
    with _shipping:
        described = (folder / FILE_NAME).read_bytes()
        metadata, checksums = read_metadata(folder)
        name = f"keras-lfm-{hashlib.sha256(described).hexdigest()[:16]}.zip"
        if not any(uri.endswith(name) for uri in context.listArchives):
            # Executors fetch it when they first need it, so it must outlive this call.
            scratch = Path(tempfile.mkdtemp(prefix="keras-lfm-"))
            atexit.register(shutil.rmtree, scratch, ignore_errors=True)
            with zipfile.ZipFile(scratch / name, "w", strict_timestamps=False) as archive:
                for file in sorted(folder.iterdir()):
                    if file.name in (FILE_NAME, *checksums):
                        archive.write(file, file.name)
            if (folder / FILE_NAME).read_bytes() != described:
                raise ModelError(f"{folder} was replaced while it was sent to Spark. Try again.")
            context.addArchive(str(scratch / name))
    return name, metadata.aspects


def _score(
    batches: Iterator[pa.Array], shipped: str, precision: str, probabilities: bool
) -> Iterator[pa.Array]:
    """In a worker, yield a struct for each batch of texts. Its fields are named _0, _1 and on."""
    from pyspark import SparkFiles, TaskContext

    task = TaskContext.get()
    for batch in batches:
        classifier = _open(SparkFiles.get(shipped), precision, task.cpus() if task else 1)
        fields = _answers(classifier, _texts(batch), probabilities)
        yield pa.StructArray.from_arrays(fields, [f"_{i}" for i in range(len(fields))])


@functools.lru_cache(_CLASSIFIERS_PER_WORKER)
def _open(folder: str, precision: str, threads: int) -> AspectClassifier:
    # Spark runs a task on every core, and limits only OpenMP's threads to match.
    for variable in ("RAYON_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
        os.environ.setdefault(variable, str(threads))
    return load(folder, precision=precision, threads=threads)


def _texts(batch: pa.Array) -> list[str]:
    """A null or blank text becomes "". Other tidying is left to the tokenizer."""
    try:
        cells = batch.to_pylist()
    except UnicodeDecodeError as error:
        raise DataError(
            f"A text is not UTF-8: {error.object[:60]!r}. Read the file with its own encoding, or "
            "drop the bad bytes with Spark's make_valid_utf8."
        ) from None
    texts = [cell.strip("\0").strip() if cell else "" for cell in cells]
    if len(longest := max(texts, key=len, default="")) > MAX_TEXT_CHARACTERS:
        raise DataError(
            f"The text that starts {longest[:60]!r} has {len(longest):,} characters, and the limit "
            f"is {MAX_TEXT_CHARACTERS:,}. Split such texts, or filter them out by their length."
        )
    return texts


def _answers(
    classifier: AspectClassifier, texts: list[str], with_probabilities: bool
) -> list[pa.Array]:
    answers = Answers.of(texts)
    verdicts, probabilities = judge_answers(classifier, answers)
    blank = np.array([not text for text in answers.texts], bool)
    blank |= find_unread(classifier, answers, probabilities)
    names = pa.array(CLASSES)
    fields = [names.take(pa.array(labels, mask=blank | (labels == NIL))) for labels in verdicts.T]
    if with_probabilities:
        by_aspect = probabilities.transpose(1, 2, 0)
        fields += [pa.array(values, mask=blank) for aspect in by_aspect for values in aspect]
    return fields
