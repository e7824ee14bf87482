"""WordPiece on UTF-8 bytes: split into words, then match each greedily against a hash table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.kernels.compiler import Kernel, helper
from keras_lfm.scoring.kernels.ngrams import Offsets
from keras_lfm.text.tokenizer import CONTINUATION, Ids

Bytes = NDArray[np.uint8]

# What a byte does. One that is none of these stands for that value in a word.
SPACE, DROPPED, PUNCTUATION = -1, -2, -3

_HASH_FACTOR = 0x9E3779B97F4A7C15
_MOST_BYTES_A_CHARACTER = 4


class _Vocabulary(NamedTuple):
    """A hash table of pieces.

    Each row of `slots` is a piece's start in `letters`, its length, 1 if it continues a word, and
    its id. Length 0 marks a free slot.
    """

    slots: NDArray[np.int32]
    letters: Bytes
    longest_piece: int
    longest_word: int
    unknown: int


class WordPiece:
    """Cuts texts into pieces, with the ids of the `tokenizers` library.

    Args:
        ids: Each token's id.
        unknown: The id of a word that cannot be cut, or has more characters than `longest_word`.
        longest_word: See `unknown`.
        roles: (256,), what each byte does.
    """

    def __init__(
        self, ids: Mapping[str, int], unknown: int, longest_word: int, roles: NDArray[np.int16]
    ) -> None:
        self._roles = roles
        letters, offsets = _join([token.removeprefix(CONTINUATION).encode() for token in ids])
        continues = [token.startswith(CONTINUATION) for token in ids]
        lengths = np.diff(offsets)
        pieces = np.column_stack([offsets[:-1], lengths, continues, list(ids.values())])
        slots = np.zeros((2 << len(ids).bit_length(), 4), np.int32)
        _insert(letters, pieces.astype(np.int32), slots)
        self._vocabulary = _Vocabulary(slots, letters, int(lengths.max()), longest_word, unknown)

    def encode(self, texts: Sequence[bytes]) -> tuple[Ids, Offsets]:
        """All the texts' ids in one array."""
        content, starts = _join(texts)
        ids, offsets = np.empty(len(content), np.int32), np.zeros(len(starts), np.int64)
        word = np.empty(_MOST_BYTES_A_CHARACTER * self._vocabulary.longest_word + 1, np.uint8)
        hashes = np.empty(len(word), np.uint64)
        _encode(content, starts, self._roles, self._vocabulary, word, hashes, ids, offsets)
        return ids[: offsets[-1]], offsets


def _join(parts: Sequence[bytes]) -> tuple[Bytes, Offsets]:
    offsets = np.zeros(len(parts) + 1, np.int64)
    np.fromiter(map(len, parts), np.int64, len(parts)).cumsum(out=offsets[1:])
    return np.frombuffer(b"".join(parts), np.uint8), offsets


@helper
def _mix(hashed: Any, letter: Any) -> Any:
    return (np.uint64(hashed) + np.uint64(letter) + np.uint64(1)) * np.uint64(_HASH_FACTOR)


@helper
def _first_slot(hashed: Any, slots: NDArray[np.int32]) -> Any:
    return np.int64(hashed >> np.uint64(32)) & (len(slots) - 1)


@Kernel
def _insert(letters: Bytes, pieces: NDArray[np.int32], slots: NDArray[np.int32]) -> None:
    for piece in range(len(pieces)):
        start, hashed = pieces[piece, 0], np.uint64(pieces[piece, 2] << 8)
        for at in range(start, start + pieces[piece, 1]):
            hashed = _mix(hashed, letters[at])
        slot = _first_slot(hashed, slots)
        while slots[slot, 1]:
            slot = (slot + 1) & (len(slots) - 1)
        for column in range(4):
            slots[slot, column] = pieces[piece, column]


@Kernel
def _encode(
    content: Bytes,
    starts: Offsets,
    roles: NDArray[np.int16],
    vocabulary: _Vocabulary,
    word: Bytes,
    hashes: NDArray[np.uint64],
    ids: Ids,
    offsets: Offsets,
) -> None:
    count = 0
    for text in range(len(starts) - 1):
        at, end = starts[text], starts[text + 1]
        while at < end:
            length, hashed = 0, np.uint64(0)
            while at < end:
                role = roles[content[np.uint64(at)]]
                if role >= 0:
                    # A word that fills the buffer is too long, whatever else it holds.
                    if length < len(word):
                        word[np.uint64(length)] = role
                        hashed = _mix(hashed, role)
                        length += 1
                elif role == PUNCTUATION:
                    if length == 0:
                        word[0], hashed, length = content[at], _mix(hashed, content[at]), 1
                        at += 1
                    break
                elif role == SPACE and length:
                    at += 1
                    break
                at += 1
            if length:
                # Most words are one piece.
                whole = _find(vocabulary, word, 0, length, hashed)
                if whole >= 0 and length <= vocabulary.longest_word:
                    ids[count] = whole
                    count += 1
                else:
                    count += _cut(vocabulary, word[:length], hashes, ids[count:])
        offsets[text + 1] = count


@helper
def _cut(vocabulary: _Vocabulary, word: Bytes, hashes: NDArray[np.uint64], ids: Ids) -> int:
    """Write the word's ids, each the longest piece that fits, and return their number."""
    characters = 0
    for at in range(len(word)):
        characters += (word[at] & 0xC0) != 0x80
    start = count = 0
    while start < len(word) and characters <= vocabulary.longest_word:
        end = min(len(word), start + vocabulary.longest_piece)
        hashed = np.uint64((start > 0) << 8)
        for at in range(start, end):
            hashed = hashes[at] = _mix(hashed, word[at])
        # No piece ends inside a character, so such ends need no test of their own.
        while end > start:
            ids[count] = _find(vocabulary, word, start, end, hashes[end - 1])
            if ids[count] >= 0:
                break
            end -= 1
        if end == start:
            break
        start, count = end, count + 1
    if start < len(word):
        ids[0], count = vocabulary.unknown, 1
    return count


@helper
def _find(vocabulary: _Vocabulary, word: Bytes, start: int, end: int, hashed: Any) -> int:
    """The id of word[start:end], or -1."""
    slots, letters = vocabulary.slots, vocabulary.letters
    slot = _first_slot(hashed, slots)
    while slots[slot, 1]:
        if slots[slot, 1] == end - start and slots[slot, 2] == (start > 0):
            at, shift = start, slots[slot, 0] - start
            while at < end and letters[np.uint64(shift + at)] == word[np.uint64(at)]:
                at += 1
            if at == end:
                return slots[slot, 3]
        slot = (slot + 1) & (len(slots) - 1)
    return -1
