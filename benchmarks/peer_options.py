"""The flags of every benchmark that trains the peers."""

import argparse
from pathlib import Path


def add_peer_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--static-model",
        default="sentence-transformers/all-MiniLM-L6-v2",
        help="a model2vec model, or a transformer for model2vec to distil (default: %(default)s)",
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("benchmarks/results/cache"),
        help="where prepared models are kept",
    )
    parser.add_argument(
        "--peer-results",
        type=Path,
        default=Path("benchmarks/results/peers.jsonl"),
        help="every run of the peers' searches",
    )
