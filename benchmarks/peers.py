"""Test micro-F1 of fastText and of a model2vec classifier. Needs the `peers` extra.

    python benchmarks/peers.py semeval14-restaurants semeval16-restaurants mams

Each gets one random search on validation data, and its best settings are then trained with every
seed. Each run adds a line to the results file, and finished runs are not repeated.
"""

import argparse
import json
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


def main() -> None:
    from accuracy import spread
    from helpers.peer_search import PEERS, Search

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", nargs="+", help="dataset names")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seeds", type=int, default=3)
    add_peer_options(parser)
    args = parser.parse_args()

    print("| data | peer | test micro-F1 | settings |\n|---|---|---|---|")
    for data in args.data:
        for peer in args.peers:
            search = Search(peer, data, args.static_model, args.cache, args.peer_results)
            settings = search.best_settings()
            scores = [search.micro_f1(settings, seed, "test") for seed in range(args.seeds)]
            print(f"| {data} | {peer} | {spread(scores)} | {json.dumps(settings)} |", flush=True)


if __name__ == "__main__":
    main()
