"""Score a saved classifier on labelled texts."""

import argparse

import keras_lfm
from keras_lfm.cli import data_options
from keras_lfm.cli.score_table import print_scores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved classifier's folder")
    parser.add_argument(
        "data", metavar="DATA", help="a labelled file, or a dataset's name for its test split"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    data_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    examples = data_options.read(args.data, args, split="test")
    scores = keras_lfm.load(args.model).evaluate(examples)
    print_scores(scores, "Evaluation", as_json=args.json, labelled_by=examples.labelled_by)
