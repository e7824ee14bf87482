"""Status, refusals and limits, none of which depends on the model."""

import json
import select
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.serving import settings as limits
from keras_lfm.serving.predict_api import Answer
from keras_lfm.serving.settings import MAX_BODY_BYTES, MAX_NESTING, MAX_REQUEST_TEXTS
from tests.serving.support import (
    PATIENCE,
    PREDICT,
    StubServable,
    refusal,
    serving,
    unfinished_post,
)

both_routes = pytest.mark.parametrize(
    ("path", "key"), [(PREDICT, "instances"), ("/predict", "texts")]
)


@pytest.fixture(scope="module")
def client():
    with serving(StubServable()) as client:
        yield client


@pytest.mark.parametrize("path", ["/v1/models/reviews", "/v1/models/reviews/versions/007"])
def test_status(client, path):
    ok = {"error_code": "OK", "error_message": ""}
    state = {"version": "7", "state": "AVAILABLE", "status": ok}
    assert client.get(path).json() == {"model_version_status": [state]}


@pytest.mark.parametrize(
    ("method", "path", "message"),
    [
        ("POST", "other:predict", "Servable not found for request: Latest(other)"),
        ("GET", "other/metadata", "Servable not found for request: Latest(other)"),
        ("GET", "other", "Could not find any versions of model other"),
        ("GET", "reviews/versions/0", "Could not find version 0 of model reviews"),
        (
            "POST",
            "reviews/versions/6:predict",
            "Servable not found for request: Specific(reviews, 6)",
        ),
    ],
)
def test_unknown_model_or_version(client, method, path, message):
    response = client.request(method, f"/v1/models/{path}", json={"instances": ["a"]})
    assert refusal(response, 404) == message


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", PREDICT),
        ("GET", "/v1/models"),
        ("GET", "/v1/models/reviews/versions/x"),
        ("GET", "/v1/models/reviews/versions/" + "9" * 30),
        ("POST", "/v1/models/reviews"),
        ("POST", "/v1/models/reviews:classify"),
        ("POST", "/v1/models/reviews/labels/stable:predict"),
    ],
)
def test_malformed_path(client, method, path):
    assert refusal(client.request(method, path)).startswith(f"Malformed request: {method} {path}")


def test_other_failures_have_the_same_shape(client):
    assert refusal(client.get("/nothing"), 404) == "Not Found"
    assert refusal(client.get("/predict"), 405) == "Method Not Allowed"
    compressed = client.post(PREDICT, content=b"\x1f\x8b", headers={"Content-Encoding": "gzip"})
    assert "uncompressed" in refusal(compressed, 415)


def test_a_crash_shows_no_details_and_stops_nothing(stub_client):
    crashed = stub_client.post("/predict", json={"texts": ["crash"]})
    assert "secret" not in refusal(crashed, 500)
    assert crashed.headers["Connection"] == "close"
    assert stub_client.post("/predict", json={"texts": ["a"]}).status_code == 200


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "JSON Parse error"),
        ('{"instances": ["a"]', "JSON Parse error"),
        ('{"instances": [' + "9" * 5000 + "]}", "JSON Parse error"),
        ('["a"]', "must be a JSON object. Received: a list"),
        ("{}", 'either "instances" or "inputs"'),
        ('{"instances": ["a"], "inputs": ["a"]}', 'either "instances" or "inputs"'),
        ('{"instances": []}', "No values in 'instances'"),
        ('{"instances": "a"}', '"instances" must be a list, even of one. Received: "a"'),
        (r'{"inputs": "\ud83d"}', r'Received: "\ud83d"'),
        ('{"inputs": {"texts": ["a"]}}', "Missing named input: text"),
        ('{"instances": ["a", null]}', "index 1 must be a string"),
        ('{"instances": [["a"]]}', "index 0 must be a string"),
        ('{"instances": [{"text": "a"}, "a"]}', "index 1 must be an object"),
        ('{"instances": [{"text": "a", "id": 1}]}', 'whose one key is "text"'),
        ('{"instances": [{"b64": "é!"}]}', "Unable to base64 decode"),
        ('{"instances": ["a"], "signature_name": "x"}', '"x" not found in signature def'),
        ('{"instances": ["a"], "signature_name": []}', "a list not found in signature def"),
        ('{"instances": [1], "signature_name": "token_ids"}', "list of whole numbers"),
        ('{"instances": [[1.0]], "signature_name": "token_ids"}', "list of whole numbers"),
        ('{"instances": [[true]], "signature_name": "token_ids"}', "list of whole numbers"),
        ('{"instances": [[1], [1, 2]], "signature_name": "token_ids"}', "Pad the rows"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_predict_body(client, body, message):
    assert message in refusal(client.post(PREDICT, content=body))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"text": "a"}', 'no "texts". Send {"texts": ['),
        (b"null", "must be a JSON object"),
        (b'{"texts": "a"}', "must be a list"),
        (b'{"texts": ["a", 5]}', "index 1 is not a string"),
        (b'{"texts": ["caf\xe9"]}', "not UTF-8 at byte 15"),
    ],
)
def test_bad_friendly_body(client, body, message):
    assert message in refusal(client.post("/predict", content=body))


@both_routes
def test_any_content_type_and_a_byte_order_mark(client, path, key):
    body = json.dumps({key: ["a"]}).encode("utf-8-sig")
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert client.post(path, content=body, headers=headers).status_code == 200


@both_routes
def test_text_limits(client, path, key):
    def post(texts):
        return client.post(path, content=json.dumps({key: texts}))

    assert post(["😀" * MAX_TEXT_CHARACTERS]).status_code == 200
    assert "limit is 200,000" in refusal(post(["a" * (MAX_TEXT_CHARACTERS + 1)]))
    assert post(["a"] * MAX_REQUEST_TEXTS).status_code == 200
    assert "limit is 1,000" in refusal(post(["a"] * (MAX_REQUEST_TEXTS + 1)))


def test_ids_limit(client):
    body = {"signature_name": "token_ids", "inputs": [[1] * (MAX_TEXT_CHARACTERS + 1)]}
    assert "limit is 200,000" in refusal(client.post(PREDICT, json=body))


@both_routes
def test_nesting_limit(client, path, key):
    def post(depth):
        lists = "[" * (depth - 1) + "]" * (depth - 1)
        return client.post(path, content=f'{{"{key}": ["[[[["], "extra": {lists}}}')

    assert post(MAX_NESTING).status_code == 200
    for depth in (MAX_NESTING + 1, 100_000):
        assert "nested more than 16" in refusal(post(depth))


@both_routes
def test_body_limit(client, path, key):
    body = json.dumps({key: ["a"]}).ljust(MAX_BODY_BYTES).encode()
    assert client.post(path, content=body).status_code == 200
    for content in (body + b" ", iter([body, b" "])):  # an iterator is sent without its length
        assert "limit of 4,194,304 bytes" in refusal(client.post(path, content=content), 413)


def test_a_large_body_is_refused_before_it_is_sent(client):
    with unfinished_post(client.base_url, PREDICT, {"Content-Length": 10**10}) as connection:
        assert connection.getresponse().status == 413


@pytest.mark.parametrize(
    ("path", "times", "status"),
    [(PREDICT, 5, 413), ("/v1/models/other:predict", 1, 404), ("/nothing", 1, 404)],
)
def test_a_refusal_reaches_a_client_that_sends_everything_first(client, path, times, status):
    body = b"{}".ljust(times * MAX_BODY_BYTES)
    headers = {"Content-Length": len(body), "Connection": "close"}  # as urllib does
    with unfinished_post(client.base_url, path, headers) as connection:
        connection.send(body)
        with connection.getresponse() as response:
            assert (response.status, list(json.load(response))) == (status, ["error"])


def test_a_client_that_leaves_midway_is_no_error(capfd):
    with (
        serving(StubServable()) as client,
        unfinished_post(client.base_url, PREDICT, {"Content-Length": 10}),
    ):
        client.get("/healthz")
    assert "Traceback" not in capfd.readouterr().err


def test_a_full_queue_refuses_at_once_and_recovers(stub, stub_client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUEUED_TEXTS", 3)

    def post(text):
        return stub_client.post(PREDICT, json={"instances": [text]})

    with ThreadPoolExecutor(4) as pool:
        held = pool.submit(post, "hold")
        assert stub.holding.wait(PATIENCE)
        others = [pool.submit(post, "a") for _ in range(3)]
        refused = next(as_completed(others)).result()
        health = stub_client.get("/healthz")
        stub.release.set()
    assert "queue is full" in refusal(refused, 503)
    assert refused.headers["Retry-After"] == "1"
    assert health.json() == {"status": "ok"}
    assert sorted(future.result().status_code for future in [held, *others]) == [200, 200, 200, 503]
    assert post("a").status_code == 200


@both_routes
def test_a_client_that_gives_up_frees_its_place(stub, monkeypatch, capfd, path, key):
    monkeypatch.setattr(limits, "MAX_QUEUED_TEXTS", 1)
    body = json.dumps({key: ["hold"]}).encode()
    with serving(stub) as client:
        with unfinished_post(client.base_url, path, {"Content-Length": len(body)}) as leaving:
            leaving.send(body)
            assert stub.holding.wait(PATIENCE)
        # No batch is admitted while the queue is over its limit, and an empty one needs no model.
        monkeypatch.setattr(limits, "MAX_QUEUED_TEXTS", 0)
        statuses = (client.post(PREDICT, json={"inputs": []}).status_code for _ in range(1000))
        admitted = 200 in statuses
        stub.release.set()
    assert admitted
    assert capfd.readouterr().err == ""


def test_a_request_that_outlasts_the_shutdown_is_told_so(stub, monkeypatch, capfd):
    monkeypatch.setattr(limits, "SHUTDOWN_SECONDS", 0)
    with ExitStack() as stack:
        with serving(stub) as client:
            headers = {"Content-Length": 10, "Expect": "100-continue"}
            stalled = stack.enter_context(unfinished_post(client.base_url, PREDICT, headers))
            assert select.select([stalled.sock], [], [], PATIENCE)[0]  # it is reading the body
        response = stalled.getresponse()
        assert (response.status, list(json.load(response))) == (503, ["error"])
    assert "Traceback" not in capfd.readouterr().err


_WORDS = st.sampled_from(
    ["instances", "inputs", "texts", "text", "ids", "b64", "signature_name", "token_ids", "\ud83d"]
)
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | _WORDS,
    lambda children: st.lists(children, max_size=3) | st.dictionaries(_WORDS, children, max_size=2),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(rows=_JSON, signature=st.sampled_from(["", "token_ids"]))
def test_no_json_fails_the_server(client, rows, signature):
    for path, key in [(PREDICT, "instances"), (PREDICT, "inputs"), ("/predict", "texts")]:
        body = json.dumps({key: rows, "signature_name": signature})
        assert client.post(path, content=body).status_code in (200, 400)


def test_the_openapi_example_gets_the_documented_answer(client):
    schema = client.get("/openapi.json").json()
    assert list(schema["paths"]) == ["/predict", "/healthz"]
    texts = schema["components"]["schemas"]["Question"]["properties"]["texts"]
    assert (texts["maxItems"], texts["items"]["maxLength"]) == (1_000, MAX_TEXT_CHARACTERS)
    example = {"texts": texts["examples"][0]}
    answer = client.post("/predict", json=example).json()
    assert Answer.model_validate(answer).model_dump(exclude_unset=True) == answer
    assert len(answer["predictions"]) == len(example["texts"])


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    values = {name: value for name, value in vars(limits).items() if isinstance(value, int)}
    assert [name for name, value in values.items() if f" {value:,} " not in manual] == []
