"""The one kind of tokenizer that a classifier has, whatever its vocabulary came from."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import models, normalizers, pre_tokenizers

from keras_lfm.text.inputs import as_texts

Ids = NDArray[np.int32]

PADDING = "[PAD]"
UNKNOWN_TOKEN = "[UNK]"
CONTINUATION = "##"

_SLICE = 2048

# Half of an emoji is valid in a Python string but not in UTF-8, and `tokenizers` raises on it.
_SURROGATES = re.compile("[\ud800-\udfff]")
# Either side of the apostrophe in "wasn't": three words to the tokenizer, and one to a reader.
_APOSTROPHE = re.compile(r"(?<=\w)['\u2019]\w|(?<=\w['\u2019])\w")


@dataclass(frozen=True)
class WordSplitter:
    """BERT's way from a text to words: clean it, then split at spaces and punctuation."""

    lowercase: bool = True
    strip_accents: bool = False
    split_chinese: bool = True

    @cached_property
    def normalizer(self) -> normalizers.Normalizer:
        bert = normalizers.BertNormalizer(
            lowercase=self.lowercase,
            strip_accents=self.strip_accents,
            handle_chinese_chars=self.split_chinese,
        )
        # Accents that are kept must read the same whether typed as one code point or as two.
        return bert if self.strip_accents else normalizers.Sequence([normalizers.NFC(), bert])

    @cached_property
    def pre_tokenizer(self) -> pre_tokenizers.PreTokenizer:
        return pre_tokenizers.BertPreTokenizer()

    def normalize(self, text: str) -> str:
        return str(self.normalizer.normalize_str(_SURROGATES.sub("", text)))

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

    def encode(self, texts: Iterable[str]) -> list[Ids]:
        """Each text's ids, to its end."""
        texts = as_texts(texts)
        sequences = []
        # An encoding takes many times the memory of its ids, so only a slice's are alive at once.
        for start in range(0, len(texts), _SLICE):
            encodable = [_SURROGATES.sub("", text) for text in texts[start : start + _SLICE]]
            encodings = self._wordpiece.encode_batch_fast(encodable, add_special_tokens=False)
            sequences += [np.array(encoding.ids, np.int32) for encoding in encodings]
        return sequences

    def locate(self, texts: Iterable[str]) -> list[Words]:
        """Each text's ids, and the words that they came from."""
        return [self._locate(text) for text in as_texts(texts)]

    def _locate(self, text: str) -> Words:
        # The normalizer drops U+FFFD, so this removes surrogates without moving what follows.
        encoding = self._wordpiece.encode(_SURROGATES.sub("\ufffd", text), add_special_tokens=False)
        word_of_token = []
        spans: list[list[int]] = []
        previous = None
        for word, (start, end) in zip(encoding.word_ids, encoding.offsets, strict=True):
            is_joined = spans and (start < spans[-1][1] or _APOSTROPHE.match(text, start))
            if word != previous and not is_joined:
                spans.append([start, end])
            # What normalizing drops or merges into a letter is missing from the offsets.
            while end < len(text) and _combines(text[end]):
                end += 1
            spans[-1][1] = end
            word_of_token.append(len(spans) - 1)
            previous = word
        return Words(
            np.array(encoding.ids, np.int32),
            np.array(word_of_token, np.intp),
            np.array(spans, np.intp).reshape(-1, 2),
        )


def _combines(character: str) -> bool:
    """Whether it is an accent, an emoji's variation selector, or the rest of a Hangul syllable."""
    return unicodedata.category(character).startswith("M") or "\u1160" <= character <= "\u11ff"
