"""What the commands that train share: the data to learn from, and where the classifier goes."""

import argparse
from pathlib import Path

from keras_lfm.cli import data_options
from keras_lfm.cli.inspect import short_summary
from keras_lfm.data.examples import Examples
from keras_lfm.data.label_sheet import read_label_sheet
from keras_lfm.errors import Error
from keras_lfm.messages import logger


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="labelled files or dataset names")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("model"),
        metavar="MODEL",
        help="the folder to save it as (default: model)",
    )
    parser.add_argument(
        "--validation", metavar="DATA", help="validate on this, not on a part of the training data"
    )
    parser.add_argument("--json", action="store_true", help="print the validation scores as JSON")
    parser.add_argument(
        "--data-parallel", action="store_true", help="share each batch among all of JAX's devices"
    )
    data_options.add_arguments(parser)


def read(args: argparse.Namespace) -> tuple[Examples, Examples | None]:
    """The training examples, and the validation examples if there are any."""
    examples = Examples.concatenate([_read_one(source, args) for source in args.data])
    validation = None
    if args.validation is not None:
        validation = data_options.read(args.validation, args, split="validation")
    logger.info("%s", short_summary(examples))
    return examples, validation


def select_devices(args: argparse.Namespace) -> None:
    if args.data_parallel:
        from keras_lfm.models.devices import use_all_devices

        use_all_devices()


def _read_one(source: str, args: argparse.Namespace) -> Examples:
    try:
        return data_options.read(source, args, split="train")
    except Error:
        # Flags that describe the user's own files do not fit a sheet from `suggest` among them.
        if len(args.data) > 1 and (sheet := read_label_sheet(source)):
            return sheet
        raise
