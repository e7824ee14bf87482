"""From an export without labels to a folder of answers, which a second run brings up to date."""

import contextlib
import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_lfm.classifier import AspectClassifier, load
from keras_lfm.classifier.verdicts import find_unread, judge_answers
from keras_lfm.common.checks import check_integer
from keras_lfm.common.classes import CLASSES, UNKNOWN
from keras_lfm.common.messages import logger
from keras_lfm.data.answers import with_reading
from keras_lfm.data.examples import Examples
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.label_sheet import label_sheet, write_label_sheet
from keras_lfm.data.labels import UNKNOWN_CELL
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_examples
from keras_lfm.data.reviews import Reviews, read_reviews
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files.source import STANDARD_INPUT
from keras_lfm.files.table import Table
from keras_lfm.files.writing import check_target, replacing, reporting_faults
from keras_lfm.reports.summary import Summary, summarize
from keras_lfm.storage.metadata import read_metadata
from keras_lfm.workflows.aspect_file import read_descriptions
from keras_lfm.workflows.descriptions import (
    SAMPLE_SIZE,
    english_sentences,
    train_from_descriptions,
)
from keras_lfm.workflows.discover import discover
from keras_lfm.workflows.predict_file import predict_file
from keras_lfm.workflows.sampling import LONGEST_TEXT, draw_sample

ASPECTS, MODEL, SUMMARY, CHECK = "aspects.toml", "model", "summary.html", "check.xlsx"
PREDICTIONS, LONG_PREDICTIONS = "predictions.xlsx", "predictions.csv"
CHECKED_ROWS = 200

_RECORD = ".written.json"
_DRAFTED_ASPECTS = 10
_AS_WRITTEN = ReadOptions(as_written=True)


def analyze(
    file: str | os.PathLike[str],
    out: str | os.PathLike[str] = "analysis",
    *,
    by: str | None = None,
    date: str | None = None,
    every: str | None = None,
    date_order: str | None = None,
    rating: str | None = None,
    seed: int = 0,
    options: ReadOptions | None = None,
    **reading: Any,
) -> Summary:
    """Find the aspects of English reviews, learn them without labels, and sum the reviews up.

    It writes aspects.toml, model, predictions.xlsx, summary.html and check.xlsx. A second run
    trains again only if aspects.toml has changed, corrects the rates with the checked rows of
    check.xlsx, and loses nobody's edits.

    Args:
        file: A file of reviews, or a dataset's name.
        out: The folder.
        by: The column of groups.
        date: The column of dates.
        every: The length of a period: "week", "month", "quarter" or "year".
        date_order: "dmy", "mdy" or "ymd", for dates such as 3/4/2024.
        rating: The column of ratings.
        seed: Chooses the texts that are learned from, and the training's course.
        options: How to read `file`, where that is not detected.
        **reading: Fields of `options`, such as `text_column`, `pros`, `cons` or `sheet`.
    """
    check_integer("seed", seed, minimum=0)
    if not isinstance(file, str | os.PathLike) or file == STANDARD_INPUT:
        raise SettingsError("analyze reads its file more than once. Save the reviews, and name it.")
    options = with_reading(options, reading)
    columns = {"by": by, "date": date, "every": every, "date_order": date_order, "rating": rating}
    reviews = read_reviews(file, options, **columns)
    folder = _Folder.open(Path(out).expanduser(), os.fspath(file))

    classifier = _classifier(folder, reviews, seed)
    summary = summarize(classifier, reviews, _checked_sample(folder, reviews, classifier))
    with folder.writing(SUMMARY) as target:
        summary.save(target)
    try:
        with folder.writing(PREDICTIONS) as target:
            predict_file(classifier, file, target, options, overwrite=True)
    except DataError:
        logger.info("The rows do not fit in a workbook, so they go to %s.", LONG_PREDICTIONS)
        folder.set_aside(PREDICTIONS)
        with folder.writing(LONG_PREDICTIONS) as target:
            predict_file(classifier, file, target, options, overwrite=True)
    return summary


@dataclass(frozen=True)
class _Folder:
    """The folder of an analysis, with checksums that tell its own files from edited ones."""

    path: Path
    checksums: dict[str, str]

    @classmethod
    def open(cls, path: Path, source: str) -> "_Folder":
        with reporting_faults(str(path)):
            if path.exists() and not path.is_dir():
                raise SettingsError(f"{path} is a file. Give --out the name of a folder.")
            path.mkdir(parents=True, exist_ok=True)
        for name in (PREDICTIONS, LONG_PREDICTIONS, CHECK):
            check_target(str(path / name), source)
        # Without the record, every file counts as edited, and is kept.
        with contextlib.suppress(OSError, ValueError, TypeError):
            return cls(path, dict(json.loads((path / _RECORD).read_bytes())))
        return cls(path, {})

    def is_edited(self, name: str) -> bool:
        return (self.path / name).exists() and self._checksum(name) != self.checksums.get(name)

    def set_aside(self, name: str) -> None:
        """Give a file a free name, if there is one under this."""
        if not (path := self.path / name).exists():
            return
        names = (path.with_stem(f"{path.stem}-old-{number}") for number in itertools.count(1))
        kept = next(each for each in names if not each.exists())
        with reporting_faults(str(path)):
            path.rename(kept)
        logger.info("The earlier %s is kept as %s.", name, kept)

    @contextlib.contextmanager
    def writing(self, name: str, **more: str) -> Iterator[str]:
        """Yield the path to write, once any edits there are safe. Then record it, with `more`."""
        if self.is_edited(name):
            self.set_aside(name)
        yield str(self.path / name)
        self.checksums.update(more | {name: self._checksum(name)})
        with replacing(str(self.path / _RECORD)) as file:
            file.write(json.dumps(self.checksums).encode())

    def _checksum(self, name: str) -> str:
        with reporting_faults(name), (self.path / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def _classifier(folder: _Folder, reviews: Reviews, seed: int) -> AspectClassifier:
    """Give the folder's classifier, which is trained first unless it fits the file of aspects."""
    aspects, model = folder.path / ASPECTS, folder.path / MODEL
    if model.exists():
        known = read_metadata(model)[0]
        if not known.descriptions or (
            aspects.exists() and read_descriptions(aspects) == (known.descriptions, known.general)
        ):
            logger.info("Using %s as it is.", model)
            return load(model)
        if known.guessed_aspects != known.aspects:
            raise SettingsError(
                f"{model} has learned from labels, and not from this {ASPECTS}. Train it again "
                f"with `keras-lfm train {aspects} LABELS --unlabelled FILE --out {model} "
                "--overwrite`, or move it away to do without the labels."
            )
    texts = draw_sample(reviews.texts, SAMPLE_SIZE, seed, _AS_WRITTEN).strings(0)
    english_sentences(texts, reviews.source)
    if not aspects.exists():
        logger.info("Finding the aspects.")
        discover(texts, out=aspects, n=_DRAFTED_ASPECTS, seed=seed, options=_AS_WRITTEN)
    train_from_descriptions(aspects, texts, options=_AS_WRITTEN, seed=seed).save(model)
    return load(model)


def _checked_sample(
    folder: _Folder, reviews: Reviews, classifier: AspectClassifier
) -> Examples | None:
    """Bring the sheet of guesses up to date, and give the rows that someone has checked, if any."""
    of_reviews = hashlib.sha256(np.sort(fingerprint(reviews.texts)).tobytes()).hexdigest()
    sheet = Examples([], (), np.zeros((0, 0), np.int8))
    # A sample of other reviews is no random sample of these.
    if (folder.path / CHECK).exists() and folder.checksums.get("reviews", of_reviews) == of_reviews:
        sheet = read_examples(folder.path / CHECK)
    checked = replace(sheet, unlisted=UNKNOWN).with_aspects(classifier.aspects)
    checked = checked.select((checked.labels != UNKNOWN).any(axis=1))
    if not folder.is_edited(CHECK) or {*sheet.aspects} != {*classifier.aspects}:
        with folder.writing(CHECK, reviews=of_reviews) as target:
            write_label_sheet(_sheet(reviews, classifier, checked), target, overwrite=True)
    return checked if len(checked) else None


def _sheet(reviews: Reviews, classifier: AspectClassifier, checked: Examples) -> Table:
    """Lay out the guesses on a random sample, with the labels of the rows `checked` already."""
    order = np.random.default_rng(0).permutation(len(reviews.texts))[: 3 * CHECKED_ROWS]
    drawn = reviews.select([row for row in order if len(reviews.texts[row]) <= LONGEST_TEXT])
    labels, probabilities = judge_answers(classifier, drawn.answers)
    rows = np.flatnonzero(~find_unread(classifier, drawn.answers, probabilities))[:CHECKED_ROWS]
    drawn = drawn.select(rows.tolist())

    known = dict(zip(fingerprint(checked.texts).tolist(), checked.labels, strict=True))
    prints, words = fingerprint(drawn.texts).tolist(), np.array([*CLASSES, UNKNOWN_CELL])
    cells = [words[known.get(text, own)] for text, own in zip(prints, labels[rows], strict=True)]
    verdicts = [dict(zip(classifier.aspects, own.tolist(), strict=True)) for own in cells]
    texts = Table(reviews.source, ["text"], [drawn.texts], drawn.row_numbers)
    sheet = label_sheet(texts, classifier.aspects, verdicts)
    marks = ["yes" if text in known else None for text in prints]
    return replace(sheet, columns=[*sheet.columns[:-1], marks])
