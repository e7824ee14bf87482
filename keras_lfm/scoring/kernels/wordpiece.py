"""WordPiece on UTF-8 bytes: split into words, then match each greedily against a hash table.

A processor cannot foresee where a word ends. So the words are found without a branch, and each is
looked up by its first bytes at once.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.kernels.compiler import Kernel, helper
from keras_lfm.text.padding import Ids, Offsets
from keras_lfm.text.tokenizer import CONTINUATION

Bytes = NDArray[np.uint8]
Spans = NDArray[np.int64]
"""(count, 2): where each starts and ends."""

# What a byte is to a word. Punctuation is a word of its own.
SPACE, LETTER, PUNCTUATION = 0, 1, 2

_HASH_FACTOR = 0x9E3779B97F4A7C15
# A key's head holds a piece's first 8 bytes. Its tail has 3 more, the length, and whether the piece
# starts a word.
_KEY_BYTES = 11
_MASKS = [divmod(256**length - 1, 2**64) for length in range(_KEY_BYTES + 1)]
_TAIL_MASKS, _HEAD_MASKS = np.array(_MASKS, np.uint64).T.copy()
_SLOT = np.dtype([("head", np.uint64), ("tail", np.uint32), ("id", np.int32)], align=True)
_APOSTROPHE = ord("'")

# For functions so short that a call, with all the vocabulary's arrays, would cost more.
_inlined = numba.njit(inline="always")


class Texts(NamedTuple):
    """Texts in UTF-8, each a span of `content`, which goes on for one more byte."""

    content: Bytes
    spans: Spans

    def find(self, pairs: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The texts that hold a pair of bytes for which `pairs[second, first]` is true."""
        found = np.zeros(len(self.spans), bool)
        _find_pairs(*self, pairs.ravel(), found)
        return np.flatnonzero(found)


class _Vocabulary(NamedTuple):
    """A hash table, in which tail 0 is a free slot. `bounds` give each id's piece in `letters`."""

    slots: NDArray[np.void]
    letters: Bytes
    bounds: Offsets
    longest_piece: int
    longest_word: int
    unknown: int


class WordPiece:
    """Cuts texts into pieces, with the ids of the `tokenizers` library.

    Args:
        ids: Each token's id.
        unknown: The id of a word that cannot be cut, or has more characters than `longest_word`.
        longest_word: See `unknown`.
        readings: (256, 2): what each byte is to a word, and the byte that it is read as.
    """

    def __init__(
        self, ids: Mapping[str, int], unknown: int, longest_word: int, readings: Bytes
    ) -> None:
        self._readings = readings
        tokens = [""] * (max(ids.values()) + 1)
        for token, index in ids.items():
            tokens[index] = token
        pieces = [token.removeprefix(CONTINUATION).encode() for token in tokens]
        bounds = np.cumsum([0, *map(len, pieces)], dtype=np.int64)
        letters = np.frombuffer(bytearray().join([*pieces, bytes(16)]), np.uint8)
        slots = np.zeros(4 << len(ids).bit_length(), _SLOT)
        longest_piece = int(np.diff(bounds).max())
        self._vocabulary = _Vocabulary(slots, letters, bounds, longest_piece, longest_word, unknown)
        self._continues = np.array([token.startswith(CONTINUATION) for token in tokens])
        # Common tokens have low ids, and so get the first slot that is tried.
        _insert(np.flatnonzero(np.diff(bounds)).astype(np.int32), self._continues, self._vocabulary)

    def encode(self, texts: Texts) -> tuple[Ids, Offsets]:
        """All the texts' ids in one array."""
        ids = np.empty(len(texts.content), np.int32)
        offsets = np.zeros(len(texts.spans) + 1, np.int64)
        room = int((texts.spans[:, 1] - texts.spans[:, 0]).max(initial=0)) + 16
        scratch = np.empty(room, np.uint8), np.empty(room, np.uint32), np.empty(room, np.uint32)
        _encode(*texts, self._readings, self._vocabulary, *scratch, ids, offsets)
        return ids[: offsets[-1]], offsets

    def locate(self, texts: Texts, ids: Ids, offsets: Offsets) -> Spans:
        """For each token that `encode` gave, the bytes of its word in its text, as in "wasn't"."""
        spans = np.empty((len(ids), 2), np.int64)
        _locate(*texts, self._readings, self._continues, ids, offsets, spans)
        return spans


@Kernel
def _find_pairs(
    content: Bytes, texts: Spans, pairs: NDArray[np.bool_], found: NDArray[np.bool_]
) -> None:
    for text in range(len(texts)):
        own, is_found = content[texts[text, 0] : texts[text, 1] + 1], False
        for at in range(len(own) - 1):
            is_found |= pairs[np.uint64(own[at]) | np.uint64(own[at + 1]) << np.uint64(8)]
        found[text] = is_found


@helper
def _eight_bytes(letters: Bytes, start: int) -> Any:
    """The compiler makes one load of this."""
    number = np.uint64(0)
    for step in range(8):
        number |= np.uint64(letters[np.uint64(start) + np.uint64(step)]) << np.uint64(8 * step)
    return number


@_inlined
def _key(slots: Any, letters: Bytes, start: int, end: int, continues: bool) -> tuple[Any, ...]:
    """The two parts of a piece's key, and the first slot to try. It reads 16 bytes."""
    length = np.uint64(end - start)
    held = min(length, np.uint64(_KEY_BYTES))
    head = _eight_bytes(letters, start) & _HEAD_MASKS[held]
    tail = _eight_bytes(letters, start + 8) & _TAIL_MASKS[held]
    tail |= min(length, np.uint64(127)) << np.uint64(25) | np.uint64(continues) << np.uint64(24)
    mixed = (head ^ head >> np.uint64(29) ^ tail << np.uint64(5)) * np.uint64(_HASH_FACTOR)
    return head, tail, mixed >> np.uint64(36) & np.uint64(len(slots) - 1)


@Kernel
def _insert(ids: Ids, continues: NDArray[np.bool_], vocabulary: _Vocabulary) -> None:
    slots, letters, bounds = vocabulary.slots, vocabulary.letters, vocabulary.bounds
    for token in ids:
        head, tail, slot = _key(slots, letters, bounds[token], bounds[token + 1], continues[token])
        while slots[slot]["tail"]:
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
        slots[slot]["head"], slots[slot]["tail"], slots[slot]["id"] = head, tail, token


@Kernel
def _encode(
    content: Bytes,
    texts: Spans,
    readings: Bytes,
    vocabulary: _Vocabulary,
    letters: Bytes,
    starts: NDArray[np.uint32],
    ends: NDArray[np.uint32],
    ids: Ids,
    offsets: Offsets,
) -> None:
    count = 0
    for text in range(len(texts)):
        own = content[texts[text, 0] : texts[text, 1]]
        for word in range(_split(own, readings, letters, starts, ends)):
            start, end = np.int64(starts[word]), np.int64(ends[word])
            # Most words are one piece.
            whole = _find(vocabulary, letters, start, end, False)
            if whole >= 0 and end - start <= vocabulary.longest_word:
                ids[np.uint64(count)] = whole
                count += 1
            else:
                count += _cut(vocabulary, letters, start, end, ids[count:])
        offsets[text + 1] = count


@helper
def _split(
    text: Bytes,
    readings: Bytes,
    letters: Bytes,
    starts: NDArray[np.uint32],
    ends: NDArray[np.uint32],
) -> np.int64:
    """Write the text as it is read, and its words' starts and ends. Return their number."""
    started, ended, before = np.uint64(0), np.uint64(0), np.uint8(SPACE)
    for at in range(len(text)):
        kind, letters[at] = readings[text[at], 0], readings[text[at], 1]
        is_boundary = before & kind != LETTER
        # A place is written again and again, until the count moves past it.
        starts[started] = ends[ended] = at
        started += np.uint64(is_boundary & (kind != SPACE))
        ended += np.uint64(is_boundary & (before != SPACE))
        before = kind
    ends[ended] = len(text)
    return np.int64(started)


@_inlined
def _cut(vocabulary: _Vocabulary, letters: Bytes, first: int, last: int, ids: Ids) -> int:
    """Write the word's ids, each the longest piece that fits, and return their number."""
    characters = last - first
    if characters > vocabulary.longest_word:
        for at in range(first, last):
            characters -= (letters[at] & 0xC0) == 0x80
    start, count = first, 0
    while start < last and characters <= vocabulary.longest_word:
        end = min(last, start + vocabulary.longest_piece)
        # No piece ends inside a character, so such ends need no test of their own.
        while end > start:
            ids[count] = _find(vocabulary, letters, start, end, start > first)
            if ids[count] >= 0:
                break
            end -= 1
        if end == start:
            break
        start, count = end, count + 1
    if start < last:
        ids[0], count = vocabulary.unknown, 1
    return count


@_inlined
def _find(vocabulary: _Vocabulary, letters: Bytes, start: int, end: int, continues: bool) -> int:
    """The id of letters[start:end], or -1."""
    slots, known, bounds = vocabulary.slots, vocabulary.letters, vocabulary.bounds
    head, tail, slot = _key(slots, letters, start, end, continues)
    while slots[slot]["tail"]:
        if (slots[slot]["head"] == head) & (slots[slot]["tail"] == tail):
            token = slots[slot]["id"]
            if end - start <= _KEY_BYTES:
                return token
            at, shift = start + _KEY_BYTES, bounds[token] - start
            if bounds[token + 1] == shift + end:
                while at < end and known[shift + at] == letters[at]:
                    at += 1
                if at == end:
                    return token
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return -1


@Kernel
def _locate(
    content: Bytes,
    texts: Spans,
    readings: Bytes,
    continues: NDArray[np.bool_],
    ids: Ids,
    offsets: Offsets,
    spans: Spans,
) -> None:
    for text in range(len(texts)):
        own, token = content[texts[text, 0] : texts[text, 1]], offsets[text]
        start = 0
        while start < len(own):
            kind, end = readings[own[start], 0], start + 1
            parts = np.int64(kind != SPACE)
            while kind == LETTER and end < len(own):
                if readings[own[end], 0] != LETTER:
                    is_inside = end + 1 < len(own) and readings[own[end + 1], 0] == LETTER
                    if not (own[end] == _APOSTROPHE and is_inside):
                        break
                    parts += 2
                end += 1
            while token < offsets[text + 1] and (parts or continues[ids[token]]):
                parts -= not continues[ids[token]]
                spans[token, 0], spans[token, 1] = start, end
                token += 1
            start = end
