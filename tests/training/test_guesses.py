"""Training on guesses, alone and beside labels or a parent."""

import numpy as np
import pytest

import keras_lfm
from keras_lfm.common.classes import NIL, POSITIVE, UNKNOWN
from keras_lfm.training.corpus import prepare_corpus
from keras_lfm.training.guesses import Guesses
from keras_lfm.training.targets import as_targets
from tests.tiny import TINY, tiny_examples

TRUTH = tiny_examples()
GUESSES = Guesses(TRUTH.texts, TRUTH.aspects, as_targets(TRUTH.labels), {"food": "soup"}, "food")
NO_LABELS = keras_lfm.Examples([], (), np.zeros((0, 0), np.int8))


def test_labels_win_as_they_grow_and_only_for_their_own_aspect():
    def weights(count):
        labelled = TRUTH.with_aspects(["Service"]).select(np.arange(len(TRUTH))[-count:])
        corpus = prepare_corpus(labelled, None, keras_lfm.Settings(**TINY), GUESSES)
        assert corpus.train.aspects == ("food", "service")
        assert (corpus.train.labels[:, 0] == UNKNOWN).all()
        return corpus.guess_weights

    few, many = weights(5), weights(140)
    assert few[0] == many[0] == 1
    assert 0 < many[1] < 0.1 < 0.5 < few[1] < 1


def test_a_parent_overrules_the_guesses_unless_it_too_only_guessed():
    guesses = GUESSES.with_aspects(["price", "food", "service"])
    answers = as_targets(np.full((len(TRUTH), 3), POSITIVE))
    given = guesses.overruled(answers, [False, True, False]).probabilities.argmax(axis=-1)
    assert (given[:, :2] == POSITIVE).all()
    assert given[:, 2].tolist() == TRUTH.labels[:, 1].tolist()
    assert NIL in given[:, 2]


@pytest.mark.many_trainings
def test_guesses_teach_but_vouch_for_nothing(tmp_path):
    settings = {**TINY, "epochs": 8, "batch_size": 16, "learning_rate": 0.02, "weight_decay": 0.3}
    keras_lfm.AspectClassifier(**settings).fit(NO_LABELS, guesses=GUESSES).save(tmp_path)
    guessed = keras_lfm.load(tmp_path)
    assert guessed.guessed_aspects == ("food", "service")
    assert not guessed.has_seen(TRUTH.texts).any()
    assert guessed.evaluate(TRUTH).micro_f1 > 0.9
    with pytest.raises(keras_lfm.ModelError, match="accuracy is unknown"):
        _ = guessed.validation_scores

    taught = keras_lfm.AspectClassifier(**TINY)
    taught.fit(TRUTH.with_aspects(["food"]), start_from=guessed)
    assert taught.guessed_aspects == ("service",)
    assert taught.thresholds[1] == guessed.thresholds[1]
    assert taught.validation_scores.micro_f1 > 0.9
