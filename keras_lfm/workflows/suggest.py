"""Writing the texts that a classifier most needs labelled as a sheet to correct."""

import os
from dataclasses import replace

from keras_lfm.classifier import ModelLike, as_classifier
from keras_lfm.data.label_sheet import CHECKED_COLUMN, label_sheet, write_label_sheet
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_unlabelled
from keras_lfm.errors import DataError
from keras_lfm.files import writing
from keras_lfm.messages import counted, logger


def suggest_file(
    model: ModelLike,
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    n: int = 200,
    options: ReadOptions | None = None,
    overwrite: bool = False,
    exact_cells: bool = False,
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
    """
    source, out = os.fspath(source), os.fspath(out)
    writing.check_target(out, source, overwrite=overwrite)
    # A dataset's name means its training texts here, since what is suggested gets trained on.
    table, texts = read_unlabelled(source, "train", options or ReadOptions())
    if not any(texts):
        raise DataError(f"{table.name} has no texts. Give a file of new texts, or --text-column.")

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

    chosen = replace(table, header=["text"], columns=[texts]).select(rows)
    sheet = label_sheet(chosen, classifier.aspects, classifier.predict(chosen.columns[0]))
    write_label_sheet(sheet, out, overwrite=overwrite, exact_cells=exact_cells)
    if out != writing.STANDARD_OUTPUT:
        logger.info(
            "Wrote %s to %s, with the model's guesses. Correct each row and write yes under %s, "
            "since only those rows count. Give it to `keras-lfm train` with your earlier files.",
            *(counted(len(rows), "text"), out, CHECKED_COLUMN),
        )
