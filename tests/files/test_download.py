import hashlib
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import platformdirs
import pytest

from keras_lfm.data import catalogue
from keras_lfm.errors import DownloadError
from keras_lfm.files import download as download_module
from keras_lfm.files.download import cache_folder, download

CONTENT = b"<sentences>the published file</sentences>"
PIN = {"sha256": hashlib.sha256(CONTENT).hexdigest(), "size": len(CONTENT)}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.answer(self)

    def send(self, body, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_LFM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("KERAS_LFM_DATA", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        server.answer = lambda handler: handler.send(CONTENT)
        monkeypatch.setattr(catalogue, "FILE_HOST", server.url)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_downloads_once(server, cache):
    assert [download(server.url, **PIN), download(server.url, **PIN)] == [CONTENT, CONTENT]
    assert len(server.requests) == 1
    assert [path.read_bytes() for path in files(cache)] == [CONTENT]


@pytest.mark.parametrize("damaged", [b"", CONTENT[:-1], CONTENT + b"\n", CONTENT.upper()])
def test_a_damaged_cache_file_is_fetched_again(server, cache, damaged):
    download(server.url, **PIN)
    [path] = files(cache)
    path.write_bytes(damaged)
    assert download(server.url, **PIN) == CONTENT
    assert path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda handler: handler.send(CONTENT.upper()), "checksum"),
        (lambda handler: handler.send(CONTENT[:9]), "cut short"),
        (lambda handler: handler.send(CONTENT + b"!"), "checksum"),
        (lambda handler: handler.send(b"", status=404), "404"),
        (lambda handler: handler.wfile.write(b"not HTTP\r\n"), "Could not download"),
        (lambda handler: None, "closed connection"),
    ],
)
def test_a_bad_answer_is_refused_and_not_cached(server, cache, answer, message):
    server.answer = answer
    with pytest.raises(DownloadError, match=message):
        download(server.url, **PIN)
    assert files(cache) == []


def test_a_silent_server_times_out(monkeypatch):
    monkeypatch.setattr(download_module, "SILENCE_LIMIT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(DownloadError, match="timed out"):
            download(url, **PIN)


def test_an_unwritable_cache_names_the_cure(server, cache):
    cache.write_text("a file in the folder's place")
    with pytest.raises(DownloadError, match="KERAS_LFM_CACHE"):
        download(server.url, **PIN)


def test_the_default_cache_is_the_users(monkeypatch):
    monkeypatch.delenv("KERAS_LFM_CACHE")
    assert cache_folder() == platformdirs.user_cache_path("keras-lfm", appauthor=False)


def test_a_dataset_comes_from_its_pinned_commit(server, monkeypatch):
    mams = catalogue.datasets()["mams"]
    monkeypatch.setitem(mams.splits, "validation", replace(mams.splits["validation"], **PIN))
    assert catalogue.fetch("mams:validation", "train") == ("val.xml", CONTENT)
    assert server.requests == [f"/siat-nlp/MAMS-for-ABSA/{mams.commit}/data/MAMS-ACSA/raw/val.xml"]


def test_a_failed_dataset_names_the_offline_way(server):
    with pytest.raises(DownloadError, match=r"checksum.*benchmarks/mams/.*KERAS_LFM_DATA"):
        catalogue.fetch("mams", "train")
