"""Whether a new classifier should replace an old one, going by texts that neither has seen."""

import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields, replace
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np

from keras_lfm.classifier import (
    AspectClassifier,
    ModelLike,
    as_classifier,
    as_examples,
    leave_out_seen,
)
from keras_lfm.common.classes import CLASSES, NIL, UNKNOWN
from keras_lfm.common.messages import listing
from keras_lfm.data import Examples
from keras_lfm.data.counts import FEW_LABELS
from keras_lfm.errors import DataError
from keras_lfm.files.table import match_key
from keras_lfm.files.writing import check_target
from keras_lfm.metrics import Estimate, bootstrap_difference
from keras_lfm.metrics.scores import Labels, agreement_warning, micro_f1
from keras_lfm.reports.assessment import break_down
from keras_lfm.reports.summary import write_rows

_NEGLIGIBLE = 0.02


class Outcome(StrEnum):
    """How the new model does beside the old one, going by the interval of the difference."""

    BETTER = "better"
    WORSE = "worse"
    SAME = "about the same"
    UNCLEAR = "unclear"
    TOO_FEW = "too few labels to judge"
    PERHAPS_SEEN = "cannot know what was seen"


_ADVICE = {
    Outcome.BETTER: "The new model is better",
    Outcome.WORSE: "The new model is worse: keep the old one",
    Outcome.SAME: f"The models are within {100 * _NEGLIGIBLE:g} points of each other",
    Outcome.UNCLEAR: "These texts cannot tell the models apart: label more",
    Outcome.TOO_FEW: "There are too few labels to judge: label more",
    Outcome.PERHAPS_SEEN: "There is no verdict, since we cannot know what a model has seen",
}


@dataclass(frozen=True)
class Difference:
    """Two models' F1 on the same labels. Without support, the three figures are None.

    Attributes:
        support: The number of true (aspect, polarity) pairs.
        gain: `new - old`, with a paired 95% interval.
    """

    support: int
    old: float | None
    new: float | None
    gain: Estimate | None
    outcome: Outcome


@dataclass(frozen=True)
class Change:
    """A text on which the models' verdicts for an aspect differ.

    Attributes:
        kind: "broken" if the old verdict matches the label, "fixed" if the new one does, and
            otherwise "still wrong".
        place: Where the user finds the text, such as "row 12".
    """

    kind: str
    place: str
    aspect: str
    label: str
    old: str
    new: str
    text: str


@dataclass(frozen=True)
class Comparison:
    """Two classifiers side by side, as `keras-lfm compare` shows them.

    Attributes:
        verdict: The answer to "should I deploy it?", in a sentence or two.
        texts: The number of texts that count.
        seen_texts: The number that were left out, as a model trained or validated on them.
        overall: The micro-F1 over the aspects that both models have.
        aspects: Each of those aspects, the best supported first.
        polarities: Each polarity, over those aspects.
        added: The aspects that only the new model has.
        dropped: The aspects that only the old model has.
        changes: Every verdict that changed and has a label, in the order of the texts.
        warnings: What was left out, and what makes the figures less than they seem.
        labelled_by: The language models that wrote labels. The scores are agreement with them.
    """

    verdict: str
    texts: int
    seen_texts: int
    overall: Difference
    aspects: dict[str, Difference]
    polarities: dict[str, Difference]
    added: list[str]
    dropped: list[str]
    changes: list[Change]
    warnings: list[str]
    labelled_by: tuple[str, ...]

    def save_changes(
        self, path: str | os.PathLike[str], *, overwrite: bool = True, exact_cells: bool = False
    ) -> None:
        """Write `changes` as a table, in the format that the extension names.

        In CSV and TSV, a cell that a spreadsheet may run gets an apostrophe, unless `exact_cells`.
        """
        check_target(target := os.fspath(path))
        header = [each.name for each in fields(Change)]
        rows = list(map(astuple, self.changes))
        write_rows("the changes", header, rows, target, overwrite, exact_cells)


def compare(old: ModelLike, new: ModelLike, data: Any, *, include_seen: bool = False) -> Comparison:
    """Score two classifiers on the labelled texts that neither has seen, and say which is better.

    Args:
        old: The classifier in use, or its folder.
        new: The one that may replace it, or its folder.
        data: `Examples`, or anything that `read_examples` reads. A dataset's name means its test
            split.
        include_seen: Count the texts that a model trained or validated on too.
    """
    examples = as_examples(data, "test")
    labelled_by = examples.labelled_by
    before, after = as_classifier(old), as_classifier(new)
    added = _only_in(after.aspects, before.aspects)
    dropped = _only_in(before.aspects, after.aspects)
    shared = [name for name in after.aspects if name not in added]
    if _only_in(shared, examples.aspects) == shared:
        raise DataError(
            f"No aspect is in both models and in the labels. The old model has "
            f"{listing(before.aspects)}, the new one {listing(after.aspects)}, and the labels "
            f"{listing(examples.aspects)}. Use the same aspect names."
        )
    places = examples.places or [f"text {i + 1}" for i in range(len(examples))]
    counting = replace(examples, places=places).with_aspects(shared)
    if not include_seen:
        counting = leave_out_seen(counting, before, after)

    warnings = [agreement_warning(labelled_by)] if labelled_by else []
    if strangers := _only_in(examples.aspects, shared):
        warnings.append(f"Left out the aspects that a model lacks: {listing(strangers)}.")
    models = {"old": before, "new": after}
    forgetful = [name for name, each in models.items() if not each.knows_what_it_saw]
    warnings += [
        f"The {name} model was trained further in Keras, so we cannot know what it has seen. If it "
        "saw these texts, its scores flatter it. `train --from` keeps a record."
        for name in forgetful
    ]

    labels = counting.labels, _verdicts(before, counting), _verdicts(after, counting)
    difference = partial(_difference, is_fair=not forgetful)
    overall, aspects, polarities = break_down(difference, shared, *labels)
    return Comparison(
        verdict=_advise(overall, aspects, polarities["negative"], dropped),
        texts=len(counting),
        seen_texts=len(examples) - len(counting),
        overall=overall,
        aspects=aspects,
        polarities=polarities,
        added=added,
        dropped=dropped,
        changes=_changes(counting, *labels[1:]),
        warnings=warnings,
        labelled_by=labelled_by,
    )


def _only_in(aspects: Sequence[str], others: Sequence[str]) -> list[str]:
    keys = set(map(match_key, others))
    return [name for name in aspects if match_key(name) not in keys]


def _verdicts(classifier: AspectClassifier, examples: Examples) -> Labels:
    """Predict the aspects of `examples`, in their order."""
    labels = classifier.decide(classifier.predict_proba(examples.texts))
    return (
        Examples(examples.texts, classifier.aspects, labels).with_aspects(examples.aspects).labels
    )


def _difference(gold: Labels, old: Labels, new: Labels, *, is_fair: bool) -> Difference:
    support = int((gold > NIL).sum())
    if not support:
        return Difference(0, None, None, None, Outcome.TOO_FEW)
    gain = Estimate(*bootstrap_difference(gold, old, new).tolist())
    if support < FEW_LABELS:
        outcome = Outcome.TOO_FEW
    elif not is_fair:
        outcome = Outcome.PERHAPS_SEEN
    elif gain.low > 0:
        outcome = Outcome.BETTER
    elif gain.high < 0:
        outcome = Outcome.WORSE
    else:
        outcome = Outcome.SAME if max(-gain.low, gain.high) <= _NEGLIGIBLE else Outcome.UNCLEAR
    return Difference(support, micro_f1(gold, old), micro_f1(gold, new), gain, outcome)


def _advise(
    overall: Difference, aspects: dict[str, Difference], complaints: Difference, dropped: list[str]
) -> str:
    """Word the verdict, naming whatever got worse even if the new model is better overall."""
    losses = []
    if worse := [name for name, own in aspects.items() if own.outcome == Outcome.WORSE]:
        losses.append(f"is worse on {listing(worse, 5)}")
    if complaints.outcome == Outcome.WORSE:
        losses.append("is worse on complaints")
    if dropped:
        losses.append(f"lacks {listing(dropped, 5)}")
    advice = _ADVICE[overall.outcome]
    if losses and overall.outcome != Outcome.WORSE:
        return f"{advice}. Before you deploy the new one, note that it {' and '.join(losses)}."
    return advice + (": deploy it." if overall.outcome == Outcome.BETTER else ".")


def _changes(examples: Examples, old: Labels, new: Labels) -> list[Change]:
    changes = []
    for row, column in np.argwhere((old != new) & (examples.labels != UNKNOWN)):
        label, before, after = (CLASSES[each[row, column]] for each in (examples.labels, old, new))
        kind = {before: "broken", after: "fixed"}.get(label, "still wrong")
        place = examples.places[row] if examples.places else ""
        aspect, text = examples.aspects[column], examples.texts[row]
        changes.append(Change(kind, place, aspect, label, before, after, text))
    return changes
