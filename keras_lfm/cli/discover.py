"""Draft a list of aspects from unlabelled texts, as a file to edit."""

import argparse

from keras_lfm.cli import flags
from keras_lfm.common.messages import logger
from keras_lfm.workflows.discover import ASPECT_COUNT, discover


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a file of texts, a dataset's name, or - for stdin")
    flags.add_out(parser, "aspects.toml", "a .toml file, or - for stdout")
    flags.add_overwrite(parser)
    add("-n", type=int, default=ASPECT_COUNT, help=f"the most aspects (default: {ASPECT_COUNT})")
    add("--model", metavar="MODEL", help="draft only what this saved classifier does not cover")
    add("--seed", type=int, default=0, help="chooses the texts read of a large file (default: 0)")
    flags.add_llm(parser)
    flags.add_reading(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    drafts = discover(
        args.file,
        out=args.out,
        n=args.n,
        llm=flags.read_llm(args),
        model=args.model,
        seed=args.seed,
        options=flags.read_options(args),
        overwrite=args.overwrite,
    )
    if drafts and args.out != "-":
        for draft in drafts:
            print(f"{draft.share:6.1%}  {draft.name}: {draft.description}")
        logger.info("Edit %s, then give it to `keras-lfm train` or `label`.", args.out)
