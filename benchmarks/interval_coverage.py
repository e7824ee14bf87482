"""How often the intervals of `keras-lfm summarize` hold a group's true rate, and its findings too.

The labelled texts that a model has not seen stand for all reviews. Each trial draws a file from
them with replacement, groups it, checks none or a few, and summarizes it. Each DATA is a source.

    python benchmarks/interval_coverage.py GOOD WEAK --data semeval14-restaurants mams
"""

import argparse
import datetime
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

import keras_lfm
from keras_lfm import AspectClassifier, Examples
from keras_lfm.common.classes import NEGATIVE, NIL, UNKNOWN
from keras_lfm.data.reviews import Reviews
from keras_lfm.reports import Summary, summarize

REVIEWS = 10_000
# MAMS's names for what SemEval-2014 means, so that a right verdict is right in both.
SYNONYMS = {
    "staff": "service",
    "place": "ambience",
    "menu": "food",
    "miscellaneous": "anecdotes/miscellaneous",
}
COLUMNS = {
    "Complaints covered": "{:.1%}",
    "Mentions covered": "{:.1%}",
    "Whole file covered": "{:.1%}",
    "Width, complaints": "{:.1f}",
    "Width, mentions": "{:.1f}",
    "False findings": "{:.1%}",
    "Doublings found": "{:.0%}",
}


class Replay:
    """Stands in for a classifier, with its probabilities for texts named "index in pool, row"."""

    def __init__(self, classifier: AspectClassifier, pool: Examples) -> None:
        self._classifier, self._probabilities = classifier, classifier.predict_proba(pool.texts)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._classifier, name)

    def predict_proba(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._probabilities[[int(text.split()[0]) for text in texts]]


def read_pool(classifier: AspectClassifier, sources: list[str], split: str) -> tuple[Examples, Any]:
    """Read the unseen, fully labelled texts, and each one's group under each way of grouping."""
    parts = [keras_lfm.read_examples(each, split=split).rename(SYNONYMS) for each in sources]
    pool = Examples.concatenate([part.with_aspects(classifier.aspects) for part in parts])
    is_kept = ~classifier.has_seen(pool.texts) & (pool.labels != UNKNOWN).all(1)
    pool = pool.select(is_kept)
    lengths, mentions = np.array([len(text) for text in pool.texts]), pool.labels != NIL
    # A text's main subject is the rarest of the aspects that its labels mention.
    subjects = np.where(mentions.any(1), (mentions / mentions.sum(0).clip(1)).argmax(1), -1)
    rng = np.random.default_rng(0)
    groupings = {
        "length": np.searchsorted(np.quantile(lengths, [0.2, 0.4, 0.6, 0.8]), lengths),
        "subject": subjects,
        "subject, 70%": np.where(rng.random(len(pool)) < 0.7, subjects, rng.permutation(subjects)),
        "source": np.repeat(range(len(parts)), list(map(len, parts)))[is_kept],
    }
    return pool, {name: groups for name, groups in groupings.items() if len(set(groups)) > 1}


def run_trial(
    replay: Replay, pool: Examples, groups: Any, checked: int, months: int, seed: int
) -> dict[str, list[float]]:
    rng = np.random.default_rng(seed)
    drawn = rng.integers(len(pool), size=REVIEWS)
    texts = [f"{index} {row}" for row, index in enumerate(drawn.tolist())]
    gold, names = pool.labels[drawn], groups[drawn].astype(str)
    month = 1 + rng.integers(months or 1, size=REVIEWS)
    dates = [datetime.date(2024, each, 1) for each in month.tolist()] if months else None
    reviews = Reviews.of(texts, groups_of=[(name,) for name in names.tolist()], dates=dates)
    sample = Examples(texts[:checked], pool.aspects, gold[:checked]) if checked else None
    summary = summarize(cast(AspectClassifier, replay), reviews, sample)
    return judge(summary, dict(zip(pool.aspects, gold.T, strict=True)), names, month, bool(months))


def judge(
    summary: Summary, gold: dict[str, Any], groups: Any, months: Any, is_dated: bool
) -> dict[str, list[float]]:
    """Compare a summary with the file's true rates, giving values to average for each column."""
    results = defaultdict(list)
    for each in [*summary.worst_groups, *summary.findings]:
        if each.group and not each.period:
            labels = [gold[each.aspect]] if each.aspect else list(gold.values())
            complains, is_there = np.any(np.equal(labels, NEGATIVE), axis=0), groups == each.group
            is_false = complains[is_there].mean() <= complains[~is_there].mean()
            results["False findings"].append(is_false)
    for aspect, slices in summary.figures.items():
        usual = (gold[aspect] == NEGATIVE).mean()
        for (group, period), figures in slices.items():
            if bool(period) != (is_dated and bool(group)):
                continue
            labels = gold[aspect]
            if group:
                labels = labels[(groups == group) & (months == (period.month if period else 1))]
            complaints = (labels == NEGATIVE).mean()
            for name, estimate, truth in [
                ("complaints", figures.complaints, complaints),
                ("mentions", figures.mentioned, (labels != NIL).mean()),
            ]:
                if estimate.low is None or estimate.high is None:
                    continue
                covered = f"{name.capitalize()} covered" if group else "Whole file covered"
                results[covered].append(estimate.low <= truth <= estimate.high)
                if group:
                    results[f"Width, {name}"].append(100 * (estimate.high - estimate.low))
            if usual and complaints >= 2 * usual:
                results["Doublings found"].append(figures.stands_out)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("models", metavar="MODEL", nargs="+", help="saved classifiers")
    add("--data", nargs="+", required=True, help="labelled files, or datasets' names")
    add("--split", default="test")
    add("--checked", type=int, nargs="+", default=[0, 200, 1500])
    add("--trials", type=int, default=10)
    add("--months", type=int, default=0, help="judge each group in so many random months instead")
    args = parser.parse_args()

    print("| Model | Groups by | Checked |", " | ".join(COLUMNS), "|")
    print("|---|---|" + "--:|" * (1 + len(COLUMNS)))
    for folder in args.models:
        classifier = keras_lfm.load(folder)
        pool, groupings = read_pool(classifier, args.data, args.split)
        replay = Replay(classifier, pool)
        for name, groups in groupings.items():
            for checked in args.checked:
                trials = [
                    run_trial(replay, pool, groups, checked, args.months, seed)
                    for seed in range(args.trials)
                ]
                cells = []
                for column, form in COLUMNS.items():
                    values = [value for trial in trials for value in trial[column]]
                    count = f" of {len(values)}" if column == "False findings" else ""
                    cells.append(form.format(np.mean(values)) + count if values else "-")
                print(f"| {Path(folder).name} | {name} | {checked:,} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
