"""Grouping the segments of texts by what they speak of."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from keras_lfm.common.messages import counted, logger
from keras_lfm.scoring.subjects import english_texts
from keras_lfm.text.presets import unit_length
from keras_lfm.text.segments import split_segments
from keras_lfm.text.spelling import respell
from keras_lfm.text.tokenizer import WordSplitter
from keras_lfm.workflows.discover.words import (
    ENGLISH_GRAMMAR,
    OTHER_GRAMMAR,
    USUAL_NAMES,
    Lexicon,
    Reals,
    WordLists,
    build_lexicon,
    fold_plurals,
)

QUOTES = 3

_MOST_SEGMENTS = 100_000
_CLUSTERED_WORDS = 200
_FARTHEST_MERGE = 0.7  # cosine distance
_LEAST_SIMILARITY = 0.4  # of a segment to its subject
_LEAST_FIT = 0.55  # of a noun to the subject that it describes
_LEAST_FOR_A_NAME, _LEAST_FOR_A_PART = 0.58, 0.48
_LEAST_TO_NAME_ALONE = 0.2  # of a group's importance
_CAPITALISED = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+\b")
_QUOTE_WORDS = range(6, 21)


@dataclass(frozen=True)
class Subject:
    """A group of nouns, and the segments that are nearer to it than to any other.

    Attributes:
        name: A usual name that fits it, or else its most important noun or two.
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
    grammar = ENGLISH_GRAMMAR if (english := english_texts(texts)) else OTHER_GRAMMAR
    if not english:
        logger.warning("These texts do not seem to be English, so expect a rough draft.")
    elif others := len(texts) - len(english):
        logger.info("Left out %s in other languages.", counted(others, "text"))
    texts = english or texts

    segments: list[str] = []
    origins: list[int] = []
    for index, text in enumerate(texts):
        segments += split_segments(respell(text))
        origins += [index] * (len(segments) - len(origins))
        if len(segments) >= _MOST_SEGMENTS:
            texts = texts[: index + 1]
            break

    words = fold_plurals(list(map(WordSplitter(spelling=False), segments)), grammar)
    capitalised = _CAPITALISED.findall("\n".join(segments)) if english else []
    lexicon = build_lexicon(words, grammar, Counter(map(str.lower, capitalised)))
    if lexicon is None or not (groups := _by_name(_cluster_nouns(lexicon), lexicon)):
        return [], len(texts)

    centres = np.stack([_centre(group, lexicon) for group in groups.values()])
    similarity = (
        unit_length(lexicon.occurs @ (lexicon.weights[:, None] * lexicon.vectors)) @ centres.T
    )
    closeness = similarity.max(axis=1)
    nearest = np.where(closeness >= _LEAST_SIMILARITY, similarity.argmax(axis=1), -1)
    subjects = []
    for index, (key, group) in enumerate(groups.items()):
        rows = np.flatnonzero(nearest == index).tolist()
        fits = lexicon.vectors[group] @ centres[index]
        nouns = [lexicon.words[word] for word in np.compress(fits >= _LEAST_FIT, group)]
        ranked = sorted(
            rows, key=lambda row: (len(words[row]) not in _QUOTE_WORDS, -closeness[row])
        )
        quotes = _choose_quotes({segments[row]: words[row] for row in ranked}, nouns)
        if nouns and len(rows) >= QUOTES:
            own = [words[row] for row in rows]
            name = key if key in USUAL_NAMES else _name(nouns[0], own, lexicon)
            weights = lexicon.importance[group]
            if key not in USUAL_NAMES and weights[0] < _LEAST_TO_NAME_ALONE * weights.sum():
                name = " and ".join(nouns[:2])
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
    clusters = fcluster(tree, _FARTHEST_MERGE, "distance") - 1
    order = np.argsort(-np.bincount(clusters, lexicon.importance[nouns]), kind="stable")
    return [nouns[clusters == cluster].tolist() for cluster in order]


def _by_name(groups: list[list[int]], lexicon: Lexicon) -> dict[str, list[int]]:
    """Give each group a usual name that fits, or join it to a larger one, or use its noun."""
    named: dict[str, list[int]] = {}
    for group in groups:
        name, centre = lexicon.words[group[0]], _centre(group, lexicon)
        if name not in USUAL_NAMES:
            usual = lexicon.usual_names @ centre
            larger = np.array([_centre(own, lexicon) @ centre for own in named.values()])
            if usual.max() >= _LEAST_FOR_A_NAME:
                name = USUAL_NAMES[usual.argmax()]
            elif larger.max(initial=0) >= _LEAST_FOR_A_PART:
                name = [*named][larger.argmax()]
        named[name] = sorted(named.get(name, []) + group, key=lambda i: -lexicon.importance[i])
    return named


def _centre(group: list[int], lexicon: Lexicon) -> Reals:
    return unit_length(np.sqrt(lexicon.importance[group]) @ lexicon.vectors[group])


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
