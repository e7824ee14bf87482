"""From texts to one array of ids, the same as `Tokenizer.encode` gives.

The kernel reads plain ASCII as it is. Other texts are first respelled, and rewritten so that spaces
alone separate their words. What each character becomes is asked of `tokenizers`, and remembered.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numba
import numpy as np

from keras_lfm.scoring.kernels.wordpiece import LETTER, PUNCTUATION, SPACE, Spans, Texts, WordPiece
from keras_lfm.text.padding import Ids, Offsets, join_ids
from keras_lfm.text.spelling import HINTS, respell
from keras_lfm.text.tokenizer import (
    PADDING,
    UNKNOWN_TOKEN,
    Tokenizer,
    WordSplitter,
    without_surrogates,
)

_NEEDS_CONTEXT = "\0"  # No character becomes this, since the normalizer drops it.
_NOT_ASCII = re.compile(r"[^\0-\x7f][^\0-\x7f]*")
# The commonest changes that leave every character its place.
_ONE_FOR_ONE = (("\u2019", "'"), ("\u201c", '"'), ("\u201d", '"'), ("\n", " "))


class Encoder:
    """Encodes batches of texts with the `tokenizers` library."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __call__(self, texts: Sequence[str]) -> tuple[Ids, Offsets]:
        return join_ids(self._tokenizer.encode(texts))

    def locate(self, texts: Sequence[str]) -> tuple[Ids, Offsets, Spans]:
        """Also give, for each token, the code points of its word in its text as that was given."""
        located = self._tokenizer.locate(texts)
        spans = [np.empty((0, 2), np.int64), *(own.spans[own.word_of_token] for own in located)]
        return *join_ids([own.ids for own in located]), np.concatenate(spans)


def make_encoder(tokenizer: Tokenizer) -> Encoder:
    """The kernel for any tokenizer that this package makes, and the library for any other."""
    document = json.loads(tokenizer.to_json())
    ids = document["model"].pop("vocab", None)
    longest_word = document["model"].pop("max_input_chars_per_word", None)
    splitter = WordSplitter()
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        splitter = WordSplitter.from_config(document["normalizer"])
    ours = json.loads(Tokenizer.from_tokens([PADDING, UNKNOWN_TOKEN], splitter).to_json())
    del ours["model"]["vocab"], ours["model"]["max_input_chars_per_word"]
    if document != ours or UNKNOWN_TOKEN not in ids or getattr(numba.config, "DISABLE_JIT", False):
        return Encoder(tokenizer)
    return _CompiledEncoder(tokenizer, ids, splitter, longest_word)


class _Replacements(dict[int, str]):
    """A table for `str.translate` that fills as characters are met."""

    def __init__(self, replace: Callable[[str], str]) -> None:
        self._replace = replace

    def __missing__(self, code: int) -> str:
        self[code] = replacement = self._replace(chr(code))
        return replacement


class _CompiledEncoder(Encoder):
    def __init__(
        self, tokenizer: Tokenizer, ids: dict[str, int], splitter: WordSplitter, longest_word: int
    ) -> None:
        super().__init__(tokenizer)
        self._respell = respell if splitter.spelling else str
        self._splitter = replace(splitter, spelling=False)
        self._spaced = _Replacements(self._space)
        self._rewritten = _Replacements(
            lambda character: _NEEDS_CONTEXT if _combines(character) else self._ask(character)
        )
        readings = np.array([(LETTER, code) for code in range(256)], np.uint8)
        for code in range(128):
            read = self._rewritten[code].strip()
            kind = PUNCTUATION if read != self._rewritten[code] else LETTER
            readings[code] = (kind, ord(read)) if read else (SPACE, code)
        self._wordpiece = WordPiece(ids, ids[UNKNOWN_TOKEN], longest_word, readings)

        self._dropped = bytes(code for code in range(128) if not self._rewritten[code])
        self._needs_rewriting = np.zeros((256, 256), bool)
        self._needs_rewriting[:, [*self._dropped]] = True
        for hint in filter(str.isascii, HINTS if splitter.spelling else ()):
            first, *second = hint[-2:].encode()
            self._needs_rewriting[second or slice(None), first] = True

    def __call__(self, texts: Sequence[str]) -> tuple[Ids, Offsets]:
        return self._wordpiece.encode(self._for_kernel(texts)[0])

    def locate(self, texts: Sequence[str]) -> tuple[Ids, Offsets, Spans]:
        plain, rewritten = self._for_kernel(texts)
        ids, offsets = self._wordpiece.encode(plain)
        spans = self._wordpiece.locate(plain, ids, offsets)
        moved = [row for row, new in rewritten.items() if _has_moved(texts[row], new)]
        for row, own in zip(moved, self._tokenizer.locate(texts[r] for r in moved), strict=True):
            spans[offsets[row] : offsets[row + 1]] = own.spans[own.word_of_token]
        return ids, offsets, spans

    def _for_kernel(self, texts: Sequence[str]) -> tuple[Texts, dict[int, bytes]]:
        """The texts as the kernel takes them, and by row those that had to be rewritten."""
        # A dropped character stands in for a text that is not ASCII, and so it is found too.
        plain = [text if text.isascii() else "\0" for text in texts]
        content = "".join(plain).encode() + b" "
        joined = Texts(np.frombuffer(content, np.uint8), _end_to_end(plain, 0))
        rows = joined.find(self._needs_rewriting).tolist()
        if not rows:
            return joined, {}
        rewritten = [self._rewrite(texts[row]) for row in rows]
        joined.spans[rows] = _end_to_end(rewritten, len(content))
        extended = np.frombuffer(b"".join([content, *rewritten, b" "]), np.uint8)
        return Texts(extended, joined.spans), dict(zip(rows, rewritten, strict=True))

    def _rewrite(self, text: str) -> bytes:
        text = self._respell(text if text.isascii() else without_surrogates(text))
        if not text.isascii():
            rewritten = _NOT_ASCII.sub(lambda run: run[0].translate(self._rewritten), text)
            text = self._ask(text) if _NEEDS_CONTEXT in rewritten else rewritten
        return text.encode().translate(None, self._dropped)

    def _ask(self, text: str) -> str:
        return self._splitter.normalize(text).translate(self._spaced)

    def _space(self, character: str) -> str:
        """Spacing becomes a space, and punctuation gets one on each side."""
        words = self._splitter.pre_tokenizer.pre_tokenize_str(f"x{character}x")
        return " ".join(word for word, _ in words)[1:-1]


def _end_to_end(parts: Sequence[str | bytes], start: int) -> Spans:
    bounds = np.fromiter(chain([start], map(len, parts)), np.int64, len(parts) + 1).cumsum()
    return bounds.repeat(2)[1:-1].reshape(-1, 2)


def _has_moved(text: str, rewritten: bytes) -> bool:
    """Whether the kernel's places may not be those of the text as it was given."""
    for old, new in _ONE_FOR_ONE:
        text = text.replace(old, new)
    return not text.isascii() or text.encode() != rewritten.replace(b"\n", b" ")


def _combines(character: str) -> bool:
    """Whether normalizing might join it to the character before, or move it past one."""
    if "\ufe00" <= character <= "\ufe0f":  # marks, but they only choose how an emoji is drawn
        return False
    first = unicodedata.normalize("NFD", character)[0]
    # Cn: unassigned in Python's version of Unicode, which need not be the library's.
    is_mark = unicodedata.category(first) in ("Mn", "Mc", "Me", "Cn")
    return is_mark or "\u1160" <= first <= "\u11ff"
