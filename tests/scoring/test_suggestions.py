import numpy as np
import pytest

import keras_lfm
from keras_lfm.scoring.suggestions import choose_varied, entropy


def test_a_doubtful_look_alike_waits_for_a_text_that_differs():
    features = np.array([[9, 0, 0], [9, 0.1, 0], [0, 9, 0], [0, 0, 9]], np.float32)
    doubt = np.array([0.9, 1.0, 0.2, 0.5], np.float32)
    assert choose_varied(doubt, features, 10) == [1, 3, 2, 0]


def test_no_row_is_taken_twice_when_all_are_alike_and_certain():
    assert choose_varied(np.zeros(3, np.float32), np.ones((3, 2), np.float32), 3) == [0, 1, 2]


@pytest.mark.backend
def test_only_new_texts_each_once_and_the_most_doubtful_first(classifier):
    new = ["the soup was tasty today", "the soup was kind", "rude pizza, tasty host"]
    texts = ["THE PIZZA  was tasty.", "", *new, new[1].upper(), " \u200b"]
    chosen = classifier.suggest(texts, 10)
    assert sorted(chosen) == [2, 3, 4]
    assert chosen[0] == 2 + entropy(classifier.predict_proba(new)).argmax()
    assert classifier.suggest(texts, 1) == chosen[:1]
    assert classifier.suggest(texts[:2]) == classifier.suggest([]) == []


def test_n_is_checked(classifier):
    with pytest.raises(keras_lfm.SettingsError, match="n must"):
        classifier.suggest(["soup"], 0)
