import numpy as np

from keras_lfm.text import read_preset
from keras_lfm.training.joining import Joiner
from keras_lfm.training.targets import as_targets


def test_a_joined_text_is_one_sentence_with_the_labels_of_both_parts():
    tokenizer = read_preset("english").vocabulary.tokenizer
    texts = ["tasty soup!", "rude staff."] * 40
    targets = as_targets(np.array([[1, 0, -1], [0, 2, 0]] * 40))
    sequences, mixed = Joiner(tokenizer)(tokenizer.encode(texts), targets, np.random.default_rng(0))
    assert len(sequences) == len(mixed) == 70
    both = 0
    for ids, own in zip(sequences, mixed, strict=True):
        words = [tokenizer.tokens[each] for each in ids]
        assert not {"!", "."} & {*words[:-1]}
        has_food, has_service = "soup" in words, "staff" in words
        expected = [int(has_food), 2 * has_service, -int(has_food)]
        np.testing.assert_array_equal(own, as_targets(np.array(expected)))
        both += has_food and has_service
    assert both
