"""Say what reviews complain of and praise, in which group, since when, and at what cost."""

import argparse
import json
from pathlib import Path
from typing import Any

from keras_lfm.cli import flags
from keras_lfm.cli.printing import Cell, print_table, printable
from keras_lfm.common.checks import check_choice
from keras_lfm.common.messages import counted, logger
from keras_lfm.data import Examples
from keras_lfm.data.answers import describe_left_out
from keras_lfm.data.dates import DATE_ORDERS
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_data
from keras_lfm.data.reviews import PERIODS
from keras_lfm.errors import SettingsError
from keras_lfm.files.writing import check_target
from keras_lfm.metrics import RATES, Estimate
from keras_lfm.metrics.intervals import percent
from keras_lfm.reports import Slice
from keras_lfm.reports.figures import Rate
from keras_lfm.reports.summary import SUMMARY_SUFFIXES, TABLE_SUFFIXES, Summary, summarize

_DEFAULT_OUT = "summary.html"
_FOR_LABELS = (
    *("labels", "aspects", "partly_labelled", "rename"),
    *("aspect_column", "polarity_column", "opinions_column"),
)
# Each of these flags, and those that do nothing without it.
_NEEDS = {
    "date": ("every", "date_order"),
    "labelled": (*(f"labelled_{name}" for name in flags.PER_FILE), *_FOR_LABELS),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier")
    add("file", metavar="FILE", help="a file of reviews, a dataset's name, or - for stdin")
    add(
        "--out",
        metavar="FILE",
        action="append",
        help=f"an .html page, or a .csv or .xlsx table; can be repeated (default: {_DEFAULT_OUT})",
    )
    add_describing(parser)
    add("--complaints", metavar="FILE", help="a .csv or .xlsx table of every complaint's review")
    add("--json", action="store_true", help="print one JSON object instead of the answers")
    flags.add_overwrite(parser)
    flags.add_exact_cells(parser)
    flags.add_reading(parser)

    group = parser.add_argument_group("correcting for the model's errors")
    meaning = "a random sample of the reviews, with checked labels"
    flags.add_second_file(group, "labelled", "DATA", meaning)


def add_describing(parser: argparse.ArgumentParser) -> None:
    """Add the flags for the columns that describe a review: its group, date and rating."""
    add = parser.add_argument
    add("--by", metavar="COLUMN", help="the column of groups, such as sites or products")
    add("--date", metavar="COLUMN", help="the column of dates")
    add("--every", choices=PERIODS, help="the length of a period (default: chosen from the dates)")
    add("--date-order", choices=DATE_ORDERS, help="how to read dates such as 3/4/2024")
    add("--rating", metavar="COLUMN", help="the column of ratings, to say what complaints cost")


def describing(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags of `add_describing` as keywords of `summarize`."""
    _refuse_idle_flags(args, "date")
    return {name: getattr(args, name) for name in ("by", "date", "every", "date_order", "rating")}


def run(args: argparse.Namespace) -> None:
    columns = describing(args)
    _refuse_idle_flags(args, "labelled")
    outputs = args.out or [_DEFAULT_OUT]
    sources = [each for each in (args.file, args.labelled) if each]
    for target in outputs:
        may_replace = args.overwrite or target.lower().endswith(".html")
        check_target(target, *sources, suffixes=SUMMARY_SUFFIXES, overwrite=may_replace)
    if args.complaints:
        suffix = Path(args.complaints).suffix.lower()
        check_choice("The extension of --complaints", suffix, TABLE_SUFFIXES)
        check_target(args.complaints, *sources, suffixes=TABLE_SUFFIXES, overwrite=args.overwrite)
        if Path(args.complaints).resolve() in (Path(each).resolve() for each in outputs):
            raise SettingsError("--complaints and --out name the same file. Give each its own.")
    labelled = None if args.labelled is None else _read_labelled(args)
    summary = summarize(
        args.model, args.file, labelled, options=flags.read_options(args), **columns
    )

    writing = {"overwrite": args.overwrite, "exact_cells": args.exact_cells}
    for target in dict.fromkeys(outputs):
        summary.save(target, **writing)
    if args.complaints:
        summary.save_complaints(args.complaints, **writing)
    if args.json:
        print(json.dumps(summary.to_dict()))
    else:
        print_answers(summary)
    for notice in filter(None, [describe_left_out(summary.left_out), *summary.warnings]):
        logger.info("%s", notice)
    logger.info("Wrote %s.", ", ".join(filter(None, [*outputs, args.complaints])))


def _refuse_idle_flags(args: argparse.Namespace, needed: str) -> None:
    given = [name for name in _NEEDS[needed] if getattr(args, name) is not None]
    if given and getattr(args, needed) is None:
        flag = flags.spell(given[0])
        raise SettingsError(f"{flag} does nothing without --{needed}. Add that, or drop it.")


def _read_labelled(args: argparse.Namespace) -> Examples:
    with flags.reading_second_file(args, "labelled") as own:
        own["text_column"] = own["text_column"] or args.text_column
        own |= {name: getattr(args, name) for name in _FOR_LABELS}
        return read_data(args.labelled, "test", ReadOptions(**own))


def print_answers(summary: Summary, cure: str = "add --labelled") -> None:
    """Print each aspect's rates and the leading headlines. `cure` says how to correct them."""
    reviews = counted(summary.reviews, "review")
    print(f"Mentions and complaints in % of {reviews}; polarities in % of mentions")
    rows: list[list[Cell]] = [
        [aspect, *(_cell(getattr(slices[Slice()], rate)) for rate in RATES)]
        for aspect, slices in summary.figures.items()
    ]
    print_table(["aspect", *RATES], rows)
    if summary.checked:
        print(f"Corrected with {counted(summary.checked, 'labelled text')}; 95% intervals.\n")
    else:
        if guessed := summary.guessed_aspects:
            learned = f"The model learned {counted(len(guessed), 'aspect')} from descriptions"
            print(f"{learned}, without labels, so its accuracy is unknown.")
        print(f"These count the model's verdicts. To correct for its errors, {cure}.\n")
    for headline in summary.headlines:
        if headline.leads:
            print(printable(f"{headline.topic}: {headline}"))


def _cell(rate: Rate | None) -> Cell:
    if rate is None or rate.low is None or rate.high is None:
        return percent(rate.value) if rate else None
    return Estimate(rate.value, rate.low, rate.high)
