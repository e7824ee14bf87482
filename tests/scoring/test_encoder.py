"""The scorer's tokenizer gives the ids of the `tokenizers` library."""

import json
import random
import string
import sys
from collections import Counter
from itertools import cycle, pairwise, product

import pytest

from keras_lfm.scoring.encoder import Encoder, make_encoder
from keras_lfm.text import Tokenizer
from keras_lfm.text.learned import learn_vocabulary
from keras_lfm.text.tokenizer import WordSplitter
from tests.text.spellings import random_spellings

ASCII = "".join(map(chr, range(128)))
ALPHABETS = [
    ASCII,
    "abAB #\x00",
    "aeéEÉİıΣςßẞ \u00a0\u2028\u0085\u00ad\u200d\ufffd\ud83d’“…¿\u037e中文。\uf900🍕❤\ufe0f",
    "ae 🍕❤\ufe0f👍🏽€°|\r\n\x0b\u2028",
    # Characters whose fate depends on their neighbours.
    "aeo= \x00\ud83d\ufe0f\u0301\u0323\u0338\u0345\u212b\u0915\u093c\u0f73\u302e\U0001d165",
    "\u1100\u1161\u11a8가각か\u3099\u0cc6\u0cc2\u0cd5 ",
]
AT_THE_LIMITS = [
    "",
    *(letter * count + " a" for letter in "aé🍕" for count in (100, 101, 102, 401, 1000)),
    "a\x00" * 100,
    "[PAD] [UNK] ##a a##b",
]


def random_texts(rng):
    texts = [
        "".join(rng.choices(alphabet, k=rng.randrange(40)))
        for alphabet in ALPHABETS
        for _ in range(150)
    ]
    points = [*range(128, 0x250), *rng.sample(range(0x3400), 400)]
    points += rng.sample(range(sys.maxunicode), 100)
    return texts + [f"a{chr(point)}e {chr(point)}" for point in points]


def assert_same_ids(encode, tokenizer, texts):
    ids, offsets = encode(texts)
    ours = [ids[start:end].tolist() for start, end in pairwise(offsets)]
    for text, own, expected in zip(texts, ours, tokenizer.encode(texts), strict=True):
        assert own == expected.tolist(), ascii(text)


# BERT's three flags in all ways, and then ours as formats 1, 2 and 3 have them, in turn.
FORMATS = cycle([(True, True), (True, False), (True, True), (False, False), (True, False)])
FLAGS = [(*bert, *next(FORMATS)) for bert in product([True, False], repeat=3)]
FLAGS += [(True, True, True, False, False), (True, False, True, False, False)]


@pytest.mark.parametrize("flags", FLAGS, ids=str)
def test_the_kernel_gives_the_librarys_ids(flags, monkeypatch):
    splitter, texts = WordSplitter(*flags), random_texts(random.Random(0)) + AT_THE_LIMITS
    texts += random_spellings(1000 if splitter.spelling else 50)
    # Some words are whole tokens, some need pieces, and some letters are unknown.
    words = Counter(splitter(" ".join(texts[::2] + texts[::4] + ["a" * 101] * 2)))
    tokens = [token for token in learn_vocabulary(words).tokens if token not in ("q", "##z")]
    tokenizer = Tokenizer.from_tokens(tokens, splitter)
    without_library = Tokenizer.from_tokens(tokens, splitter)
    monkeypatch.setattr(without_library, "encode", None)
    assert_same_ids(make_encoder(without_library), tokenizer, texts)


def test_a_long_word_with_the_key_of_another_is_not_taken_for_it():
    tokenizer = edited(
        ["a" * 12, "a" * 200], lambda json: json["model"].update(max_input_chars_per_word=2000)
    )
    texts = [f"{'a' * count}{last}" for count in (10, 11, 12, 198, 199, 200) for last in "ab"]
    assert_same_ids(make_encoder(tokenizer), tokenizer, texts)


def test_the_kernel_finds_the_words_where_the_library_does():
    texts = random_texts(random.Random(0))[::3] + random_spellings(500) + AT_THE_LIMITS
    texts += ["rock'n'roll isn’t 'a' a''b a_'b", "it was not\nvery good", "a\x01b c"]
    tokenizer = learn_vocabulary(Counter(WordSplitter()(" ".join(texts[::2])))).tokenizer
    ours, theirs = make_encoder(tokenizer), Encoder(tokenizer)
    for text in texts:
        expected = [each.tolist() for each in theirs.locate(["a", text])]
        assert [each.tolist() for each in ours.locate(["a", text])] == expected, ascii(text)


@pytest.mark.parametrize(
    "edit",
    [
        lambda json: json.update(pre_tokenizer={"type": "WhitespaceSplit"}),
        lambda json: json.update(normalizer=None),
        lambda json: json["model"].update(continuing_subword_prefix=""),
    ],
)
def test_another_kind_of_tokenizer_is_left_to_the_library(edit):
    tokenizer = edited(string.ascii_lowercase, edit)
    assert_same_ids(make_encoder(tokenizer), tokenizer, ["a,b", "", "A", "ab"])


def edited(tokens, edit):
    ours = Tokenizer.from_tokens(["[PAD]", "[UNK]", *tokens], WordSplitter())
    document = json.loads(ours.to_json())
    edit(document)
    return Tokenizer.from_json(json.dumps(document))
