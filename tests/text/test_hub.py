"""Downloads from a stand-in for the hub on loopback."""

import hashlib
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

import keras_lfm
from keras_lfm import DownloadError
from keras_lfm.text import hub

CONTENT = b"vectors"
COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    """Has team/model, with every file but "other", and the gated team/gated."""

    def do_HEAD(self):
        self.server.paths.append(self.path)
        status, code = 200, None
        if self.server.hiccups:
            status = self.server.hiccups.pop()
        elif self.path.startswith("/team/gated/"):
            status, code = 403, "GatedRepo"
        elif not self.path.startswith("/team/model/"):
            status, code = 404, "RepoNotFound"
        elif self.path.endswith("/other"):
            status, code = 404, "EntryNotFound"
        self.send_response(status)
        if code:
            self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(CONTENT).hexdigest())
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)

    def log_message(self, *args):
        pass


@pytest.fixture
def point_at(tmp_path, monkeypatch):
    def point(port):
        endpoint = f"http://127.0.0.1:{port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    return point


@pytest.fixture
def server(point_at):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths, server.hiccups = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_at(server.server_port)
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once(server):
    assert hub.fetch("team/model", "file").read_bytes() == CONTENT
    server.shutdown()
    server.server_close()
    assert hub.fetch("team/model", "file").read_bytes() == CONTENT


def test_a_missing_file_is_none_and_is_asked_for_once(server):
    assert hub.fetch("team/model", "other") is hub.fetch("team/model", "other") is None
    assert server.paths.count("/team/model/resolve/main/other") == 1


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_is_asked_again(server, status):
    server.hiccups += [status] * 3
    assert hub.fetch("team/model", "file").read_bytes() == CONTENT
    assert not server.hiccups


def test_a_gated_model_is_not_called_a_misspelling(server):
    with pytest.raises(DownloadError, match="is a gated model") as raised:
        hub.fetch("team/gated", "file")
    assert "spelling" not in str(raised.value)
    assert "is a gated model" in hub.describe_failure("team/gated", raised.value)  # as a cause


def test_a_pinned_model_is_fetched_at_its_commit(server, monkeypatch):
    monkeypatch.setitem(hub.REVISIONS, "team/model", COMMIT)
    hub.fetch("team/model", "file")
    assert {path for path in server.paths if "file" in path} == {
        f"/team/model/resolve/{COMMIT}/file"
    }
    assert hub.pretrained_options("team/model")["revision"] == COMMIT


def test_every_default_model_is_pinned():
    sources = "".join(path.read_text("utf-8") for path in Path(keras_lfm.__path__[0]).rglob("*.py"))
    defaults = re.findall(r'^[A-Z_]+ = "((?:sentence-transformers|google-bert)/.+)"', sources, re.M)
    assert len(defaults) >= 4
    assert all(re.fullmatch("[0-9a-f]{40}", hub.REVISIONS[name]) for name in defaults)


def test_only_a_wholly_cached_encoder_does_without_the_hub(server):
    for name in ("config.json", "model.safetensors", "tokenizer_config.json", "tokenizer.json"):
        assert not hub.pretrained_options("team/model")["local_files_only"]
        hub.fetch("team/model", name)
    assert hub.pretrained_options("team/model") == {"revision": "main", "local_files_only": True}


@pytest.mark.parametrize("name", ["team/misspelt", "/no/such/glove.txt"])
def test_an_unknown_name_is_explained(server, name):
    with pytest.raises(DownloadError, match="no file or folder here, and no model"):
        hub.fetch(name, "file")


@pytest.mark.parametrize("listening", [False, True], ids=["refused", "silent"])
def test_an_unreachable_hub_names_the_way_out(point_at, monkeypatch, listening):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.05)
    monkeypatch.setattr("huggingface_hub.file_download._ETAG_RETRY_TIMEOUT", 0.05)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        if listening:
            unanswered.listen()
        point_at(unanswered.getsockname()[1])
        with pytest.raises(DownloadError, match=r"Cannot get team/model.*--embeddings none"):
            hub.fetch("team/model", "file")
