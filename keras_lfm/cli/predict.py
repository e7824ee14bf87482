"""Add a column of predictions per aspect to a file of texts."""

import argparse

from keras_lfm.classifier.runner import PRECISIONS
from keras_lfm.cli import flags
from keras_lfm.common.messages import counted, logger
from keras_lfm.files.writing import STANDARD_OUTPUT
from keras_lfm.workflows.predict_file import predict_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier")
    add("file", metavar="FILE", help="a file, a dataset's name, or - for stdin")
    formats = "a .csv, .tsv, .jsonl, .json, .parquet or .xlsx file, or - for CSV on stdout"
    flags.add_out(parser, STANDARD_OUTPUT, formats)
    flags.add_switches(
        parser,
        probabilities="add prob_ASPECT_CLASS for nil, positive, negative and neutral",
        explain="add each verdict's phrases: pred_evidence to read, pred_explanation as JSON",
        skip_bad_rows="give an unreadable row empty predictions, and the reason in pred_error",
    )
    flags.add_exact_cells(parser)
    flags.add_overwrite(parser)
    meaning = "exact rules out the faster, quantised scorer (default: auto)"
    add("--precision", choices=PRECISIONS, default="auto", help=meaning)
    add("--threads", type=int, metavar="N", help="for the fast scorer (default: one for each core)")
    flags.add_reading(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    rows = predict_file(
        args.model,
        args.file,
        args.out,
        flags.read_options(args),
        probabilities=args.probabilities,
        explain=args.explain,
        skip_bad_rows=args.skip_bad_rows,
        exact_cells=args.exact_cells,
        overwrite=args.overwrite,
        precision=args.precision,
        threads=args.threads,
    )
    if args.out != STANDARD_OUTPUT:
        logger.info("Wrote %s to %s.", counted(rows, "row"), args.out)
