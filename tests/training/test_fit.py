import random

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from keras_lfm import (
    AspectClassifier,
    DataError,
    Examples,
    ModelError,
    Scores,
    Settings,
    SettingsError,
)
from keras_lfm.training.batches import Batches
from keras_lfm.training.corpus import prepare_corpus
from keras_lfm.training.fit import Trainer
from keras_lfm.training.schedule import count_epochs, count_patience, warn_of_strong_decay
from keras_lfm.training.start import new_network
from keras_lfm.training.validation import Checkpoint, KeepBestEpoch
from tests.tiny import TINY, tiny_examples


def fit(callbacks=(), validation=None, data=None, **settings):
    classifier = AspectClassifier(**{**TINY, **settings})
    data = data or tiny_examples()
    return classifier.fit(data, validation=validation, callbacks=callbacks, verbose=False)


def weights(classifier):
    return np.concatenate([weight.ravel() for weight in classifier.model.get_weights()])


@pytest.mark.backend
def test_the_seed_alone_fixes_the_model():
    first = fit(seed=1, projection="random")
    keras.utils.set_random_seed(123)
    second = fit(seed=1, projection="random")
    assert_array_equal(weights(first), weights(second))
    # Had `fit` reseeded the global generators, these would not be the first draws of seed 123.
    assert np.random.random() == np.random.RandomState(123).random_sample()
    assert random.random() == random.Random(123).random()


@pytest.mark.backend
def test_training_stops_early_and_keeps_the_best_epoch():
    data = tiny_examples()
    held_out = data.select(range(0, len(data), 5))
    # With the polarities swapped, the more the model learns, the worse it validates.
    misleading = Examples(held_out.texts, data.aspects, np.array([0, 2, 1])[held_out.labels])
    history = keras.callbacks.History()
    classifier = fit([history], misleading, epochs=20, patience=2, learning_rate=0.05)
    scores = history.history["val_micro_f1"]
    assert len(scores) < 20
    assert scores[-1] < classifier.validation_scores.micro_f1
    assert classifier.evaluate(misleading, include_seen=True) == classifier.validation_scores


@pytest.mark.backend
def test_refitting_repeats_the_training_that_validation_chose():
    settings = Settings(**{**TINY, "epochs": 3, "learning_rate": 0.02})
    corpus = prepare_corpus(tiny_examples().select(range(80)), None, settings)
    model = new_network(corpus, settings)
    trainer = Trainer(model, corpus, settings, verbose=False)
    best, validated = trainer.validate(), model.get_weights()
    del trainer._sequences[len(corpus.train) :]  # with nothing more to learn from
    trainer.refit(best)
    for first, second in zip(validated, model.get_weights(), strict=True):
        assert_allclose(first, second, atol=1e-6)


def test_held_out_texts_are_trained_on_in_the_end_but_given_ones_never():
    once, twice = fit(), fit(refit=True)
    assert once.validation_scores == twice.validation_scores
    assert not np.allclose(weights(once), weights(twice))
    given = tiny_examples().select(range(9))
    assert_array_equal(weights(fit(validation=given)), weights(fit(validation=given, refit=True)))


def test_the_network_that_callbacks_followed_is_the_one_that_is_kept():
    history = keras.callbacks.History()
    assert_array_equal(weights(fit([history], refit=True)), weights(fit()))


def test_a_rate_that_makes_the_decay_too_strong_is_pointed_out(caplog):
    warn_of_strong_decay(Settings())
    warn_of_strong_decay(Settings(learning_rate=0.05, weight_decay=0.01))
    assert not caplog.records
    warn_of_strong_decay(Settings(learning_rate=0.05))
    assert "by 15% a step" in caplog.text


def test_weight_decay_spares_the_vectors_of_words_that_are_not_seen():
    corpus = prepare_corpus(tiny_examples(), None, Settings(**TINY))
    unseen = np.setdiff1d(range(corpus.vocabulary.tokenizer.size), np.concatenate(corpus.train_ids))
    first = new_network(corpus, Settings(**TINY)).get_layer("embedding").get_weights()[0]
    last = fit().model.get_layer("embedding").get_weights()[0]
    assert_allclose(last[unseen], first[unseen], rtol=1e-5)


def test_a_later_epoch_is_kept_unless_it_is_worse_by_more_than_chance():
    keeper = KeepBestEpoch(None, None, patience=1, warmup_epochs=0)
    kept = []
    # With 100 pairs, the standard error of 0.8 is 0.04.
    for epoch, f1 in enumerate([0.0, 0.8, 0.77, 0.75, 0.78, 0.9, 0.86], start=1):
        keeper.consider(Checkpoint(epoch, [], 0.5, Scores(f1, 0, 0, 0, 80, 100, {}), 0, None, None))
        kept.append(keeper.best.epoch)
    assert kept == [1, 2, 3, 3, 5, 6, 6]


def test_texts_of_very_different_lengths_train_together():
    data = tiny_examples()
    long = Examples(["tasty " * 17_000, "rude " * 40], data.aspects, [[1, 0], [0, 2]])
    classifier = fit(data=Examples.concatenate([data, long]), validation=data.select([0]))
    assert np.isfinite(weights(classifier)).all()


def test_an_epoch_holds_each_text_once_with_its_own_labels():
    sequences = [np.full(5 * number, number, np.int32) for number in range(1, 12)]
    batches = Batches(sequences, np.arange(1, 12, dtype=np.float32)[:, None], 4, seed=0)
    stream = iter(batches)
    epochs = [[next(stream) for _ in range(batches.steps_per_epoch)] for _ in range(3)]
    orders = [tuple(n for _, labels in epoch for n in labels[:, 0]) for epoch in epochs]
    assert len(set(orders)) > 1
    for epoch, order in zip(epochs, orders, strict=True):
        assert sorted(order) == [0, *range(1, 12)]
        for ids, labels in epoch:
            assert_array_equal((ids > 0).sum(axis=1), 5 * labels[:, 0])


def test_an_interrupted_fit_leaves_no_half_trained_classifier():
    def interrupt(batch, logs):
        raise KeyboardInterrupt

    classifier = AspectClassifier(**TINY)
    callback = keras.callbacks.LambdaCallback(on_epoch_end=interrupt)
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(tiny_examples(), callbacks=[callback])
    with pytest.raises(ModelError, match="not trained"):
        classifier.predict(["tasty"])


def test_a_precision_for_complaints_is_kept_with_the_model_or_is_an_error():
    settings = {"epochs": 12, "batch_size": 16, "learning_rate": 0.02, "weight_decay": 0.3}
    kept = fit(**settings, validation_fraction=0.3, complaint_precision=0.6)
    assert len(kept.complaint_thresholds) == 2
    with pytest.raises(DataError, match="No model is saved"):
        fit(complaint_precision=0.999)


def test_divergence_is_an_error_not_a_model():
    with pytest.raises(SettingsError, match="Lower learning_rate"):
        fit(learning_rate=1e30)


def test_few_texts_get_more_epochs_unless_told():
    assert [count_epochs(Settings(), steps) for steps in (1, 30, 100)] == [40, 20, 10]
    assert [count_patience(Settings(), steps) for steps in (1, 30, 100)] == [20, 10, 5]
    assert count_epochs(Settings(epochs=3), 1) == 3
