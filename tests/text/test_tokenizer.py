import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_lfm import DataError
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.text import load_vocabulary
from keras_lfm.text.inputs import as_texts
from keras_lfm.text.learned import learn_vocabulary
from keras_lfm.text.padding import MAX_BATCH_TOKENS, bucket_length, plan_batches

VOCABULARY = load_vocabulary("none", ["Año año ano ano [pad] [pad] pizza pizza"])


def tokens(text, vocabulary=VOCABULARY):
    return [vocabulary.tokens[index] for index in vocabulary.tokenizer.encode([text])[0]]


def test_accents_are_kept_in_either_unicode_form():
    assert tokens(unicodedata.normalize("NFD", "AÑO ano")) == tokens("año ano") == ["año", "ano"]


def test_a_literal_special_token_is_text_for_any_reader_of_the_file():
    assert tokens("[PAD]") == ["[", "pad", "]"]
    plain = tokenizers.Tokenizer.from_str(VOCABULARY.tokenizer.to_json())
    assert plain.encode("[PAD]").tokens == ["[", "pad", "]"]


def test_a_long_text_is_read_to_its_end():
    assert tokens("pizza " * 30_000 + "año") == ["pizza"] * 30_000 + ["año"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(exclude_categories=())))
def test_any_string_gets_ids_and_none_is_padding(text):
    (ids,) = VOCABULARY.tokenizer.encode([text + "\ud83d"])
    assert ids.dtype == np.int32
    assert all(0 < index < VOCABULARY.tokenizer.size for index in ids)


def test_a_learned_vocabulary_spells_unseen_words_and_ignores_order():
    words = ["walking", "talking", "cooking", "baking", "eat", "eat"]
    vocabulary = learn_vocabulary(Counter(words))
    assert tokens("eating", vocabulary) == ["eat", "##ing"]
    assert learn_vocabulary(Counter(reversed(words))).tokens == vocabulary.tokens


@pytest.mark.parametrize(
    "wrap", [list, tuple, iter, np.array, pd.Series, lambda texts: np.array(texts, object)]
)
def test_texts_come_in_any_sequence(wrap):
    assert as_texts(wrap(["good", ""])) == ["good", ""]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("good", "not one text"),
        (pd.DataFrame({"text": ["good"]}), "one column of a table"),
        ({"good", "bad"}, "Received: set"),
        (None, "Received: NoneType"),
        (pd.Series(["good", None]), "index 1 is not a string"),
        ([b"good"], "index 0 is not a string but bytes"),
        (["", "a" * (MAX_TEXT_CHARACTERS + 1)], "index 1 has 200,001 characters"),
    ],
)
def test_what_would_be_misread_is_refused(texts, message):
    with pytest.raises(DataError, match=message):
        VOCABULARY.tokenizer.encode(texts)


def test_bucket_lengths_are_few():
    assert sorted({bucket_length(length) for length in range(129)}) == [16, 24, 32, 48, 64, 96, 128]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 60) | st.integers(0, 40_000), max_size=40), st.integers(1, 9))
def test_batches_hold_each_text_once_and_whole(lengths, batch_size):
    sequences = [np.ones(length, np.int32) for length in lengths]
    batches = plan_batches(sequences, batch_size, np.random.default_rng(0))
    assert sorted(index for indices, _ in batches for index in indices) == [*range(len(lengths))]
    assert len(batches) == len(plan_batches(sequences, batch_size))
    for indices, length in batches:
        assert max(lengths[index] for index in indices) <= length
        assert len(indices) <= batch_size
        assert len(indices) == 1 or len(indices) * length <= MAX_BATCH_TOKENS


def test_the_tokenizer_works_inside_dataset_map():
    import tensorflow as tf

    texts = ["the café was good", "good", ""]
    tokenizer = load_vocabulary("none", texts * 3).tokenizer
    data = tf.data.Dataset.from_tensor_slices(texts)
    for batches in (data.batch(3).map(tokenizer), data.map(tokenizer).padded_batch(3)):
        assert next(iter(batches)).numpy().tolist() == tokenizer(texts).tolist()
