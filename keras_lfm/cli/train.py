"""Train a classifier on labelled texts and save it."""

import argparse
from pathlib import Path

import keras_lfm
from keras_lfm.cli import data_options, settings_options
from keras_lfm.cli.inspect import short_summary
from keras_lfm.cli.score_table import print_scores
from keras_lfm.messages import logger
from keras_lfm.storage.replace import check_target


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
    data_options.add_arguments(parser)
    settings_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    classifier = keras_lfm.AspectClassifier(settings_options.read(args))
    folder = args.out.expanduser()
    check_target(folder)
    examples = keras_lfm.Examples.concatenate(
        [data_options.read(source, args, split="train") for source in args.data]
    )
    validation = None
    if args.validation is not None:
        validation = data_options.read(args.validation, args, split="validation")
    logger.info("%s", short_summary(examples))
    classifier.fit(examples, validation=validation).save(folder)
    logger.info("Saved the classifier as %s", folder)
    print_scores(classifier.validation_scores, "Validation", as_json=args.json)
