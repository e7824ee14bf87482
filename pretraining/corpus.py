"""The texts that pretraining reads: a folder's, model-written ones, and made-up ones."""

import gzip
import json
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from generate import OVERALL, TOPICS, Verdicts, opinion, word_in_context, written_opinions

from keras_lfm import CLASSES, Examples, read_examples
from keras_lfm.common.classes import NIL, UNKNOWN
from keras_lfm.text.segments import split_segments

ANYTHING = "anything"
"""The aspect whose label is a text's one polarity, whatever the text is about."""

_FOLDER = Path(__file__).parent
_POLARITY_OF_STARS = {1: "negative", 2: "negative", 3: "neutral", 4: "positive", 5: "positive"}
_SENTENCE_END = re.compile(r"(?<=[.!;])\s+|\n")
_CUT_INTO_CLAUSES = 0.3
_LONGEST_SENTENCE_WORDS = 40
_LIKENESS = 0.5

Rows = list[tuple[str, Verdicts]]


@dataclass(frozen=True)
class Corpus:
    """Texts by their source.

    Attributes:
        texts: The texts of each file, in a seeded order.
        by_aspect: Texts with labels for aspects.
        rated: Texts whose stars gave the label for "overall".
        held_out: The words of each text that no lesson may resemble.
    """

    texts: dict[str, list[str]]
    by_aspect: Examples
    rated: Examples
    held_out: list[set[str]]

    @property
    def aspects(self) -> tuple[str, ...]:
        """Those of all labelled texts but the domains'."""
        return self.rated.aspects

    @cached_property
    def written(self) -> Examples:
        """The sentences that a language model wrote and labelled. Topics are unknown in domains."""
        on_topics = [row for rows in self._read("written").values() for row in rows]
        in_domains = [row for rows in self._read("domains").values() for row in rows]
        whole = [(text, _of_anything(verdicts)) for text, verdicts in in_domains]
        return Examples.concatenate([self._on_topics(on_topics), _examples(whole, self.aspects)])

    @cached_property
    def domains(self) -> list[Examples]:
        """The written sentences of each domain, with labels for its own subjects."""
        found = []
        for rows in self._read("domains").values():
            subjects = sorted({subject for _, verdicts in rows for subject in verdicts})
            found.append(_examples(rows, subjects, silent_on=subjects))
        return found

    def made_up(self, count: int, seed: int, *, emoji: bool) -> Examples:
        """Generate about `count` opinions. They are silent on every topic but their own."""
        rng = random.Random(seed)
        return self._on_topics(self._new(opinion(rng, emoji=emoji) for _ in range(count)))

    def readings(self, words: int, vocabulary: Iterable[str]) -> Iterator[list[str]]:
        """Give what the teachers read, source by source. Larger files get a smaller share."""
        sizes = {name: sum(len(t.split()) for t in own) ** 0.5 for name, own in self.texts.items()}
        for name, texts in self.texts.items():
            yield self._sentences(texts, words * sizes[name] / sum(sizes.values()))
        yield self._sentences(self.by_aspect.texts, words / 5)
        rng = random.Random(0)
        yield [text for word in vocabulary if self._is_new(text := word_in_context(rng, word))]
        for folder in ("written", "domains"):
            yield from ([text for text, _ in rows] for rows in self._read(folder).values())

    def _sentences(self, texts: Sequence[str], words: float) -> list[str]:
        rng = random.Random(0)
        found: dict[str, None] = {}
        for text in texts:
            in_clauses = rng.random() < _CUT_INTO_CLAUSES
            for part in split_segments(text) if in_clauses else _SENTENCE_END.split(text):
                length = len(part.split())
                if 0 < length <= _LONGEST_SENTENCE_WORDS and part not in found:
                    found[part] = None
                    words -= length
            if words < 0:
                break
        return list(filter(self._is_new, found))

    def _read(self, folder: str) -> dict[str, Rows]:
        paths = sorted((_FOLDER / folder).glob("*.tsv"))
        return {path.stem: self._new(written_opinions(path)) for path in paths}

    def _on_topics(self, rows: Rows) -> Examples:
        whole = [(text, verdicts | _of_anything(verdicts)) for text, verdicts in rows]
        return _examples(whole, self.aspects, silent_on=TOPICS)

    def _new(self, rows: Iterable[tuple[str, Verdicts]]) -> Rows:
        return [row for row in rows if self._is_new(row[0])]

    def _is_new(self, text: str) -> bool:
        own = _words(text)
        shared = ((len(own & other), len(other)) for other in self.held_out)
        return all(both < _LIKENESS * (len(own) + size - both) for both, size in shared)


def read_corpus(folder: Path, labelled: str | None, held_out: Sequence[str]) -> Corpus:
    """Read each .jsonl or .jsonl.gz file of `folder`, with the fields `text` and maybe `stars`."""
    files = {path.name: _records(path) for path in sorted(folder.glob("*.jsonl*"))}
    if not files:
        raise SystemExit(f"{folder} holds no .jsonl or .jsonl.gz file.")
    texts = {name: [text for text, _ in records] for name, records in files.items()}
    by_aspect = read_examples(labelled) if labelled else _examples([], TOPICS)
    aspects = tuple(dict.fromkeys([ANYTHING, *TOPICS, OVERALL, *by_aspect.aspects]))
    labels = np.full((len(by_aspect), len(aspects)), UNKNOWN, np.int8)
    labels[:, [aspects.index(name) for name in by_aspect.aspects]] = by_aspect.labels
    rated = [
        (text, {OVERALL: _POLARITY_OF_STARS[stars]})
        for records in files.values()
        for text, stars in records
        if stars
    ]
    return Corpus(
        texts,
        Examples(by_aspect.texts, aspects, labels),
        _examples(rated, aspects),
        [_words(text) for text in held_out],
    )


def _records(path: Path) -> list[tuple[str, int | None]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        records = [(record["text"], record.get("stars")) for record in map(json.loads, file)]
    random.Random(0).shuffle(records)
    return records


def _of_anything(verdicts: Verdicts) -> Verdicts:
    polarities = set(verdicts.values()) or {"nil"}
    return {ANYTHING: polarities.pop()} if len(polarities) == 1 else {}


def _examples(rows: Rows, aspects: Sequence[str], silent_on: Sequence[str] = ()) -> Examples:
    blank = np.where(np.isin(aspects, silent_on), NIL, UNKNOWN).astype(np.int8)
    labels = np.tile(blank, (len(rows), 1))
    for row, (_, verdicts) in zip(labels, rows, strict=True):
        for aspect, polarity in verdicts.items():
            row[aspects.index(aspect)] = CLASSES.index(polarity)
    return Examples([text for text, _ in rows], tuple(aspects), labels)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
