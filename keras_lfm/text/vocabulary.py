"""Tokens and their word vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from keras_lfm.errors import DataError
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
    return Vocabulary(name, [*added, *rows], splitter, np.pad(vectors, [(len(added), 0), (0, 0)]))
