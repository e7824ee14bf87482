"""Say how often reviews mention, praise and complain of each aspect, by group and period."""

import argparse
import dataclasses
import json
import re

import keras_lfm
from keras_lfm.cli import data_options
from keras_lfm.cli.estimate_table import Cell, print_estimates
from keras_lfm.data import Examples, targets, writing
from keras_lfm.data.dates import DATE_ORDERS
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reviews import PERIODS, read_reviews
from keras_lfm.data.wording import counted
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.messages import logger
from keras_lfm.metrics import RATES
from keras_lfm.reports.summary import Summary, summarize
from keras_lfm.reports.summary_table import summary_table

_DEFAULT_OUT = "summary.html"
_FORMATS = (".html", ".csv", ".xlsx")
_MOST_PRINTED_ROWS = 200
# The reading flags that can differ between FILE and --labelled.
_PER_FILE = ("text_column", "sheet", "encoding")
_NEEDS = {
    "date": ("every", "date_order"),
    "labelled": (
        *(f"labelled_{name}" for name in _PER_FILE),
        *(field.name for field in dataclasses.fields(ReadOptions) if field.name not in _PER_FILE),
    ),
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
    add("--by", metavar="COLUMN", help="the column of groups, such as sites or products")
    add("--date", metavar="COLUMN", help="the column of dates")
    add("--every", choices=PERIODS, help="the length of a period (default: month)")
    add("--date-order", choices=DATE_ORDERS, help="how to read dates such as 3/4/2024")
    add("--json", action="store_true", help="print one JSON object instead of a table")
    data_options.add_arguments(parser)

    add = parser.add_argument_group("correcting for the model's errors").add_argument
    add("--labelled", metavar="DATA", help="a random sample of the reviews, with checked labels")
    add("--labelled-text-column", metavar="COLUMN", help="if it differs from --text-column")
    add("--labelled-sheet", metavar="SHEET", help="--sheet, for the sample")
    add("--labelled-encoding", metavar="NAME", help="--encoding, for the sample")


def run(args: argparse.Namespace) -> None:
    _refuse_idle_flags(args)
    outputs = args.out or [_DEFAULT_OUT]
    for target in outputs:
        targets.check_target(target, filter(None, [args.file, args.labelled]), _FORMATS)
    labelled = None if args.labelled is None else _read_labelled(args)
    reviews = read_reviews(
        args.file,
        data_options.options(args),
        by=args.by,
        date=args.date,
        every=args.every or "month",
        date_order=args.date_order,
    )
    summary = summarize(keras_lfm.load(args.model), reviews, labelled)

    for target in outputs:
        _write(summary, target)
    if args.json:
        print(json.dumps(summary.to_dict()))
    else:
        _print_table(summary)
    for warning in summary.warnings:
        logger.warning("%s", warning)
    logger.info("Wrote %s.", ", ".join(outputs))


def _refuse_idle_flags(args: argparse.Namespace) -> None:
    for needed, names in _NEEDS.items():
        given = [name for name in names if getattr(args, name) is not None]
        if given and getattr(args, needed) is None:
            flag = "--" + given[0].replace("_", "-")
            raise SettingsError(f"{flag} does nothing without --{needed}. Add that, or drop it.")


def _read_labelled(args: argparse.Namespace) -> Examples:
    own = {name: getattr(args, f"labelled_{name}") for name in _PER_FILE}
    own["text_column"] = own["text_column"] or args.text_column
    try:
        return data_options.read(
            args.labelled, argparse.Namespace(**vars(args) | own), split="test"
        )
    except DataError as error:
        # The readers' advice names the flags that here belong to FILE.
        advice = re.sub("--(?=text-column|sheet|encoding)", "--labelled-", str(error))
        raise DataError(f"--labelled: {advice}") from None


def _write(summary: Summary, target: str) -> None:
    if target.lower().endswith(".html"):
        from keras_lfm.reports.summary_page import summary_page

        with targets.replacing(target) as file:
            file.write(summary_page(summary))
    else:
        writing.write_table(summary_table(summary), target)


def _print_table(summary: Summary) -> None:
    rows = list(summary.rows())
    shown = rows
    if len(rows) > _MOST_PRINTED_ROWS:
        shown = [row for row in rows if not row.group and not row.period]
    cells: list[list[Cell]] = [
        [
            ", ".join(filter(None, [row.aspect, row.group, row.period])),
            row.figures.reviews,
            *(getattr(row.figures, rate) for rate in RATES),
        ]
        for row in shown
    ]
    print("Mentions and complaints in % of reviews; polarities in % of mentions")
    print_estimates(["aspect", "reviews", *RATES], cells)
    if len(shown) < len(rows):
        print(f"For all {len(rows):,} rows, by group and period, add --out summary.xlsx or --json.")
    if summary.checked:
        print(f"Corrected with {counted(summary.checked, 'labelled text')}; 95% intervals.")
    else:
        print("The 95% intervals cover sampling only. For the model's errors, add --labelled.")
