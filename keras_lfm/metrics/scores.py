"""Scores over (aspect, polarity) pairs, with intervals. Unknown labels count for nothing."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES, NEGATIVE, NEUTRAL, NIL, POSITIVE, UNKNOWN
from keras_lfm.metrics.intervals import (
    Counts,
    Estimates,
    Floats,
    draw_shares,
    from_draws,
    percent,
    ratio,
)

Labels = NDArray[np.integer[Any]]

_DRAWS = 4000
# The pairs that are right, given and true in a hit, a wrong polarity, a false alarm and a miss.
_SINGLE_OUTCOMES = np.array([[1, 1, 1], [0, 1, 1], [0, 1, 0], [0, 0, 1]])
# The same for two models side by side, of which one has a hit where the other has a miss.
_SINGLE_CHANGES = np.array([[1, 1, 1, 0, 0, 1], [0, 0, 1, 1, 1, 1]])


@dataclass(frozen=True)
class AspectScores:
    """One aspect's or polarity's scores, from 0 to 1. `support` is its number of true pairs."""

    support: int
    precision: float
    recall: float
    f1: float

    def cells(self) -> list[str]:
        """Write the four figures for a table. Without support, a score is "-" rather than 0."""
        shares = self.precision, self.recall, self.f1
        return [f"{self.support:,}", *(percent(each) if self.support else "-" for each in shares)]


@dataclass(frozen=True)
class Scores:
    """Scores from 0 to 1. One that has nothing to count is 0.

    Attributes:
        micro_f1: F1 over all (aspect, polarity) pairs.
        macro_f1: The mean F1 of those (aspect, polarity) pairs that the true labels hold.
        detection_f1: F1 of finding the aspects, whatever their polarity.
        polarity_accuracy: Of the aspects rightly found, the share with the right polarity.
            `micro_f1` is `detection_f1` times this.
        texts: The number of texts.
        gold_pairs: The number of true pairs.
        aspects: Each aspect's own scores.
        polarities: Each polarity's scores, over all aspects. Those of "negative" say how far
            complaints can be trusted. Empty in the validation scores of a format-1 folder.
    """

    micro_f1: float
    macro_f1: float
    detection_f1: float
    polarity_accuracy: float
    texts: int
    gold_pairs: int
    aspects: dict[str, AspectScores]
    polarities: dict[str, AspectScores] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Rebuild scores from what `dataclasses.asdict` gave, in this release or an earlier one."""
        values = {"polarities": {}, **values}
        own = {each.name: values[each.name] for each in fields(cls)}
        for part in ("aspects", "polarities"):
            own[part] = {name: AspectScores(**each) for name, each in own[part].items()}
        return cls(**own)

    def headline(self) -> dict[str, str]:
        """Write the four overall scores in percent, under the names that tables give them."""
        return {
            "micro-F1": percent(self.micro_f1),
            "macro-F1": percent(self.macro_f1),
            "detection F1": percent(self.detection_f1),
            "polarity accuracy": percent(self.polarity_accuracy),
        }

    def _repr_html_(self) -> str:
        def row(tag: str, *cells: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(each)}</{tag}>' for each in cells)}</tr>"

        rows = []
        for heading, parts in [("aspect", self.aspects), ("polarity", self.polarities)]:
            if parts:
                rows.append(row("th", heading, "pairs", "precision", "recall", "F1"))
            rows += [row("td", name, *own.cells()) for name, own in parts.items()]
        headline = ", ".join(f"{name} <b>{value}</b>" for name, value in self.headline().items())
        return f"<p>On {self.texts:,} texts, in %: {headline}</p><table>{''.join(rows)}</table>"


def score(gold: Labels, predicted: Labels, aspects: Sequence[str]) -> Scores:
    """Compare two label arrays of shape (texts, aspects).

    `gold` may go on with aspects that the model does not have. Their pairs count as missed.
    """
    predicted = np.pad(predicted, [(0, 0), (0, gold.shape[1] - predicted.shape[1])])
    right, wanted, given = _pair_counts(gold, predicted)
    detected = int(((gold > NIL) & (predicted > NIL)).sum())
    pair_f1 = 2 * right[wanted > 0] / (wanted + given)[wanted > 0]
    return Scores(
        micro_f1=micro_f1(gold, predicted),
        macro_f1=_ratio_or_zero(pair_f1.sum(), len(pair_f1)),
        detection_f1=_ratio_or_zero(2 * detected, wanted.sum() + given.sum()),
        polarity_accuracy=_ratio_or_zero(right.sum(), detected),
        texts=len(gold),
        gold_pairs=int(wanted.sum()),
        aspects=_scores_by_name(aspects, right.sum(1), wanted.sum(1), given.sum(1)),
        polarities=_scores_by_name(CLASSES[POSITIVE:], right.sum(0), wanted.sum(0), given.sum(0)),
    )


def micro_f1(gold: Labels, predicted: Labels) -> float:
    right, wanted, given = _pair_counts(gold, predicted)
    return _ratio_or_zero(2 * right.sum(), wanted.sum() + given.sum())


def only_polarity(labels: Labels, polarity: int) -> Labels:
    """Turn all other polarities to nil, so that a score is that of `polarity` alone."""
    return np.where((labels == polarity) | (labels == UNKNOWN), labels, NIL)


def confusion_matrices(gold: Labels, predicted: Labels) -> Counts:
    """Count the cells in an array of shape (aspects, true class, predicted class)."""
    matrices = np.zeros((gold.shape[1], len(CLASSES), len(CLASSES)), np.int64)
    rows, aspects = np.nonzero(gold != UNKNOWN)
    np.add.at(matrices, (aspects, gold[rows, aspects], predicted[rows, aspects]), 1)
    return matrices


def bootstrap_scores(gold: Labels, predicted: Labels, seed: int = 0) -> Estimates:
    """Estimate precision, recall and F1 with intervals, from arrays of shape (texts, aspects).

    A text's pairs are drawn together, since its errors tend to come together.
    """
    totals, draws = _resample(_pairs_of_texts(gold, predicted), _SINGLE_OUTCOMES, seed)
    return from_draws(_precision_recall_f1(totals), _precision_recall_f1(draws))


def bootstrap_difference(gold: Labels, old: Labels, new: Labels, seed: int = 0) -> Estimates:
    """Estimate the micro-F1 of `new` less that of `old`, with both scored on the same draws."""

    def difference(pairs: Counts | Floats) -> Floats:
        before, after = _precision_recall_f1(pairs[..., :3]), _precision_recall_f1(pairs[..., 3:])
        return np.nan_to_num(after[..., 2]) - np.nan_to_num(before[..., 2])

    pairs = np.hstack([_pairs_of_texts(gold, old), _pairs_of_texts(gold, new)])
    totals, draws = _resample(pairs, _SINGLE_CHANGES, seed)
    return from_draws(difference(totals), difference(draws))


def agreement_warning(labelled_by: Sequence[str]) -> str:
    """Say what scores mean when language models wrote the labels."""
    return (
        f"These scores are agreement with {' and '.join(map(repr, labelled_by))}, not accuracy: "
        "that model wrote the labels. For accuracy, use labels that people have checked."
    )


def _pairs_of_texts(gold: Labels, predicted: Labels) -> Counts:
    """Count each text's pairs that are right, given and true."""
    wanted = gold > NIL
    given = (predicted > NIL) & (gold != UNKNOWN)
    return np.stack([wanted & (gold == predicted), given, wanted], axis=-1).sum(1)


def _resample(texts: Counts, imaginable: Counts, seed: int) -> tuple[Counts, Floats]:
    """Sum the rows of `texts`, and draw other means that they could have had.

    Equal rows are drawn as one kind, so the cost does not grow with their number. The imaginary
    text of `draw_shares` can also be any row of `imaginable`.
    """
    kinds, counts = np.unique(
        np.concatenate([texts[texts.any(1)], imaginable]), axis=0, return_counts=True
    )
    counts -= (kinds[:, None] == imaginable).all(-1).any(-1)
    return counts @ kinds, draw_shares(counts, _DRAWS, np.random.default_rng(seed)) @ kinds


def _precision_recall_f1(pairs: Counts | Floats) -> Floats:
    right, given, wanted = np.moveaxis(pairs, -1, 0)
    scores = [ratio(right, given), ratio(right, wanted), ratio(2 * right, given + wanted)]
    return np.stack(scores, axis=-1)


def _scores_by_name(names: Sequence[str], *counts: Counts) -> dict[str, AspectScores]:
    return {
        name: AspectScores(
            support=int(wanted),
            precision=_ratio_or_zero(right, given),
            recall=_ratio_or_zero(right, wanted),
            f1=_ratio_or_zero(2 * right, wanted + given),
        )
        for name, right, wanted, given in zip(names, *counts, strict=True)
    }


def _pair_counts(gold: Labels, predicted: Labels) -> tuple[Labels, Labels, Labels]:
    """Count how often each (aspect, polarity) pair is rightly predicted, true, and predicted."""
    polarities = np.array([POSITIVE, NEGATIVE, NEUTRAL], np.int8)
    wanted = gold[..., None] == polarities
    given = (predicted[..., None] == polarities) & (gold != UNKNOWN)[..., None]
    return (wanted & given).sum(0), wanted.sum(0), given.sum(0)


def _ratio_or_zero(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
