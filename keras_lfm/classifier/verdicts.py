"""A classifier's verdicts on reviews, heeding the question that each answer was given to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classifier import AspectClassifier
from keras_lfm.common.classes import CLASSES, NEGATIVE, NEUTRAL, NIL, POSITIVE
from keras_lfm.data.answers import OTHER_LANGUAGE, SEPARATOR, Answers
from keras_lfm.data.reviews import Reviews
from keras_lfm.errors import DataError
from keras_lfm.scoring.explanations import Evidence, Explanation, Phrase
from keras_lfm.training.meter import Meter

Labels = NDArray[np.int8]
Probabilities = NDArray[np.float32]

_CHUNK = 4096
_SURE = 0.9
# Where a row's answers disagree on an aspect, a complaint must not be hidden by praise.
_PRECEDENCE = np.argsort([NIL, NEUTRAL, POSITIVE, NEGATIVE])
# "Nothing, they were great" and "Can't fault it" decline the question. "Nothing but the noise",
# "No towels" and "None of it worked" answer it.
_DENIAL = re.compile(
    r"""\W*(nothing|none|n/?a|not[ ](much|really|a[ ]thing)
    |no(?![ ]\w)|no[ ](everything|all|it|they|the|(complaint|problem|issue|improvement|fault)s?)
    |(i[ ])?can(not|['’]?t)[ ](think|fault|complain)|i[ ]don['’]?t[ ]think[ ](so|\w+[ ]could))\b
    (?![ ](of[ ](?!any)|work)|.*\b(but|except|apart|other[ ]than|just|only|maybe|perhaps)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_STATEMENT = re.compile(
    r"\b(was|were|is|are|been|loved?|enjoyed|great|perfect|excellent|amazing|keep up)\b|['’]s ",
    re.IGNORECASE,
)
_WISH = re.compile(
    r"\b(wish|(could|would|should)(?! ?n[o'’]?t)|if|needs?|needed|please|hoped?|expected|more|less"
    r"|make|ensure|\w+ier)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What a classifier finds in reviews.

    Attributes:
        reviews: The reviews that were judged. Those that it cannot read are counted as left out.
        labels: Of shape (reviews, aspects): indices into `CLASSES`.
        probabilities: Of shape (reviews, aspects, classes).
    """

    reviews: Reviews
    labels: Labels
    probabilities: Probabilities

    @property
    def ratings_reversed(self) -> bool:
        """Whether a high rating is clearly a bad one, as with grades on which 1 is the best."""
        ratings = np.asarray(self.reviews.ratings or (), float)
        rated = np.flatnonzero(~np.isnan(ratings))
        tone = ((self.labels == NEGATIVE).astype(int) - (self.labels == POSITIVE)).sum(1)[rated]
        if len(rated) < 2 or not np.ptp(tone) or not np.ptp(ratings[rated]):
            return False
        # By chance, a correlation passes three standard errors once in 700 files.
        return bool(np.corrcoef(tone, ratings[rated])[0, 1] > 3 / np.sqrt(len(rated)))


def judge(classifier: AspectClassifier, reviews: Reviews) -> Verdicts:
    """Give reviews their verdicts, a chunk at a time, and show the progress."""
    count, chunks, unread = len(reviews.answers), [], []
    with Meter("Predicting", count) as meter:
        for start in range(0, max(count, 1), _CHUNK):
            answers = reviews.answers.select(range(start, min(start + _CHUNK, count)))
            chunks.append(judged := judge_answers(classifier, answers))
            unread.append(find_unread(classifier, answers, judged[1]))
            meter.advance(len(answers))
    labels, probabilities = map(np.concatenate, zip(*chunks, strict=True))
    read = np.flatnonzero(~np.concatenate(unread))
    if len(read) == count:
        return Verdicts(reviews, labels, probabilities)
    if not len(read):
        raise DataError(
            f"The texts of {reviews.source} are in a language that the model cannot read. "
            "Train a model on texts in that language, or translate them."
        )
    left_out = {**reviews.left_out, OTHER_LANGUAGE: count - len(read)}
    reviews = replace(reviews.select(read.tolist()), left_out=left_out)
    return Verdicts(reviews, labels[read], probabilities[read])


def judge_answers(classifier: AspectClassifier, answers: Answers) -> tuple[Labels, Probabilities]:
    """Each row's labels and probabilities. A row without an answer mentions nothing."""
    sides = []
    for leaning, texts in answers.parts.items():
        said = list(filter(None, texts))
        own = np.zeros((len(texts), len(classifier.aspects), len(CLASSES)), np.float32)
        own[..., NIL] = 1
        if said:
            found = classifier.predict_proba(said)
            rows = slice(None) if len(said) == len(texts) else [bool(text) for text in texts]
            own[rows] = found if leaning == "plain" else _lean(found, said, leaning)
        sides.append((classifier.decide(own), own))
    labels, probabilities = sides[0]
    for other_labels, other in sides[1:]:
        ahead = _PRECEDENCE[other_labels] - _PRECEDENCE[labels]
        wins = (ahead > 0) | ((ahead == 0) & (other[..., NIL] < probabilities[..., NIL]))
        labels[wins], probabilities[wins] = other_labels[wins], other[wins]
    return labels, probabilities


def find_unread(
    classifier: AspectClassifier, answers: Answers, probabilities: Probabilities
) -> NDArray[np.bool_]:
    """Which rows are in a language that the classifier cannot read, given their probabilities."""
    # It gives such a text no chance of any aspect, so few others need a second look.
    unread = (probabilities[..., NIL] == 1).all(axis=1)
    for texts in answers.parts.values():
        if rows := [row for row in np.flatnonzero(unread).tolist() if texts[row]]:
            unread[rows] = classifier.in_other_language([texts[row] for row in rows])
    for row in np.flatnonzero(unread).tolist():
        unread[row] = bool(answers.texts[row])
    return unread


def explain_answers(classifier: AspectClassifier, answers: Answers) -> list[Explanation]:
    """The verdicts of `judge_answers` with their phrases, whose offsets fit `answers.texts`."""
    if list(answers.parts) == ["plain"]:
        return classifier.explain(answers.texts)
    labels, probabilities = judge_answers(classifier, answers)
    phrases: dict[tuple[int, str, bool], list[Phrase]] = defaultdict(list)
    starts = [0] * len(answers)
    for leaning, texts in answers.parts.items():
        own = judge_answers(classifier, Answers(**{leaning: texts}))[0]
        for row, explanation in enumerate(classifier.explain(texts)):
            for aspect, evidence in explanation.aspects.items():
                cell = row, classifier.aspects.index(aspect)
                moved = (_moved(phrase, starts[row]) for phrase in evidence.phrases)
                phrases[row, aspect, own[cell] == labels[cell]].extend(moved)
            starts[row] += len(texts[row] + SEPARATOR) if texts[row] else 0
    explanations = [Explanation(text, {}, None) for text in answers.texts]
    for row, column in np.argwhere(labels != NIL).tolist():
        aspect, label = classifier.aspects[column], labels[row, column]
        sides = (tuple(phrases[row, aspect, agrees]) for agrees in (True, False))
        probability = float(probabilities[row, column, label])
        explanations[row].aspects[aspect] = Evidence(CLASSES[label], probability, *sides)
    return explanations


def _moved(phrase: Phrase, by: int) -> Phrase:
    return replace(phrase, start=phrase.start + by, end=phrase.end + by)


def _lean(probabilities: Probabilities, texts: Sequence[str], leaning: str) -> Probabilities:
    """Give every mention the question's polarity, unless the answer plainly says the opposite."""
    asked, opposite = (POSITIVE, NEGATIVE) if leaning == "pros" else (NEGATIVE, POSITIVE)
    mentioned = 1 - probabilities[..., NIL]
    is_sure = probabilities > _SURE * mentioned[..., None]
    leaned = np.zeros_like(probabilities)
    leaned[..., NIL], leaned[..., asked] = probabilities[..., NIL], mentioned
    for row, text in enumerate(texts):
        if _DENIAL.match(text):
            # "Nothing could be better" sounds like a complaint to a classifier, but not surely.
            is_asked = probabilities[row, :, POSITIVE:].argmax(-1) + POSITIVE == asked
            leaned[row] = probabilities[row]
            leaned[row, is_asked & ~is_sure[row, :, asked]] = np.eye(len(CLASSES))[NIL]
        # Nobody likes "rude staff", but those who are asked what to improve ask for "hot soup".
        elif leaning == "pros" or (_STATEMENT.search(text) and not _WISH.search(text)):
            stands = is_sure[row, :, opposite]
            leaned[row, stands] = probabilities[row, stands]
    return leaned
