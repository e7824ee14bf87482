"""`NGramConv` taken apart: what each token adds to each window that covers it.

Before ReLU, a window's feature is a bias plus one term for each of its tokens. So once pooling has
chosen a window, its value divides among the words exactly.

Shapes: L tokens, W places in the widest window, D features, M aspects, K classes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keras_lfm.text.tokenizer import Words

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

_TEXTS_AT_ONCE = 128


@dataclass(frozen=True)
class Windows:
    """The windows of one text, one at each token.

    Attributes:
        terms: (tokens, W, D), what a token adds from each place in a window. Texts share it.
        bias: (D,).
        tokens: (L, W), the row of `terms` at each place. Beyond the text it is a row of zeros.
        words: (L, W), the word at each place.
    """

    terms: Floats
    bias: Floats
    tokens: Indices
    words: Indices

    @property
    def num_words(self) -> int:
        return int(self.words[-1, -1]) + 1

    @cached_property
    def features(self) -> Floats:
        """(L, D), as `NGramConv` has them before pooling."""
        return np.maximum(sum(self._terms_by_place(), start=self.bias), 0)

    @cached_property
    def pooled(self) -> Floats:
        return self.features.max(axis=0)

    def pooled_without_each_word(self) -> tuple[Indices, Floats]:
        """The words of the winning windows, and for each the pooled features less its terms.

        However long the text is, there are at most W x D such words.
        """
        winners = self.features.argmax(axis=0)
        feature, place = np.indices((len(winners), self.tokens.shape[1]))
        terms = self.terms[self.tokens[winners], place, feature]
        # A kernel that fired nowhere has no winner.
        terms[self.pooled == 0] = 0
        words, rows = np.unique(self.words[winners], return_inverse=True)
        lost = np.zeros((len(words), len(winners)), np.float32)
        np.add.at(lost, (rows.reshape(terms.shape), feature), terms)
        return words, np.maximum(self.pooled - lost, 0)

    def attend(self, queries: Floats, kernel: Floats) -> tuple[Floats, Floats]:
        """The logits that aspect attention adds, (M, K), and each word's part, (words, M, K).

        The parts leave the attention itself where it is.

        Args:
            queries: (D, M).
            kernel: (D, M, K), from an aspect's context to its logits.
        """
        scores = self.features @ queries
        attention = np.exp(scores - scores.max(axis=0))
        attention /= attention.sum(axis=0)

        def logits_of(features: Floats) -> Floats:
            return attention[:, :, None] * np.tensordot(features, kernel, axes=1)

        fired = self.features > 0
        parts = np.zeros((self.num_words, *kernel.shape[1:]), np.float32)
        for words, terms in zip(self.words.T, self._terms_by_place(), strict=True):
            np.add.at(parts, words, logits_of(terms * fired))
        return logits_of(self.features).sum(axis=0), parts

    def _terms_by_place(self) -> Iterator[Floats]:
        # One (L, D) at a time, since L may be 200,000.
        return (self.terms[tokens, place] for place, tokens in enumerate(self.tokens.T))


@dataclass(frozen=True)
class NGrams:
    """The weights up to the pooling: vectors of (vocabulary, E), a kernel of (E, W, D), a bias."""

    vectors: Floats
    kernel: Floats
    bias: Floats

    @classmethod
    def join(cls, vectors: Floats, kernels: Sequence[Floats], biases: Sequence[Floats]) -> Self:
        """From a kernel of (size, E, Kn) for each size. The narrow ones are padded with zeros."""
        most_before, most_after = _reach(max(map(len, kernels)))
        padded = []
        for kernel in kernels:
            before, after = _reach(len(kernel))
            padded.append(
                np.pad(kernel, ((most_before - before, most_after - after), (0, 0), (0, 0)))
            )
        joined = np.concatenate(padded, axis=-1).transpose(1, 0, 2)
        return cls(vectors, np.ascontiguousarray(joined), np.concatenate(biases))

    def pool(self, texts: Sequence[Words]) -> Floats:
        """(texts, D), as `NGramConv` gives it."""
        pooled = np.zeros((len(texts), len(self.bias)), np.float32)
        for rows in in_groups([row for row, text in enumerate(texts) if len(text.ids)]):
            pooled[rows] = [each.pooled for each in self.windows([texts[row] for row in rows])]
        return pooled

    def windows(self, texts: Sequence[Words]) -> Iterator[Windows]:
        """The windows of texts that each have a token or more."""
        ids = np.unique(np.concatenate([[0], *(text.ids for text in texts)]))
        terms = np.tensordot(self.vectors[ids], self.kernel, axes=1)
        terms[0] = 0  # padding
        before, after = _reach(self.kernel.shape[1])
        for text in texts:
            places = np.arange(len(text.ids))[:, None] + np.arange(-before, after + 1)
            inside = places.clip(0, len(text.ids) - 1)
            tokens = np.where(places == inside, np.searchsorted(ids, text.ids)[inside], 0)
            yield Windows(terms, self.bias, tokens, text.word_of_token[inside])


def in_groups(rows: list[int]) -> Iterator[list[int]]:
    """Texts read together share the work on common tokens. Small groups bound the memory."""
    return (rows[start : start + _TEXTS_AT_ONCE] for start in range(0, len(rows), _TEXTS_AT_ONCE))


def _reach(size: int) -> tuple[int, int]:
    """How many tokens before and after its own a window covers, with `padding="same"`."""
    return (size - 1) // 2, size // 2
