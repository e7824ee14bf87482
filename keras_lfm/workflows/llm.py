"""Asking an OpenAI-compatible server for a JSON object. No other module sends a text anywhere."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from keras_lfm.checks import check_integer, check_number
from keras_lfm.errors import Error, SettingsError
from keras_lfm.extras import require
from keras_lfm.messages import logger

OPENAI_URL = "https://api.openai.com/v1"
_NO_QUOTA = "insufficient_quota"

Messages = Sequence[Mapping[str, str]]


class LLMError(Error):
    """A language model's server cannot be used as it is."""


class RejectedError(LLMError):
    """The server turned one request down, perhaps because of its text."""


class UnavailableError(LLMError):
    """The server was still busy, slow or failing after the retries."""


@dataclass(frozen=True)
class LLM:
    """A language model behind an OpenAI-compatible server. Its key is read from OPENAI_API_KEY.

    Attributes:
        model: The model's name, as the server knows it.
        base_url: Such as "http://localhost:11434/v1". By default OPENAI_BASE_URL, or else OpenAI.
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
        url = urlsplit(self.url)
        return f"{self.model} at {url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    @property
    def url(self) -> str:
        # An empty `base_url`, as from an unset shell variable, must not come to mean OpenAI.
        if self.base_url is not None:
            return self.base_url
        return os.environ.get("OPENAI_BASE_URL", OPENAI_URL)


@dataclass(frozen=True)
class Reply:
    """What the model wrote and what that cost. `fault` is "refused" or "cut short", if it was."""

    content: str
    fault: str | None = None
    tokens_in: int = 0
    tokens_out: int = 0

    def as_object(self) -> dict[str, Any]:
        """Return the JSON object, or an empty one if the reply is anything else."""
        content = self.content.strip()
        if not content.startswith("{"):
            content = content.rpartition("</think>")[2].strip().strip("`").removeprefix("json")
        try:
            found = json.loads(content)
        except (ValueError, RecursionError):
            return {}
        return found if isinstance(found, dict) and not self.fault else {}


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
    """A connection to a model whose answers follow one schema. Threads may share it."""

    def __init__(self, llm: LLM, schema: Mapping[str, Any]) -> None:
        require("openai", extra="llm")
        import openai

        self._llm = llm
        self._has_answered = False
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not self._key and llm.url.rstrip("/") == OPENAI_URL:
            raise LLMError("Set OPENAI_API_KEY for OpenAI, or name another server with --base-url.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise LLMError("OPENAI_API_KEY has a character that no key has. Copy the key again.")
        self._client = openai.OpenAI(
            api_key=self._key or "none",  # Local servers need no key, but the client does.
            base_url=llm.url,
            timeout=llm.timeout,
            max_retries=llm.retries,
            # A redirect would take the texts to a place that the user was not told of.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"response": [_do_not_retry_without_quota]}
            ),
        )
        # No limit on the answer's length: the schema bounds it, and reasoning needs room.
        self._optional: dict[str, Any] = {
            "temperature": 0,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            },
        }

    def close(self) -> None:
        self._client.close()

    def ask(self, messages: Messages) -> Reply:
        """Send one request, leaving out from now on any optional field that the server refuses."""
        import openai

        optional = dict(self._optional)
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._llm.model, **{"messages": messages, **optional}
            )
        except openai.APIStatusError as error:
            refused = [name for name in optional if name in (error.param or error.message)]
            if error.status_code not in (400, 422) or not refused:
                raise self._explain(error) from None
            if self._optional.pop(refused[0], None) is not None:
                logger.info("The server refuses `%s`, so the requests go without.", refused[0])
            return self.ask(messages)
        except openai.APITimeoutError:
            raise UnavailableError(
                f"{self._llm} did not answer in {self._llm.timeout:g} seconds. "
                "Check --base-url, raise --timeout, or lower --concurrency."
            ) from None
        except openai.APIConnectionError:
            raise (UnavailableError if self._has_answered else LLMError)(
                f"Cannot reach {self._llm}. Start the server, or check --base-url."
            ) from None
        self._has_answered = True
        try:
            return _read_completion(json.loads(response.text))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UnavailableError(
                f"{self._llm} sent no chat completion. Check --base-url, which often ends in /v1."
            ) from None

    def _explain(self, error: Any) -> LLMError:
        status, kind = error.status_code, LLMError
        if status == 402 or _NO_QUOTA in (error.code, error.type):
            cure = "The quota is spent. Add credit, or raise the account's limit."
        elif status in (401, 403):
            cure = "Set OPENAI_API_KEY to a key of this server that may use this model."
        elif status in (404, 405) or status < 400 or error.code == "model_not_found":
            cure = "Check the model's name in --llm, and --base-url, which often ends in /v1."
        elif status in (408, 409, 429) or status >= 500:
            kind, cure = UnavailableError, "Try again later, or with a lower --concurrency."
        else:
            kind, cure = RejectedError, "Check --llm, and that the prompt fits the model's context."
        said = str(error.body.get("message", error.body) if error.type else error.body)
        said = said.replace(self._key, "[key]") if self._key else said
        return kind(f"{self._llm} answered {status}: {said[:300]!r}. {cure}")


def _read_completion(completion: Any) -> Reply:
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    message = choice["message"]
    faults = {"length": "cut short", "content_filter": "refused"}
    return Reply(
        str(message.get("content") or ""),
        "refused" if message.get("refusal") else faults.get(choice.get("finish_reason")),
        int(usage.get("prompt_tokens") or 0),
        int(usage.get("completion_tokens") or 0),
    )


def _do_not_retry_without_quota(response: Any) -> None:
    """A spent quota is a 429 like a rate limit, which the client would wait out in vain."""
    if response.status_code == 429 and _NO_QUOTA.encode() in response.read():
        response.headers["x-should-retry"] = "false"
