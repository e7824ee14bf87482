"""Finding the phrases behind a verdict, by scoring a segment again without each of its words.

That needs only the network's answers, so it is the same for every variant and every route.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NEGATIVE, POSITIVE
from keras_lfm.metrics import decide
from keras_lfm.scoring.engine import Engine, Floats
from keras_lfm.scoring.explanations import Evidence, Explanation, Phrase
from keras_lfm.storage.metadata import Metadata
from keras_lfm.text.padding import join_ids
from keras_lfm.text.tokenizer import Tokenizer, Words

MAX_PHRASES = 3
SHARE_OF_HEAVIEST = 0.3
"""A word, or a segment, is evidence if it has this much of the heaviest one's support."""

_TEXTS_AT_ONCE = 256
# A segment's cost is the square of its length, so a network that cuts none is shown pieces.
_LONGEST_PIECE = 128
_ROUNDING = 1e-4


class _Piece(NamedTuple):
    """A segment of one text, as a range of its tokens."""

    text: int
    start: int
    end: int


class _Witness(NamedTuple):
    """A segment that gives an aspect a class, and how firmly."""

    piece: _Piece
    label: int
    weight: float


def explain(
    engine: Engine, tokenizer: Tokenizer, metadata: Metadata, texts: Sequence[str]
) -> list[Explanation]:
    """Explain each text's verdicts, which are those of `predict`."""
    batches = (texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE))
    return [each for batch in batches for each in _explain(engine, tokenizer, metadata, batch)]


def choose_phrases(
    text: str, spans: Sequence[Sequence[int]], support: dict[int, float]
) -> tuple[Phrase, ...]:
    """Join the heaviest neighbouring words into phrases.

    Args:
        text: The original text.
        spans: Where each word starts and ends in it.
        support: By the word's index, how much it speaks for the verdict. All are above zero.
    """
    least, total = SHARE_OF_HEAVIEST * max(support.values(), default=0), sum(support.values())
    runs: list[list[int]] = []
    for word in sorted(word for word, weight in support.items() if weight >= least):
        # One weak word, as in "waiter was rude", does not part a phrase unless it speaks against.
        if runs and word - runs[-1][-1] <= 2 and word - 1 in support:
            runs[-1] += range(runs[-1][-1] + 1, word + 1)
        else:
            runs.append([word])
    phrases = []
    for run in runs:
        start, end = spans[run[0]][0], spans[run[-1]][1]
        phrases.append(
            Phrase(text[start:end], start, end, sum(map(support.__getitem__, run)) / total)
        )
    return tuple(sorted(phrases, key=lambda phrase: -phrase.weight)[:MAX_PHRASES])


def _explain(
    engine: Engine, tokenizer: Tokenizer, metadata: Metadata, texts: Sequence[str]
) -> Iterator[Explanation]:
    words = tokenizer.locate(texts)
    sequences = [own.ids for own in words]
    probabilities = engine.score_ids(sequences)
    verdicts = decide(probabilities, metadata.thresholds, metadata.complaint_thresholds)
    witnesses = _witnesses(engine, words, verdicts, metadata.thresholds)
    pieces = {each.piece: None for sides in witnesses.values() for side in sides for each in side}
    falls = _falls(engine, words, list(pieces))

    def phrases(text: int, aspect: int, side: Sequence[_Witness]) -> tuple[Phrase, ...]:
        support: dict[int, float] = {}
        for piece, label, weight in side:
            own = falls[piece][:, aspect, label].tolist()
            total = sum(fall for fall in own if fall > _ROUNDING)
            first = int(words[text].word_of_token[piece.start])
            for word, fall in enumerate(own, first):
                if fall > _ROUNDING:
                    support[word] = support.get(word, 0) + weight * fall / total
        return choose_phrases(texts[text], words[text].spans.tolist(), support) if support else ()

    found: list[dict[str, Evidence]] = [{} for _ in texts]
    for (text, aspect), (agreeing, opposing) in witnesses.items():
        label = verdicts[text, aspect]
        found[text][metadata.aspects[aspect]] = Evidence(
            CLASSES[label],
            float(probabilities[text, aspect, label]),
            phrases(text, aspect, agreeing),
            phrases(text, aspect, opposing),
        )
    chunk_weights = engine.chunk_weights(sequences)
    for row, evidence in enumerate(found):
        yield Explanation(
            texts[row], evidence, None if chunk_weights is None else chunk_weights[row]
        )


def _witnesses(
    engine: Engine, words: Sequence[Words], verdicts: NDArray[np.int8], thresholds: Sequence[float]
) -> dict[tuple[int, int], tuple[list[_Witness], list[_Witness]]]:
    """For each text's and aspect's verdict, the segments most for it and most against it."""
    ids, offsets = join_ids([own.ids for own in words])
    cut = engine.segmenter.cut(ids, offsets)
    bounds, firsts, starts = cut.offsets.tolist(), cut.firsts.tolist(), offsets.tolist()
    pieces: list[_Piece] = []
    rows_of_text = []
    for text, (first, last) in enumerate(pairwise(firsts)):
        own = [
            _Piece(text, at - starts[text], min(at + _LONGEST_PIECE, end) - starts[text])
            for start, end in pairwise(bounds[first : last + 1])
            for at in range(start, end, _LONGEST_PIECE)
        ]
        rows_of_text.append(range(len(pieces), len(pieces) + len(own)))
        pieces += own
    said = engine.score_ids([words[text].ids[start:end] for text, start, end in pieces])
    own_verdicts = decide(said, thresholds)

    def heaviest(aspect: int, cells: Sequence[tuple[int, int]]) -> list[_Witness]:
        found = [
            _Witness(pieces[row], label, said.item(row, aspect, label)) for row, label in cells
        ]
        found.sort(key=lambda each: -each.weight)
        return [e for e in found[:MAX_PHRASES] if e.weight >= SHARE_OF_HEAVIEST * found[0].weight]

    witnesses = {}
    for text, aspect in np.argwhere(verdicts).tolist():
        label, rows = verdicts.item(text, aspect), rows_of_text[text]
        cells = [(row, own_verdicts.item(row, aspect)) for row in rows]
        contrary = [cell for cell in cells if cell[1] in {POSITIVE, NEGATIVE} - {label}]
        # Segments that are in doubt can outvote one that is sure, so some must be left to agree.
        agreeing = [(row, label) for row, own in cells if own in (0, label)]
        witnesses[text, aspect] = (
            heaviest(aspect, agreeing or [(row, label) for row in rows]),
            heaviest(aspect, contrary if agreeing else []),
        )
    return witnesses


def _falls(
    engine: Engine, words: Sequence[Words], pieces: Sequence[_Piece]
) -> dict[_Piece, Floats]:
    """For each piece, (words, aspects, 4): how far each class's log-odds fall without the word."""
    if not pieces:
        return {}
    trials = []
    for text, start, end in pieces:
        owners = words[text].word_of_token[start:end]
        # The first row leaves no word out. The others have padding in its place.
        left_out = np.arange(owners[0] - 1, owners[-1] + 1)[:, None]
        trials.append(words[text].ids[start:end] * (owners != left_out))
    counts, lengths = np.array([trial.shape for trial in trials]).T
    offsets = np.append(0, np.repeat(lengths, counts).cumsum())
    probabilities = engine.score_joined(np.concatenate(trials, axis=None), offsets) + 1e-20
    # Counted twice, the polarity puts "rude" before "our waiter", which only names the aspect.
    scores = _log_odds(probabilities)
    scores[..., POSITIVE:] += _log_odds(probabilities[..., POSITIVE:])
    odds = np.split(scores, counts.cumsum()[:-1])
    return {piece: own[0] - own[1:] for piece, own in zip(pieces, odds, strict=True)}


def _log_odds(probabilities: Floats) -> Floats:
    """Set each class against the others' sum. Unlike 1 - p, that is not rounded to zero."""
    count = probabilities.shape[-1]
    others = sum(np.roll(probabilities, shift, axis=-1) for shift in range(1, count))
    return np.log(probabilities / others)
