"""Writing the texts that a classifier most needs labelled as a sheet to correct."""

import os
from typing import Any

from keras_lfm.classifier import ModelLike, as_classifier
from keras_lfm.classifier.verdicts import judge_answers
from keras_lfm.common.classes import CLASSES
from keras_lfm.common.messages import counted, logger
from keras_lfm.data.answers import NO_ANSWER, describe_left_out, open_answers, with_reading
from keras_lfm.data.label_sheet import CHECKED_COLUMN, label_sheet, write_label_sheet
from keras_lfm.data.options import ReadOptions
from keras_lfm.errors import DataError
from keras_lfm.files import writing
from keras_lfm.files.table import Table


def suggest_file(
    model: ModelLike,
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    n: int = 200,
    options: ReadOptions | None = None,
    overwrite: bool = False,
    exact_cells: bool = False,
    **reading: Any,
) -> None:
    """Write the `n` texts most worth labelling next to a sheet, with the model's guesses.

    A row's guesses count as labels once a person has written yes in its last column.

    Args:
        model: A classifier, or its folder.
        source: A file of texts, a dataset's name, or "-" for standard input.
        out: The sheet.
        n: How many texts to choose.
        options: How to read `source`, where that is not detected.
        overwrite: Whether `out` may replace a file.
        exact_cells: Whether CSV and TSV keep a text that a spreadsheet would run as a formula.
        **reading: Fields of `options`, such as `text_column`.
    """
    source, out = os.fspath(source), os.fspath(out)
    writing.check_target(out, source, overwrite=overwrite)
    # A dataset's name means its training texts here, since what is suggested gets trained on.
    with open_answers(source, "train", with_reading(options, reading)) as stream:
        table = stream.rows.whole()
        answers = stream.read(table)
    if not any(texts := answers.texts):
        raise DataError(f"{table.name} has no texts. Give a file of new texts, or --text-column.")
    if left_out := describe_left_out({NO_ANSWER: texts.count("")}):
        logger.info("%s", left_out)

    classifier = as_classifier(model)
    rows = classifier.suggest(texts, n)
    if not rows:
        raise DataError(
            f"{table.name} has no text that the model was not trained on. Give a file of new texts."
        )
    if len(rows) < n:
        logger.info(
            "%s has only %s to suggest, without repeats and those the model was trained on.",
            table.name,
            counted(len(rows), "text"),
        )

    chosen = answers.select(rows)
    guesses = [
        {aspect: CLASSES[label] for aspect, label in zip(classifier.aspects, labels, strict=True)}
        for labels in judge_answers(classifier, chosen)[0]
    ]
    numbered = Table(table.name, ["text"], [chosen.texts], table.select(rows).row_numbers)
    sheet = label_sheet(numbered, classifier.aspects, guesses)
    write_label_sheet(sheet, out, overwrite=overwrite, exact_cells=exact_cells)
    if out != writing.STANDARD_OUTPUT:
        logger.info(
            "Wrote %s to %s, with the model's guesses. Correct each row and write yes under %s, "
            "since only those rows count. Give it to `keras-lfm train` with your earlier files.",
            *(counted(len(rows), "text"), out, CHECKED_COLUMN),
        )
