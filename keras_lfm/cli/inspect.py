"""Show how a file is read, and count its labels."""

import argparse

from keras_lfm.cli import data_options
from keras_lfm.data import Examples


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a file or a dataset name")
    data_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    print(short_summary(data_options.read(args.data, args, split="train")))


def short_summary(examples: Examples) -> str:
    return f"{len(examples):,} texts; aspects: {', '.join(examples.aspects)}"
