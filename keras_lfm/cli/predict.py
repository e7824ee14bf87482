"""Add a column of predictions per aspect to a file of texts."""

import argparse

import keras_lfm
from keras_lfm.cli import data_options
from keras_lfm.data import writing
from keras_lfm.data.names import PREDICTION_PREFIX
from keras_lfm.data.reading import read_unlabelled
from keras_lfm.data.wording import counted, listing
from keras_lfm.messages import logger


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved classifier")
    parser.add_argument("file", metavar="FILE", help="a file, a dataset's name, or - for stdin")
    parser.add_argument(
        "--out",
        metavar="FILE",
        default=writing.STANDARD_OUTPUT,
        help="a .csv, .tsv, .jsonl, .json, .parquet or .xlsx file (default: CSV on stdout)",
    )
    data_options.add_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    writing.check_target(args.out, args.file)
    table, texts = read_unlabelled(args.file, "test", data_options.options(args))
    writing.check_fits(table, args.out)

    classifier = keras_lfm.load(args.model)
    distinct = list(dict.fromkeys(filter(None, texts)))
    answers = dict(zip(distinct, classifier.predict(distinct), strict=True))
    answers[""] = {}
    added = {
        PREDICTION_PREFIX + aspect: [answers[text].get(aspect) for text in texts]
        for aspect in classifier.aspects
    }

    result = writing.with_columns(table, added)
    if renamed := [name for name in result.header[len(table.header) :] if name not in added]:
        logger.warning("The input has predictions already. The new ones are %s.", listing(renamed))
    writing.write_table(result, args.out)
    if args.out != writing.STANDARD_OUTPUT:
        logger.info("Wrote %s to %s.", counted(len(result), "row"), args.out)
