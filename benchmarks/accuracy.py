"""Test micro-F1 and calibration of `keras-lfm train`'s recipe, beside two baselines.

    python benchmarks/accuracy.py semeval14-restaurants mams
    python benchmarks/accuracy.py train.csv,test.csv --labels neutral=nil
    python benchmarks/accuracy.py mams --labelled 100 300 1000

Each run adds a line to the results file, and finished runs are not repeated.
"""

import argparse
import json
import statistics
from itertools import product
from pathlib import Path

import baselines
import numpy as np

import keras_lfm
from keras_lfm import AspectClassifier, Examples
from keras_lfm.cli.flags import select_backend
from keras_lfm.metrics import calibration_error, decide
from keras_lfm.training.split import align

BASELINES = {"TF-IDF": baselines.tfidf, "MiniLM": baselines.minilm}
MODELS = (*BASELINES, "no-preset", "keras-lfm")


def measure(
    model: str, data: str, labelled: int | None, seed: int, args: argparse.Namespace
) -> dict[str, float]:
    train_name, _, test_name = data.partition(",")
    train = keras_lfm.read_examples(train_name, labels=args.labels)
    test = keras_lfm.read_examples(test_name or train_name, split="test", labels=args.labels)
    if labelled:
        train = train.select(np.random.default_rng(seed).permutation(len(train))[:labelled])
    if model in BASELINES:
        return {"micro_f1": baselines.run(train, test, seed, BASELINES[model]())}

    from keras_lfm.workflows.tune.trials import free_memory

    free_memory()
    classifier = AspectClassifier(seed=seed, preset="none" if model == "no-preset" else "auto").fit(
        train, verbose=False
    )
    if args.keep and model == "keras-lfm":
        classifier.save(Path(args.keep, f"{Path(train_name).stem}-{labelled or 'all'}-{seed}"))
    return judge(classifier, test)


def judge(classifier: AspectClassifier, test: Examples) -> dict[str, float]:
    gold = align(test, classifier.aspects).labels[:, : len(classifier.aspects)]
    probabilities = classifier.predict_proba(test.texts)
    verdicts = decide(probabilities, classifier.thresholds)
    return {
        "micro_f1": classifier.evaluate(test, include_seen=True).micro_f1,
        "calibration_error": calibration_error(gold, probabilities, verdicts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("data", nargs="+", help="dataset names, or pairs of files: TRAIN,TEST")
    add("--labels", help="as for `keras-lfm train`")
    add("--labelled", type=int, nargs="+", default=[None], help="train on only so many texts")
    add("--models", nargs="+", choices=MODELS, default=MODELS)
    add("--seeds", type=int, default=3)
    add("--backend", default="jax")
    add("--keep", metavar="FOLDER", help="keep the classifiers here")
    add("--results", type=Path, default=Path("benchmarks/results/accuracy.jsonl"))
    args = parser.parse_args()
    select_backend(args.backend)

    args.results.parent.mkdir(parents=True, exist_ok=True)
    args.results.touch()
    finished = [json.loads(line) for line in args.results.read_text().splitlines()]
    results = {tuple(row["run"]): row["scores"] for row in finished}
    print("| data | texts | model | micro-F1 | calibration error |\n|---|---|---|---|---|")
    for data, labelled, model in product(args.data, args.labelled, args.models):
        runs = [
            (model, data, labelled, seed, args.labels, args.backend) for seed in range(args.seeds)
        ]
        for seed, run in enumerate(runs):
            if run not in results:
                results[run] = measure(model, data, labelled, seed, args)
                with args.results.open("a") as file:
                    print(json.dumps({"run": run, "scores": results[run]}), file=file)
        f1 = spread([results[run]["micro_f1"] for run in runs])
        errors = [results[run].get("calibration_error") for run in runs]
        error = "" if None in errors else f"{statistics.mean(errors):.3f}"
        print(f"| {data} | {labelled or 'all'} | {model} | {f1} | {error} |", flush=True)


def spread(scores: list[float]) -> str:
    return (
        f"{100 * statistics.mean(scores):.1f} ({100 * min(scores):.1f} to {100 * max(scores):.1f})"
    )


if __name__ == "__main__":
    main()
