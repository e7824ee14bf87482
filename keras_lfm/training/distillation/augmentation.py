"""New texts made from the labelled ones. The teacher labels them, so their meaning may change."""

import random
import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from keras_lfm.text import Vocabulary

# After a mark and a space, or after one of the marks that Chinese and Japanese write without.
_CLAUSE_END = re.compile(r"(?<=[,;:.!?])\s+|(?<=[，；。！？、])")
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")
_NEIGHBOURS = 30
_SWAPPED_SHARE = 0.3
_DROPPED_SHARE = 0.03
_MIXED_SHARE = 0.6


def augment(texts: Sequence[str], count: int, vocabulary: Vocabulary, seed: int) -> list[str]:
    """`count` texts. Each has some words swapped for similar ones, and most mix two originals.

    Swaps bring in words that the labelled texts lack, and mixing puts opinions side by side.
    """
    rng = random.Random(seed)
    similar_words = _similar_words(vocabulary)
    clauses = [[*filter(None, _CLAUSE_END.split(text))] or [""] for text in texts]

    def vary(match: re.Match[str]) -> str:
        draw = rng.random()
        if draw < _SWAPPED_SHARE:
            return rng.choice(similar_words(match[0].lower()) or [match[0]])
        return "" if draw > 1 - _DROPPED_SHARE else match[0]

    def new_text() -> str:
        parts = rng.choice(clauses)
        if rng.random() < _MIXED_SHARE:
            other = rng.choice(clauses)
            parts = parts[: rng.randint(1, len(parts))] + other[rng.randrange(len(other)) :]
        return " ".join(_WORD.sub(vary, " ".join(parts)).split())

    return [new_text() for _ in range(count)]


def _similar_words(vocabulary: Vocabulary) -> Callable[[str], list[str]]:
    if vocabulary.vectors is None:
        return lambda word: []
    rows = {token: row for row, token in enumerate(vocabulary.tokens) if token.isalpha()}
    words = list(rows)
    vectors = vocabulary.vectors[list(rows.values())]
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    index_of = {word: index for index, word in enumerate(words)}

    @cache
    def similar_words(word: str) -> list[str]:
        # Short words hold the sentence together, except where one character is a word.
        if word not in index_of or (len(word) < 4 and word.isascii()):
            return []
        distances = -(vectors @ vectors[index_of[word]])
        nearest = np.argpartition(distances, min(_NEIGHBOURS, len(words) - 1))[:_NEIGHBOURS]
        return sorted(words[index] for index in nearest)

    return similar_words
