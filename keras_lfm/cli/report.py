"""Write a page on how far a classifier can be trusted, aspect by aspect."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from keras_lfm.cli import flags
from keras_lfm.cli.evaluate import add_include_seen
from keras_lfm.cli.printing import Cell, as_agreement, print_breakdown
from keras_lfm.common.checks import check_integer
from keras_lfm.common.messages import counted, logger
from keras_lfm.data.reading import read_data
from keras_lfm.files.writing import check_target
from keras_lfm.reports.assessment import DISAGREEMENTS, Quality, assess


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier")
    add("data", metavar="DATA", help="a labelled file, or a dataset's name for its test split")
    flags.add_out(parser, "report.html", "the page")
    add(
        "--disagreements",
        metavar="N",
        type=int,
        default=DISAGREEMENTS,
        help="how many of each kind to list (default: %(default)s)",
    )
    add_include_seen(parser)
    add("--json", action="store_true", help="print one JSON object instead of a table")
    flags.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    check_integer("--disagreements", args.disagreements, minimum=0)
    check_target(args.out, args.data, suffixes=[".html"])
    examples = read_data(args.data, "test", flags.read_options(args))
    assessment = assess(
        args.model, examples, disagreements=args.disagreements, include_seen=args.include_seen
    )
    # The page gets passed around, so it names no folders.
    assessment.save(args.out, model=Path(args.model).resolve().name, data=Path(args.data).name)
    if args.json:
        print(json.dumps(asdict(assessment)))
    else:
        texts = counted(assessment.texts, "text") + as_agreement(assessment.labelled_by)
        print(f"Scores on {texts}, in % with 95% intervals")
        print_breakdown(assessment, ["precision", "recall", "F1", "verdict"], _cells)
    for warning in assessment.warnings:
        logger.warning("%s", warning)
    logger.info("Wrote %s.", args.out)


def _cells(quality: Quality) -> list[Cell]:
    verdict = f"{quality.verdict} ({quality.caveat})" if quality.caveat else quality.verdict
    return [quality.precision, quality.recall, quality.f1, verdict]
