"""Score a saved classifier on labelled texts."""

import argparse

import keras_lfm
from keras_lfm.cli import flags
from keras_lfm.cli.printing import print_scores
from keras_lfm.data.reading import read_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier")
    add("data", metavar="DATA", help="a labelled file, or a dataset's name for its test split")
    add("--json", action="store_true", help="print the scores as one JSON object")
    add_include_seen(parser)
    flags.add_reading(parser)


def add_include_seen(parser: argparse.ArgumentParser) -> None:
    flags.add_switches(parser, include_seen="also count the texts that a model was trained on")


def run(args: argparse.Namespace) -> None:
    examples = read_data(args.data, "test", flags.read_options(args))
    scores = keras_lfm.load(args.model).evaluate(examples, include_seen=args.include_seen)
    print_scores(
        scores,
        "Evaluation",
        as_json=args.json,
        labelled_by=examples.labelled_by,
        seen_texts=len(examples) - scores.texts,
    )
