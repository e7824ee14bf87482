"""Add a column of predictions per aspect to a file of texts."""

import argparse

from keras_lfm.cli import data_options
from keras_lfm.files.writing import STANDARD_OUTPUT
from keras_lfm.messages import counted, logger
from keras_lfm.runner import PRECISIONS
from keras_lfm.workflows.predict_file import predict_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier")
    add("file", metavar="FILE", help="a file, a dataset's name, or - for stdin")
    add(
        "--out",
        metavar="FILE",
        default=STANDARD_OUTPUT,
        help="a .csv, .tsv, .jsonl, .json, .parquet or .xlsx file (default: CSV on stdout)",
    )
    add(
        "--probabilities",
        action="store_true",
        help="add prob_ASPECT_CLASS for nil, positive, negative and neutral",
    )
    add(
        "--explain",
        action="store_true",
        help="add the phrases behind each verdict: pred_evidence to read, pred_explanation as JSON",
    )
    add(
        "--skip-bad-rows",
        action="store_true",
        help="give a row that cannot be read empty predictions, and the reason in pred_error",
    )
    add(
        "--escape-formulas",
        action="store_true",
        help="in CSV and TSV, put an apostrophe before any cell that a spreadsheet may run",
    )
    add(
        "--precision",
        choices=PRECISIONS,
        default="auto",
        help="exact rules out the faster, quantised scorer (default: auto)",
    )
    add("--threads", type=int, metavar="N", help="for the fast scorer (default: one for each core)")
    data_options.add_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    rows = predict_file(
        args.model,
        args.file,
        args.out,
        data_options.options(args),
        probabilities=args.probabilities,
        explain=args.explain,
        skip_bad_rows=args.skip_bad_rows,
        escape_formulas=args.escape_formulas,
        precision=args.precision,
        threads=args.threads,
    )
    if args.out != STANDARD_OUTPUT:
        logger.info("Wrote %s to %s.", counted(rows, "row"), args.out)
