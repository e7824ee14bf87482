"""The opinions that a classifier finds in reviews, each with the clause that decided it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classifier import AspectClassifier
from keras_lfm.classifier.verdicts import Verdicts, judge_answers
from keras_lfm.common.classes import CLASSES, NIL
from keras_lfm.data.answers import SEPARATOR, Answers
from keras_lfm.data.reviews import Reviews
from keras_lfm.metrics.intervals import Counts
from keras_lfm.scoring.explanations import Phrase
from keras_lfm.text.segments import split_sentences
from keras_lfm.training.meter import Meter

_REVIEWS_AT_ONCE = 2048
# These only offer places to cut. A clause is chosen if the classifier gives it the verdict too.
_BETWEEN_CLAUSES = re.compile(
    r",?\s(?:and|but|however|although|though|because|which)\s"
    r"|[,;:?]\s|[，、()]|\s[-–—]+\s|--|\.{2,}|<br ?/?>|(?<=[a-z])[.!?](?=[A-Z])"
)
# A clause may be this much less sure than its sentence, for being so much shorter.
_WORTH_OF_BREVITY = 0.2
_READABLE_LENGTHS = 15, 100

Floats = NDArray[np.float32]
Piece = tuple[int, str, str]
"""Where a part of a review starts, its words, and the question that it answers."""


@dataclass(frozen=True, eq=False)
class Mentions:
    """Verdicts other than nil, as parallel arrays in the order of the reviews.

    Attributes:
        rows: Indices of reviews.
        probabilities: The verdict's probability for the whole review.
        starts: Where the deciding clause starts in the review's text.
        ends: Where it ends.
        sureness: The verdict's probability for that clause alone, if that is lower.
    """

    rows: Counts
    aspects: Counts
    polarities: Counts
    probabilities: Floats
    starts: Counts
    ends: Counts
    sureness: Floats

    @cached_property
    def clarity(self) -> Floats:
        """From 0 to 1, how well each clause shows its verdict to a reader."""
        (shortest, longest), lengths = _READABLE_LENGTHS, (self.ends - self.starts).clip(1)
        readability = np.minimum(lengths / shortest, longest / lengths).clip(0, 1)
        return (self.sureness * readability).astype(np.float32)

    def of(self, aspect: int, polarity: int) -> Counts:
        """Give the indices of the mentions of one kind."""
        return np.flatnonzero((self.aspects == aspect) & (self.polarities == polarity))

    def clauses(self, texts: Sequence[str], which: Counts) -> list[str]:
        places = (each[which].tolist() for each in (self.rows, self.starts, self.ends))
        return [texts[row][start:end] for row, start, end in zip(*places, strict=True)]


@dataclass(frozen=True)
class Quote:
    """A review, where the user finds it, and the clause that decided the verdict it stands for."""

    aspect: str
    polarity: str
    text: str
    place: str
    group: str | None
    phrases: tuple[Phrase, ...]
    date: str | None


def find_mentions(classifier: AspectClassifier, verdicts: Verdicts) -> Mentions:
    """Find each verdict's likeliest sentence, and in that the shortest clause that will do."""
    reviews = verdicts.reviews
    rows, aspects = np.nonzero(verdicts.labels != NIL)
    polarities = verdicts.labels[rows, aspects].astype(int)
    starts, lengths = np.zeros_like(rows), np.zeros_like(rows)
    sureness = np.zeros(len(rows), np.float32)
    with Meter("Finding evidence", len(rows)) as meter:
        for first in range(0, len(reviews.texts), _REVIEWS_AT_ONCE):
            own = slice(*np.searchsorted(rows, [first, first + _REVIEWS_AT_ONCE]))
            if own.start == own.stop:
                continue
            kinds, chunk = (aspects[own], polarities[own]), rows[own].tolist()
            sentences = {row: list(_sentences(reviews, row)) for row in dict.fromkeys(chunk)}
            chosen, _ = _choose(classifier, [sentences[row] for row in chunk], *kinds)
            clauses = [[each, *_cut(each, _split_clauses)] for each in chosen]
            chosen, sureness[own] = _choose(classifier, clauses, *kinds, _WORTH_OF_BREVITY)
            starts[own], lengths[own] = np.transpose([(at, len(text)) for at, text, _ in chosen])
            meter.advance(len(chunk))
    probabilities = verdicts.probabilities[rows, aspects, polarities]
    sureness = np.minimum(sureness, probabilities)
    return Mentions(rows, aspects, polarities, probabilities, starts, starts + lengths, sureness)


def choose_quotes(
    reviews: Reviews, aspect: str, mentions: Mentions, which: Counts, merit: Floats, most: int
) -> list[Quote]:
    """Quote those mentions at `which` that have the most `merit`, and no clause twice."""

    def quotes() -> Iterator[Quote]:
        said = set()
        for i in which[np.argsort(-merit, kind="stable")]:
            row, start, end = (int(x[i]) for x in (mentions.rows, mentions.starts, mentions.ends))
            text, day = reviews.texts[row], reviews.dates[row] if reviews.dates else None
            if (words := tuple(re.findall(r"\w+", text[start:end].casefold()))) not in said:
                said.add(words)
                yield Quote(
                    aspect,
                    CLASSES[mentions.polarities[i]],
                    text,
                    f"{reviews.row_word} {reviews.row_numbers[row]}",
                    ", ".join(reviews.groups_of[row]) or None,
                    (Phrase(text[start:end], start, end, 1.0),),
                    day.isoformat() if day else None,
                )

    return list(islice(quotes(), most))


def _sentences(reviews: Reviews, row: int) -> Iterator[Piece]:
    start = 0
    for question, answers in reviews.answers.parts.items():
        if answer := answers[row]:
            whole = start, answer, question
            start += len(answer + SEPARATOR)
            # An answer without a word, such as an emoji, has no sentence.
            yield from _cut(whole, split_sentences) or [whole]


def _split_clauses(sentence: str) -> list[str]:
    return [part.strip() for part in _BETWEEN_CLAUSES.split(sentence) if len(part) > 5]


def _cut(piece: Piece, split: Callable[[str], list[str]]) -> list[Piece]:
    (start, text, question), at, parts = piece, 0, []
    for part in split(text):
        at = text.index(part, at)
        parts.append((start + at, part, question))
        at += len(part)
    return parts


def _choose(
    classifier: AspectClassifier,
    offers: Sequence[Sequence[Piece]],
    aspects: Counts,
    polarities: Counts,
    brevity: float = 0,
) -> tuple[list[Piece], Floats]:
    """Choose among each mention's pieces the one that gives its verdict most surely."""
    pieces = [piece for own in offers for piece in own]
    distinct: dict[tuple[str, str], int] = {}
    index = [distinct.setdefault(piece[1:], len(distinct)) for piece in pieces]
    asked = {question for _, question in distinct}
    answers = {
        question: [text if own == question else "" for text, own in distinct] for question in asked
    }
    _, probabilities = judge_answers(classifier, Answers(**answers))

    sizes = np.array([len(own) for own in offers])
    owners, firsts = np.repeat(np.arange(len(offers)), sizes), sizes.cumsum() - sizes
    sureness = probabilities[index, aspects[owners], polarities[owners]]
    lengths = np.array([len(text) for _, text, _ in pieces])
    merit = sureness * (1 - brevity * lengths / lengths[firsts][owners])
    best = np.lexsort((-merit, owners))[firsts]
    return [pieces[i] for i in best.tolist()], sureness[best]
