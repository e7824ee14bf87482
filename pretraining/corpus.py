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
from generate import OVERALL, TOPICS, opinion, word_in_context, written_opinions

from keras_lfm import CLASSES, Examples, read_examples
from keras_lfm.classes import NIL, UNKNOWN
from keras_lfm.text.segments import split_segments

_POLARITY_OF_STARS = {1: "negative", 2: "negative", 3: "neutral", 4: "positive", 5: "positive"}
_LONGEST_SEGMENT_WORDS = 40
_LIKENESS = 0.5


@dataclass(frozen=True)
class Corpus:
    """Texts by their source. All the labelled ones have the same aspects.

    Attributes:
        texts: The texts of each file, in a seeded order.
        by_aspect: Texts with labels for aspects.
        rated: Texts whose stars gave the label for "overall".
        held_out: The words of each text that no made-up text may resemble.
    """

    texts: dict[str, list[str]]
    by_aspect: Examples
    rated: Examples
    held_out: list[set[str]]

    @property
    def aspects(self) -> tuple[str, ...]:
        return self.rated.aspects

    @cached_property
    def written(self) -> Examples:
        """The review sentences that a language model wrote and labelled."""
        return self._new_examples(written_opinions())

    def made_up(self, count: int, seed: int, *, emoji: bool) -> Examples:
        """About `count` generated opinions. They are silent on every topic but their own."""
        rng = random.Random(seed)
        return self._new_examples(opinion(rng, emoji=emoji) for _ in range(count))

    def segments(self, words_a_file: int, vocabulary: Iterable[str]) -> list[str]:
        """What the teachers read: segments of each file, made-up opinions, and every word."""
        rng = random.Random(0)
        found = [*self.made_up(words_a_file // 40, seed=1, emoji=False).texts]
        found += [word_in_context(rng, word) for word in vocabulary]
        for texts in [self.written.texts, *self.texts.values()]:
            found += _first_words(_distinct_segments(texts), words_a_file)
        return [text for text in dict.fromkeys(found) if self._is_new(text)]

    def _new_examples(self, rows: Iterable[tuple[str, dict[str, str]]]) -> Examples:
        new = [row for row in rows if self._is_new(row[0])]
        return _examples(new, self.aspects, silent_on=TOPICS)

    def _is_new(self, text: str) -> bool:
        own = _words(text)
        return all(len(own & other) < _LIKENESS * len(own | other) for other in self.held_out)


def read_corpus(folder: Path, labelled: str | None, held_out: Sequence[str]) -> Corpus:
    """Read each .jsonl or .jsonl.gz file of `folder`, with the fields `text` and maybe `stars`."""
    files = {path.name: _records(path) for path in sorted(folder.glob("*.jsonl*"))}
    if not files:
        raise SystemExit(f"{folder} holds no .jsonl or .jsonl.gz file.")
    texts = {name: [text for text, _ in records] for name, records in files.items()}
    by_aspect = read_examples(labelled) if labelled else _examples([], TOPICS)
    aspects = tuple(dict.fromkeys([*TOPICS, OVERALL, *by_aspect.aspects]))
    labels = np.full((len(by_aspect), len(aspects)), UNKNOWN, np.int8)
    labels[:, [aspects.index(name) for name in by_aspect.aspects]] = by_aspect.labels
    texts["labelled"] = list(by_aspect.texts)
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


def _examples(
    rows: Sequence[tuple[str, dict[str, str]]],
    aspects: Sequence[str],
    silent_on: Sequence[str] = (),
) -> Examples:
    blank = np.where(np.isin(aspects, silent_on), NIL, UNKNOWN).astype(np.int8)
    labels = np.tile(blank, (len(rows), 1))
    for row, (_, verdicts) in zip(labels, rows, strict=True):
        for aspect, polarity in verdicts.items():
            row[aspects.index(aspect)] = CLASSES.index(polarity)
    return Examples([text for text, _ in rows], tuple(aspects), labels)


def _distinct_segments(texts: Sequence[str]) -> list[str]:
    segments = dict.fromkeys(segment for text in texts for segment in split_segments(text))
    return [segment for segment in segments if len(segment.split()) <= _LONGEST_SEGMENT_WORDS]


def _first_words(texts: Sequence[str], words: int) -> Iterator[str]:
    for text in texts:
        if (words := words - len(text.split())) < 0:
            return
        yield text


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
