"""WordPiece on UTF-8 bytes: split into words, then match each greedily against a hash table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.kernels.compiler import Kernel, helper
from keras_lfm.text.padding import Ids, Offsets
from keras_lfm.text.tokenizer import CONTINUATION

Bytes = NDArray[np.uint8]

# What a byte does. From 0 up, it stands for that value in a word. PUNCTUATION less a value makes
# that value a word of its own.
SPACE, DROPPED, PUNCTUATION = -1, -2, -3

_HASH_FACTOR = 0x9E3779B97F4A7C15
_MOST_BYTES_A_CHARACTER = 4
# A key reads a piece as a number in base 257, after a first digit that tells its kind. Up to this
# many bytes it fits whole, so that equal keys need no further look.
_EXACT_BYTES = 7
_STARTS_A_WORD, _CONTINUES_A_WORD = 1, 2
_SLOT = np.dtype([("key", np.uint64), ("id", np.int32), ("piece", np.int32)], align=True)


class _Vocabulary(NamedTuple):
    """A hash table, in which key 0 is a free slot. `bounds` say where a piece is in `letters`."""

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
        roles: (256,), what each byte does.
    """

    def __init__(
        self, ids: Mapping[str, int], unknown: int, longest_word: int, roles: NDArray[np.int16]
    ) -> None:
        self._roles = roles
        letters, bounds = _join([token.removeprefix(CONTINUATION).encode() for token in ids])
        slots = np.zeros(2 << len(ids).bit_length(), _SLOT)
        longest_piece = int(np.diff(bounds).max())
        self._vocabulary = _Vocabulary(slots, letters, bounds, longest_piece, longest_word, unknown)
        continues = np.array([token.startswith(CONTINUATION) for token in ids])
        _insert(np.array(list(ids.values()), np.int32), continues, self._vocabulary)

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
    return np.uint64(hashed) * np.uint64(257) + np.uint64(letter)


@helper
def _locate(vocabulary: _Vocabulary, hashed: Any, length: int) -> tuple[Any, Any]:
    """A piece's key, and the first slot to try. The top bit keeps long pieces from short ones."""
    key = hashed | np.uint64(length > _EXACT_BYTES) << np.uint64(63)
    return key, np.int64(key * np.uint64(_HASH_FACTOR) >> np.uint64(36)) & len(vocabulary.slots) - 1


@Kernel
def _insert(ids: Ids, continues: NDArray[np.bool_], vocabulary: _Vocabulary) -> None:
    slots, letters, bounds = vocabulary.slots, vocabulary.letters, vocabulary.bounds
    for piece in range(len(ids)):
        hashed = np.uint64(_CONTINUES_A_WORD if continues[piece] else _STARTS_A_WORD)
        for at in range(bounds[piece], bounds[piece + 1]):
            hashed = _mix(hashed, letters[at])
        key, slot = _locate(vocabulary, hashed, bounds[piece + 1] - bounds[piece])
        while slots[slot]["key"]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot]["key"], slots[slot]["id"], slots[slot]["piece"] = key, ids[piece], piece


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
            length, hashed = 0, np.uint64(_STARTS_A_WORD)
            while at < end:
                role = roles[content[np.uint64(at)]]
                if role >= 0:
                    # A word that fills the buffer is too long, whatever else it holds.
                    if length < len(word):
                        word[np.uint64(length)] = role
                        hashed = _mix(hashed, role)
                        length += 1
                elif role <= PUNCTUATION:
                    if length == 0:
                        mark = PUNCTUATION - role
                        word[0], hashed, length = mark, _mix(hashed, mark), 1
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
        hashed = np.uint64(_CONTINUES_A_WORD if start else _STARTS_A_WORD)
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
    slots, letters, bounds = vocabulary.slots, vocabulary.letters, vocabulary.bounds
    key, slot = _locate(vocabulary, hashed, end - start)
    while slots[slot]["key"]:
        if slots[slot]["key"] == key:
            if end - start <= _EXACT_BYTES:
                return slots[slot]["id"]
            # The same letters after another first digit would give another key.
            piece = slots[slot]["piece"]
            at, shift = start, bounds[piece] - start
            if bounds[piece + 1] == shift + end:
                while at < end and letters[shift + at] == word[at]:
                    at += 1
                if at == end:
                    return slots[slot]["id"]
        slot = (slot + 1) & (len(slots) - 1)
    return -1
