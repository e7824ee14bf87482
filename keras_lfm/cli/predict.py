"""Add a column of predictions per aspect to a file of texts."""

import argparse
import os
from pathlib import Path

import keras_lfm
from keras_lfm.checks import check_integer
from keras_lfm.cli import data_options
from keras_lfm.data import writing
from keras_lfm.data.wording import counted
from keras_lfm.data.writers.common import WriteOptions
from keras_lfm.errors import SettingsError
from keras_lfm.loaded import PRECISIONS
from keras_lfm.messages import logger
from keras_lfm.scoring.bulk.answers import Classifier, Extras
from keras_lfm.scoring.bulk.job import Job, predict_file
from keras_lfm.storage import metadata


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier")
    add("file", metavar="FILE", help="a file, a dataset's name, or - for stdin")
    add(
        "--out",
        metavar="FILE",
        default=writing.STANDARD_OUTPUT,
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
    if args.threads is not None:
        check_integer("--threads", args.threads)
    if args.escape_formulas and writing.format_of(args.out) in (".json", ".jsonl", ".parquet"):
        raise SettingsError(
            f"--escape-formulas is for CSV and TSV, and {args.out} is neither. Leave it out."
        )
    # Explanations are exact, and the probabilities beside them must agree.
    precision = "exact" if args.explain else args.precision
    job = Job(
        args.file,
        args.out,
        load=lambda: _load(args.model, precision, args.threads),
        extras=Extras(args.probabilities, args.explain),
        read_options=data_options.options(args),
        write_options=WriteOptions(args.escape_formulas, "add --escape-formulas or write .xlsx"),
    )
    rows = predict_file(job)
    if args.out != writing.STANDARD_OUTPUT:
        logger.info("Wrote %s to %s.", counted(rows, "row"), args.out)


def _load(model: str, precision: str, threads: int | None) -> tuple[Classifier, str]:
    before = _metadata(model)
    classifier = keras_lfm.load(model, precision=precision, threads=threads)
    # Read twice, so that a classifier that is replaced meanwhile passes for neither.
    return classifier, repr((before, _metadata(model), precision, os.environ.get("KERAS_BACKEND")))


def _metadata(model: str) -> bytes:
    """It tells classifiers apart, since it has the checksums of all their other files."""
    try:
        return (Path(model).expanduser() / metadata.FILE_NAME).read_bytes()
    except (OSError, ValueError, RuntimeError):
        return b""  # Opening the classifier says what is wrong with it.
