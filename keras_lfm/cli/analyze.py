"""Go from a file of English reviews, without labels, to a page of answers."""

import argparse
from pathlib import Path

from keras_lfm.cli import flags
from keras_lfm.cli.summarize import add_describing, describing, print_answers
from keras_lfm.common.messages import logger
from keras_lfm.data.label_sheet import CHECKED_COLUMN
from keras_lfm.workflows.analyze import ASPECTS, CHECK, SUMMARY, analyze


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a file of reviews, or a dataset's name")
    meaning = "the folder to write, or to bring up to date (default: %(default)s)"
    add("--out", metavar="FOLDER", default="analysis", help=meaning)
    add_describing(parser)
    add("--seed", type=int, default=0, help="chooses the texts that are learned from (default: 0)")
    flags.add_reading(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    options = flags.read_options(args)
    summary = analyze(args.file, args.out, seed=args.seed, options=options, **describing(args))
    print_answers(summary, cure=f"check some rows of {CHECK}")
    for notice in summary.warnings:
        logger.info("%s", notice)
    folder = Path(args.out)
    print(
        f"\nOpen {folder / SUMMARY} for the answers. Each row's verdicts are in the same folder.\n"
        "To improve them, do either or both, and run this command again:\n"
        f"  1. Edit {folder / ASPECTS}: rename, merge, delete or add aspects.\n"
        f"  2. Correct the guesses in {folder / CHECK} from the top, and write yes under\n"
        f"     {CHECKED_COLUMN} in each row that you have read, right or wrong."
    )
