"""The labelled sample that corrects a summary, and the checks that it deserves to."""

from dataclasses import dataclass

import numpy as np

from keras_lfm.classes import NEGATIVE, POSITIVE, UNKNOWN
from keras_lfm.classifier import AspectClassifier
from keras_lfm.data import Examples
from keras_lfm.data.examples import match_key
from keras_lfm.data.wording import counted, listing
from keras_lfm.errors import DataError
from keras_lfm.metrics import confusion_matrices, counted_rates, decide, proportion
from keras_lfm.metrics.intervals import Counts

# The chance, over all aspects, that a truly random sample is doubted.
_FALSE_ALARMS = 0.002


@dataclass(frozen=True, eq=False)
class CheckedSample:
    """A classifier's errors on texts that people have checked.

    Attributes:
        texts: How many texts count.
        confusion: Of shape (the classifier's aspects, label, verdict).
        warnings: What was left out.
    """

    texts: int
    confusion: Counts
    warnings: list[str]

    def unlike(self, verdicts: Counts) -> list[int]:
        """The aspects that the classifier finds here far more or less often than in `verdicts`."""
        own = self.confusion.sum(1)
        found = np.stack([own[:, POSITIVE:].sum(1), own[:, NEGATIVE]], axis=1)
        level = 1 - _FALSE_ALARMS / found.size
        _, low, high = proportion(found, own.sum(1, keepdims=True), level).T
        _, their_low, their_high = counted_rates(verdicts)[:, :2].T
        return np.flatnonzero(((low > their_high) | (high < their_low)).any(0)).tolist()


def check_sample(classifier: AspectClassifier, examples: Examples) -> CheckedSample:
    known = set(map(match_key, classifier.aspects))
    strangers = [name for name in examples.aspects if match_key(name) not in known]
    if len(strangers) == len(examples.aspects):
        raise DataError(
            f"The labelled sample is for {listing(examples.aspects)}, and the model is for "
            f"{listing(classifier.aspects)}. Use the same aspect names."
        )
    aligned = examples.with_aspects(classifier.aspects)
    aligned = aligned.select((aligned.labels != UNKNOWN).any(axis=1))
    if not len(aligned):
        raise DataError("The labelled sample has no known label for the model's aspects.")

    seen = classifier.has_seen(aligned.texts)
    if seen.all():
        raise DataError(
            "The model was trained or validated on every text of the labelled sample, which would "
            "hide its errors. Label a fresh, random sample of the reviews."
        )
    unseen = aligned.select(~seen)
    verdicts = decide(classifier.predict_proba(unseen.texts), classifier.thresholds)
    confusion = confusion_matrices(unseen.labels, verdicts)

    warnings = []
    if seen.any():
        warnings.append(
            f"Left {counted(int(seen.sum()), 'text')} out of the labelled sample. Texts that "
            "the model was trained or validated on would hide its errors."
        )
    if strangers:
        warnings.append(f"The model lacks these aspects of the sample: {listing(strangers, 5)}.")
    if unchecked := [classifier.aspects[i] for i in np.flatnonzero(~confusion.any(axis=(1, 2)))]:
        warnings.append(
            f"The sample has no labels for {listing(unchecked, 5)}. Those rates are not corrected, "
            "and their intervals cover sampling only."
        )
    return CheckedSample(len(unseen), confusion, warnings)
