"""The labelled sample that corrects a summary's rates, and the checks that it is fit for that."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from keras_lfm.classes import CLASSES, NEGATIVE, POSITIVE, UNKNOWN
from keras_lfm.classifier import AspectClassifier
from keras_lfm.data import Examples
from keras_lfm.data.examples import match_key
from keras_lfm.data.fingerprints import Fingerprints, fingerprint
from keras_lfm.errors import DataError
from keras_lfm.messages import counted, listing
from keras_lfm.metrics import (
    confusion_matrices,
    corrected_rates,
    counted_rates,
    proportion,
)
from keras_lfm.metrics.intervals import Counts, Estimates
from keras_lfm.reports.slices import Slice, Slicing

# The chance, over all aspects, that a truly random sample is doubted.
_FALSE_ALARMS = 0.002


class CheckedSample:
    """A classifier's errors on checked texts, in each slice of the reviews.

    Attributes:
        texts: How many texts count.
        confusions: Counts of shape (slices, the classifier's aspects, label, verdict).
    """

    def __init__(
        self, classifier: AspectClassifier, examples: Examples, slicing: Slicing, file: Fingerprints
    ) -> None:
        self._aspects, self._slices = classifier.aspects, slicing.slices
        examples, self._warnings = _usable(classifier, examples)
        gold = examples.labels
        verdicts = classifier.decide(classifier.predict_proba(examples.texts))
        rows = _locate(fingerprint(examples.texts), file)
        texts, aspects = np.nonzero((gold != UNKNOWN) & (rows >= 0)[:, None])
        shape = len(self._aspects), len(CLASSES), len(CLASSES)
        self.texts = len(examples)
        self.confusions = slicing.count(
            rows[texts], shape, aspects, gold[texts, aspects], verdicts[texts, aspects]
        )
        self.confusions[0] = confusion_matrices(gold, verdicts)
        if len(self._slices) > 1 and (strays := int((rows < 0).sum())):
            self._warnings.append(
                f"Could not find {counted(strays, 'labelled text')} among the reviews, and so in "
                "no group or period. Those intervals are wider for it. Leave the texts unedited."
            )

    def corrects(self, aspect: int) -> bool:
        return bool(self.confusions[0, aspect].any())

    def corrected_rates(self, aspect: int, verdicts: Counts) -> Estimates:
        """Estimate an aspect's true rates in each slice, from its `verdicts` in each."""
        confusions, slices = self.confusions[:, aspect], self._slices
        rates = counted_rates(verdicts)
        # Groups may differ where periods do not, so each kind is pooled on its own.
        groups = [i for i, each in enumerate(slices) if each.group]
        periods = [i for i, each in enumerate(slices) if each.period and not each.group]
        position = {slices[i]: at for at, i in enumerate(groups)}
        in_group = [position[Slice(group)] if period else -1 for group, period in position]
        kinds = [(groups, np.array(in_group, int)), (periods, None)]
        for kind, parents in kinds if periods else kinds[:1]:
            rates[0], rates[kind] = corrected_rates(
                verdicts[0],
                verdicts[kind],
                confusions[0],
                part_confusions=confusions[kind],
                parents=parents,
            )
        return rates

    def warnings(self, verdicts: Counts) -> Iterator[str]:
        """Say what was left out, and whether the sample is unlike the whole file's `verdicts`."""
        yield from self._warnings
        if unchecked := [name for i, name in enumerate(self._aspects) if not self.corrects(i)]:
            yield (
                f"The sample has no labels for {listing(unchecked, 5)}. Those rates are not "
                "corrected, and their intervals cover sampling only."
            )
        own = self.confusions[0].sum(1)
        found = np.stack([own[:, POSITIVE:].sum(1), own[:, NEGATIVE]], axis=1)
        _, low, high = proportion(
            found, own.sum(1, keepdims=True), 1 - _FALSE_ALARMS / found.size
        ).T
        _, their_low, their_high = counted_rates(verdicts)[:, :2].T
        differs = ((low > their_high) | (high < their_low)).any(0)
        if unlike := [self._aspects[i] for i in np.flatnonzero(differs)]:
            yield (
                "The labelled texts do not look like a random sample of these reviews: the model's "
                f"verdicts on {listing(unlike)} differ by more than chance. The correction may "
                "mislead. Draw the sample at random; `suggest` does not."
            )


def _usable(classifier: AspectClassifier, examples: Examples) -> tuple[Examples, list[str]]:
    """Keep the labelled texts that the classifier has not seen, with warnings about the rest."""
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

    warnings = []
    if labelled_by := examples.labelled_by:
        warnings.append(
            f"The sample was labelled by {listing(labelled_by)}. The rates are corrected towards "
            "agreement with that model, and the intervals do not cover its errors."
        )
    if not classifier.knows_what_it_saw:
        warnings.append(
            "The model was trained further in Keras, so this summary cannot know what it has seen. "
            "If it saw the labelled texts, the correction hides its errors."
        )
    if seen.any():
        warnings.append(
            f"Left {counted(int(seen.sum()), 'text')} out of the labelled sample. Texts that "
            "the model was trained or validated on would hide its errors."
        )
    if strangers:
        warnings.append(f"The model lacks these aspects of the sample: {listing(strangers, 5)}.")
    return aligned.select(~seen), warnings


def _locate(sample: Fingerprints, file: Fingerprints) -> Counts:
    """Find each checked text's index in the file, or -1. Among repeats, choose at random."""
    copies = defaultdict(list)
    for row in np.random.default_rng(0).permutation(np.flatnonzero(np.isin(file, sample))):
        copies[file[row]].append(row)
    return np.array([copies[text].pop() if copies[text] else -1 for text in sample])
