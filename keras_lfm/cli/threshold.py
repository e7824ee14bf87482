"""Make a classifier withhold doubtful complaints, until the rest reach a precision."""

import argparse
import json
from dataclasses import asdict

import keras_lfm
from keras_lfm.cli import flags
from keras_lfm.cli.evaluate import add_include_seen
from keras_lfm.common.checks import check_number
from keras_lfm.common.messages import logger
from keras_lfm.data.reading import read_data
from keras_lfm.workflows.arguments import check_out


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier")
    add("data", metavar="DATA", help="labelled texts that it has not seen")
    add(
        "--complaint-precision",
        metavar="SHARE",
        type=float,
        required=True,
        help="the share of its complaints that must be right, such as 0.8",
    )
    add("--out", metavar="FOLDER", help="where to save it; without this, only the cost is shown")
    add("--json", action="store_true", help="print one JSON object instead of a sentence")
    flags.add_overwrite(parser)
    add_include_seen(parser)
    flags.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    check_number("--complaint-precision", args.complaint_precision, below=1, allow_zero=False)
    if args.out:
        check_out(args.out, overwrite=args.overwrite)
    examples = read_data(args.data, "validation", flags.read_options(args))
    classifier = keras_lfm.load(args.model)
    choice = classifier.require_complaint_precision(
        args.complaint_precision, examples, include_seen=args.include_seen
    )
    print(json.dumps(asdict(choice)) if args.json else choice)
    if args.out:
        classifier.save(args.out)
        logger.info("Saved the classifier as %s", args.out)
    else:
        logger.info("Nothing is saved. To keep the thresholds, add --out.")
