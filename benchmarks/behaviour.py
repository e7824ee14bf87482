"""How saved classifiers read what benchmarks of single sentences hide.

    python benchmarks/behaviour.py pairs semeval14-restaurants MODEL...
    python benchmarks/behaviour.py terse semeval14-restaurants MODEL...
    python benchmarks/behaviour.py reviews semeval16-restaurants-reviews MODEL...
    python benchmarks/behaviour.py filler semeval16-restaurants MODEL...
    python benchmarks/behaviour.py hard benchmarks/hard-reviews.tsv MODEL...

Each figure is the mean over the models, which should differ only by their seed.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

import keras_lfm
from keras_lfm import AspectClassifier, Examples
from keras_lfm.common.classes import NEGATIVE, NIL, POSITIVE

Figures = dict[str, float]

PAIRS, FILLER_SENTENCES = 1000, 200
JOINTS = (", but ", ". ", "; ", ", although ", "\n", ", ", " and ")
# For each aspect: things, and words of praise and of blame for them.
TERSE_WORDS = {
    "food": ("food pizza sushi dessert", "great good tasty fresh", "terrible bad bland awful"),
    "service": ("service staff waiter", "great good friendly quick", "terrible bad rude slow"),
    "ambience": ("atmosphere decor music", "great good lovely nice", "terrible bad dull awful"),
    "price": ("prices", "great good fair low", "terrible high steep crazy"),
}
POLARITIES = {"+": "positive", "-": "negative"}


def pairs(classifier: AspectClassifier, data: str, joints: tuple[str, ...] = JOINTS) -> Figures:
    """Micro-F1 on two test sentences joined: one praises an aspect, and one criticises another."""
    test, rng = keras_lfm.read_examples(data, split="test"), np.random.default_rng(0)
    praise, blame = (_with_one_opinion(test, label) for label in (POSITIVE, NEGATIVE))
    drawn = np.column_stack([rng.choice(praise, 9 * PAIRS), rng.choice(blame, 9 * PAIRS)])
    apart = ~(test.labels[drawn[:, 0]] * test.labels[drawn[:, 1]]).any(axis=1)
    rows = rng.permuted(drawn[apart][:PAIRS], axis=1)
    figures = {}
    for joint in joints:
        texts = [test.texts[a].rstrip(" .!?") + joint + test.texts[b] for a, b in rows]
        joined = Examples(texts, test.aspects, test.labels[rows].sum(axis=1))
        figures[f"joined by {joint!r}"] = (
            100 * classifier.evaluate(joined, include_seen=True).micro_f1
        )
    return figures


def terse(classifier: AspectClassifier, data: str) -> Figures:
    """Micro-F1 on opposed pairs of four words, such as "Tasty pasta, snotty waiter"."""
    aspects, rng = keras_lfm.read_examples(data, split="test").aspects, np.random.default_rng(0)
    texts, labels = [], np.full((PAIRS, len(aspects)), NIL, np.int8)
    for row in labels:
        parts = []
        chosen = rng.choice(list(TERSE_WORDS), 2, replace=False)
        for aspect, label in zip(chosen, rng.permutation([POSITIVE, NEGATIVE]), strict=True):
            things, *qualities = (words.split() for words in TERSE_WORDS[aspect])
            parts.append(f"{rng.choice(qualities[label - POSITIVE])} {rng.choice(things)}")
            row[aspects.index(aspect)] = label
        texts.append(", ".join(parts).capitalize() + ".")
    scores = classifier.evaluate(Examples(texts, aspects, labels), include_seen=True)
    return {"four-word pairs": 100 * scores.micro_f1}


def reviews(classifier: AspectClassifier, data: str) -> Figures:
    """Micro-F1 on a test set of whole reviews."""
    return {"whole reviews": 100 * classifier.evaluate(data, include_seen=True).micro_f1}


def filler(classifier: AspectClassifier, data: str) -> Figures:
    """What sentences with no label and no verdict do in bulk: alone, and before an opinion."""
    test, rng = keras_lfm.read_examples(data, split="test"), np.random.default_rng(0)
    said = dict(zip(test.texts, classifier.predict(test.texts), strict=True))
    # A dash that opens a sentence would be read with the one before it.
    said = {text: own for text, own in said.items() if text[0].isalpha() and text.endswith(".")}
    without_opinion = test.select((test.labels == NIL).all(axis=1)).texts
    silent = [text for text in without_opinion if said.get(text) == {}]
    spoken = [text for text, verdicts in said.items() if verdicts]
    fillers = [" ".join(rng.choice(silent, FILLER_SENTENCES)) for _ in spoken]
    buried = classifier.predict(f"{a} {b}" for a, b in zip(fillers, spoken, strict=True))
    kept = [verdicts == said[text] for verdicts, text in zip(buried, spoken, strict=True)]
    return {
        "verdicts on filler alone": float(np.mean([*map(len, classifier.predict(fillers))])),
        "% of sentences that keep their verdicts after it": 100 * float(np.mean(kept)),
    }


def hard(classifier: AspectClassifier, data: str) -> Figures:
    """The share of texts with exactly the right verdicts, on the aspects that the file has."""
    with Path(data).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    wanted = [{each[:-1]: POLARITIES[each[-1]] for each in row["labels"].split()} for row in rows]
    aspects = {aspect for verdicts in wanted for aspect in verdicts}
    right = defaultdict(list)
    for row, own, said in zip(
        rows, wanted, classifier.predict(r["text"].replace("\\n", "\n") for r in rows), strict=True
    ):
        is_right = own == {aspect: said[aspect] for aspect in aspects & said.keys()}
        right[row["kind"]].append(is_right)
        right["all"].append(is_right)
    return {
        f"% right, {kind} ({len(own)})": 100 * float(np.mean(own)) for kind, own in right.items()
    }


def _with_one_opinion(examples: Examples, label: int) -> list[int]:
    is_single = (examples.labels != NIL).sum(axis=1) == 1
    return np.flatnonzero(is_single & (examples.labels == label).any(axis=1)).tolist()


def main() -> None:
    checks: dict[str, Callable[..., Figures]] = {
        check.__name__: check for check in (pairs, terse, reviews, filler, hard)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("data", help="a dataset's name, or a labelled file")
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--joints", nargs="+", help='for pairs, such as ", pero "')
    args = parser.parse_args()

    extra = [tuple(args.joints)] if args.joints else []
    runs = [checks[args.check](keras_lfm.load(model), args.data, *extra) for model in args.models]
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"| {name} | {np.mean(values):.1f} ({min(values):.1f} to {max(values):.1f}) |")


if __name__ == "__main__":
    main()
