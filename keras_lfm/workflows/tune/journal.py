"""The record of finished runs and of their result: the only state that a search keeps."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from keras_lfm.common.messages import logger
from keras_lfm.errors import ModelError, SettingsError
from keras_lfm.files.atomic import take_lock, writing_file
from keras_lfm.settings import Settings
from keras_lfm.storage.metadata import FILE_NAME
from keras_lfm.training.corpus import Corpus
from keras_lfm.version import __version__
from keras_lfm.workflows.tune.plan import SearchSpace

_START_AFRESH = "Save the model elsewhere, or delete that folder to start afresh."
_RESULT_FILE = "result.sha256"


@dataclass(frozen=True)
class Run:
    """One finished training. `is_trial` is false for a rerun; a failed one has no parameters."""

    settings: Settings
    score: float
    parameters: int
    seconds: float
    is_trial: bool = True

    @property
    def failed(self) -> bool:
        return self.parameters == 0


def identify(corpus: Corpus, base: Settings, space: SearchSpace, method: str) -> dict[str, str]:
    """Hash each thing that two searches must share if their runs are to be compared."""
    parts = (corpus.train, corpus.validation)
    vectors = corpus.vocabulary.vectors
    facts = {
        "settings": asdict(base),
        "data": [(part.texts, part.aspects, part.labels.tolist()) for part in parts],
        # Not the vectors' values: reduced ones differ between machines in their last digits.
        "word vectors": (corpus.vocabulary.tokens, getattr(vectors, "shape", None)),
        "ranges": asdict(space),
        "method": method,
        "release of keras-lfm": __version__,
    }
    return {
        name: hashlib.sha256(json.dumps(fact).encode()).hexdigest()[:16]
        for name, fact in facts.items()
    }


class Journal:
    """A file with the search's identity on its first line, and then a line for each run."""

    def __init__(self, path: Path, identity: Mapping[str, str]) -> None:
        self._path, self._identity = path, identity
        self.runs: dict[Settings, Run] = {}
        lines = path.read_bytes().splitlines() if path.exists() else []
        if lines[1:]:
            self._check(lines[0], identity)
        for line in lines[1:]:
            self._read(line)
        self._write()

    @property
    def trials(self) -> list[Run]:
        return [run for run in self.runs.values() if run.is_trial]

    def add(self, run: Run) -> None:
        self.runs[run.settings] = run
        self._write()
        first = next(iter(self.runs))
        values = {
            name: value
            for name, value in asdict(run.settings).items()
            if name in ("num_kernels", "num_chunks") or value != getattr(first, name)
        }
        logger.info(
            "%s: %s with %s",
            f"Trial {len(self.trials)}" if run.is_trial else "Rerun",
            "failed" if run.failed else f"micro-F1 {100 * run.score:.1f} in {run.seconds:.0f} s",
            ", ".join(f"{name}={value}" for name, value in values.items()),
        )

    def _write(self) -> None:
        rows = [self._identity, *map(asdict, self.runs.values())]
        with writing_file(self._path, draft=self._path.with_suffix(".partial")) as file:
            file.write("".join(json.dumps(row) + "\n" for row in rows).encode())

    def _check(self, header: bytes, identity: Mapping[str, str]) -> None:
        try:
            stored = dict(json.loads(header))
        except (TypeError, ValueError) as error:
            raise ModelError(
                f"The first line of {self._path} is damaged, so nothing says which search its "
                f"runs belong to. {_START_AFRESH}"
            ) from error
        if changed := [name for name in identity if stored.get(name) != identity[name]]:
            raise SettingsError(
                f"{self._path.parent} holds a search that differs from this one in its "
                f"{' and '.join(changed)}. {_START_AFRESH}"
            )

    def _read(self, line: bytes) -> None:
        try:
            row = json.loads(line)
            run = Run(
                Settings(**row["settings"]),
                float(row["score"]),
                int(row["parameters"]),
                float(row["seconds"]),
                bool(row["is_trial"]),
            )
        except (KeyError, TypeError, ValueError):
            logger.info("A line of %s is torn, so that run is done again.", self._path)
        else:
            self.runs[run.settings] = run


@contextmanager
def open_journal(folder: Path, identity: Mapping[str, str]) -> Iterator[Journal]:
    """Open the journal in `folder`, and keep other processes out of it meanwhile."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(take_lock(folder / "lock"))
            journal = Journal(folder / "runs.jsonl", identity)
        except TimeoutError as error:
            raise SettingsError(
                f"Another search is running in {folder}. Wait for it, or save the model elsewhere."
            ) from error
        except OSError as error:
            raise ModelError(
                f"Cannot keep the search in {folder}: {error}. Save the model elsewhere."
            ) from error
        yield journal


def note_result(model: Path, folder: Path) -> None:
    """Record that the search in `folder` saved `model`, which it may replace when it goes on."""
    with suppress(OSError):  # Without the record, going on merely asks for --overwrite.
        (folder / _RESULT_FILE).write_bytes(_digest(model))


def is_result(model: Path, folder: Path) -> bool:
    """Say whether `model` is just as the search in `folder` saved it."""
    with suppress(OSError):
        return (folder / _RESULT_FILE).read_bytes() == _digest(model)
    return False


def _digest(model: Path) -> bytes:
    """Hash a classifier's metadata, which holds the checksums of its other files."""
    return hashlib.sha256((model / FILE_NAME).read_bytes()).hexdigest().encode()
