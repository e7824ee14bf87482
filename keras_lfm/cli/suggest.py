"""Choose the texts most worth labelling next, as a sheet to correct and train on."""

import argparse

from keras_lfm.cli import flags
from keras_lfm.common.checks import check_integer
from keras_lfm.workflows.suggest import suggest_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved classifier")
    parser.add_argument("file", metavar="FILE", help="a file, a dataset's name, or - for stdin")
    parser.add_argument("-n", type=int, default=200, help="how many texts (default: 200)")
    formats = "an .xlsx, .csv, .tsv, .jsonl, .json or .parquet file"
    flags.add_out(parser, "to-label.xlsx", formats)
    flags.add_overwrite(parser)
    flags.add_exact_cells(parser)
    flags.add_reading(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    check_integer("-n", args.n)
    suggest_file(
        args.model,
        args.file,
        args.out,
        n=args.n,
        options=flags.read_options(args),
        overwrite=args.overwrite,
        exact_cells=args.exact_cells,
    )
