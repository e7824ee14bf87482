"""Both kinds of model answer as the classifier does, on every route."""

import base64
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict

from keras_lfm import CLASSES
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.serving.servable import load_servable
from keras_lfm.serving.settings import MAX_REQUEST_TEXTS
from tests.serving.support import PREDICT, refusal, serving
from tests.tiny import tiny_texts_and_labels

TEXTS = [
    "the pizza was tasty and our waiter was rude",
    "",
    "the CAFÉ CRÈME was burnt 😀\x00",
    "we came on monday " * 1250 + "and our host was kind",
    "we came on friday",
]
B64 = [{"b64": base64.b64encode(text.encode()).decode()} for text in TEXTS]


def assert_outputs(outputs, classifier, texts):
    aspects = list(classifier.aspects)
    labels = [[row.get(aspect, "nil") for aspect in aspects] for row in classifier.predict(texts)]
    assert outputs.keys() == {"aspects", "labels", "probabilities"}
    assert outputs["aspects"] == [aspects] * len(texts)
    assert outputs["labels"] == labels
    np.testing.assert_allclose(outputs["probabilities"], classifier.predict_proba(texts), atol=1e-5)


def columns(response):
    rows = response.json()["predictions"]
    return {name: [row[name] for row in rows] for name in rows[0]}


def padded_ids(classifier, texts):
    sequences = [ids.tolist() for ids in classifier.tokenizer.encode(texts)]
    longest = max(map(len, sequences))
    return [ids + [0] * (longest - len(ids)) for ids in sequences]


@pytest.mark.parametrize(
    "body",
    [
        {"instances": TEXTS},
        {"instances": [{"text": text} for text in TEXTS], "signature_name": "serving_default"},
        {"instances": B64[:2] + TEXTS[2:], "signature_name": "", "unknown": "is passed over"},
        {"instances": [{"text": text} for text in B64]},
    ],
)
def test_row_form(client, classifier, body):
    assert_outputs(columns(client.post(PREDICT, json=body)), classifier, TEXTS)


@pytest.mark.parametrize("inputs", [TEXTS, {"text": TEXTS}, {"text": B64, "unknown": 1}])
def test_column_form(client, classifier, inputs):
    response = client.post("/v1/models/reviews/versions/7:predict", json={"inputs": inputs})
    assert_outputs(response.json()["outputs"], classifier, TEXTS)


def test_empty_batch(client):
    outputs = {"aspects": [], "labels": [], "probabilities": []}
    assert client.post(PREDICT, json={"inputs": []}).json() == {"outputs": outputs}
    assert client.post("/predict", json={"texts": []}).json() == {
        "predictions": [],
        "other_language": [],
    }


@pytest.mark.parametrize(
    "text",
    [
        b'"the soup was \xff\xc3tasty"',
        rb'"the soup was \ud83dtasty"',
        b'{"b64": "%s"}' % base64.b64encode(b"the soup was \xfftasty"),
        rb'{"b64": "dGhlIHNvdXAg\nd2FzIHRhc3R5IA"}',
    ],
    ids=["raw bytes", "half an emoji", "base64", "loose base64"],
)
def test_broken_characters_are_dropped(client, classifier, text):
    response = client.post(PREDICT, content=b'{"inputs": [%s]}' % text)
    assert_outputs(response.json()["outputs"], classifier, ["the soup was tasty"])


def test_token_ids(client, classifier):
    for texts in (TEXTS, [""]):
        body = {"signature_name": "token_ids", "instances": padded_ids(classifier, texts)}
        assert_outputs(columns(client.post(PREDICT, json=body)), classifier, texts)


def test_ids_outside_the_vocabulary(client, classifier):
    for unknown in (classifier.tokenizer.size, -1, 2**31):
        body = {"signature_name": "token_ids", "inputs": {"ids": [[1, unknown]]}}
        assert "not in the model's vocabulary" in refusal(client.post(PREDICT, json=body))


@pytest.mark.parametrize(("key", "answer"), [("instances", "predictions"), ("inputs", "outputs")])
def test_tokenize_gives_its_one_output_without_a_name(client, classifier, key, answer):
    response = client.post(PREDICT, json={"signature_name": "tokenize", key: TEXTS})
    assert response.json() == {answer: padded_ids(classifier, TEXTS)}


def test_tokenize_refuses_an_answer_that_is_mostly_padding(classifier_client):
    body = {"signature_name": "tokenize", "inputs": [TEXTS[3]] + [""] * 500}
    assert "Send long texts on their own" in refusal(classifier_client.post(PREDICT, json=body))


def test_friendly_route(client, classifier):
    rows = client.post("/predict", json={"texts": TEXTS}).json()["predictions"]
    verdicts = [list(row.values()) for row in rows]
    outputs = {
        "aspects": [list(row) for row in rows],
        "labels": [[verdict["label"] for verdict in row] for row in verdicts],
        "probabilities": [
            [[verdict["probabilities"][name] for name in CLASSES] for verdict in row]
            for row in verdicts
        ],
    }
    assert_outputs(outputs, classifier, TEXTS)
    assert outputs["labels"][0] == ["positive", "negative"]
    for verdict in verdicts[0]:
        assert verdict["confidence"] == verdict["probabilities"][verdict["label"]]


def test_the_longest_text_among_the_most_texts(client, classifier):
    texts = ["!" * MAX_TEXT_CHARACTERS] + ["the soup was bland"] * (MAX_REQUEST_TEXTS - 1)
    response = client.post(PREDICT, json={"inputs": texts})
    assert_outputs(response.json()["outputs"], classifier, texts)


def test_concurrent_clients_get_their_own_answers_among_bad_requests(client, classifier):
    texts = tiny_texts_and_labels()[0][::4]

    def ask(index):
        ids = padded_ids(classifier, [texts[index]])
        bodies = [
            {"inputs": [texts[index]]},
            {"signature_name": "token_ids", "inputs": ids},
            {"signature_name": "token_ids", "inputs": [[10**6]]},
        ]
        return [client.post(PREDICT, json=body) for body in bodies]

    with ThreadPoolExecutor(16) as pool:
        from_texts, from_ids, bad = zip(*pool.map(ask, range(len(texts))), strict=True)
    for responses in (from_texts, from_ids):
        answers = [response.json()["outputs"]["probabilities"][0] for response in responses]
        np.testing.assert_allclose(answers, classifier.predict_proba(texts), atol=1e-5)
    assert {response.status_code for response in bad} == {400}


def test_metadata_is_the_exports_own(classifier_client, savedmodel_client, exported):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    saved = SavedModel.FromString((exported / "saved_model.pb").read_bytes())
    signatures = dict(saved.meta_graphs[0].signature_def)
    del signatures["__saved_model_init_op"]
    for signature in signatures.values():
        for name, tensor in [*signature.inputs.items(), *signature.outputs.items()]:
            tensor.name = f"{name}:0"  # no client needs its name inside the graph
    options = {"preserving_proto_field_name": True, "always_print_fields_with_no_presence": True}
    printed = {key: MessageToDict(signature, **options) for key, signature in signatures.items()}

    for client in (classifier_client, savedmodel_client):
        for path in ("/v1/models/reviews/metadata", "/v1/models/reviews/versions/7/metadata"):
            assert client.get(path).json() == {
                "model_spec": {"name": "reviews", "signature_name": "", "version": "7"},
                "metadata": {"signature_def": {"signature_def": printed}},
            }


def test_a_text_in_another_language_is_told_from_one_without_an_opinion(trained_on_the_sample):
    texts = ["Das Essen war kalt und der Kellner war sehr unfreundlich.", "", "The soup was cold."]
    ids = padded_ids(trained_on_the_sample, texts)
    with serving(load_servable(trained_on_the_sample)) as client:
        answers = [
            client.post("/predict", json={"texts": texts, "explain": True}).json(),
            columns(client.post(PREDICT, json={"instances": texts})),
            columns(client.post(PREDICT, json={"signature_name": "token_ids", "instances": ids})),
        ]
        assert "other_language" in client.get("/v1/models/reviews/metadata").text
    assert [answer["other_language"] for answer in answers] == [[True, False, False]] * 3
    assert set(answers[1]["labels"][0]) == {"nil"}
