"""The one kind of tokenizer that a classifier has, whatever its vocabulary came from."""

import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import models, normalizers, pre_tokenizers

from keras_lfm.text.inputs import as_texts
from keras_lfm.text.padding import Ids, pad
from keras_lfm.text.spelling import RULES, respell

PADDING = "[PAD]"
UNKNOWN_TOKEN = "[UNK]"
CONTINUATION = "##"
LINE_BREAK = "|"
"""The token that a line break becomes. People who type one mean the same by it."""

_SLICE = 2048

_LINE_BREAKS = r"[\n\x{0B}\x{2028}\x{2029}]"
# Variation selectors and skin tones only choose how an emoji is drawn.
_EMOJI_STYLES = r"[\x{FE00}-\x{FE0F}\x{1F3FB}-\x{1F3FF}]"
# The range covers emoji that are newer than the library's tables.
_SYMBOLS = r"[\p{S}\x{1F000}-\x{1FAFF}]"

# Half of an emoji is valid in a Python string but not in UTF-8, and `tokenizers` raises on it.
_SURROGATES = re.compile("[\ud800-\udfff]")
# What is one thing to a reader, though the tokenizer cuts it or points to a part of it: "wasn't"
# with any apostrophe, an entity, and the parts of an emoji such as a family's.
_APOSTROPHE = r"\\?['`‘’ʼ´]|â€™|&(?:amp;)*(?:#0?39|#x27|apos|rsquo|#8217|#x2019);"
_UNITS = re.compile(rf"[^\W_](?:(?:{_APOSTROPHE})[^\W_])+|&(?:amp;)*#?\w{{1,8}};|.(?:\u200d\W)+")


def without_surrogates(text: str) -> str:
    return _SURROGATES.sub("", text)


@dataclass(frozen=True)
class WordSplitter:
    """BERT's way from a text to words: clean it, then split at spaces and punctuation.

    With `symbols`, each emoji or other symbol is a word too, and so is a line break. Classifiers
    of format 1 have it off. With `spelling`, the table of `text.spelling` comes first. Classifiers
    of formats 1 and 2 have that off.
    """

    lowercase: bool = True
    strip_accents: bool = False
    split_chinese: bool = True
    symbols: bool = True
    spelling: bool = True

    @classmethod
    def from_config(cls, normalizer: dict[str, Any]) -> Self:
        """Recover the options from the normalizer of a tokenizer.json that this package wrote."""
        *earlier, bert = normalizer.get("normalizers", [normalizer])
        patterns = [step["pattern"]["Regex"] for step in earlier if step["type"] == "Replace"]
        flags = bert["lowercase"], bert["strip_accents"], bert["handle_chinese_chars"]
        return cls(*flags, _LINE_BREAKS in patterns, RULES[0].looking_around in patterns)

    @cached_property
    def normalizer(self) -> normalizers.Normalizer:
        bert = normalizers.BertNormalizer(
            lowercase=self.lowercase,
            strip_accents=self.strip_accents,
            handle_chinese_chars=self.split_chinese,
        )
        steps = [_replace(rule.looking_around, rule.new) for rule in RULES if self.spelling]
        # Accents that are kept must read the same whether typed as one code point or as two.
        steps += [] if self.strip_accents else [normalizers.NFC()]
        steps += self.replacements
        return normalizers.Sequence([*steps, bert]) if steps else bert

    @property
    def replacements(self) -> list[normalizers.Normalizer]:
        """The steps that change single characters just before BERT's own normalizer."""
        changes = {_LINE_BREAKS: LINE_BREAK, _EMOJI_STYLES: ""} if self.symbols else {}
        return [_replace(old, new) for old, new in changes.items()]

    @cached_property
    def pre_tokenizer(self) -> pre_tokenizers.PreTokenizer:
        bert = pre_tokenizers.BertPreTokenizer()
        symbols = pre_tokenizers.Split(tokenizers.Regex(_SYMBOLS), "isolated")
        return pre_tokenizers.Sequence([bert, symbols]) if self.symbols else bert

    def normalize(self, text: str) -> str:
        return str(self.normalizer.normalize_str(without_surrogates(text)))

    def __call__(self, text: str) -> list[str]:
        return [word for word, _ in self.pre_tokenizer.pre_tokenize_str(self.normalize(text))]


@dataclass(frozen=True)
class Words:
    """A text's tokens, and where in the text its words stand.

    Attributes:
        ids: (tokens,).
        word_of_token: (tokens,), indices into `spans`.
        spans: (words, 2), each word's start and end in code points of the text as it was given.
    """

    ids: Ids
    word_of_token: NDArray[np.intp]
    spans: NDArray[np.intp]


class Tokenizer:
    """WordPiece without padding, truncation or special tokens.

    A literal "[PAD]" in a text is therefore ordinary text, here and for any other program that
    reads our tokenizer.json. No text gives id 0, which is padding.
    """

    def __init__(self, wordpiece: tokenizers.Tokenizer) -> None:
        self._wordpiece = wordpiece

    @classmethod
    def from_tokens(cls, tokens: Sequence[str], splitter: WordSplitter) -> Self:
        """Each token's id is its index. They start with `PADDING` and include `UNKNOWN_TOKEN`."""
        ids = {token: index for index, token in enumerate(tokens)}
        wordpiece = tokenizers.Tokenizer(models.WordPiece(ids, unk_token=UNKNOWN_TOKEN))
        wordpiece.normalizer = splitter.normalizer
        wordpiece.pre_tokenizer = splitter.pre_tokenizer
        return cls(wordpiece)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(tokenizers.Tokenizer.from_str(text))

    def to_json(self) -> str:
        return str(self._wordpiece.to_str())

    @property
    def size(self) -> int:
        """The number of ids."""
        return int(self._wordpiece.get_vocab_size())

    @property
    def splitter(self) -> WordSplitter:
        """How it cuts a text into words."""
        return WordSplitter.from_config(json.loads(self.to_json())["normalizer"])

    @cached_property
    def tokens(self) -> list[str]:
        """The tokens, by id."""
        ids = self._wordpiece.get_vocab()
        tokens = [UNKNOWN_TOKEN] * (max(ids.values()) + 1)
        for token, index in ids.items():
            tokens[index] = token
        return tokens

    def encode(self, texts: Iterable[str]) -> list[Ids]:
        """Each text's ids, to its end."""
        texts = as_texts(texts)
        sequences = []
        # An encoding takes many times the memory of its ids, so only a slice's are alive at once.
        for start in range(0, len(texts), _SLICE):
            encodable = [without_surrogates(text) for text in texts[start : start + _SLICE]]
            encodings = self._wordpiece.encode_batch_fast(encodable, add_special_tokens=False)
            sequences += [np.array(encoding.ids, np.int32) for encoding in encodings]
        return sequences

    def __call__(self, texts: Any) -> Any:
        """Give the ids as one padded array, or as a tensor for a tensor, as in `Dataset.map`."""
        tf = sys.modules.get("tensorflow")
        if not (tf and tf.is_tensor(texts)):
            sequences = self.encode(texts)
            return pad(sequences, len(sequences), max([1, *map(len, sequences)]))

        def encode(strings: Any) -> Ids:
            strings = np.asarray(strings, object)
            ids: Ids = self([text.decode(errors="replace") for text in strings.flat])
            return ids.reshape(*strings.shape, ids.shape[-1])

        ids = tf.numpy_function(encode, [texts], tf.int32, stateful=False)
        return tf.ensure_shape(ids, texts.shape.concatenate([None]))

    def locate(self, texts: Iterable[str]) -> list[Words]:
        """Each text's ids, and the words that they came from."""
        return [self._locate(text) for text in as_texts(texts)]

    def _locate(self, text: str) -> Words:
        if _SURROGATES.search(text):
            kept = np.flatnonzero([not _SURROGATES.match(character) for character in text])
            words = self._locate(without_surrogates(text))
            past_end = np.array([0, 1], np.intp)
            return replace(words, spans=kept[words.spans - past_end] + past_end)
        encoding = self._wordpiece.encode(text, add_special_tokens=False)
        units = {
            at: unit.span()
            for unit in _UNITS.finditer(text)
            if not respell(unit[0]).endswith(";")  # as "&chips;" does, which is no entity
            for at in range(*unit.span())
        }
        word_of_token = []
        spans: list[list[int]] = []
        previous = None
        for word, (start, end) in zip(encoding.word_ids, encoding.offsets, strict=True):
            start, end = units.get(start, (start,))[0], units.get(end - 1, (end,))[-1]
            if not spans or (word != previous and start >= spans[-1][1]):
                spans.append([start, end])
            # What normalizing drops or merges into a letter is missing from the offsets.
            while end < len(text) and _combines(text[end]):
                end += 1
            spans[-1][1] = max(end, spans[-1][1])
            word_of_token.append(len(spans) - 1)
            previous = word
        return Words(
            np.array(encoding.ids, np.int32),
            np.array(word_of_token, np.intp),
            np.array(spans, np.intp).reshape(-1, 2),
        )


def _replace(pattern: str, new: str) -> normalizers.Normalizer:
    return normalizers.Replace(tokenizers.Regex(pattern), new)


def _combines(character: str) -> bool:
    """Whether it is an accent, an emoji's style, or the rest of a Hangul syllable."""
    is_skin_tone = "\U0001f3fb" <= character <= "\U0001f3ff"
    return (
        is_skin_tone
        or unicodedata.category(character).startswith("M")
        or "\u1160" <= character <= "\u11ff"
    )
