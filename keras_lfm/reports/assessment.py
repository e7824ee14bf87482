"""How far a classifier can be trusted on each aspect, going by labelled texts."""

from dataclasses import dataclass

import numpy as np

from keras_lfm.checks import check_integer
from keras_lfm.classes import POSITIVE, UNKNOWN
from keras_lfm.classifier import AspectClassifier
from keras_lfm.data import Examples
from keras_lfm.errors import DataError
from keras_lfm.metrics import (
    Estimate,
    ReliabilityBin,
    bootstrap_scores,
    confusion_matrices,
    decide,
    reliability_curve,
)
from keras_lfm.metrics.scores import Labels, micro_f1
from keras_lfm.reports.disagreements import Disagreement, find_disagreements
from keras_lfm.reports.verdicts import Verdict, judge, weak_polarities
from keras_lfm.training.split import align

DISAGREEMENTS = 10


@dataclass(frozen=True)
class Quality:
    """Scores over (aspect, polarity) pairs. One that has nothing to count is None.

    Attributes:
        support: The number of true pairs.
        weak_polarities: Those that the classifier misses more often than not.
        confusion: Counts by label, then by verdict, both in the order of `CLASSES`.
    """

    support: int
    precision: Estimate | None
    recall: Estimate | None
    f1: Estimate | None
    verdict: Verdict
    weak_polarities: list[str]
    confusion: list[list[int]]

    @property
    def caveat(self) -> str:
        weak = " and ".join(self.weak_polarities)
        return weak and f"misses most {weak} opinions"


@dataclass(frozen=True)
class Assessment:
    """What `keras-lfm report` shows.

    Attributes:
        texts: The number of texts.
        seen_texts: How many of them the classifier trained or validated on.
        overall: All aspects together; its F1 is the micro-F1.
        aspects: Each aspect's own quality, the best supported first.
        calibration: How often the probabilities of polarities come true.
        disagreements: The most confident ones of each kind.
        warnings: What makes the figures less than they seem.
    """

    texts: int
    seen_texts: int
    overall: Quality
    aspects: dict[str, Quality]
    calibration: list[ReliabilityBin]
    disagreements: list[Disagreement]
    warnings: list[str]


def assess(
    classifier: AspectClassifier, examples: Examples, *, disagreements: int = DISAGREEMENTS
) -> Assessment:
    """Score as `evaluate` does, with intervals, and find so many `disagreements` of each kind."""
    check_integer("disagreements", disagreements, minimum=0)
    examples = align(examples, classifier.aspects)
    gold, known_aspects = examples.labels, len(classifier.aspects)
    if (gold[:, :known_aspects] == UNKNOWN).all():
        raise DataError("No text has a known label for the model's aspects. Label some first.")
    probabilities = classifier.predict_proba(examples.texts)
    verdicts = decide(probabilities, classifier.thresholds)
    predicted = np.pad(verdicts, [(0, 0), (0, gold.shape[1] - known_aspects)])
    seen = classifier.has_seen(examples.texts)

    aspects = {
        name: _quality(gold[:, [i]], predicted[:, [i]], seen.mean(), is_known=i < known_aspects)
        for i, name in enumerate(examples.aspects)
    }
    warnings = []
    if seen.any():
        rest = f"On the others, micro-F1 is {micro_f1(gold[~seen], predicted[~seen]):.1%}."
        warnings.append(
            f"The model was trained or validated on {seen.sum():,} of these {len(seen):,} texts, "
            "and its scores on those flatter it. "
            + ("To judge it, use texts that it has not seen." if seen.all() else rest)
        )
    return Assessment(
        texts=len(examples),
        seen_texts=int(seen.sum()),
        overall=_quality(gold, predicted, seen.mean()),
        aspects=dict(sorted(aspects.items(), key=lambda item: -item[1].support)),
        calibration=reliability_curve(gold[:, :known_aspects], probabilities),
        disagreements=find_disagreements(
            classifier, examples, probabilities, verdicts, disagreements
        ),
        warnings=warnings,
    )


def _quality(gold: Labels, predicted: Labels, seen: float, *, is_known: bool = True) -> Quality:
    confusion = confusion_matrices(gold, predicted).sum(0)
    support = int(confusion[POSITIVE:].sum())
    precision, recall, f1 = map(Estimate.of, bootstrap_scores(gold, predicted))
    verdict = judge(support, f1, seen) if is_known else Verdict.UNKNOWN_ASPECT
    return Quality(
        support, precision, recall, f1, verdict, weak_polarities(confusion), confusion.tolist()
    )
