"""Test micro-F1 of training from descriptions, with no labels and beside a few.

    python benchmarks/descriptions.py --hotels FOLDER
    python benchmarks/descriptions.py restaurants --labelled 30 300

The descriptions are in benchmarks/aspects, and the unlabelled texts are each set's training texts.
FOLDER has hotels-true-train.jsonl and hotels-true-test.jsonl. Finished runs are not repeated.
"""

import argparse
import json
import re
from itertools import product
from pathlib import Path

import numpy as np
from accuracy import spread

import keras_lfm
from keras_lfm.cli.flags import select_backend

SETS = {"restaurants": "semeval14-restaurants", "hotels": None, "laptops": "semeval16-laptops"}


def read_split(name: str, split: str, hotels: Path) -> keras_lfm.Examples:
    """Read a split by the first word of each aspect, without the restaurants' "anecdotes"."""
    source = SETS[name] or hotels / f"hotels-true-{split}.jsonl"
    examples = keras_lfm.read_examples(source, split=split)
    first_words = {each: re.split("[ #]", each.lower())[0] for each in examples.aspects}
    return examples.rename(first_words | {"anecdotes/miscellaneous": None})


def measure(name: str, count: int, is_described: bool, seed: int, hotels: Path) -> float:
    from keras_lfm.workflows.tune.trials import free_memory

    free_memory()
    train, test = (read_split(name, split, hotels) for split in ("train", "test"))
    train = train.select(~np.isin(train.texts, test.texts))
    labelled = train.select(np.random.default_rng(seed).permutation(len(train))[:count])
    if is_described:
        aspects = Path(__file__).with_name("aspects") / f"{name}.toml"
        classifier = keras_lfm.train_from_descriptions(
            aspects, train.texts, labelled if count else None, seed=seed, verbose=False
        )
    else:
        classifier = keras_lfm.AspectClassifier(seed=seed).fit(labelled, verbose=False)
    return classifier.score(test)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    add("--hotels", type=Path, default=Path(), metavar="FOLDER")
    add("--labelled", type=int, nargs="+", default=[0, 30, 300], help="numbers of labelled texts")
    add("--seeds", type=int, default=3)
    add("--backend", default="jax")
    add("--results", type=Path, default=Path("benchmarks/results/descriptions.json"))
    args = parser.parse_args()
    select_backend(args.backend)

    args.results.parent.mkdir(parents=True, exist_ok=True)
    done = json.loads(args.results.read_text()) if args.results.exists() else {}
    print("| data | labelled texts | descriptions | micro-F1 |\n|---|--:|---|---|")
    for count, name, is_described in product(args.labelled, args.sets, [True, False]):
        if not count and not is_described:
            continue
        row, scores = f"{name} | {count} | {'yes' if is_described else 'no'}", []
        for seed in range(args.seeds):
            if (run := f"{row} | {seed} | {args.backend}") not in done:
                done[run] = measure(name, count, is_described, seed, args.hotels)
                args.results.write_text(json.dumps(done, indent=1))
            scores.append(done[run])
        print(f"| {row} | {spread(scores)} |", flush=True)


if __name__ == "__main__":
    main()
