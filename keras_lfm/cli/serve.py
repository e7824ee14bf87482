"""Answer over HTTP, in TensorFlow Serving's protocol and on a page."""

import argparse
import os

from keras_lfm.classifier.runner import PRECISIONS
from keras_lfm.cli import flags
from keras_lfm.extras import require
from keras_lfm.serving.settings import TOKEN_VARIABLE, ServerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "a saved classifier, a SavedModel, or a folder of numbered SavedModels"
    parser.add_argument("model", metavar="MODEL", help=meaning)
    flags.add_fields(
        parser,
        ServerSettings,
        {"precision": PRECISIONS},
        host="the address to listen on; by default only this machine can connect",
        port="the port, or 0 for any free one",
        name="the NAME in /v1/models/NAME",
        batch_size="the most texts in one call of the model; 1 is no batching",
        precision="auto allows the quantised scorer; exact agrees with the classifier's SavedModel",
        request_log="write a line of JSON for each request, without its texts, to standard error",
        single_process="halve the memory, and let large requests slow the others down",
    )
    meaning = "a further name by which a server on loopback is reached, such as a proxy's"
    parser.add_argument("--allow-host", action="append", metavar="NAME", help=meaning)
    parser.epilog = f"If {TOKEN_VARIABLE} is set, clients must send it as a bearer token."


def run(args: argparse.Namespace) -> None:
    for module in ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn"):
        require(module, extra="serve")

    from keras_lfm.serving.server import serve

    token = os.environ.get(TOKEN_VARIABLE)
    token = token and token.strip()  # a secret's file ends in a newline
    settings = ServerSettings(**flags.read_fields(args, ServerSettings), token=token)
    serve(args.model, settings)
