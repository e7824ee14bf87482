"""Say whether a new classifier is better than an old one, on texts that neither has seen."""

import argparse
import json
from dataclasses import asdict

from keras_lfm.cli import flags
from keras_lfm.cli.evaluate import add_include_seen
from keras_lfm.cli.printing import Cell, as_agreement, print_breakdown
from keras_lfm.common.messages import counted, listing, logger, quote
from keras_lfm.data.reading import read_data
from keras_lfm.files.writing import check_target
from keras_lfm.metrics.intervals import percent
from keras_lfm.workflows.compare import Comparison, Difference, compare

_PRINTED_CHANGES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="the saved classifier in use")
    add("new", metavar="NEW", help="the saved classifier that may replace it")
    add("data", metavar="DATA", help="a labelled file, or a dataset's name for its test split")
    add("--out", metavar="FILE", help="a .csv or .xlsx table of every verdict that changed")
    add("--json", action="store_true", help="print one JSON object instead of tables")
    flags.add_overwrite(parser)
    flags.add_exact_cells(parser)
    add_include_seen(parser)
    flags.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    if args.out:
        check_target(args.out, args.data, suffixes=[".csv", ".xlsx"], overwrite=args.overwrite)
    examples = read_data(args.data, "test", flags.read_options(args))
    comparison = compare(args.old, args.new, examples, include_seen=args.include_seen)
    if args.out:
        comparison.save_changes(args.out, overwrite=args.overwrite, exact_cells=args.exact_cells)
        logger.info("Wrote %s.", args.out)
    if args.json:
        print(json.dumps(asdict(comparison)))
    else:
        _print_breakdowns(comparison)
    for warning in comparison.warnings:
        logger.warning("%s", warning)


def _print_breakdowns(comparison: Comparison) -> None:
    title = f"F1 on {counted(comparison.texts, 'text')}{as_agreement(comparison.labelled_by)}"
    print(f"{title}, in % with paired 95% intervals")
    print_breakdown(comparison, ["old", "new", "gain", "interval", "the new one is"], _cells)
    if comparison.added:
        print(f"Only the new model has {listing(comparison.added)}. `report` scores those.\n")
    for kind in ("fixed", "broken"):
        changes = [each for each in comparison.changes if each.kind == kind]
        print(f"{kind.capitalize()}: {counted(len(changes), 'verdict')}")
        for each in changes[:_PRINTED_CHANGES]:
            print(f"  {each.place}, {each.aspect!r}, {each.old} -> {each.new}: {quote(each.text)}")
    if comparison.changes:
        print("For every change, add --out changes.xlsx or --json.")
    print(f"\n{comparison.verdict}")


def _cells(own: Difference) -> list[Cell]:
    if own.old is None or own.new is None or own.gain is None:
        return [None, None, None, None, own.outcome]
    gain, low, high = (f"{100 * x:+.1f}" for x in (own.gain.value, own.gain.low, own.gain.high))
    return [percent(own.old), percent(own.new), gain, f"{low} to {high}", own.outcome]
