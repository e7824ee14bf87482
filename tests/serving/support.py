"""A real server on a thread, and a model that a test can hold still."""

import http.client
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import httpx2

from keras_lfm.errors import DataError
from keras_lfm.serving.prediction import Prediction
from keras_lfm.serving.server import listen, url_of, warm_server
from keras_lfm.serving.settings import ServerSettings

PREDICT = "/v1/models/reviews:predict"
BOTH = "The pizza was tasty. The soup was delicious. The soup was burnt."
PATIENCE = 120  # seconds until a hung test fails


@contextmanager
def serving(servable, single_process=True, **changes):
    """A client of `servable`, served as version 7 of "reviews" on a free loopback port."""
    settings = ServerSettings(name="reviews", single_process=single_process, **changes)
    with listen("127.0.0.1", 0) as listener, warm_server(servable, settings, 7) as server:
        url = url_of(listener)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            # Loading certificates for plain HTTP would take longer than most tests.
            options = {"timeout": PATIENCE, "trust_env": False, "verify": False}
            with httpx2.Client(base_url=url, **options) as client:
                client.get("/healthz").raise_for_status()
                yield client
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


@contextmanager
def unfinished_post(url, path, headers):
    """A connection that has sent its headers and none of its body."""
    address = urlsplit(str(url)).netloc
    with closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.putrequest("POST", path)
        for name, value in headers.items():
            connection.putheader(name, value)
        connection.endheaders()
        yield connection


def refusal(response, status=400):
    """The message of an error answer, whose status and shape are checked."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    assert list(response.json()) == ["error"]
    return response.json()["error"]


class StubServable:
    """Positive about its first aspect. "hold" waits for `release`; "refuse" and "crash" raise."""

    knows_languages = True

    def __init__(self, aspects=("food", "service")):
        self.aspects = aspects
        self.holding, self.release = threading.Event(), threading.Event()

    def predict_texts(self, texts):
        if "hold" in texts:
            self.holding.set()
            assert self.release.wait(PATIENCE)
        if "refuse" in texts:
            raise DataError("<b>Refused</b>")
        if "crash" in texts:
            raise RuntimeError("a secret")
        silent = len(self.aspects) - 1
        if "привет" in texts:
            return [Prediction(["nil"] * (1 + silent), [[1, 0, 0, 0]] * (1 + silent), True)]
        first = [0.3, 0.4, 0.2, 0.1] if "so-so" in texts else [0.1, 0.7, 0.1, 0.1]
        probabilities = [first] + [[0.85, 0.05, 0.05, 0.05]] * silent
        return [Prediction(["positive"] + ["nil"] * silent, probabilities)] * len(texts)

    explain_texts = predict_texts

    def predict_ids(self, sequences):
        return self.predict_texts([""] * len(sequences))

    def tokenize(self, texts):
        return [[1]] * len(texts)
