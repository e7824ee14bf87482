"""Asking about many texts at once, and keeping each answer so that none is paid for twice."""

import contextlib
import hashlib
import json
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from keras_lfm.common.messages import quote
from keras_lfm.errors import SettingsError
from keras_lfm.files.atomic import check_writable, take_lock
from keras_lfm.files.writing import reporting_faults
from keras_lfm.training.meter import Meter
from keras_lfm.workflows.label.prompt import Prompt
from keras_lfm.workflows.llm import LLM, Chat, LLMError, RejectedError, Reply, UnavailableError

_MOST_FAILURES_IN_A_ROW = 5
_MOST_WASTED = 20  # answers, and two more for each that is of use


class AnswerLog:
    """A file with a JSON line for each answer ever received, and for each sheet made from them.

    Attributes:
        replies: The replies of this server's model to this prompt, by the `digest` of their texts.
        outdated: The digests of texts that were put to another server or model, or otherwise.
        has_unclaimed: Whether it has answers that name no server, and that no run has used yet.
            They belong to the first server that is asked the same, and never to a second.
        tokens_in: The tokens of prompts that the server has counted in this run.
        tokens_out: The tokens of answers, likewise.
    """

    def __init__(self, path: Path, llm: LLM, prompt: Prompt) -> None:
        self.path = path
        self.replies: dict[str, Reply] = {}
        self.outdated: set[str] = set()
        self.has_unclaimed = False
        self.tokens_in = self.tokens_out = 0
        self._server = llm.server
        self._question = {"model": llm.model, "prompt": prompt.digest}
        self._sheets: dict[str, tuple[int, str]] = {}
        self._adding = threading.Lock()

    def read(self) -> None:
        with reporting_faults(str(self.path)):
            lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        self.replies, records = {}, []
        for line in lines:
            with contextlib.suppress(ValueError, LookupError, TypeError):  # A kill leaves half.
                record = json.loads(line)
                if record["question"] == self._question:
                    records.append(record)
                else:
                    self.outdated.add(record["text"])
        servers = [record["server"] for record in records if "server" in record]
        self.has_unclaimed = bool(records) and not servers
        first_server = servers[0] if servers else self._server
        for record in records:
            with contextlib.suppress(LookupError, TypeError):
                if record.get("server", first_server) != self._server:
                    self.outdated.add(record["text"])
                elif "sheet" in record:
                    self._sheets[record["sheet"]] = record["rows"], record["texts"]
                else:
                    self.replies[record["text"]] = Reply(**record["reply"])

    def locked(self) -> contextlib.AbstractContextManager[object]:
        """Keep out a second run, which would pay for the same answers."""
        with reporting_faults(str(self.path)):
            check_writable(self.path)
            try:
                return take_lock(self.path.with_name(f".{self.path.name}.lock"))
            except TimeoutError:
                raise SettingsError(f"Another run is using {self.path}. Let it end.") from None

    def get(self, text: str) -> Reply | None:
        return self.replies.get(digest(text))

    def add(self, text: str, reply: Reply) -> None:
        with self._adding:
            self._append(text=digest(text), reply=asdict(reply))
            self.replies[digest(text)] = reply
            self.tokens_in += reply.tokens_in
            self.tokens_out += reply.tokens_out

    def add_sheet(self, sheet: Path, texts: Sequence[str]) -> None:
        self._append(sheet=digest(sheet.read_bytes()), rows=len(texts), texts=_digest_all(texts))

    def can_resume(self, sheet: Path, texts: Sequence[str] | None = None) -> bool:
        """Whether `sheet` is as this very labelling left it, and `texts` start with its texts.

        A sheet of `texts` then has all that it has, and can take its place without any loss.
        """
        with reporting_faults(str(sheet)):
            found = self._sheets.get(digest(sheet.read_bytes())) if sheet.is_file() else None
        return found is not None and (texts is None or _digest_all(texts[: found[0]]) == found[1])

    def _append(self, **fields: Any) -> None:
        record = {"server": self._server, "question": self._question, **fields}
        # The line break comes first, to set the record apart from any half line before it.
        with reporting_faults(str(self.path)), self.path.open("a") as file:
            file.write(("\n" if file.tell() else "") + json.dumps(record))


def digest(content: str | bytes) -> str:
    raw = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(raw).hexdigest()[:32]


def _digest_all(texts: Sequence[str]) -> str:
    return digest(json.dumps(list(texts)))


def ask_all(llm: LLM, prompt: Prompt, log: AnswerLog, texts: Sequence[str]) -> LLMError | None:
    """Add each text's reply to `log`, and return why the last text without a reply has none.

    Raises:
        LLMError: As soon as further requests would be wasted.
    """

    def ask(text: str) -> Reply | LLMError:
        try:
            reply = chat.ask(prompt.messages(text))
        except (RejectedError, UnavailableError) as error:
            return error
        log.add(text, reply)
        return reply

    useful = sum(prompt.read(reply) is not None for reply in log.replies.values())
    failure, failures_in_a_row, wasted = None, 0, 0
    with (
        contextlib.closing(Chat(llm, prompt.schema, prompt.answer_tokens)) as chat,
        contextlib.closing(_map_in_threads(ask, texts, llm.concurrency)) as results,
        Meter("Labelling", len(texts)) as meter,
    ):
        for result in results:
            meter.advance()
            if isinstance(result, Reply):
                failures_in_a_row = 0
            else:
                failure = result
            if isinstance(result, UnavailableError):
                if (failures_in_a_row := failures_in_a_row + 1) >= _MOST_FAILURES_IN_A_ROW:
                    raise result
            elif isinstance(result, Reply) and prompt.read(result):
                useful += 1
            elif (wasted := wasted + 1) >= _MOST_WASTED + 2 * useful:
                raise LLMError(
                    f"{wasted:,} of {wasted + useful:,} answers could not be used. {why(result)}"
                )
    return failure


def _map_in_threads(
    function: Callable[[str], Any], texts: Sequence[str], threads: int
) -> Generator[Any, None, None]:
    """Yield results as they come. Closing starts no more calls, and waits for those under way."""
    waiting = iter(texts)
    with ThreadPoolExecutor(threads) as pool:
        # The first goes alone: it finds a wrong key or model, and fills the server's cache.
        under_way = {pool.submit(function, text) for text in islice(waiting, 1)}
        while under_way:
            done, under_way = wait(under_way, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
            room = threads - len(under_way)
            under_way |= {pool.submit(function, text) for text in islice(waiting, room)}


def why(result: Reply | LLMError) -> str:
    """Say what is wrong with an answer, and what may cure it."""
    if isinstance(result, LLMError):
        return str(result)
    return (
        f"The last was {result.fault or 'malformed'}: {quote(result.content)}. Choose a larger "
        "model, and a server that has structured output."
    )
