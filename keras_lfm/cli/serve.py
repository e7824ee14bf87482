"""Answer over HTTP, in TensorFlow Serving's protocol and on a page."""

import argparse
import os
from dataclasses import fields
from pathlib import Path

from keras_lfm.extras import require
from keras_lfm.runner import PRECISIONS
from keras_lfm.serving.settings import TOKEN_VARIABLE, ServerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a saved classifier, a SavedModel, or a folder of numbered SavedModels",
    )
    parser.add_argument(
        "--host",
        default=ServerSettings.host,
        help="the address to listen on (default: %(default)s, this machine only)",
    )
    parser.add_argument(
        "--port",
        type=int,
        default=ServerSettings.port,
        metavar="N",
        help="the port, or 0 for any free one (default: %(default)s)",
    )
    parser.add_argument(
        "--name",
        default=ServerSettings.name,
        help="the NAME in /v1/models/NAME (default: %(default)s)",
    )
    parser.add_argument(
        "--batch-size",
        type=int,
        default=ServerSettings.batch_size,
        metavar="N",
        help="the most texts in one call of the model; 1 is no batching (default: %(default)s)",
    )
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        default=ServerSettings.precision,
        help="auto lets a saved classifier use the quantised scorer; exact agrees with its "
        "SavedModel (default: %(default)s)",
    )
    parser.add_argument(
        "--request-log",
        action="store_true",
        help="write a line of JSON for each request, without its texts, to standard error",
    )
    parser.add_argument(
        "--single-process",
        action="store_true",
        help="halve the memory, and let large requests slow the others down",
    )
    parser.epilog = f"If {TOKEN_VARIABLE} is set, clients must send it as a bearer token."


def run(args: argparse.Namespace) -> None:
    for module in ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn"):
        require(module, extra="serve")

    from keras_lfm.serving.server import serve

    token = os.environ.get(TOKEN_VARIABLE)
    args.token = token and token.strip()  # a secret's file ends in a newline
    values = {each.name: getattr(args, each.name) for each in fields(ServerSettings)}
    serve(Path(args.model).expanduser(), ServerSettings(**values))
