"""Finding the phrases behind a verdict, by scoring a segment again without its likeliest words.

That needs only the network's answers, so it is the same for every variant and every route. Each
step works on a whole batch, as columns of numbers. docs/evidence.md gives the method.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES, NEGATIVE, NIL, POSITIVE
from keras_lfm.metrics import decide
from keras_lfm.scoring.engine import Engine, Floats
from keras_lfm.scoring.explanations import Evidence, Explanation, Phrase
from keras_lfm.scoring.threads import plan_chunks
from keras_lfm.storage.metadata import Metadata
from keras_lfm.text.padding import Ids, Offsets

Indices = NDArray[np.intp]

MAX_PHRASES = 3
SHARE_OF_HEAVIEST = 0.25
"""A word, or a segment, is evidence if it has this much of the heaviest one's support."""

SUSPECTS = 6
"""How many of a segment's words are left out, one at a time, for each verdict."""

_LONGEST_PIECE = 128  # A network that cuts no segments is shown pieces.
_ROUNDING = 1e-4
_AGREEING, _OPPOSING = 0, 1
# Under each polarity stand the other two.
_ROTATIONS = np.array([[NIL, *np.roll(range(POSITIVE, len(CLASSES)), n)] for n in range(3)])


class _Pieces(NamedTuple):
    """The segments of a batch of texts.

    Attributes:
        ids: (tokens,).
        words: (tokens,), each token's word, counted through the batch.
        bounds: (pieces + 1,), where each piece starts in the tokens.
        firsts: (texts + 1,), each text's first piece.
        said: (pieces, aspects, 4), the probabilities of each piece on its own.
    """

    ids: Ids
    words: Indices
    bounds: Offsets
    firsts: Offsets
    said: Floats


class _Witnesses(NamedTuple):
    """Pieces that give an aspect a class. A side is twice a verdict's number, plus 1 if against."""

    sides: Indices
    pieces: Indices
    aspects: Indices
    labels: Indices


def explain(engine: Engine, metadata: Metadata, texts: Sequence[str]) -> list[Explanation]:
    """Explain each text's verdicts, which are those of `predict`."""
    batches = (texts[chunk] for chunk in plan_chunks(texts))
    return [each for batch in batches for each in _explain(engine, metadata, batch)]


def choose_phrases(
    sides: Indices, words: Indices, support: Floats
) -> tuple[Indices, Indices, Indices, NDArray[np.float64]]:
    """Join the heaviest neighbouring words of each side into phrases, the heaviest first.

    Args:
        sides: In rising order, the side for which each word was tried.
        words: The words' numbers, rising within a side.
        support: How much each speaks for its side, or 0.

    Returns:
        Each phrase's side, its first and its last word, and its share of the side's support.
    """
    heavy = np.flatnonzero((support > 0) & (support >= SHARE_OF_HEAVIEST * _top(sides, support)))
    # One word, as in "waiter was rude", does not part a phrase unless it speaks against.
    gaps, is_against = np.diff(words[heavy]), support[heavy[1:] - 1] <= 0
    goes_on = (np.diff(sides[heavy]) == 0) & ((gaps < 2) | ((gaps == 2) & ~is_against))
    firsts, lasts = np.delete(heavy, 1 + goes_on.nonzero()[0]), np.delete(heavy, goes_on.nonzero())
    phrases, members = _ranges(firsts, lasts + 1)
    shares = np.bincount(phrases, support[members]) / np.bincount(sides, support)[sides[firsts]]
    best = _best(sides[firsts], shares, MAX_PHRASES)
    return sides[firsts[best]], words[firsts[best]], words[lasts[best]], shares[best]


def _explain(engine: Engine, metadata: Metadata, texts: Sequence[str]) -> Iterator[Explanation]:
    ids, offsets, spans = engine.encode.locate(texts)
    probabilities = engine.score_texts(texts)
    verdicts = decide(probabilities, metadata.thresholds, metadata.complaint_thresholds)
    rows, aspects = np.nonzero(verdicts)
    labels = verdicts[rows, aspects].astype(np.intp)

    phrases: list[tuple[Phrase, ...]] = [()] * (2 * len(rows))
    if len(rows) and len(ids):
        starts_word = np.diff(spans[:, 0], prepend=-1) != 0
        starts_word[offsets[offsets < len(ids)]] = True
        pieces = _cut(engine, ids, offsets, starts_word.cumsum() - 1)
        witnesses = _witnesses(pieces, rows, aspects, labels, metadata.thresholds)
        sides, firsts, lasts, shares = choose_phrases(*_support(engine, pieces, witnesses))
        starts, ends = spans[starts_word].T
        columns = sides, rows[sides // 2], starts[firsts], ends[lasts], shares
        for side, row, start, end, share in zip(*(each.tolist() for each in columns), strict=True):
            phrases[side] += (Phrase(texts[row][start:end], start, end, share),)

    found: list[dict[str, Evidence]] = [{} for _ in texts]
    chances = probabilities[rows, aspects, labels]
    cells = (each.tolist() for each in (rows, aspects, labels, chances))
    by_side = phrases[_AGREEING::2], phrases[_OPPOSING::2]
    for row, aspect, label, chance, agreeing, opposing in zip(*cells, *by_side, strict=True):
        found[row][metadata.aspects[aspect]] = Evidence(CLASSES[label], chance, agreeing, opposing)

    # They cost more than the evidence and few ask for them, so they wait until then.
    of_batch = cache(lambda: engine.chunk_weights(np.split(ids, offsets[1:-1])))

    def chunk_weights(row: int) -> Floats | None:
        return None if (weights := of_batch()) is None else weights[row]

    for row, text in enumerate(texts):
        yield Explanation(text, found[row], partial(chunk_weights, row))  # type: ignore[arg-type]


def _cut(engine: Engine, ids: Ids, offsets: Offsets, words: Indices) -> _Pieces:
    cut = engine.segmenter.cut(ids, offsets)
    counts = -(-np.diff(cut.offsets) // _LONGEST_PIECE)
    segments, steps = _ranges(np.zeros_like(counts), counts)
    bounds = np.append(cut.offsets[segments] + _LONGEST_PIECE * steps, len(ids))
    firsts = np.append(0, counts.cumsum())[cut.firsts]
    return _Pieces(ids, words, bounds, firsts, engine.score_joined(ids, bounds))


def _witnesses(
    pieces: _Pieces, rows: Indices, aspects: Indices, labels: Indices, thresholds: Sequence[float]
) -> _Witnesses:
    """For each verdict, the pieces of its text that are most for it, and most against it."""
    verdicts, own = _ranges(pieces.firsts[rows], pieces.firsts[rows + 1])
    aspects, labels = aspects[verdicts], labels[verdicts]
    own_labels = decide(pieces.said, thresholds)[own, aspects]
    agrees = (own_labels == NIL) | (own_labels == labels)
    # Pieces that are in doubt can outvote one that is sure, so some must be left to agree.
    agrees |= ~_top(verdicts, agrees)
    labels = np.where(agrees, labels, own_labels)
    sides = 2 * verdicts + np.where(agrees, _AGREEING, _OPPOSING)
    weights = pieces.said[own, aspects, labels] * (agrees | np.isin(labels, (POSITIVE, NEGATIVE)))
    best = _best(sides, weights, MAX_PHRASES)
    least = SHARE_OF_HEAVIEST * _top(sides[best], weights[best])
    best = best[(weights[best] >= least) & (weights[best] > 0)]
    return _Witnesses(sides[best], own[best], aspects[best], labels[best])


def _suspects(engine: Engine, pieces: _Pieces, witnesses: _Witnesses) -> tuple[Indices, Indices]:
    """Pairs of a witness and a word of its piece: those that, alone, say most about its aspect."""
    vocabulary = np.flatnonzero(np.bincount(pieces.ids)).astype(np.int32)
    alone = engine.score_joined(vocabulary, np.arange(len(vocabulary) + 1, dtype=np.int64))
    row_of_id = np.zeros(vocabulary[-1] + 1, np.intp)
    row_of_id[vocabulary] = np.arange(len(vocabulary))
    owners, tokens = _ranges(pieces.bounds[witnesses.pieces], pieces.bounds[witnesses.pieces + 1])
    aspects, labels = witnesses.aspects[owners], witnesses.labels[owners]
    salience = _firmness(alone, row_of_id[pieces.ids[tokens]], aspects, labels)
    words = pieces.words[tokens]
    firsts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(words, prepend=-1))
    best = firsts[_best(owners[firsts], np.maximum.reduceat(salience, firsts), SUSPECTS)]
    return owners[best], words[best]


def _support(
    engine: Engine, pieces: _Pieces, witnesses: _Witnesses
) -> tuple[Indices, Indices, Floats]:
    """Leave out each suspect, and give the three columns that `choose_phrases` takes."""
    owners, words = _suspects(engine, pieces, witnesses)
    sides, own, aspects, labels = (column[owners] for column in witnesses)
    # A word that several verdicts suspect is left out once, with padding in its place.
    pairs = own * len(pieces.ids) + words
    _, tried, trials = np.unique(pairs, return_index=True, return_inverse=True)
    starts, ends = pieces.bounds[own[tried]], pieces.bounds[own[tried] + 1]
    trial_of_token, tokens = _ranges(starts, ends)
    gapped = pieces.ids[tokens] * (pieces.words[tokens] != words[tried][trial_of_token])
    without = engine.score_joined(gapped, np.append(0, (ends - starts).cumsum()))

    falls = _firmness(pieces.said, own, aspects, labels)
    falls -= _firmness(without, trials, aspects, labels)
    falls[falls <= _ROUNDING] = 0
    totals = np.maximum(np.bincount(owners, falls), _ROUNDING)
    support = pieces.said[own, aspects, labels] * falls / totals[owners]
    order = np.lexsort((words, sides))
    return sides[order], words[order], support[order]


def _firmness(probabilities: Floats, rows: Indices, aspects: Indices, labels: Indices) -> Floats:
    """The log-odds of each cell's polarity against all other classes, plus against the polarities.

    Counted twice, the polarity puts "rude" before "our waiter", which only names the aspect.
    """
    cells = (rows * probabilities.shape[1] + aspects) * len(CLASSES)
    own, second, third = (probabilities.take(cells + _ROTATIONS[n, labels]) for n in range(3))
    # Unlike 1 - p, a sum is not rounded to zero.
    own, others = own + 1e-18, second + third + 1e-18
    return np.log(own / others * (own / (others + probabilities.take(cells + NIL))))


def _ranges(starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
    """Put ranges end to end. For each member, the range that it is from, and the member."""
    lengths = ends - starts
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (ends - lengths.cumsum())[owners]


def _best(groups: Indices, values: NDArray[Any], count: int) -> Indices:
    """Where each group's `count` highest values are, group by group and the highest first."""
    order = np.lexsort((-values, groups))
    groups = np.append(np.full(count, -1), groups[order])
    return order[groups[count:] != groups[:-count]]


def _top(groups: Indices, values: NDArray[Any]) -> NDArray[Any]:
    """For each value, the highest of its group. The groups come in rising order."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    return np.repeat(np.maximum.reduceat(values, starts), np.diff(starts, append=len(groups)))
