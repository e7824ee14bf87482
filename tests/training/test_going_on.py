"""Going on from a trained classifier, with new labels or a new aspect."""

from pathlib import Path

import pytest

import keras_lfm
from keras_lfm import AspectClassifier, SettingsError
from keras_lfm.classifier import as_classifier
from keras_lfm.cli.main import main
from tests.tiny import tiny_texts_and_labels

PRICES = {"cheap": "positive", "costly": "negative"}
ROWS = [
    (f"{start} the bill was {word}{end}", polarity)
    for word, polarity in PRICES.items()
    for start in ["", "the soup was tasty.", "our host was rude.", "the pizza was burnt."]
    for end in ".!;?"
] + [(text, "") for text in tiny_texts_and_labels()[0][:84:3]]


@pytest.mark.backend
def test_a_new_aspect_is_learned_and_the_old_ones_are_kept(classifier):
    texts, labels = [text for text, _ in ROWS], [{"price": own or "nil"} for _, own in ROWS]
    sequel = AspectClassifier(epochs=30, learning_rate=0.02, batch_size=16)
    strict = as_classifier(classifier, precision="exact")
    strict._runner.set_complaint_thresholds((0.4, 0.4))
    given = sequel.get_params()
    sequel.fit(texts, labels, start_from=strict, verbose=False)
    assert (sequel.get_params(), sequel.settings.num_kernels) == (given, 8)
    assert sequel.complaint_thresholds == (0.4, 0.4, 0.4)
    assert sequel.aspects == ("food", "service", "price")
    assert sequel.thresholds[:2] == classifier.thresholds
    assert sequel.predict(["the soup was tasty. the bill was costly.", "our host was rude"]) == [
        {"food": "positive", "price": "negative"},
        {"service": "negative"},
    ]
    assert sequel.has_seen([texts[0], "the soup was bland!", "new"]).tolist() == [True, True, False]
    assert classifier.aspects == ("food", "service")


def test_the_command_goes_on_from_format_1(tmp_path):
    old = Path(__file__).parents[1] / "storage/formats/1/classifier"
    data = tmp_path / "prices.csv"
    data.write_text("text,price\n" + "".join(f'"{text}",{own}\n' for text, own in ROWS))
    arguments = ["train", data, "--from", old, "--epochs", "1", "--out", tmp_path / "new"]
    assert main([*map(str, arguments)]) == 0
    new = keras_lfm.load(tmp_path / "new")
    assert not new.settings.segments
    assert new.predict(["our host was rude"])[0]["service"] == "negative"


def test_the_networks_shape_cannot_change(classifier):
    with pytest.raises(SettingsError, match="num_kernels is 8 in the model to go on from"):
        AspectClassifier(num_kernels=4).fit("sample", start_from=classifier)
