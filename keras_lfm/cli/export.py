"""Write a classifier as a SavedModel or ONNX model that runs without this package."""

import argparse
import json
from pathlib import Path

from keras_lfm.export import FORMATS, export_classifier
from keras_lfm.messages import logger
from keras_lfm.storage.folder import load_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a saved classifier")
    parser.add_argument(
        "--format",
        choices=FORMATS,
        default="savedmodel",
        help="; ".join(f"{name} {each.summary}" for name, each in FORMATS.items())
        + " (default: %(default)s)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="PATH",
        help="the folder to write",
    )
    parser.add_argument("--json", action="store_true", help="print the folder written as JSON")


def run(args: argparse.Namespace) -> None:
    folder = export_classifier(load_folder(args.model.expanduser()), args.out, args.format)
    logger.info("Exported to %s, and checked it against Keras.", folder)
    if args.json:
        print(json.dumps({"format": args.format, "path": str(folder)}))
