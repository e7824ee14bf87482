"""How far a classifier can be trusted on each aspect, going by labelled texts."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classifier import AspectClassifier, ModelLike, as_classifier, leave_out_seen
from keras_lfm.common.checks import check_integer
from keras_lfm.common.classes import CLASSES, NEGATIVE, NIL, POSITIVE, UNKNOWN
from keras_lfm.data import Examples
from keras_lfm.data.counts import FEW_LABELS
from keras_lfm.errors import DataError
from keras_lfm.metrics import (
    Estimate,
    ReliabilityBin,
    bootstrap_scores,
    confusion_matrices,
    reliability_curve,
)
from keras_lfm.metrics.intervals import Counts
from keras_lfm.metrics.scores import Labels, agreement_warning, only_polarity
from keras_lfm.reports.pages import render, save_page
from keras_lfm.scoring.explanations import Phrase
from keras_lfm.training.split import align

DISAGREEMENTS = 10
_GOOD_F1, _USABLE_F1 = 0.7, 0.5


class Grade(StrEnum):
    """An aspect's scores in plain words. `RULES` says when each grade is given."""

    RELIABLE = "reliable"
    ROUGH = "a rough guide"
    UNCLEAR = "unclear; label more"
    UNRELIABLE = "unreliable"
    TOO_FEW = "too few labels to judge"
    SEEN = "cannot judge on training texts"
    PERHAPS_SEEN = "cannot know what the model has seen"
    UNKNOWN_ASPECT = "not in the model"


RULES = {
    Grade.RELIABLE: (
        f"the whole interval of F1 is at {_GOOD_F1:.0%} or above, and most complaints are found"
    ),
    Grade.ROUGH: f"the whole interval of F1 is at {_USABLE_F1:.0%} or above",
    Grade.UNCLEAR: f"the interval of F1 reaches either side of {_USABLE_F1:.0%}",
    Grade.UNRELIABLE: f"the whole interval of F1 is below {_USABLE_F1:.0%}",
    Grade.TOO_FEW: f"the labels hold under {FEW_LABELS} opinions on it",
    Grade.SEEN: "the model has seen over a tenth of the texts",
    Grade.PERHAPS_SEEN: "it was trained further in Keras, perhaps on these texts",
    Grade.UNKNOWN_ASPECT: "only the labels have this aspect, so its opinions count as missed",
}


@dataclass(frozen=True)
class Quality:
    """Scores over (aspect, polarity) pairs. One that has nothing to count is None.

    Attributes:
        support: The number of true pairs. Without any, there are no scores.
        weak_polarities: Those of which the classifier misses half or more.
        confusion: Counts by label, then by verdict, both in the order of `CLASSES`.
    """

    support: int
    precision: Estimate | None
    recall: Estimate | None
    f1: Estimate | None
    verdict: Grade
    weak_polarities: list[str]
    confusion: list[list[int]]

    @property
    def caveat(self) -> str:
        """Say what a good F1 can hide, such as "misses 12 of 20 negative opinions"."""
        rows = {name: self.confusion[CLASSES.index(name)] for name in self.weak_polarities}
        missed = " and ".join(
            f"{sum(row) - row[CLASSES.index(name)]:,} of {sum(row):,} {name}"
            for name, row in rows.items()
        )
        return missed and f"misses {missed} opinions"


@dataclass(frozen=True)
class Disagreement:
    """A label, and the verdict that contradicts it. Many are slips in the labels.

    Attributes:
        kind: "polarity" if both find the aspect, "extra" if only the classifier does, and
            "missed" if only the label does.
        place: Where the user finds the text, such as "row 12".
        probability: The probability of the verdict.
        phrases: The evidence for the verdict. A verdict of nil has none.
    """

    kind: str
    place: str
    text: str
    aspect: str
    label: str
    verdict: str
    probability: float
    phrases: tuple[Phrase, ...]


@dataclass(frozen=True)
class Assessment:
    """A classifier's quality on labelled texts, as `keras-lfm report` shows it.

    Attributes:
        texts: The number of texts that were scored.
        seen_texts: How many of the data's texts the classifier trained or validated on.
        include_seen: Whether those were scored too.
        overall: All aspects together; its F1 is the micro-F1.
        aspects: Each aspect's own quality, the best supported first.
        calibration: How often the probabilities of polarities come true.
        disagreements: The most confident ones of each kind.
        warnings: What makes the figures less than they seem.
        polarities: Each polarity's quality, over all aspects.
        labelled_by: The language models that wrote labels. The scores are agreement with them.
    """

    texts: int
    seen_texts: int
    include_seen: bool
    overall: Quality
    aspects: dict[str, Quality]
    calibration: list[ReliabilityBin]
    disagreements: list[Disagreement]
    warnings: list[str]
    polarities: dict[str, Quality]
    labelled_by: tuple[str, ...]

    def save(self, path: str | os.PathLike[str], *, model: str = "", data: str = "") -> None:
        """Write an HTML page that needs no other file. `model` and `data` are names to show."""
        grades = Counter(quality.verdict for quality in self.aspects.values())
        verdicts = [(each, grades[each], rule) for each, rule in RULES.items() if grades[each]]
        page = render("assessment.html", assessment=self, model=model, data=data, verdicts=verdicts)
        save_page(page, path)


def assess(
    model: ModelLike,
    examples: Examples,
    *,
    disagreements: int = DISAGREEMENTS,
    include_seen: bool = False,
) -> Assessment:
    """Score as `evaluate` does, with intervals, and list up to `disagreements` of each kind.

    Texts that the model trained or validated on are left out, unless `include_seen`.
    """
    check_integer("disagreements", disagreements, minimum=0)
    classifier, labelled_by = as_classifier(model), examples.labelled_by
    seen = classifier.has_seen(examples.texts)
    if not include_seen:
        examples = leave_out_seen(examples, classifier)
    examples = align(examples, classifier.aspects)
    gold, known_aspects = examples.labels, len(classifier.aspects)
    if (gold[:, :known_aspects] == UNKNOWN).all():
        raise DataError("No text has a known label for the model's aspects. Label some first.")
    probabilities = classifier.predict_proba(examples.texts)
    verdicts = classifier.decide(probabilities)
    predicted = np.pad(verdicts, [(0, 0), (0, gold.shape[1] - known_aspects)])

    warnings = [agreement_warning(labelled_by)] if labelled_by else []
    seen_share: float | None = float(seen.mean()) if include_seen else 0
    if not classifier.knows_what_it_saw:
        seen_share = None
        warnings.append(
            "The model was trained further in Keras, so this report cannot know what it has seen. "
            "If it saw these texts, the scores flatter it. `train --from` keeps a record."
        )
    quality = partial(_quality, seen_share=seen_share)
    overall, aspects, polarities = break_down(quality, examples.aspects, gold, predicted)
    for name in examples.aspects[known_aspects:]:
        aspects[name] = replace(aspects[name], verdict=Grade.UNKNOWN_ASPECT)
    return Assessment(
        texts=len(examples),
        seen_texts=int(seen.sum()),
        include_seen=include_seen,
        overall=overall,
        aspects=aspects,
        calibration=reliability_curve(gold[:, :known_aspects], probabilities),
        disagreements=_disagreements(classifier, examples, probabilities, verdicts, disagreements),
        warnings=warnings,
        polarities=polarities,
        labelled_by=labelled_by,
    )


def break_down(
    measure: Callable[..., Any], aspects: Sequence[str], *labels: Labels
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Apply `measure` to `labels` overall, by aspect (the best supported first) and by polarity."""
    by_aspect = [(name, measure(*(x[:, [i]] for x in labels))) for i, name in enumerate(aspects)]
    by_polarity = {
        CLASSES[i]: measure(*(only_polarity(x, i) for x in labels))
        for i in range(POSITIVE, len(CLASSES))
    }
    ranked = sorted(by_aspect, key=lambda item: -item[1].support)
    return measure(*labels), dict(ranked), by_polarity


def grade(
    support: int, f1: Estimate | None, seen_share: float | None, *, misses_complaints: bool
) -> Grade:
    """Grade an F1 by its whole interval, so that a lucky score does not pass for a good one.

    `seen_share` is the share of the texts that the model has seen, or None if that is unknown.
    """
    if f1 is None or support < FEW_LABELS:
        return Grade.TOO_FEW
    if seen_share is None:
        return Grade.PERHAPS_SEEN
    if seen_share > 0.1:
        return Grade.SEEN
    if f1.low >= _GOOD_F1 and not misses_complaints:
        return Grade.RELIABLE
    if f1.low >= _USABLE_F1:
        return Grade.ROUGH
    return Grade.UNRELIABLE if f1.high < _USABLE_F1 else Grade.UNCLEAR


def _quality(gold: Labels, predicted: Labels, seen_share: float | None) -> Quality:
    confusion = confusion_matrices(gold, predicted).sum(0)
    support = int(confusion[POSITIVE:].sum())
    precision, recall, f1 = (
        Estimate.of(each) if support else None for each in bootstrap_scores(gold, predicted)
    )
    weak = _weak_polarities(confusion)
    verdict = grade(support, f1, seen_share, misses_complaints=CLASSES[NEGATIVE] in weak)
    return Quality(support, precision, recall, f1, verdict, weak, confusion.tolist())


def _weak_polarities(confusion: Counts) -> list[str]:
    """Name the polarities of which half or more are missed, which a good F1 can hide."""
    labelled = confusion.sum(1)
    # People act on complaints, so even a few missed ones are worth saying.
    fewest = np.where(np.arange(len(CLASSES)) == NEGATIVE, 1, FEW_LABELS)
    is_weak = (labelled >= fewest) & (2 * confusion.diagonal() <= labelled)
    return [CLASSES[label] for label in range(POSITIVE, len(CLASSES)) if is_weak[label]]


def _disagreements(
    classifier: AspectClassifier,
    examples: Examples,
    probabilities: NDArray[np.float32],
    verdicts: Labels,
    most: int,
) -> list[Disagreement]:
    """Find the most confident of each kind, since in one ranking misses would fill the list."""
    gold = examples.labels[:, : len(classifier.aspects)]
    confidence = np.take_along_axis(probabilities, verdicts[..., None], axis=-1)[..., 0]
    kinds = {
        "polarity": (gold > NIL) & (verdicts > NIL) & (gold != verdicts),
        "extra": (gold == NIL) & (verdicts > NIL),
        "missed": (gold > NIL) & (verdicts == NIL),
    }
    cells = [
        (kind, row, column)
        for kind, mask in kinds.items()
        for row, column in np.argwhere(mask)[np.argsort(-confidence[mask], kind="stable")[:most]]
    ]
    explanations = classifier.explain([examples.texts[row] for _, row, _ in cells])
    found = []
    for (kind, row, column), explanation in zip(cells, explanations, strict=True):
        aspect = classifier.aspects[column]
        evidence = explanation.aspects.get(aspect)
        found.append(
            Disagreement(
                kind=kind,
                place=examples.places[row] if examples.places else f"text {row + 1}",
                text=explanation.text,
                aspect=aspect,
                label=CLASSES[gold[row, column]],
                verdict=CLASSES[verdicts[row, column]],
                probability=float(confidence[row, column]),
                phrases=evidence.phrases if evidence else (),
            )
        )
    return found
