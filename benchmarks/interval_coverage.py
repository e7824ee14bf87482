"""How often the intervals of `keras-lfm summarize` hold the true rate, corrected or not.

The labelled texts that the model has not seen stand for all reviews, so the true rates are known.
Each trial draws a file of reviews from them, with replacement, and checks a random few. Widths
are the median for the complaint rate, in percentage points.

    python benchmarks/interval_coverage.py MODEL semeval14-restaurants
"""

import argparse
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

import keras_lfm
from keras_lfm.classes import CLASSES, NEGATIVE, UNKNOWN
from keras_lfm.metrics import RATES, confusion_matrices, corrected_rates, counted_rates, decide
from keras_lfm.metrics.intervals import Floats
from keras_lfm.metrics.scores import Labels

REVIEWS, GROUP = 5000, 500

Weights = Callable[[Labels, NDArray[np.int64]], NDArray[np.bool_] | Floats]
# How much likelier each text is in one group of the file, given its label and its length.
GROUPS: dict[str, Weights] = {
    "a group like the rest": lambda gold, lengths: np.ones(len(gold)),
    "a group with 3 times the odds of a complaint": lambda gold, _: np.where(
        gold == NEGATIVE, 3.0, 1.0
    ),
    "a group of the longest third of texts": lambda _, lengths: (
        lengths >= np.quantile(lengths, 2 / 3)
    ),
}


def trials(
    gold: Labels, predicted: Labels, weights: Floats | None, checked: int, repeats: int, seed: int
) -> Iterator[Floats]:
    """For one aspect: (covers, width) of shape (2, uncorrected and corrected, rates) a trial.

    The rates are those of the group that `weights` describe, or else of the whole file.
    """
    rng = np.random.default_rng(seed)
    chances = np.ones(len(gold)) if weights is None else weights
    chances = chances / chances.sum()
    truth = counted_rates(np.bincount(gold, chances, len(CLASSES)))[:, 0]
    for _ in range(repeats):
        group = rng.choice(len(gold), GROUP, p=chances)
        file = np.concatenate([group, rng.choice(len(gold), REVIEWS - GROUP)])
        sample = rng.choice(file, checked, replace=False)[:, None]
        confusion = confusion_matrices(gold[sample], predicted[sample])[0]
        whole, part = (np.bincount(predicted[i], minlength=len(CLASSES)) for i in (file, group))
        parts = part[None][: weights is not None]
        overall, own = corrected_rates(whole, parts, confusion, int(rng.integers(2**32)))
        both = [counted_rates(part), own[0]] if len(parts) else [counted_rates(whole), overall]
        _, low, high = np.moveaxis(np.stack(both), -1, 0)
        # A figure that is withheld, for want of a mention, is neither right nor wrong.
        covers = np.where(np.isnan(low + truth), np.nan, (low <= truth) & (truth <= high))
        yield np.stack([covers, high - low])


def table_row(results: Floats, aspects: Sequence[str]) -> str:
    """From shape (aspects, trials, 2, 2, rates). The lowest is that of any one aspect's rate."""
    covers, width = np.ma.masked_invalid(results).transpose(2, 3, 1, 0, 4)
    by_rate = covers[1].mean(0)
    aspect, rate = np.unravel_index(by_rate.argmin(), by_rate.shape)
    cells = [
        f"{covers[0].mean():.1%}",
        f"{covers[1].mean():.1%}",
        f"{by_rate.min():.1%} ({aspects[aspect]}, {RATES[rate]})",
        *(f"{100 * np.ma.median(each[..., 1]):.1f}" for each in width),
    ]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("data", help="a labelled file, or a dataset's name for its test split")
    parser.add_argument("--checked", type=int, nargs="+", default=[50, 200, 1000])
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--groups", type=int, metavar="CHECKED", help="also measure within groups")
    args = parser.parse_args()

    classifier = keras_lfm.load(args.model)
    examples = keras_lfm.read_examples(args.data, split="test").with_aspects(classifier.aspects)
    examples = examples.select(~classifier.has_seen(examples.texts))
    predicted = decide(classifier.predict_proba(examples.texts), classifier.thresholds)
    lengths = np.array([len(text) for text in examples.texts])

    print(f"{len(examples)} texts, {len(examples.aspects)} aspects, {args.repeats} trials\n")
    print("| Rates of | Checked | Uncorrected | Corrected | Lowest | Width | Corrected width |")
    print("|---|" + "--:|" * 6)
    cases = [("the whole file", checked) for checked in args.checked]
    cases += [(name, args.groups) for name in GROUPS if args.groups]
    for name, checked in cases:
        results = []
        for seed, (gold, verdicts) in enumerate(zip(examples.labels.T, predicted.T, strict=True)):
            known = gold != UNKNOWN
            weights = GROUPS[name](gold, lengths)[known] * 1.0 if name in GROUPS else None
            own = trials(gold[known], verdicts[known], weights, checked, args.repeats, seed)
            results.append(list(own))
        row = table_row(np.array(results), examples.aspects)
        print(f"| {name} | {checked} | {row} |", flush=True)


if __name__ == "__main__":
    main()
