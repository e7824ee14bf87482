"""The tokenizer in the graph gives the ids of the `tokenizers` library."""

import os
import sys
import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmarks.export_parity import benchmark_texts
from keras_lfm.export.graph_tokenizer import GraphSplitter, GraphTokenizer
from keras_lfm.text import Tokenizer
from keras_lfm.text.learned import learn_vocabulary
from keras_lfm.text.tokenizer import WordSplitter
from tests.text.spellings import random_spellings

SPLITTERS = {
    "learned, GloVe or reduced multilingual": WordSplitter(),
    "uncased BERT": WordSplitter(strip_accents=True),
    "cased BERT": WordSplitter(lowercase=False, split_chinese=False, spelling=False),
}
each_splitter = pytest.mark.parametrize("splitter", SPLITTERS.values(), ids=SPLITTERS)

CHARACTERS = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
# Characters whose fate depends on their neighbours, and those that part or join such neighbours.
CONTEXTUAL = (
    "aeosAEOSİΣα <=,#\x00\u00ad\u200d\u034f\ufffd\uffff中"
    "\u0300\u0301\u0302\u0307\u0308\u031b\u0323\u0327\u0334\u0338\u0344\u0345éệơ\u212b"
    "\u1100\u1161\u11a7\u11a8가각か\u3099\u0cc6\u0cc2\u0cd5\u0915\u093c\u0958\u0f71\u0f73"
    "\u302e\U0001d165\U0001d16d\u1df9"
)
TEXTS = st.lists(st.text(CONTEXTUAL) | st.text(), max_size=8)


@cache
def tokenizers_of(splitter):
    """Each letter, composed or not, has its own id, so that a wrong one shows."""
    letters = "".join(CHARACTERS[:0x2300]) + CONTEXTUAL + "が\ufdd0"
    words = splitter(" ".join(letters)) + splitter("sea seas oases aesop és " + "e" * 101) * 2
    tokenizer = Tokenizer.from_tokens(learn_vocabulary(Counter(words)).tokens, splitter)
    return tokenizer, traced(tokenizer)


def traced(tokenizer):
    in_graph = GraphTokenizer(tokenizer)
    signature = [tf.TensorSpec([None], tf.string)]
    function = tf.function(in_graph.__call__, signature, autograph=False)
    return lambda texts: function(tf.constant(texts, tf.string)).to_list()


def encoded(tokenizer, texts):
    return [ids.tolist() for ids in tokenizer.encode(texts)]


@each_splitter
def test_every_code_point_is_split_alike_composed_or_not(splitter):
    texts = ["".join(CHARACTERS[start : start + 512]) for start in range(0, len(CHARACTERS), 512)]
    texts += [new for text in texts if (new := unicodedata.normalize("NFD", text)) != text]
    points, _ = GraphSplitter(splitter)(tf.constant(texts))
    words = points.numpy().astype("<u4").tobytes().decode("utf-32-le").split(" ")
    assert np.array_equal(
        np.array([word for word in words if word], object),
        np.array([word for text in texts for word in splitter(text)], object),
    )


@each_splitter
@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(texts=TEXTS)
@example(texts=[])
@example(texts=["", " ", ""])
@example(texts=["e", "\u0301", "\u1100", "\u1161"])
@example(texts=["e\u0302\u0323", "a\u0307\u0301", "\u1100\u1161\u11a8\u11a8", "<\u0338"])
@example(texts=["\U0001d16d\x00\U0001d165", "\U0001d16d\u034f\U0001d165", "e\x00\u0301"])
@example(texts=["é" * 100, "é" * 101, "e" * 101, "e\u0301" * 100])
@example(texts=["seaseas seas👍 oasesop", "[PAD] [UNK] ##s", "a\uffff\ufdd0"])
def test_any_texts_get_the_same_ids(splitter, texts):
    tokenizer, in_graph = tokenizers_of(splitter)
    assert in_graph(texts) == encoded(tokenizer, texts)


@each_splitter
def test_any_spelling_gets_the_same_ids(splitter):
    (tokenizer, in_graph), texts = tokenizers_of(splitter), random_spellings(2000)
    assert in_graph(texts) == encoded(tokenizer, texts)


@each_splitter
@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(texts=st.lists(st.binary(), max_size=8))
@example(texts=[b"caf\xe9", b"sea\xc3", b"\xa9sea", b"e\xff\xcc\x81", b"\xed\xa0\xbd", b"\xc0\xaf"])
def test_invalid_utf8_is_read_as_python_replaces_it(splitter, texts):
    tokenizer, in_graph = tokenizers_of(splitter)
    assert in_graph(texts) == encoded(tokenizer, [text.decode(errors="replace") for text in texts])


def test_a_vocabulary_of_whole_words_makes_other_words_unknown():
    tokenizer = Tokenizer.from_tokens(["[PAD]", "[UNK]", "good", "soup"], WordSplitter())
    assert traced(tokenizer)(["Good soups, soup", "goodsoup"]) == [[2, 1, 1, 3], [1]]


@pytest.mark.skipif("KERAS_LFM_DATA" not in os.environ, reason="needs KERAS_LFM_DATA")
def test_every_benchmark_text_gets_the_same_ids():
    texts = benchmark_texts(Path(os.environ["KERAS_LFM_DATA"], "benchmarks"))
    splitter = WordSplitter()
    counts = Counter(word for text in texts[::20] for word in splitter(text))
    tokenizer = learn_vocabulary(counts).tokenizer
    assert traced(tokenizer)(texts) == encoded(tokenizer, texts)
