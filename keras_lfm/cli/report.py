"""Write a page on how far a classifier can be trusted, aspect by aspect."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import keras_lfm
from keras_lfm.checks import check_integer
from keras_lfm.cli import data_options
from keras_lfm.cli.score_table import as_agreement, print_table
from keras_lfm.files.writing import check_target
from keras_lfm.messages import counted, logger
from keras_lfm.reports.assessment import DISAGREEMENTS, Assessment, Quality, assess


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier")
    add("data", metavar="DATA", help="a labelled file, or a dataset's name for its test split")
    add("--out", metavar="FILE", default="report.html", help="the page (default: %(default)s)")
    add(
        "--disagreements",
        metavar="N",
        type=int,
        default=DISAGREEMENTS,
        help="how many of each kind to list (default: %(default)s)",
    )
    add("--json", action="store_true", help="print one JSON object instead of a table")
    data_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_integer("--disagreements", args.disagreements, minimum=0)
    check_target(args.out, args.data, suffixes=[".html"])
    examples = data_options.read(args.data, args, split="test")
    assessment = assess(keras_lfm.load(args.model), examples, disagreements=args.disagreements)
    # The page gets passed around, so it names no folders.
    assessment.save(args.out, model=Path(args.model).resolve().name, data=Path(args.data).name)
    if args.json:
        print(json.dumps(asdict(assessment)))
    else:
        _print_tables(assessment)
    for warning in assessment.warnings:
        logger.warning("%s", warning)
    logger.info("Wrote %s.", args.out)


def _verdict(quality: Quality) -> str:
    return f"{quality.verdict} ({quality.caveat})" if quality.caveat else quality.verdict


def _print_tables(assessment: Assessment) -> None:
    title = f"Scores on {counted(assessment.texts, 'text')}{as_agreement(assessment.labelled_by)}"
    print(f"{title}, in % with 95% intervals")
    for heading, parts in [
        ("aspect", [("(all)", assessment.overall), *assessment.aspects.items()]),
        ("polarity", list(assessment.polarities.items())),
    ]:
        print_table(
            [heading, "support", "precision", "recall", "F1", "verdict"],
            [
                [name, own.support, own.precision, own.recall, own.f1, _verdict(own)]
                for name, own in parts
            ],
            words=(0, 5),
        )
