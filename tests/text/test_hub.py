"""Downloads from a stand-in for the hub on loopback."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from keras_lfm import DownloadError
from keras_lfm.text import hub

CONTENT = b"vectors"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        found = self.path == "/team/model/resolve/main/file"
        self.send_response(200 if found else 404)
        if not found:
            known = self.path.startswith("/team/model/")
            self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha1(CONTENT).hexdigest())
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.path = self.path.replace("a" * 40, "main")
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
    return point


@pytest.fixture
def server(point_at):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_at(server.server_port)
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once(server):
    assert hub.fetch("team/model", "file").read_bytes() == CONTENT
    server.shutdown()
    server.server_close()
    assert hub.fetch("team/model", "file").read_bytes() == CONTENT


def test_a_missing_file_is_none(server):
    assert hub.fetch("team/model", "other") is None


@pytest.mark.parametrize("name", ["team/misspelt", "/no/such/glove.txt"])
def test_an_unknown_name_is_explained(server, name):
    with pytest.raises(DownloadError, match="no file or folder here, and no model"):
        hub.fetch(name, "file")


@pytest.mark.parametrize("listening", [False, True], ids=["refused", "silent"])
def test_an_unreachable_hub_names_the_way_out(point_at, monkeypatch, listening):
    monkeypatch.setattr(hub, "TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        if listening:
            unanswered.listen()
        point_at(unanswered.getsockname()[1])
        with pytest.raises(DownloadError, match=r"Cannot get the word vectors.*--embeddings none"):
            hub.fetch("team/model", "file")
