"""Train a classifier on labelled texts and save it."""

import argparse
from pathlib import Path

import keras_lfm
from keras_lfm.cli import settings_options, training_options
from keras_lfm.cli.score_table import print_scores
from keras_lfm.messages import logger
from keras_lfm.storage.folder import check_model_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    training_options.add_arguments(parser)
    parser.add_argument(
        "--from",
        dest="start_from",
        type=Path,
        metavar="MODEL",
        help="go on from this classifier, with new labels or new aspects",
    )
    settings_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    classifier = keras_lfm.AspectClassifier(settings_options.read(args))
    folder = args.out.expanduser()
    check_model_folder(folder)
    examples, validation = training_options.read(args)
    training_options.select_devices(args)
    classifier.fit(examples, validation=validation, start_from=args.start_from).save(folder)
    logger.info("Saved the classifier as %s", folder)
    scores, labelled_by = classifier.validation_scores, (validation or examples).labelled_by
    print_scores(scores, "Validation", as_json=args.json, labelled_by=labelled_by)
