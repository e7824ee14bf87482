"""From texts to one array of ids, the same as `Tokenizer.encode` gives.

The kernel reads ASCII as it is. Other texts are first rewritten so that spaces alone separate
their words. What each character becomes is asked of `tokenizers` itself, and remembered.
"""

import json
import unicodedata
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.kernels.wordpiece import DROPPED, PUNCTUATION, SPACE, WordPiece
from keras_lfm.text.padding import Ids, Offsets, join_ids
from keras_lfm.text.tokenizer import PADDING, UNKNOWN_TOKEN, Tokenizer, WordSplitter

Encoder = Callable[[Sequence[str]], tuple[Ids, Offsets]]

_NEEDS_CONTEXT = "\0"  # No character becomes this, since the normalizer drops it.


def make_encoder(tokenizer: Tokenizer) -> Encoder:
    """The kernel for any tokenizer that this package makes, and the library for any other."""
    document = json.loads(tokenizer.to_json())
    ids = document["model"].pop("vocab", None)
    longest_word = document["model"].pop("max_input_chars_per_word", None)
    for flags in product([True, False], repeat=4):
        splitter = WordSplitter(*flags)
        ours = json.loads(Tokenizer.from_tokens([PADDING, UNKNOWN_TOKEN], splitter).to_json())
        del ours["model"]["vocab"], ours["model"]["max_input_chars_per_word"]
        if document == ours and UNKNOWN_TOKEN in ids:
            return _Encoder(ids, splitter, longest_word)
    return lambda texts: join_ids(tokenizer.encode(texts))


class _Replacements(dict[int, str]):
    """A table for `str.translate` that fills as characters are met."""

    def __init__(self, replace: Callable[[str], str]) -> None:
        self._replace = replace

    def __missing__(self, code: int) -> str:
        self[code] = replacement = self._replace(chr(code))
        return replacement


class _Encoder:
    def __init__(self, ids: dict[str, int], splitter: WordSplitter, longest_word: int) -> None:
        self._splitter = splitter
        self._spaced = _Replacements(self._space)
        self._rewritten = _Replacements(
            lambda character: _NEEDS_CONTEXT if _combines(character) else self._ask(character)
        )
        self._wordpiece = WordPiece(ids, ids[UNKNOWN_TOKEN], longest_word, self._byte_roles())

    def __call__(self, texts: Sequence[str]) -> tuple[Ids, Offsets]:
        rewrite = self._rewrite
        return self._wordpiece.encode([(t if t.isascii() else rewrite(t)).encode() for t in texts])

    def _rewrite(self, text: str) -> str:
        rewritten = text.translate(self._rewritten)
        return self._ask(text) if _NEEDS_CONTEXT in rewritten else rewritten

    def _ask(self, text: str) -> str:
        return self._splitter.normalize(text).translate(self._spaced)

    def _space(self, character: str) -> str:
        """Spacing becomes a space, and punctuation gets one on each side."""
        words = self._splitter.pre_tokenizer.pre_tokenize_str(f"x{character}x")
        return " ".join(word for word, _ in words)[1:-1]

    def _byte_roles(self) -> NDArray[np.int16]:
        roles = np.arange(256, dtype=np.int16)
        for code in range(128):
            rewritten = self._rewritten[code]
            if len(rewritten) > 1:
                roles[code] = PUNCTUATION - ord(rewritten.strip())
            else:
                roles[code] = {"": DROPPED, " ": SPACE}.get(rewritten) or ord(rewritten)
        return roles


def _combines(character: str) -> bool:
    """Whether normalizing might join it to the character before, or move it past one."""
    if "\ufe00" <= character <= "\ufe0f":  # marks, but they only choose how an emoji is drawn
        return False
    first = unicodedata.normalize("NFD", character)[0]
    # Cn: unassigned in Python's version of Unicode, which need not be the library's.
    is_mark = unicodedata.category(first) in ("Mn", "Mc", "Me", "Cn")
    return is_mark or "\u1160" <= first <= "\u11ff"
