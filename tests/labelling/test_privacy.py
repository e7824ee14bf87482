"""Where keys and texts go. Every server here is a stand-in on loopback."""

import pytest

from keras_lfm.workflows.llm import LLM, OPENAI_URL, Chat, LLMError
from tests.labelling.chat_server import failure, serve_chat


@pytest.fixture(autouse=True)
def account(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-key")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "secret-admin")
    monkeypatch.setenv("OPENAI_ORG_ID", "secret-org")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "secret-project")


def ask(base_url=None):
    chat = Chat(LLM("m", base_url, retries=0), {"required": ["food"]})
    try:
        assert chat.ask([{"role": "user", "content": "tasty"}]).as_object() == {"food": "positive"}
    finally:
        chat.close()


def test_the_account_goes_to_the_server_that_is_set_beside_it(server, monkeypatch):
    ask(server.url)
    assert server.last_headers["Authorization"] == "Bearer secret-key"
    monkeypatch.setenv("KERAS_LFM_LLM_KEY", "own")
    ask()
    assert server.last_headers["Authorization"] == "Bearer secret-key"
    assert server.last_headers["OpenAI-Organization"] == "secret-org"
    ask(server.url)
    assert server.last_headers["Authorization"] == "Bearer own"


def test_another_server_gets_only_its_own_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret\nauthorization: secret")
    other = f"{server.url}/other"
    ask(other)
    assert "secret" not in str(server.last_headers)
    monkeypatch.setenv("KERAS_LFM_LLM_KEY", "own")
    ask(other)
    assert server.last_headers.get_all("Authorization") == ["Bearer own"]
    server.answer = lambda request: failure(401)
    with pytest.raises(LLMError, match="Set KERAS_LFM_LLM_KEY"):
        ask(other)


def test_which_servers_the_key_of_openai_is_for(monkeypatch):
    assert LLM("m", OPENAI_URL).key_variable == "KERAS_LFM_LLM_KEY"  # OPENAI_BASE_URL is another
    monkeypatch.delenv("OPENAI_BASE_URL")
    for url in (None, f"{OPENAI_URL}/"):
        assert LLM("m", url).key_variable == "OPENAI_API_KEY"
    for start in (
        "http://api.openai.com",
        "https://api.openai.com.example",
        "https://api.openai.com@a.example",
    ):
        assert LLM("m", f"{start}/v1").key_variable == "KERAS_LFM_LLM_KEY"


def test_texts_for_this_machine_pass_no_proxy(server, monkeypatch):
    with serve_chat() as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        ask()
        ask(server.url.replace("127.0.0.1", "localhost"))
    assert (len(server.requests), proxy.requests) == (2, [])


def test_which_addresses_are_this_machine():
    local = ["LOCALHOST.", "llm.localhost", "127.8.0.1", "127.1", "[::1]", "0.0.0.0"]
    local += ["[::ffff:127.0.0.1]"]
    others = ["localhost.example", "notlocalhost", "127.0.0.1.example", "192.0.2.1"]
    assert [host for host in local + others if LLM("m", f"http://{host}/v1").is_local] == local


def test_the_query_of_a_base_url_is_sent_and_not_shown(server):
    url = f"{server.url}?api-version=2024-10-21"
    ask(url)
    assert server.last_path == "/v1/chat/completions?api-version=2024-10-21"
    assert str(LLM("m", url)) == f"m at {server.url}"
