"""Build the fast scorer's cache ahead of time, for a quick first answer."""

import argparse

from keras_lfm.common.messages import logger
from keras_lfm.workflows.warm import warm_cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved classifier")


def run(args: argparse.Namespace) -> None:
    logger.info("The scorer's cache in %s is ready for %s.", warm_cache(args.model), args.model)
