"""Tokens and their word vectors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keras_lfm.errors import DataError
from keras_lfm.text.emoji import emoji_meanings
from keras_lfm.text.tokenizer import PADDING, UNKNOWN_TOKEN, Tokenizer, WordSplitter

Vectors = NDArray[np.float32]

_DEVIATION = 0.5


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Tokens and their word vectors.

    Attributes:
        name: Where they came from, without any folder of this machine.
        tokens: The tokens, by id.
        splitter: How a text is cut into words before they are looked up.
        vectors: One row per token, or `None` if they are to be learned.
    """

    name: str
    tokens: list[str]
    splitter: WordSplitter
    vectors: Vectors | None = None

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_tokens(self.tokens, self.splitter)

    def with_tokens(self, tokens: Iterable[str]) -> Self:
        """Append those of `tokens` that it lacks, with the mean vector."""
        if not (new := sorted({*tokens} - {*self.tokens})):
            return self
        vectors = None if self.vectors is None else np.pad(self.vectors, [(0, len(new)), (0, 0)])
        return replace(self, tokens=[*self.tokens, *new], vectors=vectors)


def pretrained_vocabulary(
    name: str, rows: dict[str, int], table: Vectors, splitter: WordSplitter
) -> Vocabulary:
    """A vocabulary of the tokens in `rows`, each with that row of `table`.

    The vectors are centred and brought to one scale, so that one learning rate suits any source.
    Padding becomes id 0, and the unknown token gets the mean vector if it has none.
    """
    rows = {token: row for token, row in rows.items() if token != PADDING}
    vectors = table[list(rows.values())]
    if len(rows) < 2 or not np.isfinite(vectors).all() or not np.ptp(vectors, axis=0).any():
        raise DataError(
            f"The word vectors of {name} cannot be used: they must be finite numbers, for two "
            "or more words, and not all the same. Choose others with --embeddings."
        )
    vectors -= vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    vectors *= np.float32(_DEVIATION / vectors.std(dtype=np.float64))
    added = [PADDING] if UNKNOWN_TOKEN in rows else [PADDING, UNKNOWN_TOKEN]
    return _with_emoji(name, [*added, *rows], splitter, np.pad(vectors, [(len(added), 0), (0, 0)]))


def _with_emoji(
    name: str, tokens: list[str], splitter: WordSplitter, vectors: Vectors
) -> Vocabulary:
    """Give common emoji the vectors of the words for them, if those are known whole."""
    rows = {token: row for row, token in enumerate(tokens)}
    # They take BERT's spare ids first, so that its other ids and their number stay as they are.
    spare = (row for token, row in rows.items() if token.startswith("[unused"))
    appended = []
    for emoji, meaning in emoji_meanings().items():
        words = [word for word in meaning.split() if len(word) > 2]
        known = [rows[word] for word in words if word in rows]
        # One word of several can mislead: "good" of "face with no good gesture".
        if len(known) >= min(len(words), 2) and emoji not in rows:
            vector = vectors[known].sum(axis=0) / len(known) ** 0.5
            if row := next(spare, None):
                tokens[row], vectors[row] = emoji, vector
            else:
                tokens.append(emoji)
                appended.append(vector)
    return Vocabulary(name, tokens, splitter, np.vstack([vectors, *appended]))
