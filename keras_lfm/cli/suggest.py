"""Choose the texts most worth labelling next, as a sheet to correct and train on."""

import argparse

import keras_lfm
from keras_lfm.checks import check_integer
from keras_lfm.cli import data_options
from keras_lfm.data import writing
from keras_lfm.data.label_sheet import label_sheet, write_label_sheet
from keras_lfm.data.reading import read_unlabelled
from keras_lfm.data.wording import counted
from keras_lfm.errors import DataError
from keras_lfm.messages import logger


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved classifier")
    parser.add_argument("file", metavar="FILE", help="a file, a dataset's name, or - for stdin")
    parser.add_argument("-n", type=int, default=200, help="how many texts (default: 200)")
    parser.add_argument(
        "--out",
        metavar="FILE",
        default="to-label.xlsx",
        help="a new .xlsx, .csv, .tsv, .jsonl, .json or .parquet file (default: to-label.xlsx)",
    )
    data_options.add_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    check_integer("-n", args.n)
    writing.check_target(args.out, args.file, overwrite=False)
    # A dataset's name means its training texts here, since what is suggested gets trained on.
    table, texts = read_unlabelled(args.file, "train", data_options.options(args))
    if not any(texts):
        raise DataError(f"{table.name} has no texts. Give a file of new texts, or --text-column.")

    classifier = keras_lfm.load(args.model)
    chosen = {row: texts[row] for row in classifier.suggest(texts, args.n)}
    if not chosen:
        raise DataError(
            f"{table.name} has no text that the model was not trained on. Give a file of new texts."
        )
    if len(chosen) < args.n:
        logger.warning(
            "%s has only %s to suggest, without repeats and those the model was trained on.",
            table.name,
            counted(len(chosen), "text"),
        )

    verdicts = classifier.predict(chosen.values())
    if not any(verdicts):
        logger.warning(
            "The model finds no aspect in these texts. `train` takes the sheet only once some "
            "cell says positive, negative or neutral."
        )
    write_label_sheet(label_sheet(table, chosen, classifier.aspects, verdicts), args.out)
    if args.out != writing.STANDARD_OUTPUT:
        logger.info(
            "Wrote %s to %s. Its labels are the model's guesses: correct them, delete any rows "
            "that you did not check, and give it to `keras-lfm train` with your earlier files.",
            counted(len(chosen), "text"),
            args.out,
        )
