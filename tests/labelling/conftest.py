import os

import pytest

from tests.labelling.chat_server import serve_chat


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A chat server on loopback, which is also the default one, and a scratch folder."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.upper().startswith(("OPENAI_", "KERAS_LFM_LLM_")) or name.upper().endswith(
            "_PROXY"
        ):
            monkeypatch.delenv(name)
    with serve_chat() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running
