"""The labelled sample that corrects a summary's rates, and the checks that it is fit for that."""

from collections import defaultdict
from itertools import compress

import numpy as np

from keras_lfm.classifier import AspectClassifier
from keras_lfm.classifier.verdicts import Verdicts
from keras_lfm.common.classes import CLASSES, NEGATIVE, POSITIVE, UNKNOWN
from keras_lfm.common.messages import counted, listing
from keras_lfm.data import Examples
from keras_lfm.data.fingerprints import Fingerprints, fingerprint
from keras_lfm.errors import DataError
from keras_lfm.files.table import match_key
from keras_lfm.metrics import (
    confusion_matrices,
    corrected_rates,
    counted_rates,
    proportion,
)
from keras_lfm.metrics.intervals import Counts, Estimates
from keras_lfm.reports.figures import Tally, with_any_aspect
from keras_lfm.reports.slices import Slice, Slicing

# The chance, over all aspects, that a truly random sample is doubted.
_FALSE_ALARMS = 0.002
# With fewer, one slip in the labels would move a rate further than the model's errors do.
_FEWEST_LABELS = 30


class CheckedSample:
    """A random sample of the reviews with checked labels, of which the classifier has seen none.

    Attributes:
        examples: The texts that count, with the classifier's aspects.
        warnings: What was left out, and what the correction does not cover.
    """

    def __init__(self, classifier: AspectClassifier, examples: Examples) -> None:
        self._classifier = classifier
        self.examples, self.warnings = _usable(classifier, examples)

    def correct(self, counts: Counts, verdicts: Verdicts, slicing: Slicing) -> Tally:
        """Estimate the true rates in each slice, from the `counts` of the `verdicts` in each."""
        classifier, texts = self._classifier, self.examples.texts
        rows = _locate(fingerprint(texts), fingerprint(verdicts.reviews.texts))
        labels = classifier.decide(classifier.predict_proba(texts))
        # In the file, a verdict also depends on the question that the text answers.
        labels[rows >= 0] = verdicts.labels[rows[rows >= 0]]
        gold, given = with_any_aspect(self.examples.labels), with_any_aspect(labels)
        found, aspects = np.nonzero((gold != UNKNOWN) & (rows >= 0)[:, None])
        shape = gold.shape[1], len(CLASSES), len(CLASSES)
        confusions = slicing.count(
            rows[found], shape, aspects, gold[found, aspects], given[found, aspects]
        )
        confusions[0] = confusion_matrices(gold, given)
        confusions[:, confusions[0].sum((1, 2)) < _FEWEST_LABELS] = 0
        _check_randomness(classifier.aspects, confusions[0, :-1].sum(1), counts[0, :-1])
        if len(slicing.slices) > 1 and (strays := int((rows < 0).sum())):
            self.warnings.append(
                f"Could not find {counted(strays, 'labelled text')} among the reviews, and so in "
                "no group or period. Those intervals are wider for it. Leave the texts unedited."
            )
        rates = counted_rates(counts)
        for i in np.flatnonzero(confusions[0].any((1, 2))):
            rates[:, i] = _corrected(counts[:, i], confusions[:, i], slicing.slices)
        return Tally(counts, confusions.sum(-1), rates)


def _corrected(verdicts: Counts, confusions: Counts, slices: list[Slice]) -> Estimates:
    """Estimate one aspect's true rates in each slice."""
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


def _check_randomness(aspects: tuple[str, ...], sample: Counts, file: Counts) -> None:
    """Refuse a sample whose verdicts are unlike the file's. Both are counts by aspect and class."""
    found = np.stack([sample[:, POSITIVE:].sum(1), sample[:, NEGATIVE]], axis=1)
    level = 1 - _FALSE_ALARMS / found.size
    _, low, high = proportion(found, sample.sum(1, keepdims=True), level).T
    _, their_low, their_high = counted_rates(file)[:, :2].T
    differs = ((low > their_high) | (high < their_low)).any(0)
    if unlike := [aspects[i] for i in np.flatnonzero(differs)]:
        raise DataError(
            "The labelled texts are not a random sample of these reviews: the model's verdicts on "
            f"{listing(unlike)} differ by more than chance, so a correction would mislead. Draw "
            "the sample at random, as `label` does and `suggest` does not, and check every row."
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
    aligned = aligned.select(~seen)
    is_scarce = (aligned.labels != UNKNOWN).sum(0) < _FEWEST_LABELS
    if scarce := list(compress(aligned.aspects, is_scarce)):
        warnings.append(
            f"The sample has under {_FEWEST_LABELS} labels for {listing(scarce, 5)}, which is too "
            "few to correct by. Those rates are plain counts of the model's verdicts."
        )
    return aligned, warnings


def _locate(sample: Fingerprints, file: Fingerprints) -> Counts:
    """Find each checked text's index in the file, or -1. Among repeats, choose at random."""
    copies = defaultdict(list)
    for row in np.random.default_rng(0).permutation(np.flatnonzero(np.isin(file, sample))):
        copies[file[row]].append(row)
    return np.array([copies[text].pop() if copies[text] else -1 for text in sample])
