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

from keras_lfm.errors import SettingsError
from keras_lfm.files.atomic import check_writable, take_lock
from keras_lfm.files.writing import reporting_faults
from keras_lfm.messages import quote
from keras_lfm.training.meter import Meter
from keras_lfm.workflows.label.prompt import Prompt
from keras_lfm.workflows.llm import LLM, Chat, LLMError, RejectedError, Reply, UnavailableError

_MOST_FAILURES_IN_A_ROW = 5
_MOST_WASTED_AT_FIRST = 20


class AnswerLog:
    """A file with a JSON line for each answer ever received, and for each sheet made from them.

    Attributes:
        replies: The replies of this model to this prompt, by the `digest` of their texts.
        outdated: The digests of texts that were put to another model, or with another prompt.
        tokens_in: The tokens of prompts that the server has counted in this run.
        tokens_out: The tokens of answers, likewise.
    """

    def __init__(self, path: Path, model: str, prompt: Prompt) -> None:
        self.path = path
        self.replies: dict[str, Reply] = {}
        self.outdated: set[str] = set()
        self.tokens_in = self.tokens_out = 0
        self._question = {"model": model, "prompt": prompt.digest}
        self._sheets: set[str] = set()
        self._adding = threading.Lock()

    def read(self) -> None:
        with reporting_faults(str(self.path)):
            lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        for line in lines:
            # A kill can leave half a line.
            with contextlib.suppress(ValueError, LookupError, TypeError):
                record = json.loads(line)
                if "sheet" in record:
                    self._sheets.add(record["sheet"])
                elif record["question"] == self._question:
                    self.replies[record["text"]] = Reply(**record["reply"])
                else:
                    self.outdated.add(record["text"])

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
        record = {"question": self._question, "text": digest(text), "reply": asdict(reply)}
        with self._adding:
            self._append(record)
            self.replies[digest(text)] = reply
            self.tokens_in += reply.tokens_in
            self.tokens_out += reply.tokens_out

    def add_sheet(self, sheet: Path) -> None:
        self._append({"sheet": digest(sheet.read_bytes())})

    def is_untouched(self, sheet: Path) -> bool:
        """Whether `sheet` is as a run wrote it, so that replacing it loses nobody's work."""
        return sheet.is_file() and digest(sheet.read_bytes()) in self._sheets

    def _append(self, record: dict[str, Any]) -> None:
        # The line break comes first, to set the record apart from any half line before it.
        with reporting_faults(str(self.path)), self.path.open("a") as file:
            file.write(("\n" if file.tell() else "") + json.dumps(record))


def digest(content: str | bytes) -> str:
    raw = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(raw).hexdigest()[:32]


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

    has_worked = any(map(prompt.read, log.replies.values()))
    failure, failures_in_a_row, answers = None, 0, 0
    with (
        contextlib.closing(Chat(llm, prompt.schema)) as chat,
        contextlib.closing(_map_in_threads(ask, texts, llm.concurrency)) as results,
        Meter("Labelling", len(texts)) as meter,
    ):
        for result in results:
            meter.advance()
            if isinstance(result, Reply):
                failures_in_a_row = 0
                has_worked = has_worked or prompt.read(result) is not None
            else:
                failure = result
            if isinstance(result, UnavailableError):
                if (failures_in_a_row := failures_in_a_row + 1) >= _MOST_FAILURES_IN_A_ROW:
                    raise result
            elif (answers := answers + 1) >= _MOST_WASTED_AT_FIRST and not has_worked:
                raise LLMError(f"None of the first {answers} answers could be used. {_why(result)}")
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


def _why(result: Reply | LLMError) -> str:
    if isinstance(result, LLMError):
        return str(result)
    return (
        f"The last was {result.fault or 'malformed'}: {quote(result.content)}. Choose a larger "
        "model, and a server that has structured output."
    )
