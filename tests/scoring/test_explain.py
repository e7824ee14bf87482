import copy
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import keras_lfm
from keras_lfm.classifier.runner import KerasEngine
from keras_lfm.scoring.evidence import choose_phrases, explain
from keras_lfm.scoring.scorer import Scorer
from tests.scoring.networks import network_of, random_model

TEXTS = ["the soup was burnt and our host was kind", "", "we came on friday", " \u200b"]


def phrases_of(explanation):
    return {name: evidence.phrases for name, evidence in explanation.aspects.items()}


@pytest.mark.backend
def test_the_verdicts_are_those_of_predict_and_each_has_its_own_word():
    # Stored weights, since which words a tiny training leans on differs by backend.
    classifier = keras_lfm.load(Path(__file__).parents[1] / "storage/formats/1/classifier")
    explanations = classifier.explain(iter(TEXTS))
    assert [each.text for each in explanations] == TEXTS
    assert [
        {name: evidence.polarity for name, evidence in each.aspects.items()}
        for each in explanations
    ] == classifier.predict(TEXTS)

    food, service = explanations[0].aspects.values()
    probabilities = classifier.predict_proba(TEXTS)[0]
    assert (food.probability, service.probability) == (probabilities[0, 2], probabilities[1, 1])
    assert any("burnt" in phrase.text for phrase in food.phrases)
    assert any("kind" in phrase.text for phrase in service.phrases)

    view = keras_lfm.chunk_weights_model(classifier.model)
    expected = view.predict_on_batch(classifier.tokenizer.encode(TEXTS)[0][None])[0]
    np.testing.assert_allclose(explanations[0].chunk_weights, expected, atol=1e-5)
    assert json.loads(json.dumps(explanations[0].to_dict()))["aspects"]["food"]["phrases"]


def test_both_sides_are_shown_where_a_text_praises_and_criticises(classifier):
    text = "the pizza was tasty. the soup was burnt. the café crème was delicious."
    food = classifier.explain([text])[0].aspects["food"]
    assert food.polarity == "positive"
    assert {"tasty", "delicious"} <= {word for each in food.phrases for word in each.text.split()}
    assert any("burnt" in each.text for each in food.against)
    assert not any("burnt" in each.text for each in food.phrases)
    assert classifier.explain([text[:20]])[0].aspects["food"].against == ()


@pytest.mark.parametrize("variant", ["lfm", "traditional"])
def test_keras_gives_the_scorers_evidence(classifier, variant):
    tokenizer, texts = classifier.tokenizer, [*TEXTS, "tasty soup. rude host, but kind server"]
    model = random_model(2, tokenizer=tokenizer, segments=True, variant=variant)
    engines = Scorer(network_of(model), tokenizer, "exact"), KerasEngine(model, tokenizer)
    metadata = replace(classifier._trained.metadata, thresholds=(0, 0))
    ours, theirs = (explain(engine, metadata, texts) for engine in engines)
    assert ours[0].aspects["food"].phrases
    for one, other in zip(ours, theirs, strict=True):
        spans = [[[p.text for p in e.phrases] for e in x.aspects.values()] for x in (one, other)]
        assert spans[0] == spans[1]
        if variant == "lfm":
            np.testing.assert_allclose(one.chunk_weights, other.chunk_weights, atol=1e-5)
        else:
            assert one.chunk_weights is other.chunk_weights is None
    pooled = [engine.pooled(tokenizer.encode([texts[0], texts[-1]])) for engine in engines]
    np.testing.assert_allclose(*pooled, atol=1e-5)


def test_a_notebook_shows_the_text_as_text(classifier):
    shown = classifier.explain(["our host was rude. <img src=x>"])[0]._repr_html_()
    assert "rude</mark>" in shown
    assert "<img" not in shown


def test_no_texts(classifier):
    assert classifier.explain([]) == []
    with pytest.raises(keras_lfm.DataError, match="Wrap it in a list"):
        classifier.explain("the soup was burnt")


@pytest.mark.parametrize(
    "before", ["👨‍👩‍👧 ", "cafe\u0301 cre\u0300me ", "\ud83d \0İ\r\n", "<p>&quot;"]
)
def test_offsets_are_into_the_original_text(classifier, before):
    text = f"{before}our host was RUDE"
    phrases = classifier.explain([text])[0].aspects["service"].phrases
    assert all(phrase.text == text[phrase.start : phrase.end] for phrase in phrases)
    assert phrases[0].text.endswith("RUDE")
    assert phrases[0].end == len(text)


def test_a_text_is_explained_to_its_end(classifier):
    text = "we came on friday " * 3000 + "our host was rude"
    assert classifier.explain([text])[0].aspects["service"].phrases[0].end == len(text)


def test_other_texts_change_nothing(classifier):
    texts = ["our host was rude", "", "the pizza was tasty"] * 100
    for together, text in zip(classifier.explain(texts)[-3:], texts, strict=False):
        alone = phrases_of(classifier.explain([text])[0])
        assert phrases_of(together).keys() == alone.keys()
        for name, phrases in phrases_of(together).items():
            assert [p.text for p in phrases] == [p.text for p in alone[name]]


@pytest.mark.backend
def test_it_can_still_be_saved_and_copied_afterwards(saved_classifier, tmp_path):
    classifier = keras_lfm.load(saved_classifier)
    expected = classifier.explain(TEXTS)
    classifier.save(tmp_path / "again")
    assert keras_lfm.load(tmp_path / "again").explain(TEXTS) == expected
    assert copy.copy(classifier).explain(TEXTS) == expected


def test_it_follows_changes_to_the_weights(saved_classifier):
    classifier = keras_lfm.load(saved_classifier)
    assert classifier.explain(TEXTS)[0].aspects["food"].phrases
    head = classifier.model.get_layer("head")
    for weight in head.weights:
        weight.assign(np.zeros(weight.shape, np.float32))
    head.bias.assign(np.array([[0, 9, 0, 0]] * 2, np.float32))
    # A verdict that owes nothing to the text has no evidence.
    assert phrases_of(classifier.explain(TEXTS)[0]) == {"food": (), "service": ()}


def phrases_from(*supports):
    """Each side's support by word, to (side, first word, last word, share) for each phrase."""
    rows = [(side, *item) for side, own in enumerate(supports) for item in own.items()]
    return list(zip(*choose_phrases(*map(np.array, zip(*rows, strict=True))), strict=True))


def test_phrases_join_neighbours_and_leave_out_weak_words():
    support = {0: 3, 1: 0, 2: 4, 3: 2, 4: 0.5, 5: 0.5}
    assert phrases_from(support, {4: 0.1}, {5: 0}) == [(0, 2, 3, 0.6), (0, 0, 0, 0.3), (1, 4, 4, 1)]
    assert phrases_from({0: 0}) == []


def test_one_weak_word_does_not_part_a_phrase():
    assert phrases_from({0: 4, 1: 0.1, 2: 4}, {0: 1, 2: 1}) == [(0, 0, 2, 1), (1, 0, 2, 1)]


def test_an_explanation_is_pickled_with_its_chunk_weights_and_without_the_network(classifier):
    explanation = classifier.explain(TEXTS)[2]
    stored = pickle.dumps(explanation)
    assert len(stored) < 2000
    assert pickle.loads(stored).to_dict() == replace(explanation).to_dict()


def test_it_follows_a_new_fit(saved_classifier):
    classifier = keras_lfm.load(saved_classifier)
    assert "food" in classifier.explain(TEXTS)[0].aspects
    texts = [f"cheap {number}" for number in range(9)]
    classifier.fit(texts, [{"price": "positive"}] * 9, verbose=False)
    assert list(classifier.explain(texts)[0].aspects) == ["price"]
