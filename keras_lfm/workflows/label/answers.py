"""Asking about many texts at once, and keeping each answer so that none is paid for twice."""

import contextlib
import hashlib
import json
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from typing import Any

from keras_lfm.errors import SettingsError
from keras_lfm.files.atomic import check_writable, take_lock
from keras_lfm.files.writing import reporting_faults
from keras_lfm.messages import counted, logger, quote
from keras_lfm.workflows.label.prompt import Prompt
from keras_lfm.workflows.llm import LLM, Chat, LLMError, RejectedError, Reply, UnavailableError

_MOST_FAILURES_IN_A_ROW = 5
_MOST_WASTED_AT_FIRST = 20


class AnswerLog:
    """A file with a JSON line for each answer ever received, and for each sheet made from them.

    Attributes:
        replies: The replies of this model to this prompt, by the `digest` of their texts.
        outdated: The digests of texts that were put to another model, or with another prompt.
    """

    def __init__(self, path: Path, model: str, prompt: Prompt) -> None:
        self.path = path
        self.replies: dict[str, Reply] = {}
        self.outdated: set[str] = set()
        self._question = {"model": model, "prompt": prompt.digest}
        self._sheets: set[str] = set()
        self._writing = threading.Lock()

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
        self._append({"question": self._question, "text": digest(text), "reply": asdict(reply)})
        self.replies[digest(text)] = reply

    def add_sheet(self, sheet: Path) -> None:
        self._append({"sheet": digest(sheet.read_bytes())})

    def is_untouched(self, sheet: Path) -> bool:
        """Whether `sheet` is as a run wrote it, so that replacing it loses nobody's work."""
        return sheet.is_file() and digest(sheet.read_bytes()) in self._sheets

    def _append(self, record: dict[str, Any]) -> None:
        # The line break comes first, to set the record apart from any half line before it.
        with self._writing, reporting_faults(str(self.path)), self.path.open("a") as file:
            file.write(("\n" if file.tell() else "") + json.dumps(record))


def digest(content: str | bytes) -> str:
    raw = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(raw).hexdigest()[:32]


class Questioning:
    """One run of requests, which stops as soon as more of them would be wasted.

    Attributes:
        tokens_in: The tokens of prompts that the server has counted in this run.
        tokens_out: The tokens of answers, likewise.
        failure: Why the last request without a reply had none.
    """

    def __init__(self, llm: LLM, prompt: Prompt, log: AnswerLog) -> None:
        self.tokens_in = self.tokens_out = 0
        self.failure: LLMError | None = None
        self._llm, self._prompt, self._log = llm, prompt, log
        self._works = any(map(prompt.read, log.replies.values()))
        self._wasted = self._failures_in_a_row = 0
        self._stopped = False
        self._counting = threading.Lock()

    def ask_all(self, texts: Sequence[str]) -> None:
        """Add a reply to the log for each text that gets one."""
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        with contextlib.closing(self._ask_each(texts)) as steps:
            bar = track(
                enumerate(steps, 1),
                "Labelling",
                len(texts),
                console=console,
                transient=True,
                disable=not console.is_terminal,
            )
            for done, _ in bar:
                if done % max(len(texts) // 10, 20) == 0:
                    used = counted(self.tokens_in + self.tokens_out, "token")
                    logger.info("%s of %s texts, %s.", f"{done:,}", f"{len(texts):,}", used)

    def _ask_each(self, texts: Sequence[str]) -> Generator[None, None, None]:
        with (
            contextlib.closing(Chat(self._llm, self._prompt.schema)) as chat,
            # Leaving this block waits for the requests under way, whose answers are paid for.
            ThreadPoolExecutor(self._llm.concurrency) as pool,
        ):
            try:
                # The first goes alone: it finds a wrong key or model, and fills the server's cache.
                for group in (texts[:1], texts[1:]):
                    futures = [pool.submit(self._ask, chat, text) for text in group]
                    yield from (future.result() for future in as_completed(futures))
            finally:
                self._stopped = True

    def _ask(self, chat: Chat, text: str) -> None:
        if self._stopped:
            return
        try:
            try:
                reply = chat.ask(self._prompt.messages(text))
            except (RejectedError, UnavailableError) as failure:
                self._count_failure(failure)
            else:
                self._log.add(text, reply)
                self._count_reply(reply)
        except BaseException:
            self._stopped = True
            raise

    def _count_reply(self, reply: Reply) -> None:
        with self._counting:
            self.tokens_in += reply.tokens_in
            self.tokens_out += reply.tokens_out
            self._failures_in_a_row = 0
            self._works = self._works or self._prompt.read(reply) is not None
            self._count_waste(
                f"The last was {reply.fault or 'malformed'}: {quote(reply.content)}. Choose a "
                "larger model, and a server that has structured output."
            )

    def _count_failure(self, failure: LLMError) -> None:
        with self._counting:
            self.failure = failure
            if isinstance(failure, RejectedError):
                self._count_waste(str(failure))
                return
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
                raise failure

    def _count_waste(self, advice: str) -> None:
        self._wasted += not self._works
        if not self._works and self._wasted >= _MOST_WASTED_AT_FIRST:
            raise LLMError(f"None of the first {self._wasted} answers could be used. {advice}")
