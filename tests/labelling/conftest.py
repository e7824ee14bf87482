import pytest

from tests.labelling.chat_server import serve_chat


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A chat server on loopback, which is also the default one, and a scratch folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    with serve_chat() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running
