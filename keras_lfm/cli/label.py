"""Have a language model label a sample of texts, or write the sample as a blank sheet."""

import argparse
import contextlib
import sys

from keras_lfm.cli import flags
from keras_lfm.cli.printing import print_scores
from keras_lfm.workflows.aspect_file import one_line
from keras_lfm.workflows.label import SAMPLE_SIZE, label
from keras_lfm.workflows.label.prompt import MOST_EXAMPLES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("aspect_file", metavar="ASPECTS", help="a TOML file of aspects, as `discover` drafts it")
    add("file", metavar="FILE", help="a file of texts, a dataset's name, or - for stdin")
    flags.add_out(parser, "labels.xlsx", "an .xlsx, .csv, .tsv, .jsonl, .json or .parquet file")
    add("-n", type=int, default=SAMPLE_SIZE, help=f"how many texts (default: {SAMPLE_SIZE})")
    add("--seed", type=int, default=0, help="chooses the sample (default: 0)")
    add("--examples", metavar="DATA", help=f"labelled texts, up to {MOST_EXAMPLES} for the prompt")
    add("--check", metavar="DATA", help="true labels, to measure the model's agreement with")
    add("--rename", metavar="OLD=NEW,...", help="rename the aspects of --examples and --check")
    add("--dry-run", action="store_true", help="show the prompt and the cost, and send nothing")
    flags.add_overwrite(parser)
    flags.add_exact_cells(parser)
    flags.add_llm(parser)
    flags.add_reading(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    labelled = label(
        args.aspect_file,
        args.file,
        llm=flags.read_llm(args),
        out=args.out,
        n=args.n,
        seed=args.seed,
        examples=args.examples,
        check=args.check,
        dry_run=args.dry_run,
        overwrite=args.overwrite,
        exact_cells=args.exact_cells,
        options=flags.read_options(args),
    )
    if args.dry_run:
        for message in labelled.prompt:
            lines = map(one_line, message["content"].splitlines())
            print(f"--- {message['role']} ---", *lines, sep="\n")
    elif labelled.agreement:
        # Standard output may hold the sheet.
        with contextlib.redirect_stdout(sys.stderr if args.out == "-" else sys.stdout):
            title = f"Agreement of {args.llm} with {args.check}"
            print_scores(labelled.agreement, title, as_json=False)
