"""Leaving the server running: stalled clients, large requests, the token, metrics and the log."""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import MethodType, SimpleNamespace

import httpx2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from keras_lfm import AspectClassifier
from keras_lfm.serving import settings
from keras_lfm.serving.prediction import Prediction
from keras_lfm.serving.servable import ClassifierServable
from keras_lfm.serving.worker import is_large
from tests.serving.support import PATIENCE, PREDICT, StubServable, refusal, serving, unfinished_post

STALLS = [b"", b"POST /predict HT", b"POST / HTTP/1.1\r\nHost: [::1]\r\nContent-Length: 9\r\n\r\n{"]
LARGE = ["a"] * 500


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def stall(port, sent):
    connection = socket.create_connection(("127.0.0.1", port), PATIENCE)
    connection.sendall(sent)
    return connection


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_request_that_never_ends_is_cut_off_but_slow_work_is_not(stub, monkeypatch):
    monkeypatch.setattr(settings, "CLIENT_SECONDS", 1)
    with serving(stub) as client, ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        held = pool.submit(client.post, "/predict", json={"texts": ["hold"]})
        assert stub.holding.wait(PATIENCE)
        stalled = [stack.enter_context(stall(client.base_url.port, sent)) for sent in STALLS]
        for connection in stalled:
            head, _, body = connection.recv(1000).partition(b"\r\n\r\n")
            assert (head[:12], list(json.loads(body))) == (b"HTTP/1.1 408", ["error"])
            assert connection.recv(1) == b""
        stub.release.set()
        assert held.result().status_code == 200
        assert metric(client, "keras_lfm_dropped_connections_total", reason="timeout") == 3


FEW_FILES = """
import resource, sys
from tests.serving.support import StubServable, serving
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
with serving(StubServable()) as client:
    print(client.base_url.port, flush=True)
    sys.stdin.read()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on open files to set")
def test_more_stalled_uploads_than_open_files_keep_nobody_out():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", FEW_FILES]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as server:
        port = int(server.stdout.readline())
        options = {"base_url": f"http://127.0.0.1:{port}", "timeout": PATIENCE, "trust_env": False}
        with ExitStack() as stack, httpx2.Client(**options) as client:
            for sent in STALLS * 100:
                stack.enter_context(stall(port, sent))
            assert client.post("/predict", json={"texts": ["a"]}).status_code == 200
            assert metric(client, "keras_lfm_dropped_connections_total", reason="capacity") > 100
        assert server.communicate(timeout=PATIENCE) == (b"", b"")


def test_bytes_in_flight_refuse_only_large_requests_and_come_back(stub_client, monkeypatch):
    monkeypatch.setattr(settings, "MAX_BYTES_IN_FLIGHT", 110_000)

    def post(size):
        return stub_client.post("/predict", json={"texts": ["a" * size]})

    with unfinished_post(stub_client.base_url, PREDICT, {"Content-Length": 10**6}) as upload:
        assert post(100_000).status_code == 200  # a promise alone reserves nothing
        # So little that the upload is not the one refused, whichever of the two arrives first.
        upload.send(b" " * 60_000)
        eventually(lambda: post(100_000).status_code == 503)
        assert post(100_000).headers["Retry-After"] == "1"
        assert post(60_000).status_code == 200
    eventually(lambda: post(100_000).status_code == 200)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"texts": ["The soup was tasty. " * 12] * 100, "explain": False}, False),
        ({"texts": ["The soup was tasty. " * 100], "explain": True}, False),
        ({"texts": ["The soup was tasty. " * 300], "explain": True}, True),
        ({"texts": [""] * 1000}, True),
        ({"inputs": [[1]] * 1000}, True),
        ({"texts": ["a" * 70_000]}, True),
    ],
)
def test_what_counts_as_large(body, expected):
    assert is_large(json.dumps(body).encode()) == expected


class Located(StubServable):
    """Answers with its process's id. Given a path, it makes that file and waits until it goes."""

    def __init__(self):
        self.aspects = ("food",)

    def predict_texts(self, texts):
        if "die" in texts:
            os._exit(1)
        if "crash" in texts:
            raise RuntimeError("a secret")
        if (flag := Path(texts[0])).is_absolute():
            flag.touch()
            eventually(lambda: not flag.exists())
        return [Prediction(["positive"], [[0, os.getpid(), 0, 0]])] * len(texts)


def test_large_requests_go_to_a_worker_that_is_replaced_and_ended(tmp_path):
    def process_of(response):
        return response.json()["predictions"][0]["food"]["confidence"]

    with serving(Located(), single_process=False) as client, ThreadPoolExecutor(1) as pool:

        def post(*texts):
            return client.post("/predict", json={"texts": texts})

        held = pool.submit(post, str(tmp_path / "flag"), *LARGE)
        eventually((tmp_path / "flag").exists)
        assert process_of(post("a")) == os.getpid()
        (tmp_path / "flag").unlink()
        first = process_of(held.result())
        assert metric(client, "keras_lfm_verdicts_total", verdict="positive") == len(LARGE) + 2
        assert "index 0 is not a string" in refusal(post(5, *LARGE))
        assert "secret" not in refusal(post("crash", *LARGE), 500)
        assert process_of(post(*LARGE)) == first
        refusal(post("die", *LARGE), 500)
        second = process_of(post(*LARGE))
    assert len({os.getpid(), first, second}) == 3
    assert second not in [child.pid for child in multiprocessing.active_children()]


def test_every_method_has_run_before_the_first_answer(stub, monkeypatch):
    called = set()
    methods = {"predict_texts", "explain_texts", "predict_ids", "tokenize"}
    for name in methods:
        monkeypatch.setattr(stub, name, lambda texts, name=name: called.add(name))
    with serving(stub):  # it has asked /healthz
        assert called == methods


def test_the_token_guards_all_but_the_pages_and_the_health_check(stub):
    guarded = [("POST", "/predict"), ("POST", PREDICT), ("GET", "/metrics")]
    guarded += [("GET", "/v1/models/reviews"), ("GET", "/v1/models/reviews/metadata")]
    with serving(stub, token="sesame") as client:
        for method, path in guarded:

            def ask(credentials, method=method, path=path):
                headers = {"Authorization": credentials} if credentials else {}
                body = {"texts": ["a"], "instances": ["a"]}
                return client.request(method, path, json=body, headers=headers)

            for wrong in (None, "Bearer sesam", "Basic sesame", "sesame", b"Bearer \xe9"):
                assert "Bearer TOKEN" in refusal(ask(wrong), 401)
            assert ask(None).headers["WWW-Authenticate"] == "Bearer"
            assert ask("Bearer x").headers["WWW-Authenticate"] == 'Bearer error="invalid_token"'
            assert ask("bearer sesame").status_code == 200
        for path in ("/", "/docs", "/healthz", "/static-offline-docs/swagger-ui.css"):
            assert client.get(path).status_code == 200
        assert "HTTPBearer" in client.get("/openapi.json").json()["components"]["securitySchemes"]
        with unfinished_post(client.base_url, PREDICT, {"Content-Length": 9}) as connection:
            assert connection.getresponse().status == 401  # before the body


def test_strangers_who_stall_take_nothing_from_clients_with_the_token(stub):
    nearly_all = b" " * (settings.MAX_BODY_BYTES - 1)
    with serving(stub, token="sesame") as client, ExitStack() as stack:
        headers = {"Content-Length": settings.MAX_BODY_BYTES}
        for _ in range(17):
            stalled = stack.enter_context(unfinished_post(client.base_url, "/healthz", headers))
            stalled.send(nearly_all)
        refusal(client.request("GET", "/healthz", content=iter([b"a body"])), 401)
        client.headers["Authorization"] = "Bearer sesame"
        assert client.post("/predict", json={"texts": ["a" * 100_000]}).status_code == 200
        assert stalled.getresponse().status == 401


def test_strangers_who_fill_the_connections_do_not_end_an_upload(stub, monkeypatch):
    monkeypatch.setattr(settings, "MAX_CONNECTIONS", 8)
    body = b'{"texts": ["a"]}'
    headers = {"Content-Length": len(body), "Authorization": "Bearer sesame"}
    with serving(stub, token="sesame") as client, ExitStack() as stack:
        upload = stack.enter_context(unfinished_post(client.base_url, "/predict", headers))
        for _ in range(20):
            stalled = stack.enter_context(stall(client.base_url.port, STALLS[-1]))
            assert stalled.recv(12) == b"HTTP/1.1 401"
        upload.send(body)
        assert upload.getresponse().status == 200


def test_on_loopback_the_pages_of_other_sites_are_refused(stub_client):
    own = stub_client.base_url.netloc.decode()

    def post(**headers):
        return stub_client.post("/predict", json={"texts": ["a"]}, headers=headers)

    for host in (own, "localhost:9000", "LOCALHOST", "[::1]:8501"):
        assert post(Host=host).status_code == 200
        assert post(Host=host, Origin=f"http://{host}").status_code == 200
    for host in ("a.example", "localhost.a.example:8501", "127.0.0.1.a.example", "0.0.0.0"):
        assert "--allow-host" in refusal(post(Host=host, Origin=f"http://{host}"), 403)
        refusal(stub_client.get("/metrics", headers={"Host": host}), 403)
    for origin in ("https://a.example", "null", "http://127.0.0.1:1", f"http://{own}.a.example"):
        assert "the pages of" in refusal(post(Origin=origin), 403)


@pytest.mark.parametrize("changes", [{"allow_host": ["A.example"]}, {"host": "0.0.0.0"}])
def test_a_server_behind_a_proxy_or_on_the_network_goes_by_other_names(stub, changes):
    with serving(stub, **changes) as client:  # which listens on loopback all the same
        client.headers["Origin"] = "https://a.example"
        for headers in ({}, {"Host": "a.example:443"}):
            assert client.post("/predict", json={"texts": []}, headers=headers).status_code == 200


def test_a_probe_may_ask_with_head(stub_client):
    for path in ("/healthz", "/", "/v1/models/reviews"):
        head, length = stub_client.head(path), len(stub_client.get(path).content)
        assert (head.status_code, int(head.headers["Content-Length"])) == (200, length)


def test_metrics_count_requests_and_verdicts(stub_client):
    stub_client.post("/predict", json={"texts": ["a", "b"]})
    stub_client.post(PREDICT, json={"instances": ["a"]})
    stub_client.post(PREDICT, json={"instances": ["a"], "signature_name": "tokenize"})
    stub_client.post("/predict", json={"texts": ["crash"]})
    stub_client.post("/predict", json={"texts": ["привет"]})
    assert metric(stub_client, "keras_lfm_other_language_texts_total") == 1
    verdicts = "keras_lfm_verdicts_total"
    assert metric(stub_client, verdicts, aspect="food", verdict="positive") == 3
    assert metric(stub_client, verdicts, aspect="service", verdict="nil") == 3
    assert metric(stub_client, verdicts) == 6
    assert metric(stub_client, "keras_lfm_requests_total", route="/predict", status="500") == 1
    assert metric(stub_client, "keras_lfm_request_seconds_count", route="/v1:predict") == 2


def test_the_log_and_the_metrics_hold_nothing_that_a_client_wrote(stub, capfd):
    with serving(stub, request_log=True, token="private") as client:
        client.headers["Authorization"] = "Bearer private"
        client.headers["X-Forwarded-For"] = "private"
        client.post("/predict?q=private", json={"texts": ["private", "b"]})
        client.post("/predict", json={"texts": "private"})
        client.request("PRIVATE", "/private")
        assert "private" not in client.get("/metrics").text.lower()
    log = capfd.readouterr().err
    assert "private" not in log.lower()
    entries = [json.loads(line) for line in log.splitlines()][1:-1]
    assert [(entry["route"], entry["status"], entry["texts"]) for entry in entries] == [
        ("/predict", 200, 2),
        ("/predict", 400, 0),
        ("other", 404, 0),
    ]


def test_a_doubtful_complaint_is_withheld():
    probabilities = np.array([[[0.1, 0.2, 0.6, 0.1]] * 2], np.float32)
    classifier = SimpleNamespace(
        aspects=("food", "service"),
        thresholds=(0.5, 0.5),
        complaint_thresholds=(0.5, 0.7),
        predict_proba=lambda texts: probabilities,
        in_other_language=None,
    )
    classifier.decide = MethodType(AspectClassifier.decide, classifier)
    assert ClassifierServable(classifier).predict_texts(["a"])[0].labels == ["negative", "nil"]
