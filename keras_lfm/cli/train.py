"""Train a classifier on labelled texts and save it."""

import argparse

import keras_lfm
from keras_lfm.cli import settings_options, training_options
from keras_lfm.cli.score_table import print_scores
from keras_lfm.messages import logger
from keras_lfm.storage.folder import check_model_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    training_options.add_arguments(parser)
    settings_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    classifier = keras_lfm.AspectClassifier(settings_options.read(args))
    folder = args.out.expanduser()
    check_model_folder(folder)
    examples, validation = training_options.read(args)
    training_options.select_devices(args)
    classifier.fit(examples, validation=validation).save(folder)
    logger.info("Saved the classifier as %s", folder)
    print_scores(classifier.validation_scores, "Validation", as_json=args.json)
