"""The flags that every command shares for reading data."""

import argparse
import dataclasses

from keras_lfm.data.examples import Examples
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_labelled
from keras_lfm.messages import listing, logger


def add_arguments(parser: argparse.ArgumentParser, *, labelled: bool = True) -> None:
    """Add the flags for reading a file, and those for its labels if it is `labelled`."""
    add = parser.add_argument_group("reading (detected unless given)").add_argument
    add("--text-column", metavar="COLUMN", help="the column of texts, or a path such as data.text")
    add("--sheet", metavar="SHEET", help="the sheet of a workbook, by name or position")
    add("--encoding", metavar="NAME", help="the encoding of a text file, such as cp1252")
    add("--header-rows", type=int, metavar="N", help="the rows above the data; 0 for no header")
    if not labelled:
        return
    add("--labels", metavar="MAP", help="what codes mean, as in --labels=0=nil,1=positive")
    add("--aspects", metavar="COLUMN,...", help="the columns to read, if each aspect has one")
    add("--aspect-column", metavar="COLUMN", help="the aspects, if each has a row of its own")
    add("--polarity-column", metavar="COLUMN", help="the polarities beside --aspect-column")
    add("--opinions-column", metavar="COLUMN", help="the column that lists a text's opinions")
    add(
        "--partly-labelled",
        metavar="COLUMN,...",
        help="aspects labelled in only a stretch of rows: cells above and below it are unknown",
    )


def options(args: argparse.Namespace) -> ReadOptions:
    names = (field.name for field in dataclasses.fields(ReadOptions))
    return ReadOptions(**{name: getattr(args, name, None) for name in names})


def read(source: str, args: argparse.Namespace, *, split: str) -> Examples:
    """Read labelled texts, and say which columns were passed over."""
    examples, detected = read_labelled(source, split, options(args))
    if ignored := detected.get("ignored_columns"):
        logger.info(
            "Texts are from column %r. Not used: %s.", detected["text_column"], listing(ignored, 8)
        )
    return examples
