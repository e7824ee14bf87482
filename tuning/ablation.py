"""Does the subspace block help? Trains every variant on one recipe.

    python tuning/ablation.py             # trains what the results file lacks, then reports
    python tuning/ablation.py --options   # also each option of the block, and other chunk counts

It needs the "benchmarks" extra. Delete the results file after changing the recipe or the layers.
Several processes can share one results file: give each its own --seeds.
"""

import argparse
import csv
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from ablation_plan import RECIPE, Experiment, all_experiments
from ablation_report import tables

import keras_lfm
from keras_lfm.common.classes import NEGATIVE, NEUTRAL, POSITIVE, UNKNOWN
from keras_lfm.data.examples import Labels
from keras_lfm.metrics import decide, score
from keras_lfm.training.corpus import Corpus, prepare_corpus
from keras_lfm.training.split import align

ROOT = Path(__file__).parents[1]
COLUMNS = (
    *("dataset", "change", "seed"),
    *("validation_f1", "micro_f1", "macro_f1", "rare_f1", "parameters", "seconds"),
)


def measure(experiment: Experiment) -> dict[str, Any]:
    from keras_lfm.models.inference import predict_ids
    from keras_lfm.training.fit import fit_network, new_network
    from keras_lfm.workflows.tune.trials import count_trained, free_memory

    free_memory()
    corpus = corpus_of(experiment.dataset, experiment.seed)
    test = align(keras_lfm.read_examples(experiment.dataset, split="test"), corpus.train.aspects)
    start = time.perf_counter()
    model = new_network(corpus, experiment.settings)
    best = fit_network(model, corpus, experiment.settings, verbose=False)
    seconds = time.perf_counter() - start
    probabilities = predict_ids(model, corpus.vocabulary.tokenizer.encode(test.texts))
    predicted = decide(probabilities, best.threshold)
    scores = score(test.labels, predicted, test.aspects)
    rare = rare_f1(corpus.train.labels, test.labels, predicted)
    shares = (best.scores.micro_f1, scores.micro_f1, scores.macro_f1, rare)
    values = (*experiment, *(round(share, 5) for share in shares), count_trained(model))
    return dict(zip(COLUMNS, (*values, round(seconds)), strict=True))


@lru_cache(maxsize=1)
def corpus_of(dataset: str, seed: int) -> Corpus:
    """The runs of one seed share their split, so that their differences can be paired."""
    return prepare_corpus(keras_lfm.read_examples(dataset), None, replace(RECIPE, seed=seed))


def rare_f1(train: Labels, gold: Labels, predicted: Labels) -> float:
    """Micro-F1 over the rarest third of the (aspect, polarity) pairs that training saw."""
    polarities = np.array([POSITIVE, NEGATIVE, NEUTRAL])
    counts = (train[..., None] == polarities).sum(axis=0).ravel()
    seen = np.flatnonzero(counts)
    rare = seen[np.argsort(counts[seen], kind="stable")][: len(seen) // 3]
    gold = gold[:, : train.shape[1], None]
    wanted = (gold == polarities).reshape(len(gold), -1)[:, rare]
    given = ((predicted[..., None] == polarities) & (gold != UNKNOWN)).reshape(len(gold), -1)
    given = given[:, rare]
    return float(2 * (wanted & given).sum() / max(wanted.sum() + given.sum(), 1))


def read_results(path: Path) -> Iterator[tuple[Experiment, dict[str, float]]]:
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            # A run that was killed while it wrote its row lacks the last cell.
            if row[COLUMNS[-1]]:
                experiment = Experiment(row["dataset"], row["change"], int(row["seed"]))
                yield experiment, {name: float(row[name]) for name in COLUMNS[3:]}


def append_row(path: Path, values: Any) -> None:
    is_torn = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("a", newline="", encoding="utf-8") as file:
        file.write("\n" * is_torn + ",".join(map(str, values)) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--results", type=Path, default=ROOT / "tuning" / "ablation.csv")
    parser.add_argument("--options", action="store_true", help="also vary the block's options")
    parser.add_argument("--seeds", type=int, nargs="+", help="train only the runs of these seeds")
    parser.add_argument("--report", action="store_true", help="train nothing")
    args = parser.parse_args()

    if not args.results.exists():
        append_row(args.results, COLUMNS)
    experiments = list(all_experiments(with_options=args.options))
    for experiment in [] if args.report else experiments:
        is_ours = args.seeds is None or experiment.seed in args.seeds
        if is_ours and experiment not in dict(read_results(args.results)):
            row = measure(experiment)
            append_row(args.results, row.values())
            print(*row.values(), flush=True)
    results = dict(read_results(args.results))
    if missing := [experiment for experiment in experiments if experiment not in results]:
        print(f"{len(missing)} runs are still to do before there is a report.")
        return
    print(tables(results, with_options=args.options))


if __name__ == "__main__":
    main()
