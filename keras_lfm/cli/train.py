"""Train a classifier on labelled texts and save it."""

import argparse

import keras_lfm
from keras_lfm.cli import flags
from keras_lfm.cli.inspect import short_summary
from keras_lfm.cli.printing import print_scores
from keras_lfm.data.examples import Examples
from keras_lfm.data.reading import read_data
from keras_lfm.messages import logger
from keras_lfm.settings import Settings
from keras_lfm.workflows.arguments import check_out


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training(parser)
    meaning = "go on from this classifier, with new labels or new aspects"
    parser.add_argument("--from", dest="start_from", metavar="MODEL", help=meaning)
    flags.add_settings(parser)


def run(args: argparse.Namespace) -> None:
    classifier = keras_lfm.AspectClassifier(Settings.from_mapping(flags.read_settings(args)))
    check_out(args.out, overwrite=args.overwrite)
    examples, validation = prepare_training(args)
    classifier.fit(examples, validation=validation, start_from=args.start_from)
    classifier.save(check_out(args.out, overwrite=args.overwrite))
    logger.info("Saved the classifier as %s", args.out)
    scores, labelled_by = classifier.validation_scores, (validation or examples).labelled_by
    print_scores(scores, "Validation", as_json=args.json, labelled_by=labelled_by)


def add_training(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `tune` and `distill` share with this command."""
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="labelled files or dataset names")
    add("--out", default="model", metavar="MODEL", help="the folder to save it as (default: model)")
    flags.add_overwrite(parser)
    add("--validation", metavar="DATA", help="validate on this, not on a part of the training data")
    add("--json", action="store_true", help="print the validation scores as JSON")
    add("--data-parallel", action="store_true", help="share each batch among all of JAX's devices")
    flags.add_reading(parser)


def prepare_training(args: argparse.Namespace) -> tuple[Examples, Examples | None]:
    """Read the training examples and any validation examples, and set up the devices."""
    examples = read_data(args.data, "train", flags.read_options(args))
    validation = None
    if args.validation is not None:
        validation = read_data(args.validation, "validation", flags.read_options(args))
    logger.info("%s", short_summary(examples))
    if args.data_parallel:
        from keras_lfm.models.devices import use_all_devices

        use_all_devices()
    return examples, validation
