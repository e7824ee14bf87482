"""Whether evidence is faithful: what deleting it does to a verdict, beside deleting random words.

    keras-lfm train semeval14-restaurants --out model
    python benchmarks/evidence.py model semeval14-restaurants

Choose settings with --validation, which measures on the texts that training held out.
"""

import argparse
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import keras_lfm
from keras_lfm.training.split import split_examples

DRAWS = 10
RESAMPLES = 2000


@dataclass(frozen=True)
class Verdict:
    """A predicted aspect, with its text whole, without the evidence, and without random words."""

    row: int
    aspect: int
    label: int
    words: int
    deleted: int
    versions: list[str]


def delete(text: str, spans: Iterable[Sequence[int]]) -> str:
    for start, end in sorted(map(tuple, spans), reverse=True):
        text = f"{text[:start]} {text[end:]}"
    return text


def verdicts_of(
    classifier: keras_lfm.AspectClassifier, texts: list[str], rng: np.random.Generator
) -> Iterator[Verdict]:
    located = classifier.tokenizer.locate(texts)
    for row, explanation in enumerate(classifier.explain(texts)):
        text, spans = texts[row], located[row].spans.tolist()
        # Deleting a comma at random would make chance look weaker than it is.
        words = [(start, end) for start, end in spans if any(map(str.isalnum, text[start:end]))]
        for aspect, evidence in explanation.aspects.items():
            phrases = [(phrase.start, phrase.end) for phrase in evidence.phrases]
            count = sum(start <= first < end for first, _ in spans for start, end in phrases)
            at_random = [rng.permutation(words)[:count].tolist() for _ in range(DRAWS)]
            yield Verdict(
                row,
                classifier.aspects.index(aspect),
                keras_lfm.CLASSES.index(evidence.polarity),
                len(spans),
                count,
                [text, *(delete(text, chosen) for chosen in [phrases, *at_random])],
            )


def falls(classifier: keras_lfm.AspectClassifier, verdict: Verdict) -> tuple[float, float]:
    """How far the verdict's probability falls without the evidence, and without random words."""
    whole, *rest = classifier.predict_proba(verdict.versions)[:, verdict.aspect, verdict.label]
    return whole - rest[0], whole - np.mean(rest[1:])


def ratio_interval(
    rows: Sequence[int], fallen: NDArray[np.float64], rng: np.random.Generator
) -> NDArray[np.float64]:
    """A 95% bootstrap interval. Texts are resampled, since a text's verdicts go together."""
    by_text = np.zeros((max(rows) + 1, 2))
    np.add.at(by_text, rows, fallen)
    sums = np.array([rng.choice(by_text, len(by_text)).sum(axis=0) for _ in range(RESAMPLES)])
    return np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model", help="a saved classifier")
    parser.add_argument("data", help="a labelled file, or a dataset's name for its test split")
    parser.add_argument("--validation", action="store_true", help="DATA is what it was trained on")
    args = parser.parse_args()

    classifier = keras_lfm.load(args.model)
    examples = keras_lfm.read_examples(args.data, split="train" if args.validation else "test")
    if args.validation:
        settings = classifier.settings
        _, examples = split_examples(
            examples, None, fraction=settings.validation_fraction, seed=settings.seed
        )

    rng = np.random.default_rng(0)
    verdicts = list(verdicts_of(classifier, examples.texts, rng))
    fallen = np.array([falls(classifier, verdict) for verdict in verdicts], np.float64)
    evidence, chance = fallen.mean(axis=0)
    low, high = ratio_interval([verdict.row for verdict in verdicts], fallen, rng)
    deleted, words = np.mean([(verdict.deleted, verdict.words) for verdict in verdicts], axis=0)
    print(f"{len(verdicts)} verdicts on {len(examples)} texts")
    print(f"evidence: {deleted:.1f} of {words:.1f} words and punctuation marks")
    print(f"mean fall in probability: {evidence:.3f} by evidence, {chance:.3f} by random words")
    print(f"ratio: {evidence / chance:.2f} (95% interval {low:.2f} to {high:.2f})")

    for method in (classifier.predict, classifier.explain):
        method(examples.texts)  # compiles
        start = time.process_time()
        method(examples.texts)
        rate = len(examples) / (time.process_time() - start)
        print(f"{method.__name__}: {rate:,.0f} texts a CPU second")


if __name__ == "__main__":
    main()
