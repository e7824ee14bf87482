"""Asking an OpenAI-compatible server for a JSON object. No other module sends a text anywhere."""

import contextlib
import ipaddress
import json
import os
import re
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from keras_lfm.common.checks import check_integer, check_number
from keras_lfm.common.messages import logger
from keras_lfm.errors import Error, SettingsError
from keras_lfm.extras import require

OPENAI_URL = "https://api.openai.com/v1"
KEY_VARIABLE = "KERAS_LFM_LLM_KEY"

_NO_QUOTA = "insufficient_quota"
_ROOM_FOR_PROSE = 512  # tokens that an answer may take beyond twice its expected length
_ROOM_FOR_REASONING = 8192
_SMALLEST_CONTEXT = 1024
_PLAIN_HEADER = re.compile(
    "accept(-encoding)?|authorization|connection|content-(length|type)|host|user-agent"
    "|x-stainless-.*"  # the client's notes on itself, which it reads back
)

Messages = Sequence[Mapping[str, str]]


class LLMError(Error):
    """A language model's server cannot be used as it is."""


class RejectedError(LLMError):
    """The server turned one request down, perhaps because of its text."""


class UnavailableError(LLMError):
    """The server was still busy, slow or failing after the retries."""


@dataclass(frozen=True)
class LLM:
    """A language model behind an OpenAI-compatible server.

    Attributes:
        model: The model's name, as the server knows it.
        base_url: Such as "http://localhost:11434/v1". Its key is read from KERAS_LFM_LLM_KEY.
            By default OPENAI_BASE_URL, or else OpenAI, whose key is read from OPENAI_API_KEY.
        concurrency: The most requests under way at once.
        timeout: The seconds to wait for one answer.
        retries: How often a request is repeated after a time-out, a 429 or a server error.
    """

    model: str
    base_url: str | None = field(default=None, repr=False)  # It may hold a password.
    concurrency: int = 4
    timeout: float = 120
    retries: int = 4

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model.strip():
            raise SettingsError(f"The language model needs a name. Received: {self.model!r}")
        check_integer("concurrency", self.concurrency)
        check_number("timeout", self.timeout, allow_zero=False)
        check_integer("retries", self.retries, minimum=0)
        try:
            url = urlsplit(self.url)
            is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or not self.url.isprintable():
            raise SettingsError("The base URL must have the form http://localhost:11434/v1.")

    def __str__(self) -> str:
        return f"{self.model} at {self.server}"

    @property
    def url(self) -> str:
        # An empty `base_url`, as from an unset shell variable, must not come to mean OpenAI.
        return _default_url() if self.base_url is None else self.base_url

    @property
    def server(self) -> str:
        """The address without a password or a query, fit to be shown and stored."""
        return _server_of(self.url)

    @property
    def is_default(self) -> bool:
        """Whether this is the server that the OPENAI_ variables were set for."""
        return self.server == _server_of(_default_url())

    @property
    def is_local(self) -> bool:
        """Whether the address itself says that the server is on this machine."""
        host = (urlsplit(self.url).hostname or "").rstrip(".")
        try:
            found = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
        except (OSError, UnicodeError):
            return f".{host}".endswith(".localhost") or host == socket.gethostname().lower()
        address = ipaddress.ip_address(found[0][4][0])
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_unspecified  # vLLM announces itself at 0.0.0.0

    @property
    def key_variable(self) -> str:
        """The environment variable that holds this server's key."""
        has_own_key = self.base_url is not None and os.environ.get(KEY_VARIABLE)
        return "OPENAI_API_KEY" if self.is_default and not has_own_key else KEY_VARIABLE


def _default_url() -> str:
    return os.environ.get("OPENAI_BASE_URL", OPENAI_URL)


def _server_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"


@dataclass(frozen=True)
class Reply:
    """What the model wrote and what that cost. `fault` is "refused" or "cut short", if it was."""

    content: str
    fault: str | None = None
    tokens_in: int = 0
    tokens_out: int = 0

    def as_object(self) -> dict[str, Any]:
        """Return the one JSON object that it holds, perhaps among prose, or an empty one."""
        content = self.content.strip()
        if not content.startswith("{"):
            content = content.rpartition("</think>")[2]
        try:
            found = json.loads(content[content.index("{") : content.rindex("}") + 1])
        except (ValueError, RecursionError):
            return {}
        return {} if self.fault else found

    @property
    def ran_out_reasoning(self) -> bool:
        """Whether its tokens ran out on something other than the answer, in sight or hidden."""
        is_answer = self.content.lstrip().startswith("{") and self.tokens_out <= len(self.content)
        return self.fault == "cut short" and not is_answer


def object_schema(**properties: Any) -> dict[str, Any]:
    """Return the JSON schema of an object, in the form that strict structured output demands."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def estimate_tokens(messages: Messages) -> int:
    """Count four bytes to a token, as in English, and a few tokens around each message."""
    return sum(4 + len(each["content"].encode(errors="replace")) // 4 for each in messages)


class Chat:
    """A connection to a model whose answers follow one schema. Threads may share it.

    Args:
        llm: The model.
        schema: The JSON schema of an answer.
        answer_tokens: About how long an answer is. Without a limit, a model can write white
            space until its context ends.
    """

    def __init__(self, llm: LLM, schema: Mapping[str, Any], answer_tokens: int = 1000) -> None:
        require("openai", extra="llm")
        self._llm = llm
        self._key = _read_key(llm)
        self._client = _connect(llm, self._key)
        self._has_answered = False
        self._refused: set[str] = set()
        self._answer_tokens = answer_tokens
        self._room = _ROOM_FOR_PROSE
        self._format = {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": True, "schema": schema},
        }

    def close(self) -> None:
        self._client.close()

    def ask(self, messages: Messages) -> Reply:
        """Return the model's reply. One that turns out to reason gets room for that from now on."""
        room = self._room
        reply = self._send(messages, room, self._refused)
        if not reply.ran_out_reasoning or room == _ROOM_FOR_REASONING:
            return reply
        self._room = _ROOM_FOR_REASONING
        again = self.ask(messages)
        tokens_in, tokens_out = (
            reply.tokens_in + again.tokens_in,
            reply.tokens_out + again.tokens_out,
        )
        return replace(again, tokens_in=tokens_in, tokens_out=tokens_out)

    def _send(self, messages: Messages, room: int, refused: set[str]) -> Reply:
        """Send one request, and learn which fields the server wants it without."""
        import openai

        # Ollama reads only the first name of the limit, and reasoning models only the second.
        limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        optional = {"temperature": 0, "response_format": self._format}
        fields: dict[str, Any] = {name: optional[name] for name in optional if name not in refused}
        fields[limit] = 2 * self._answer_tokens + room
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._llm.model, messages=messages, **fields
            )
        except openai.APIStatusError as error:
            said = error.param or error.message
            named = [name for name in (*optional, "max_tokens") if name in fields and name in said]
            if error.status_code in (400, 422) and named:
                return self._send(messages, room, refused | {named[0]})
            if error.status_code in (400, 403) and _says(error, "content_filter|flagged"):
                return Reply("", "refused")
            raise self._explain(error) from None
        except openai.APITimeoutError:
            raise UnavailableError(
                f"{self._llm} did not answer in {self._llm.timeout:g} seconds. "
                "Check --base-url, raise --timeout, or lower --concurrency."
            ) from None
        except openai.APIConnectionError:
            raise (UnavailableError if self._has_answered else LLMError)(
                f"Cannot reach {self._llm}. Start the server, or check --base-url."
            ) from None
        # Only now is it clear that the fields were at fault, and not one long text.
        for name in sorted(refused - self._refused):
            logger.info("The server refuses `%s`, so the requests do without it.", name)
        self._refused = self._refused | refused
        self._has_answered = True
        return self._read(response.text, messages)

    def _read(self, body: str, messages: Messages) -> Reply:
        try:
            reply = _read_completion(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UnavailableError(
                f"{self._llm} sent no chat completion. Check --base-url, which often ends in /v1."
            ) from None
        # Ollama cuts a prompt to its context without a word, but no tokenizer joins words.
        words = sum(len(each["content"].split()) for each in messages)
        if _SMALLEST_CONTEXT <= reply.tokens_in < words:
            raise RejectedError(
                f"{self._llm} read only {reply.tokens_in:,} tokens of a prompt of {words:,} words. "
                "Give the server a longer context, with OLLAMA_CONTEXT_LENGTH for Ollama."
            )
        return reply

    def _explain(self, error: Any) -> LLMError:
        status, kind = error.status_code, LLMError
        # Anthropic reports spent credit with 400, and Gemini a wrong key.
        if status == 402 or _says(error, f"{_NO_QUOTA}|credit balance"):
            cure = "The quota is spent. Add credit, or raise the account's limit."
        elif status in (401, 403) or (status == 400 and _says(error, "api.key")):
            cure = f"Set {self._llm.key_variable} to a key of this server that may use this model."
        elif status in (404, 405) or status < 400 or error.code == "model_not_found":
            cure = "Check the model's name in --llm, and --base-url, which often ends in /v1."
        elif status in (408, 409, 429) or status >= 500:
            kind, cure = UnavailableError, "Try again later, or with a lower --concurrency."
        else:
            kind, cure = RejectedError, "Check --llm, and that the prompt fits the model's context."
        body = error.body
        said = str(body.get("message", body) if isinstance(body, dict) else body)
        said = said.replace(self._key, "[key]") if self._key else said
        return kind(f"{self._llm} answered {status}: {said[:300]!r}. {cure}")


def _read_key(llm: LLM) -> str:
    name = llm.key_variable
    key = os.environ.get(name, "").strip()
    if not key and llm.server == OPENAI_URL:
        raise LLMError(f"Set {name} for OpenAI, or name another server with --base-url.")
    if not (key.isascii() and key.isprintable()):
        raise LLMError(f"{name} has a character that no key has. Copy the key again.")
    return key


def _connect(llm: LLM, key: str) -> Any:
    """Make a client that takes texts and secrets only where the user means them to go."""
    import ssl

    import openai

    key = key or "none"  # Local servers need no key, but the client does.
    url = urlsplit(llm.url)
    # Distrusting the environment keeps proxies out. Its SSL_CERT_FILE must count all the same.
    local_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if llm.is_local and url.scheme == "https":
        local_tls.load_default_certs()
    return openai.OpenAI(
        api_key=key,
        base_url=url._replace(query="").geturl(),
        default_query=dict(parse_qsl(url.query)),  # Azure's api-version
        # OPENAI_CUSTOM_HEADERS could put another key in its place.
        default_headers={"Authorization": f"Bearer {key}"} if not llm.is_default else {},
        timeout=llm.timeout,
        max_retries=llm.retries,
        http_client=openai.DefaultHttpxClient(
            follow_redirects=False,  # to a place that the user was not told of
            trust_env=not llm.is_local,
            verify=local_tls if llm.is_local else True,
            event_hooks={
                "request": [] if llm.is_default else [_keep_plain_headers],
                "response": [_correct_status],
            },
        ),
    )


def _keep_plain_headers(request: Any) -> None:
    """Drop what the client adds from the OPENAI_ variables, such as the organisation."""
    for name in list(request.headers):
        if not _PLAIN_HEADER.fullmatch(name.lower()):
            del request.headers[name]


def _correct_status(response: Any) -> None:
    """Have the client retry what may pass, and only that, whatever status the server chose."""
    body = response.read()
    if response.status_code == 200 and b'"error"' in body:  # as OpenRouter can send a failure
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            completion = json.loads(body)
            if error := completion.get("error"):
                code = error.get("code") if isinstance(error, dict) else None
                response.status_code = code if code in range(400, 600) else 502
            elif completion["choices"][0]["finish_reason"] == "error":
                response.status_code = 502
    if response.status_code == 429 and _NO_QUOTA.encode() in body:
        response.headers["x-should-retry"] = "false"


def _says(error: Any, pattern: str) -> bool:
    return bool(re.search(pattern, str(error.body), re.IGNORECASE))


def _read_completion(completion: Any) -> Reply:
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    tokens = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
    reason = choice.get("finish_reason") or ""
    if reason.startswith("content_filter") or choice["message"].get("refusal"):
        return Reply("", "refused", *tokens)
    content = choice["message"].get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    if reason == "length":
        return Reply(str(content), "cut short", *tokens)
    return Reply(str(content or choice["message"].get("reasoning_content") or ""), None, *tokens)
