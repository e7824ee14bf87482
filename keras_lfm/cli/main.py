"""Chooses the command, and turns a user's mistake into one message."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from keras_lfm.cli.flags import add_backend, select_backend
from keras_lfm.errors import Error
from keras_lfm.version import __version__

# Each is a module here with `add_arguments` and `run`. Its docstring is the command's help.
COMMANDS = (
    *("analyze", "discover", "label", "inspect"),
    *("train", "tune", "distill"),
    *("evaluate", "compare", "threshold"),
    *("predict", "report", "summarize", "suggest"),
    *("export", "serve", "warm"),
)

_USER_ERROR, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="keras-lfm", description="Aspect-based sentiment for reviews.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"keras-lfm {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"keras_lfm.cli.{name}")
        # No abbreviations: one that works today would break when a flag is added.
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        if name not in ("inspect", "label"):
            add_backend(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An aspect's name may have letters that the terminal's code page lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if "backend" in args:
            select_backend(args.backend)
        args.run(args)
        sys.stdout.flush()
    except Error as error:
        print(f"keras-lfm: error: {error}", file=sys.stderr)
        return _USER_ERROR
    except ModuleNotFoundError as error:
        # The small install leaves out what only training and exporting need.
        print(
            f"keras-lfm: error: This needs the package {error.name}, which is not installed. "
            "For the full install, run `pip install .` in the project's folder.",
            file=sys.stderr,
        )
        return _USER_ERROR
    except KeyboardInterrupt:
        print("keras-lfm: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader, `head` for instance, has enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    return 0
