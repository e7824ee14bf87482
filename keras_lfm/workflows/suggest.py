"""Writing the texts that a classifier most needs labelled as a sheet to correct."""

import os
from dataclasses import replace

from keras_lfm.classifier import load
from keras_lfm.data.label_sheet import label_sheet, write_label_sheet
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_unlabelled
from keras_lfm.errors import DataError
from keras_lfm.files import writing
from keras_lfm.messages import counted, logger


def suggest_file(
    model: str | os.PathLike[str],
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    n: int = 200,
    options: ReadOptions | None = None,
) -> None:
    """Write the `n` texts most worth labelling next to a new sheet, with the model's guesses.

    Args:
        model: The folder of a saved classifier.
        source: A file of texts, a dataset's name, or "-" for standard input.
        out: The sheet. A file that exists is never replaced.
        n: How many texts to choose.
        options: How to read `source`, where that is not detected.
    """
    source, out = os.fspath(source), os.fspath(out)
    writing.check_target(out, source, overwrite=False)
    # A dataset's name means its training texts here, since what is suggested gets trained on.
    table, texts = read_unlabelled(source, "train", options or ReadOptions())
    if not any(texts):
        raise DataError(f"{table.name} has no texts. Give a file of new texts, or --text-column.")

    classifier = load(model)
    rows = classifier.suggest(texts, n)
    if not rows:
        raise DataError(
            f"{table.name} has no text that the model was not trained on. Give a file of new texts."
        )
    if len(rows) < n:
        logger.warning(
            "%s has only %s to suggest, without repeats and those the model was trained on.",
            table.name,
            counted(len(rows), "text"),
        )

    chosen = replace(table, header=["text"], columns=[texts]).select(rows)
    verdicts = classifier.predict(chosen.columns[0])
    if not any(verdicts):
        logger.warning(
            "The model finds no aspect in these texts. `train` takes the sheet only once some "
            "cell says positive, negative or neutral."
        )
    write_label_sheet(label_sheet(chosen, classifier.aspects, verdicts), out)
    if out != writing.STANDARD_OUTPUT:
        logger.info(
            "Wrote %s to %s. Its labels are the model's guesses: correct them, delete any rows "
            "that you did not check, and give it to `keras-lfm train` with your earlier files.",
            counted(len(rows), "text"),
            out,
        )
