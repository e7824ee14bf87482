"""POST /predict with "explain"."""

import json
from dataclasses import asdict

from tests.serving.support import BOTH, refusal

TEXT = "our waiter was rude"


def ask(client, text, **options):
    return client.post("/predict", content=json.dumps({"texts": [text], **options}))


def test_it_adds_phrases_and_changes_nothing_else(classifier_client, classifier):
    (verdicts,) = ask(classifier_client, TEXT, explain=True).json()["predictions"]
    phrases = classifier.explain([TEXT])[0].aspects["service"].phrases
    assert verdicts["service"].pop("phrases") == list(map(asdict, phrases))
    assert verdicts["food"].pop("phrases") == []
    assert [verdict.pop("against") for verdict in verdicts.values()] == [[], []]
    assert [verdicts] == ask(classifier_client, TEXT).json()["predictions"]


def test_a_text_that_says_both(classifier_client, classifier):
    (verdicts,) = ask(classifier_client, BOTH, explain=True).json()["predictions"]
    against = classifier.explain([BOTH])[0].aspects["food"].against
    assert against
    assert verdicts["food"]["against"] == list(map(asdict, against))


def test_half_of_an_emoji_inside_a_phrase(classifier_client):
    response = ask(classifier_client, "our wai\ud83dter was ru\ud83dde", explain=True)
    phrase = response.json()["predictions"][0]["service"]["phrases"][0]
    assert "?" in phrase["text"]
    assert phrase["text"] == "our wai?ter was ru?de"[phrase["start"] : phrase["end"]]


def test_a_model_without_evidence_answers_null(stub_client):
    (verdicts,) = ask(stub_client, TEXT, explain=True).json()["predictions"]
    assert [verdict["phrases"] for verdict in verdicts.values()] == [None, None]


def test_explain_must_be_a_boolean(stub_client):
    assert '"explain": Input should be a valid boolean' in refusal(
        ask(stub_client, TEXT, explain="no")
    )
