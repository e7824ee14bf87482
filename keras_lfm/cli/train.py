"""Train a classifier on labelled texts, on descriptions of its aspects or on both."""

import argparse
import json
from dataclasses import replace

import keras_lfm
from keras_lfm.cli import flags
from keras_lfm.cli.inspect import short_summary
from keras_lfm.cli.printing import print_scores
from keras_lfm.common.messages import listing, logger
from keras_lfm.data.examples import Examples
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_data
from keras_lfm.errors import SettingsError
from keras_lfm.settings import Settings
from keras_lfm.workflows.arguments import check_out
from keras_lfm.workflows.descriptions import train_from_descriptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training(parser, "labelled files or dataset names, and at most one .toml file of aspects")
    meaning = "go on from this classifier, with new labels or new aspects"
    parser.add_argument("--from", dest="start_from", metavar="MODEL", help=meaning)
    group = parser.add_argument_group("learning from descriptions")
    flags.add_second_file(group, "unlabelled", "FILE", "English texts to learn the aspects on")
    flags.add_settings(parser)


def run(args: argparse.Namespace) -> None:
    classifier = keras_lfm.AspectClassifier(Settings.from_mapping(flags.read_settings(args)))
    check_out(args.out, overwrite=args.overwrite)
    described = [name for name in args.data if name.lower().endswith(".toml")]
    if len(described) != (args.unlabelled is not None):
        raise SettingsError(
            "Learning from descriptions takes one .toml file of aspects and a file of texts, as "
            "in: keras-lfm train aspects.toml --unlabelled reviews.csv"
        )
    args.data = [name for name in args.data if name not in described]
    examples, validation = prepare_training(args) if args.data else (None, args.validation)
    both = {"validation": validation, "start_from": args.start_from}
    if described:
        options, settings = _unlabelled_options(args), classifier.settings
        classifier = train_from_descriptions(
            described[0], args.unlabelled, examples, options=options, settings=settings, **both
        )
    else:
        classifier.fit(examples, **both)
    classifier.save(check_out(args.out, overwrite=args.overwrite))
    logger.info("Saved the classifier as %s", args.out)
    guessed = {"guessed_aspects": names} if (names := classifier.guessed_aspects) else {}
    if examples is not None:
        scores, labelled_by = classifier.validation_scores, (validation or examples).labelled_by
        print_scores(scores, "Validation", as_json=args.json, labelled_by=labelled_by, **guessed)
    elif args.json:
        print(json.dumps(guessed))
    if names:
        logger.info(
            "No label stands behind %s, so the accuracy there is unknown. To measure it, give "
            "`keras-lfm evaluate` a sample that `keras-lfm label` drew and you filled in.",
            listing(names),
        )


def _unlabelled_options(args: argparse.Namespace) -> ReadOptions:
    """The plain flags for reading are the labelled files', unless there are none."""
    own = {name: getattr(args, f"unlabelled_{name}") for name in flags.PER_FILE}
    plain = ReadOptions() if args.data else flags.read_options(args)
    return replace(plain, **{name: value for name, value in own.items() if value is not None})


def add_training(
    parser: argparse.ArgumentParser, data: str = "labelled files or dataset names"
) -> None:
    """Add the arguments that `tune` and `distill` share with this command."""
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help=data)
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
