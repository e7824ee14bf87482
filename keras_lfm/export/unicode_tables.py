"""What the `tokenizers` library does to each character, found by asking it about all of them.

Python's `unicodedata` cannot stand in: it follows another version of Unicode.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice, pairwise

from tokenizers import normalizers

from keras_lfm.text.tokenizer import WordSplitter

Replacements = dict[str, str]

_NFD, _NFC = normalizers.NFD(), normalizers.NFC()
_FIRST_MARK, _LAST_MARK = "\u0334", "\u0345"  # of the lowest and the highest combining class
_SEPARATOR = "~"  # No normalizer changes it, makes it, or combines it with a neighbour.
_SLICE = 2048


def replacements(splitter: WordSplitter) -> tuple[Replacements, Replacements]:
    """The changes to single characters before marks are ordered and composed, and after.

    After the second, spaces alone separate the words.
    """
    if splitter.strip_accents:
        # BERT cleans first, so marks on both sides of a control character are ordered together.
        return _cleaned_decompositions(splitter), _spaced(replace(splitter, split_chinese=False))
    return _decompositions(), _spaced(splitter)


@cache
def combining_ranks() -> dict[str, int]:
    """From 1 up, the order in which marks are sorted. Any other character is a "starter"."""
    decompositions = _decompositions()
    # Only a starter keeps these two marks from changing places.
    probes = (_LAST_MARK + c + _FIRST_MARK for c in _characters() if c not in decompositions)
    marks = _NFD.normalize_str("".join(probe[1] for probe in _changes(_NFD, probes)))
    ranks = {marks[0]: 1}
    for before, mark in pairwise(marks):
        ranks[mark] = ranks[before] + (_NFD.normalize_str(mark + before) != mark + before)
    return ranks


@cache
def compositions() -> dict[tuple[str, str], str]:
    """The pairs that NFC joins, Hangul's included, and what each becomes."""
    return {
        (_NFC.normalize_str(parts[:-1]), parts[-1]): character
        for character, parts in _decompositions().items()
        if _NFC.normalize_str(parts) == character
    }


@cache
def _decompositions() -> Replacements:
    return _changes(_NFD, _characters())


@cache
def _cleaned_decompositions(splitter: WordSplitter) -> Replacements:
    clean = normalizers.BertNormalizer(
        handle_chinese_chars=splitter.split_chinese, strip_accents=False, lowercase=False
    )
    return _changes(normalizers.Sequence([*splitter.replacements, clean, _NFD]), _characters())


@cache
def _spaced(splitter: WordSplitter) -> Replacements:
    bert = normalizers.BertNormalizer(
        handle_chinese_chars=splitter.split_chinese,
        strip_accents=splitter.strip_accents,
        lowercase=splitter.lowercase,
    )
    changes = _changes(normalizers.Sequence([*splitter.replacements, bert]), _characters())
    boundaries = _word_boundaries(splitter.symbols)
    table = str.maketrans(boundaries)
    return boundaries | {old: new.translate(table) for old, new in changes.items()}


@cache
def _word_boundaries(symbols: bool) -> Replacements:
    """Spacing becomes a space, and punctuation gets one on each side."""
    pre_tokenizer = WordSplitter(symbols=symbols).pre_tokenizer
    boundaries: Replacements = {}
    for characters in _slices(_characters()):
        text = "x" + "x".join(characters) + "x"
        words = [word for word, _ in pre_tokenizer.pre_tokenize_str(text)]
        boundaries |= dict.fromkeys(set(text).difference(*words), " ")
        boundaries |= {word: f" {word} " for word in words if len(word) == 1 and word != "x"}
    return boundaries


def _changes(normalizer: normalizers.Normalizer, texts: Iterable[str]) -> Replacements:
    """The texts that `normalizer` changes. One call for each would take several times as long."""
    changes: Replacements = {}
    for before in _slices(text for text in texts if _SEPARATOR not in text):
        after = normalizer.normalize_str(_SEPARATOR.join(before)).split(_SEPARATOR)
        changes |= {old: new for old, new in zip(before, after, strict=True) if old != new}
    return changes


def _slices(texts: Iterator[str]) -> Iterator[list[str]]:
    while texts_slice := list(islice(texts, _SLICE)):
        yield texts_slice


def _characters() -> Iterator[str]:
    """All but the surrogates, which UTF-8 cannot hold."""
    return map(chr, chain(range(0xD800), range(0xE000, sys.maxunicode + 1)))
