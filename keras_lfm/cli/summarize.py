"""Say how often reviews mention, praise and complain of each aspect, by group and period."""

import argparse
import json
from pathlib import Path

import keras_lfm
from keras_lfm.checks import check_choice
from keras_lfm.cli import flags
from keras_lfm.cli.printing import Cell, print_table
from keras_lfm.data import Examples
from keras_lfm.data.dates import DATE_ORDERS
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reviews import PERIODS, read_reviews
from keras_lfm.errors import SettingsError
from keras_lfm.files.writing import check_target
from keras_lfm.messages import counted, logger
from keras_lfm.metrics import RATES
from keras_lfm.reports.summary import (
    SUMMARY_SUFFIXES,
    TABLE_SUFFIXES,
    Finding,
    Summary,
    SummaryRow,
    summarize,
)

_DEFAULT_OUT = "summary.html"
_MOST_PRINTED_ROWS, _MOST_PRINTED_FINDINGS = 200, 10
_FOR_LABELS = (
    *("labels", "aspects", "partly_labelled"),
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
    add("--by", metavar="COLUMN", help="the column of groups, such as sites or products")
    add("--date", metavar="COLUMN", help="the column of dates")
    add("--every", choices=PERIODS, help="the length of a period (default: month)")
    add("--date-order", choices=DATE_ORDERS, help="how to read dates such as 3/4/2024")
    add("--rating", metavar="COLUMN", help="the column of stars, to relate to complaints")
    add("--complaints", metavar="FILE", help="a .csv or .xlsx table of every complaint's review")
    add("--json", action="store_true", help="print one JSON object instead of a table")
    flags.add_reading(parser)

    group = parser.add_argument_group("correcting for the model's errors")
    meaning = "a random sample of the reviews, with checked labels"
    flags.add_second_file(group, "labelled", "DATA", meaning)


def run(args: argparse.Namespace) -> None:
    _refuse_idle_flags(args)
    outputs = args.out or [_DEFAULT_OUT]
    sources = [each for each in (args.file, args.labelled) if each]
    for target in outputs:
        check_target(target, *sources, suffixes=SUMMARY_SUFFIXES)
    if args.complaints:
        suffix = Path(args.complaints).suffix.lower()
        check_choice("The extension of --complaints", suffix, TABLE_SUFFIXES)
        check_target(args.complaints, *sources, suffixes=TABLE_SUFFIXES)
        if Path(args.complaints).resolve() in (Path(each).resolve() for each in outputs):
            raise SettingsError("--complaints and --out name the same file. Give each its own.")
    labelled = None if args.labelled is None else _read_labelled(args)
    reviews = read_reviews(
        args.file,
        flags.read_options(args),
        by=args.by,
        date=args.date,
        every=args.every or "month",
        date_order=args.date_order,
        rating=args.rating,
    )
    summary = summarize(keras_lfm.load(args.model), reviews, labelled)

    for target in outputs:
        summary.save(target)
    if args.complaints:
        summary.save_complaints(args.complaints)
    if args.json:
        print(json.dumps(summary.to_dict()))
    else:
        _print_tables(summary)
    for warning in summary.warnings:
        logger.warning("%s", warning)
    logger.info("Wrote %s.", ", ".join(filter(None, [*outputs, args.complaints])))


def _refuse_idle_flags(args: argparse.Namespace) -> None:
    for needed, names in _NEEDS.items():
        given = [name for name in names if getattr(args, name) is not None]
        if given and getattr(args, needed) is None:
            flag = flags.spell(given[0])
            raise SettingsError(f"{flag} does nothing without --{needed}. Add that, or drop it.")


def _read_labelled(args: argparse.Namespace) -> Examples:
    with flags.reading_second_file(args, "labelled") as own:
        own["text_column"] = own["text_column"] or args.text_column
        own |= {name: getattr(args, name) for name in _FOR_LABELS}
        return flags.read_data(args.labelled, "test", ReadOptions(**own))


def _print_tables(summary: Summary) -> None:
    rows = list(summary.rows())
    shown = rows
    if len(rows) > _MOST_PRINTED_ROWS:
        shown = [row for row in rows if not row.group and not row.period]
    cells: list[list[Cell]] = [
        [_name(row), row.figures.reviews, *(getattr(row.figures, rate) for rate in RATES)]
        for row in shown
    ]
    print("Mentions and complaints in % of reviews; polarities in % of mentions")
    print_table(["aspect", "reviews", *RATES], cells)
    if len(shown) < len(rows):
        print(f"For all {len(rows):,} rows, by group and period, add --out summary.xlsx or --json.")
    if summary.checked:
        print(f"Corrected with {counted(summary.checked, 'labelled text')}; 95% intervals.")
    else:
        print("The 95% intervals cover sampling only. For the model's errors, add --labelled.")
    if findings := summary.findings[:_MOST_PRINTED_FINDINGS]:
        print("\nWhere complaints stand out the most, in % of reviews")
        print_table(
            ["aspect", "reviews", "complaints", "in all reviews"],
            [
                [_name(each), each.figures.reviews, each.figures.complaints, each.usual]
                for each in findings
            ],
        )
    if summary.rating_drops:
        print("\nMean ratings with and without a complaint: an association, not a cause")
        cells = [
            [d.aspect, d.complaints, f"{d.mean_with:.2f}", f"{d.mean_without:.2f}", f"{d.drop:.2f}"]
            for d in summary.rating_drops
        ]
        print_table(["aspect", "complaints", "with", "without", "lower by"], cells)


def _name(row: SummaryRow | Finding) -> str:
    return ", ".join(filter(None, [row.aspect, row.group, row.period]))
