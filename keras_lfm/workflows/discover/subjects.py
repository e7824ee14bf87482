"""Grouping the segments of texts by what they speak of."""

import html
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from keras_lfm.messages import logger
from keras_lfm.text.presets import ENGLISH_PRESET, read_preset
from keras_lfm.text.segments import split_segments
from keras_lfm.text.sources import is_english
from keras_lfm.text.tokenizer import WordSplitter
from keras_lfm.workflows.discover.words import (
    ENGLISH_GRAMMAR,
    OTHER_GRAMMAR,
    Lexicon,
    WordLists,
    build_lexicon,
    fold_plurals,
    normalize,
)

QUOTES = 3

_MOST_SEGMENTS = 100_000
_CLUSTERED_WORDS = 200
_NOUNS_TO_A_SUBJECT = 3.5  # on average
_FARTHEST_MERGE = 0.92  # cosine distance
_LEAST_SIMILARITY = 0.4  # of a segment to its subject
_QUOTE_WORDS = range(6, 21)


@dataclass(frozen=True)
class Subject:
    """A group of nouns, and the segments that are nearer to it than to any other.

    Attributes:
        name: Its most important noun, or the phrase in which that mostly stands.
        words: Its nouns, the most important first.
        segments: Its segments, in random order.
        quotes: Typical segments, with different nouns where it has several.
        texts: The indices of the texts that those segments are from.
    """

    name: str
    words: list[str]
    segments: list[str]
    quotes: list[str]
    texts: frozenset[int]


def find_subjects(texts: Sequence[str]) -> tuple[list[Subject], int]:
    """Return the subjects, the most important first, and how many of the texts were read."""
    segments: list[str] = []
    origins: list[int] = []
    for index, text in enumerate(texts):
        segments += split_segments(html.unescape(text))
        origins += [index] * (len(segments) - len(origins))
        if len(segments) >= _MOST_SEGMENTS:
            texts = texts[: index + 1]
            break

    grammar = ENGLISH_GRAMMAR if is_english(texts[:2000]) else OTHER_GRAMMAR
    if grammar is not ENGLISH_GRAMMAR:
        logger.warning("These texts do not seem to be English, so expect a rough draft.")
    words = fold_plurals(list(map(WordSplitter(), segments)), grammar)
    lexicon = build_lexicon(words, grammar, read_preset(ENGLISH_PRESET).vocabulary)
    if lexicon is None or not (groups := _cluster_nouns(lexicon)):
        return [], len(texts)

    centres = normalize([np.sqrt(lexicon.importance[g]) @ lexicon.vectors[g] for g in groups])
    similarity = (
        normalize(lexicon.occurs @ (lexicon.weights[:, None] * lexicon.vectors)) @ centres.T
    )
    closeness = similarity.max(axis=1)
    nearest = np.where(closeness >= _LEAST_SIMILARITY, similarity.argmax(axis=1), -1)
    subjects = []
    for index, group in enumerate(groups):
        rows = np.flatnonzero(nearest == index).tolist()
        nouns = [lexicon.words[word] for word in group]
        ranked = sorted(
            rows, key=lambda row: (len(words[row]) not in _QUOTE_WORDS, -closeness[row])
        )
        quotes = _choose_quotes({segments[row]: words[row] for row in ranked}, nouns)
        if len(rows) >= QUOTES:
            name = _name(nouns[0], [words[row] for row in rows], lexicon)
            sources = frozenset(origins[row] for row in rows)
            subjects.append(Subject(name, nouns, [segments[row] for row in rows], quotes, sources))
    return subjects, len(texts)


def _cluster_nouns(lexicon: Lexicon) -> list[list[int]]:
    """Return groups of word indices. Groups, and the words in each, go by falling importance."""
    nouns = np.argsort(-lexicon.importance, kind="stable")[:_CLUSTERED_WORDS]
    nouns = nouns[(lexicon.importance[nouns] > 0) & lexicon.vectors[nouns].any(axis=1)]
    if len(nouns) < 2:
        return [[noun] for noun in nouns.tolist()]
    tree = linkage(lexicon.vectors[nouns], "average", "cosine")
    # Distances shrink as the texts grow in number, so no one limit on them would suit all files.
    enough = tree[-math.ceil(len(nouns) / _NOUNS_TO_A_SUBJECT), 2]
    clusters = fcluster(tree, min(enough, _FARTHEST_MERGE), "distance") - 1
    order = np.argsort(-np.bincount(clusters, lexicon.importance[nouns]), kind="stable")
    return [nouns[clusters == cluster].tolist() for cluster in order]


def _name(noun: str, segments: WordLists, lexicon: Lexicon) -> str:
    """Return "battery life" for "life", if that is how it is mostly used."""
    pairs = (itertools.pairwise(["", *segment]) for segment in segments)
    before = Counter(first for first, second in itertools.chain(*pairs) if second == noun)
    for word, count in before.most_common(1):
        is_noun = word in lexicon.words and lexicon.importance[lexicon.words.index(word)] > 0
        if is_noun and 2 * count > before.total():
            return f"{word} {noun}"
    return noun


def _choose_quotes(segments: dict[str, list[str]], nouns: Sequence[str]) -> list[str]:
    """Take the first segment that has each of the first nouns, then the first of the others."""
    quotes: list[str] = []
    for noun in nouns[:QUOTES]:
        fitting = (text for text, words in segments.items() if noun in words and text not in quotes)
        quotes += itertools.islice(fitting, 1)
    return list(dict.fromkeys([*quotes, *segments]))[:QUOTES]
