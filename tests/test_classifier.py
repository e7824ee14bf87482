import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from keras_lfm import AspectClassifier, DataError, SettingsError
from keras_lfm.classifier import as_classifier
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from tests.tiny import TINY, tiny_texts_and_labels


@pytest.mark.backend
def test_it_learns_which_opinion_belongs_to_which_aspect(classifier):
    assert classifier.aspects == ("food", "service")
    texts = ["The SOUP was tasty and our host was rude", "the pizza was burnt", "we came on friday"]
    assert classifier.predict(texts) == [
        {"food": "positive", "service": "negative"},
        {"food": "negative"},
        {},
    ]


@pytest.mark.backend
def test_an_answer_depends_on_no_other_text_or_thread(classifier):
    texts = ["tasty " * 20, "", "rude", "🍕\ud83d [PAD]\x00", "the soup\nwas bland"]
    together = classifier.predict_proba(texts)
    assert (together.shape, together.dtype) == ((5, 2, 4), np.float32)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: classifier.predict_proba([text])[0], texts))
    assert_allclose(alone, together, atol=1e-5)


@pytest.mark.backend
def test_nothing_to_read_gets_no_verdict_from_the_scorer_or_from_keras(classifier):
    nothing = ["", " \n", "\u200b\ufe0f", ".", "?! ...", "ॐ", "ॐ! 😡"]
    expected = np.tile([1, 0, 0, 0], (len(nothing), 2, 1))
    assert_allclose(classifier.predict_proba(nothing), expected)
    assert_allclose(
        classifier._trained.model.predict_on_batch(classifier.tokenizer(nothing)), expected
    )


def test_an_emoji_swallows_no_word_and_line_ends_do_not_matter(classifier):
    assert classifier.predict(["the pizza was burnt🤮"]) == [{"food": "negative"}]
    lines = "the soup was tasty{0}our host was rude{0}"
    windows, unix = classifier.predict_proba([lines.format("\r\n"), lines.format("\n").strip()])
    assert_allclose(windows, unix, atol=1e-6)


def test_no_texts_get_no_answers(classifier):
    assert classifier.predict([]) == []
    assert classifier.predict_proba([]).shape == (0, 2, 4)


def test_the_end_of_the_longest_text_counts(classifier):
    ending = "our host was rude"
    filler = "we came on monday. " * (MAX_TEXT_CHARACTERS // 19 - 1)
    without, with_ending = classifier.predict([filler, filler + ending])
    assert "service" not in without
    assert with_ending["service"] == "negative"


def test_evaluate_matches_aspects_by_name_and_counts_every_record(classifier):
    scores = classifier.evaluate(
        ["the pizza was burnt", "the pizza was burnt", "our host was rude"],
        [{"FOOD": "negative"}, {"FOOD": "negative", "view": "positive"}, {"service": "?"}],
    )
    assert (scores.texts, scores.gold_pairs, scores.micro_f1) == (3, 3, 2 * 2 / (3 + 2))


def test_fit_takes_texts_and_dicts_and_stores_no_local_path(tmp_path, capsys):
    vectors = tmp_path / "glove.txt"
    vectors.write_text("tasty 1 0\nrude 0 1\n")
    texts, labels = tiny_texts_and_labels()
    classifier = AspectClassifier(**{**TINY, "embeddings": vectors, "seed": np.int64(1)})
    classifier.fit(np.array(texts[9:]), labels[9:], validation=[texts[:9], labels[:9]])
    assert classifier.validation_scores.texts == 9
    assert "Epoch  1/1" in capsys.readouterr().err
    classifier.save(tmp_path / "model")
    assert str(tmp_path) not in (tmp_path / "model" / "metadata.json").read_text()


def test_labels_can_be_a_table_or_all_nil(classifier):
    frame = pd.DataFrame(
        {"text": ["the pizza was burnt", "we came on friday"], "food": ["neg", None]}
    )
    assert classifier.evaluate(frame.text, frame[["food"]]).micro_f1 == 1
    assert classifier.evaluate(["we came on friday"], [{}]).gold_pairs == 0


@pytest.mark.parametrize(
    ("labels", "message"), [(None, "Texts need labels"), (np.ones((1, 2), int), "Pass Examples")]
)
def test_texts_without_named_labels_are_refused(labels, message):
    with pytest.raises(DataError, match=message):
        AspectClassifier().fit(["tasty"], labels)


@pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")  # never trained
def test_a_classifier_can_be_sent_to_another_process(classifier):
    copy = pickle.loads(pickle.dumps(classifier))
    assert_allclose(copy.predict_proba(["tasty"]), classifier.predict_proba(["tasty"]), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, "Did you mean epochs"),
        ({"epochs": 0}, "epochs must be an integer of at least 1. Received: 0"),
        ({"seed": -1}, "seed must be"),
        ({"batch_size": True}, "Received: True"),
        ({"dropout": 1.0}, "dropout must be a number at least 0 and below 1"),
        ({"learning_rate": float("nan")}, "learning_rate must be a number above 0"),
        ({"validation_fraction": 0}, "validation_fraction must be"),
        ({"aspect_attention": "no"}, "true or false"),
        ({"variant": "cnn"}, "one of traditional, "),
        ({"embeddings": None}, "auto, none"),
    ],
)
def test_a_wrong_setting_is_stored_as_given_and_refused_before_reading(settings, message):
    classifier = clone(AspectClassifier(**settings))
    assert all(classifier.get_params()[name] is value for name, value in settings.items())
    with pytest.raises(SettingsError, match=message):
        classifier.fit("missing.csv")


def test_a_function_takes_a_classifier_or_its_folder(saved_classifier):
    loaded = as_classifier(saved_classifier)
    assert as_classifier(loaded) is loaded
    exact = as_classifier(loaded, precision="exact")
    assert (exact._runner._precision, loaded._runner._precision) == ("exact", "auto")
    assert exact.predict(["the pizza was burnt"]) == [{"food": "negative"}]
    with pytest.raises(SettingsError, match="AspectClassifier or its folder"):
        as_classifier(loaded.tokenizer)
