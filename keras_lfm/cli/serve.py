"""Answer over HTTP, in TensorFlow Serving's protocol and on a page."""

import argparse
from pathlib import Path

from keras_lfm.extras import require
from keras_lfm.loaded import PRECISIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a saved classifier, a SavedModel, or a folder of numbered SavedModels",
    )
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on (default: %(default)s, this machine only)",
    )
    parser.add_argument(
        "--port",
        type=int,
        default=8501,
        metavar="N",
        help="the port, or 0 for any free one (default: %(default)s)",
    )
    parser.add_argument(
        "--name", default="model", help="the NAME in /v1/models/NAME (default: %(default)s)"
    )
    parser.add_argument(
        "--batch-size",
        type=int,
        default=128,
        metavar="N",
        help="the most texts in one call of the model; 1 is no batching (default: %(default)s)",
    )
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        default="exact",
        help="auto lets a saved classifier use the quantised scorer; exact agrees with its "
        "SavedModel (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    for module in ("fastapi", "fastapi_offline", "uvicorn"):
        require(module, extra="serve")

    from keras_lfm.serving.server import serve

    serve(
        Path(args.model).expanduser(),
        host=args.host,
        port=args.port,
        name=args.name,
        batch_size=args.batch_size,
        precision=args.precision,
    )
