"""From a file of texts to the same file with predictions."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES
from keras_lfm.data import writing
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.streaming import TextStream, open_texts
from keras_lfm.data.table import Table
from keras_lfm.data.table_stream import TableStream, batch_slices
from keras_lfm.data.wording import listing
from keras_lfm.data.writers import parquet
from keras_lfm.data.writers.common import WriteOptions
from keras_lfm.messages import logger
from keras_lfm.scoring.bulk.answers import Answers, Classifier, Extras, answer
from keras_lfm.scoring.bulk.columns import added_cells, added_columns
from keras_lfm.scoring.bulk.journal import Journal
from keras_lfm.scoring.bulk.progress import Report, progress_bar
from keras_lfm.scoring.bulk.workspace import workspace
from keras_lfm.version import __version__

# An explanation takes about as much memory as this many cells.
_CELLS_PER_EXPLANATION = 500

Scorer = Callable[[list[str]], Answers]


@dataclass(frozen=True)
class Job:
    """One run of `keras-lfm predict`.

    Attributes:
        source: A path, a dataset's name or "-".
        target: A path or "-".
        load: Returns the classifier, and a text that differs between classifiers whose answers
            may differ. It is called only once the source has proved readable.
    """

    source: str
    target: str
    load: Callable[[], tuple[Classifier, str]]
    extras: Extras = field(default_factory=Extras)
    read_options: ReadOptions = field(default_factory=ReadOptions)
    write_options: WriteOptions = field(default_factory=WriteOptions)


def predict_file(job: Job) -> int:
    """Write the target, and return the number of its rows."""
    writing.check_target(job.target, job.source)
    is_piped = job.target == writing.STANDARD_OUTPUT
    with (
        contextlib.nullcontext() if is_piped else workspace(job.target) as files,
        progress_bar(rows_go_to_stdout=is_piped) as report,
        open_texts(job.source, "test", job.read_options) as stream,
    ):
        writing.check_fits(stream.rows, job.target)
        classifier, model_id = job.load()
        score: Scorer = functools.partial(answer, classifier, extras=job.extras)
        if files:
            journal = Journal(files.journal, repr((__version__, model_id, job.extras)))
            score = functools.partial(journal.recall_or, score)

        added = added_columns(classifier.aspects, job.extras)
        header = _header(stream.rows.head, [name for name, _ in added])
        options = job.write_options
        if writing.format_of(job.target) == ".parquet":
            types = parquet.column_types(stream.rows) + [kind for _, kind in added]
            options = replace(options, arrow_types=types)
        batches = _with_predictions(stream, header, score, len(classifier.aspects), job, report)
        writing.write_batches(batches, job.target, options, files.draft if files else None)
        return len(stream.rows)


def _header(head: Table, wanted: list[str]) -> list[str]:
    names = writing.free_names(wanted, head.header)
    if renamed := [name for name, usual in zip(names, wanted, strict=True) if name != usual]:
        logger.warning("The input has predictions already. The new ones are %s.", listing(renamed))
    return [*head.header, *names]


def _with_predictions(
    stream: TextStream, header: list[str], score: Scorer, aspects: int, job: Job, report: Report
) -> Iterator[Table]:
    done, total = 0, len(stream.rows)
    report(done, total)
    width = len(header) + _CELLS_PER_EXPLANATION * job.extras.explain
    for batch in _narrowed(stream.rows, width):
        texts = stream.texts(batch)
        if job.extras.explain:
            # Offsets must fit the cells as they are, not the tidied texts.
            cells = batch.strings(stream.column)
            texts = [cell if text else "" for cell, text in zip(cells, texts, strict=True)]
        distinct, places = _distinct(texts)
        answers = score(distinct) if distinct else _no_answers(aspects, job.extras)
        columns = [*batch.columns, *added_cells(answers, places)]
        result = replace(batch, header=header, columns=columns)
        writing.check_fits(result, job.target)
        yield result
        report(done := done + len(batch), total)


def _narrowed(rows: TableStream, width: int) -> Iterator[Table]:
    """Batches that stay small once they are `width` wide; an empty one if there are no rows."""
    if not len(rows):
        yield rows.head
    for batch in rows:
        yield from map(batch.slice, batch_slices(len(batch), width))


def _distinct(texts: list[str]) -> tuple[list[str], NDArray[np.intp]]:
    """Each text once, and each row's place among those, which is -1 if it has no text."""
    place_of = {"": -1}
    places = [place_of.setdefault(text, len(place_of) - 1) for text in texts]
    return list(place_of)[1:], np.array(places, np.intp)


def _no_answers(aspects: int, extras: Extras) -> Answers:
    return Answers(
        np.zeros((0, aspects), np.int8),
        np.zeros((0, aspects, len(CLASSES)), np.float32) if extras.probabilities else None,
        [] if extras.explain else None,
    )
