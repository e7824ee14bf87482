"""Show how a file is read, and count its labels or its reviews."""

import argparse
import json
from collections.abc import Iterator, Mapping
from typing import Any

from keras_lfm.cli import flags
from keras_lfm.cli.printing import print_table, printable
from keras_lfm.common.messages import counted
from keras_lfm.data import Examples, counts
from keras_lfm.data.answers import describe_left_out
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import NoLabelsError, read_labelled
from keras_lfm.data.reviews import read_reviews
from keras_lfm.errors import DataError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a file, a dataset's name, or - for stdin")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    flags.add_switches(parser, no_labels="show the reviews, even if columns look like labels")
    flags.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    options = flags.read_options(args)
    if args.no_labels or options.pros or options.cons:
        return _show_reviews(args, options)
    try:
        return _show_labels(args, *read_labelled(args.data, "train", options))
    except NoLabelsError:
        return _show_reviews(args, options)
    except DataError as error:
        # A survey's columns of grades look like codes for labels.
        if "--labels" in str(error) and options.labels is None:
            raise DataError(f"{error}\nIf the file has no labels, add --no-labels.") from error
        raise


def _show_reviews(args: argparse.Namespace, options: ReadOptions) -> None:
    reviews = read_reviews(args.data, options)
    facts = {"texts": len(reviews.texts), "left_out": reviews.left_out}
    if args.json:
        print(json.dumps(facts | {"detected": reviews.detected}))
        return
    _print_detected(reviews.detected)
    print(f"No labels. {counted(len(reviews.texts), 'text')} would be read.")
    print(describe_left_out(reviews.left_out) or "No row is left out.")


def _print_detected(detected: Mapping[str, Any]) -> None:
    for key, value in detected.items():
        if value:
            print(f"{key.replace('_', ' ').capitalize() + ':':<17}{_show(key, value)}")


def _show_labels(args: argparse.Namespace, examples: Examples, detected: dict[str, Any]) -> None:
    facts = counts.describe(examples)
    if args.json:
        print(json.dumps(facts | {"detected": detected}))
        return
    _print_detected(detected)
    aspects, lengths = facts["aspects"], facts["characters"]
    print_table(
        ["aspect", *next(iter(aspects.values()), ())],
        [[name, *by_label.values()] for name, by_label in aspects.items()],
    )
    print(
        f"{counted(facts['texts'], 'text')}, of which "
        f"{facts['texts_without_opinions']:,} mention no aspect.",
        f"Duplicates: {facts['duplicates']:,}. Training merges them, and their "
        f"{counted(facts['disputed_labels'], 'disputed label')} become unknown."
        if facts["duplicates"]
        else "No duplicates.",
        f"Characters a text: {lengths['min']:,} to {lengths['max']:,}, median "
        f"{lengths['median']:,}, 95% within {lengths['p95']:,}.",
        *_caveats(examples),
        sep="\n",
    )


def short_summary(examples: Examples) -> str:
    """Say how many texts there are, and how many of them give each aspect a polarity."""
    opinions = [
        f"{aspect} {n['positive'] + n['negative'] + n['neutral']:,}"
        for aspect, n in counts.count_labels(examples).items()
    ]
    size = f"{counted(len(examples), 'text')}, {counted(len(opinions), 'aspect')}"
    return "\n".join([f"{size}. Opinions: {_first_few(opinions)}.", *_caveats(examples)])


def _caveats(examples: Examples) -> Iterator[str]:
    if few := counts.aspects_with_few_labels(examples):
        yield f"Too few opinions to learn well (under {counts.FEW_LABELS}): {_first_few(few)}."
    if examples.labelled_by:
        yield f"Model-labelled, by {_first_few(list(examples.labelled_by))}."


def _show(key: str, value: Any) -> str:
    if isinstance(value, list):
        return _first_few(value)
    return repr(value) if key == "delimiter" else printable(str(value))


def _first_few(items: list[str], most: int = 12) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(printable, items[:most])) + rest
