"""Write a classifier as a SavedModel or ONNX model that runs without this package."""

import argparse
import json

import keras_lfm
from keras_lfm.cli import flags
from keras_lfm.common.messages import logger
from keras_lfm.export import EXPORTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier")
    formats = "; ".join(f"{name} {each.summary}" for name, each in EXPORTS.items())
    add("--format", choices=EXPORTS, default="savedmodel", help=f"{formats} (default: %(default)s)")
    add("--out", required=True, metavar="PATH", help="the folder to write")
    flags.add_overwrite(parser)
    add("--json", action="store_true", help="print the folder written as JSON")


def run(args: argparse.Namespace) -> None:
    folder = keras_lfm.load(args.model).export(args.out, args.format, overwrite=args.overwrite)
    logger.info("Exported to %s, and checked it against Keras.", folder)
    if args.json:
        print(json.dumps({"format": args.format, "path": str(folder)}))
