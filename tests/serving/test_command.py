"""`keras-lfm serve`, from its flags to its exit, and the example client."""

import json
import os
import pickle
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from keras_lfm import ModelError, load
from keras_lfm.cli.main import main
from keras_lfm.serving.servable import find_version, load_servable
from keras_lfm.serving.server import listen, serve
from keras_lfm.serving.settings import ServerSettings
from tests.serving.support import PATIENCE, StubServable, serving, unfinished_post

EXAMPLE = Path(__file__).parents[2] / "examples" / "client.py"


def touch(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()


def test_the_newest_version_is_the_highest_number(tmp_path):
    versions = ["9", "10", ".export.11.partial", "12.old", "²²"]
    touch(tmp_path, "13", *(f"{version}/saved_model.pb" for version in versions))
    assert find_version(tmp_path) == (tmp_path / "10", 10)
    assert find_version(tmp_path / "9") == (tmp_path / "9", 9)
    assert find_version(tmp_path / "12.old") == (tmp_path / "12.old", 1)


def test_a_broken_newest_version_is_not_passed_over(tmp_path):
    touch(tmp_path, "1/saved_model.pb", "2/notes.txt")
    with pytest.raises(ModelError, match="2 cannot be served: it has neither"):
        find_version(tmp_path)


def test_a_damaged_savedmodel(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"not a model")
    with pytest.raises(ModelError, match=r"is damaged.*Export it again"):
        load_servable(tmp_path)


def test_a_savedmodel_can_be_sent_to_the_worker(exported):
    servable = pickle.loads(pickle.dumps(load_servable(find_version(exported.parent)[0])))
    assert servable.predict_texts(["the soup was tasty"])[0].labels == ["positive", "nil"]


def test_a_path_that_tensorflow_misreads(exported, tmp_path):
    with pytest.raises(ModelError, match="as a pattern"):
        load_servable(shutil.copytree(exported, tmp_path / "[old]"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing cannot be served: there is no such folder"),
        (["."], "it has neither metadata.json nor saved_model.pb"),
        (["model"], "is damaged"),
        (["model", "--name", "a/b"], "--name must be"),
        (["model", "--batch-size", "0"], "--batch-size must be"),
        (["model", "--port", "70000"], "--port must be"),
        (["model", "--host", ""], "--host is empty"),
        (["model", "--allow-host", "https://a.example"], "without a scheme"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "model/metadata.json")
    assert main(["serve", "--port", "0", *arguments]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("token", ["", " ", "two words", "clé"])
def test_a_token_that_no_client_could_send(monkeypatch, capsys, token):
    monkeypatch.setenv("KERAS_LFM_TOKEN", token)
    assert main(["serve", "model"]) == 2
    assert "KERAS_LFM_TOKEN must be" in capsys.readouterr().err


@pytest.mark.parametrize(("flags", "precision"), [([], "exact"), (["--precision", "auto"], "auto")])
def test_it_is_exact_unless_told_otherwise(saved_classifier, monkeypatch, capsys, flags, precision):
    def load(folder, precision, threads):
        raise ModelError(f"asked for {precision}")

    monkeypatch.setattr("keras_lfm.classifier.load", load)
    assert main(["serve", str(saved_classifier), "--port", "0", *flags]) == 2
    assert f"asked for {precision}" in capsys.readouterr().err


def test_a_classifier_is_served_like_its_folder(saved_classifier, monkeypatch, capsys):
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    monkeypatch.setattr("uvicorn.Server.run", lambda *arguments: None)
    for model in (load(saved_classifier), str(saved_classifier)):
        serve(model, ServerSettings(port=0, single_process=True))
        assert "as model, version 1, at http://127.0.0.1:" in capsys.readouterr().err


def test_a_port_in_use(saved_classifier, capsys):
    with listen("127.0.0.1", 0) as taken:
        assert main(["serve", str(saved_classifier), "--port", str(taken.getsockname()[1])]) == 2
    assert "Choose another --port" in capsys.readouterr().err


def test_a_missing_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve", "model"]) == 2
    assert '"serve" extra' in capsys.readouterr().err


def test_answers_do_not_wait_for_an_acknowledgement():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_sigterm_finishes_what_is_in_flight_also_in_the_worker(saved_classifier):
    command = [sys.executable, "-m", "keras_lfm", "serve", saved_classifier, "--port", "0"]
    body = json.dumps({"instances": ["the soup was tasty"] * 1000}).encode()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as server:
        try:
            announcement = next(line for line in server.stderr if line.startswith("Serving"))
            url = re.search(r"as model, version 1, at (http://127\.0\.0\.1:\d+)$", announcement)[1]
            headers = {"Content-Length": len(body)}
            with (
                unfinished_post(url, "/v1/models/model:predict", headers) as in_flight,
                httpx2.Client(timeout=PATIENCE, trust_env=False) as client,
            ):
                idle = client.get(f"{url}/healthz").extensions["network_stream"]
                os.killpg(server.pid, signal.SIGTERM)  # as systemd does
                assert idle.read(1, PATIENCE) == b""  # closed, so the shutdown has begun
                in_flight.send(body)
                answer = json.load(in_flight.getresponse())
            assert answer["predictions"][0]["labels"] == ["positive", "nil"]
            assert server.wait(PATIENCE) == 0
            assert server.stderr.read() == ""
        finally:
            server.kill()


def test_the_example_client_sends_the_token(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("KERAS_LFM_TOKEN", "sesame")
    with serving(StubServable(), token="sesame") as client:
        url = str(client.base_url.join("/v1/models/reviews"))
        assert runpy.run_path(str(EXAMPLE))["predict"](url, ["a"]) == [{"food": "positive"}]


def test_the_example_client(classifier_client, monkeypatch, capsys):
    def run(name, *texts):
        url = str(classifier_client.base_url.join(f"/v1/models/{name}"))
        monkeypatch.setattr(sys, "argv", ["client.py", "--url", url, *texts])
        runpy.run_path(str(EXAMPLE), run_name="__main__")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    run("reviews", "the soup was tasty", "we came on friday")
    assert capsys.readouterr().out == '{"food": "positive"}\n{}\n'
    with pytest.raises(SystemExit, match=r"404.*Servable not found"):
        run("other", "a")
