"""Cutting a vocabulary of a hundred languages down to the user's."""

import unicodedata
from collections import Counter

import numpy as np

from keras_lfm.text.tokenizer import CONTINUATION, UNKNOWN_TOKEN, WordSplitter
from keras_lfm.text.vocabulary import Vectors, Vocabulary, pretrained_vocabulary

DIMENSIONS = 384
_LEAST_SCRIPT_SHARE = 0.01


def reduce_vocabulary(vocabulary: Vocabulary, word_counts: Counter[str]) -> Vocabulary:
    """Keep the scripts that the words use, fold the case, keep accents, and shorten the vectors.

    Whole scripts are kept, not just the tokens of the labelled texts, because the texts to be
    scored hold other words.
    """
    assert vocabulary.vectors is not None
    letters: Counter[str] = Counter()
    for word, count in word_counts.items():
        for script in _scripts(word):
            letters[script] += count
    least = _LEAST_SCRIPT_SHARE * letters.total()
    scripts = {script for script, count in letters.items() if count >= least}

    splitter = WordSplitter()
    rows = {UNKNOWN_TOKEN: vocabulary.tokens.index(UNKNOWN_TOKEN)}
    for row, token in enumerate(vocabulary.tokens):
        piece = token.removeprefix(CONTINUATION)
        words = splitter(piece)
        if len(words) != 1 or not (len(piece) == 1 or _scripts(piece) <= scripts):
            continue
        folded = token.removesuffix(piece) + words[0]
        # The lower-case token's own vector wins; "Essen" stands in only if there is no "essen".
        if folded == token or folded not in rows:
            rows[folded] = row
    table = _principal_components(vocabulary.vectors[list(rows.values())])
    positions = {token: position for position, token in enumerate(rows)}
    return pretrained_vocabulary(vocabulary.name, positions, table, splitter)


def _scripts(word: str) -> set[str]:
    """The first word of each letter's Unicode name, such as LATIN, CYRILLIC or CJK."""
    return {unicodedata.name(letter, "").partition(" ")[0] for letter in word if letter.isalpha()}


def _principal_components(vectors: Vectors) -> Vectors:
    centred = vectors - vectors.mean(axis=0)
    _, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    return centred @ axes[:, -DIMENSIONS:].astype(np.float32)
