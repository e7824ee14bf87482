"""The flags that every command shares for reading data."""

import argparse

from keras_lfm.data import Examples, read_examples


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--text-column", metavar="NAME", help="the column that holds the texts")


def read(source: str, args: argparse.Namespace, *, split: str) -> Examples:
    return read_examples(source, split=split, text_column=args.text_column)
