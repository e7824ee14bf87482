"""Grouping English complaints that say the same thing, and naming each group in their words."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.metrics.intervals import Counts
from keras_lfm.text.presets import unit_length

_MOST_CLUSTERS, _FEWEST_MEMBERS = 10, 5
_MOST_COMPARED = 2_000
# Cosines to a cluster's centre: of any member, and of one that has the cluster's main word.
_NEAR, _NEAR_WITH_WORD = 0.6, 0.3
# The cosine of two centres that are one.
_SAME = 0.5
# The share of the members that must have the main word; and of those, any other word of the name.
_COMMON, _TYPICAL = 0.3, 0.5
_LONGEST_NAME, _REACH_OF_A_DENIAL = 5, 3

_MARKUP = re.compile(r"</?[a-z][^<>]{0,80}>|https?://\S+")
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
_DENIAL = re.compile(r"no|not|never|cannot|\w+n't|(?:ca|did|do|does|is|was|wo)nt")
_NOT = "not"
_HELPERS = {"do", "does", "did", "will", "would", "can", "could"}
_FIRST_WORDS, _LAST_WORDS = {"too", "over", "out"}, {"in", "out", "up", "down", "off"}
# Words that say nothing of what is wrong: those of grammar, of mere dislike, and the most general.
_EMPTY_WORDS = """
    a about after again all almost already also always am an and another any anyone anything are
    around as at away back be because been before being both but by can could did do does doing done
    down each either else enough especially even ever every everyone everything far few for from had
    has have having he her here him his how however i if in into is it its just least less me might
    more most much must my nor now of off on once one only or other our out over own quite rather
    really same she should since so some someone something somewhat still such than that the their
    them then there these they this those though through to too two under until up us very was we
    were what when where which while who why will with without would yet you your

    amazing annoying average awful bad best better complaint complaints disappointed disappointing
    disappointment dislike downside dreadful excellent fine good great hate hated horrible impressed
    issue issues like liked love mediocre negative nice nothing ok okay poor problem problems
    recommend ridiculous sad sadly special suck sucked sucks terrible unfortunately well worse worst

    absolutely actually bit came come definitely end ended experience extremely feel felt find first
    found gave get gets getting give go goes going got kind know little look looked looks lot made
    make many maybe need needed needs overall people place pretty probably product put said say see
    seem seemed seems sure take takes thing things think thought time times told took tried try use
    used want wanted way went wish
"""
_EMPTY = frozenset(_EMPTY_WORDS.split())

Vectors = NDArray[np.float32]


class Cluster(NamedTuple):
    """Complaints of one kind.

    Attributes:
        name: A run of words that some of them have, and that is typical of them all.
        words: Other words that are common in them.
        members: Their indices.
        fit: For each member, from 0 to 1, how well it shows what the name says.
    """

    name: str
    words: list[str]
    members: Counts
    fit: Vectors


def find_clusters(phrases: Sequence[str], aspects: Sequence[str]) -> list[Cluster]:
    """Cluster the deciding phrases of an aspect's complaints; the largest cluster comes first.

    A phrase that is like few others, or says only that `aspects` were bad, is in no cluster.
    """
    words = list(map(_words, phrases))
    # In "slow service", where "service" is an aspect, only "slow" is news.
    known = {None, _NOT, *map(_stem, _words(" ".join(aspects)))}
    telling = [[word for word in own if _stem(word) not in known] for own in words]
    rows = np.flatnonzero(list(map(len, telling)))
    if len(rows) < _FEWEST_MEMBERS:
        return []
    stems = [set(map(_stem, telling[row])) for row in rows]
    vectors = _directions([" ".join(telling[row]) for row in rows])

    clusters = []
    for main, members, closeness in _gather(vectors, stems):
        name = _name([words[row] for row in rows[members]], main)
        named = set(map(_stem, name)) - (known - {_NOT})
        shown = [named.issubset(map(_stem, words[row])) for row in rows[members]]
        others = Counter(w for row in rows[members] for w in telling[row] if _stem(w) not in named)
        spellings = {_stem(word): word for word, n in reversed(others.most_common(5)) if n > 2}
        common = sorted(spellings.values(), key=lambda word: (-others[word], word))[:4]
        clusters.append(Cluster(" ".join(name), common, rows[members], closeness * shown))
    return sorted(clusters, key=lambda each: -len(each.members))[:_MOST_CLUSTERS]


def _words(text: str) -> list[str]:
    return _WORD.findall(_MARKUP.sub(" ", html.unescape(text).lower()).replace("’", "'"))


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str | None:
    """Spell a word's forms alike, and all denials. A word that says nothing gives None."""
    if _DENIAL.fullmatch(word):
        return _NOT
    word = word.partition("'")[0]
    return None if word in _EMPTY or len(word) < 2 else _ENDING.sub("", word)


def _directions(phrases: Sequence[str]) -> Vectors:
    """Embed phrases so that what they all share counts for little."""
    from keras_lfm.scoring.subjects import subject_vectors

    vectors = subject_vectors(phrases)
    # Taking all of the mean away would scatter a theme that holds most of the complaints.
    return unit_length(vectors - 0.7 * vectors.mean(0))


def _gather(
    vectors: Vectors, stems: Sequence[set[str | None]]
) -> Iterator[tuple[str | None, Counts, Vectors]]:
    """Take clusters from the densest places: each one's main word, members, and their closeness."""
    holders = defaultdict(list)
    for row, own in enumerate(stems):
        for stem in own:
            holders[stem].append(row)
    seeds = np.random.default_rng(0).permutation(len(vectors))[:_MOST_COMPARED]
    are_near = (vectors[seeds] @ vectors[seeds].T >= _NEAR).astype(np.float32)
    is_free, is_untried = np.ones(len(vectors), bool), np.ones(len(seeds), bool)
    found: dict[str | None, tuple[Vectors, NDArray[np.bool_]]] = {}
    for _ in range(3 * _MOST_CLUSTERS):
        crowds = (are_near @ is_free[seeds]) * (is_free[seeds] & is_untried)
        if crowds.max() < 3:
            break
        crowd = are_near[crowds.argmax()] > 0
        is_untried &= ~crowd
        centre = unit_length(vectors[seeds[crowd & is_free[seeds]]].mean(0))
        closeness = vectors @ centre
        is_member = is_free & (closeness >= _NEAR)
        counts = Counter(stem for own in compress(stems, is_member) for stem in own)
        # Of words that are as common, one that has a cluster takes "crashes at start" to "crashes".
        main = max(counts, key=lambda stem: (counts[stem], stem in found, stem), default=None)
        if counts[main] < max(2, _COMMON * is_member.sum()):
            continue
        with_word = holders[main]
        is_member[with_word] |= is_free[with_word] & (closeness[with_word] >= _NEAR_WITH_WORD)
        # "Pricey" joins "expensive".
        main = next((word for word in found if found[word][0] @ centre >= _SAME), main)
        if main in found or is_member.sum() >= _FEWEST_MEMBERS:
            found.setdefault(main, (centre, is_member))[1][is_member] = True
            is_free &= ~is_member
    for main, (centre, is_member) in found.items():
        yield main, np.flatnonzero(is_member), vectors[is_member] @ centre


def _name(phrases: Sequence[Sequence[str]], main: str | None) -> tuple[str, ...]:
    """Choose the run of words around `main` that has the most of what is typical of `phrases`."""
    phrases = [own for own in phrases if main in map(_stem, own)][:_MOST_COMPARED]
    stems = [list(map(_stem, own)) for own in phrases]
    counts = Counter(stem for own in stems for stem in set(own))
    # A denial counts where it is of the main word: "not clean", but not "the pool was not warm".
    denied = sum(_NOT in own[: own.index(main)][-_REACH_OF_A_DENIAL:] for own in stems)
    # "No pool" must be true of most of them, but "clean" without its "not" would read as praise.
    lacking = sum("no" in own for own in phrases)
    counts[_NOT] = denied if 2 * lacking > denied else round(denied * _TYPICAL / _COMMON)
    runs = Counter(
        tuple(own[start:stop])
        for own, stemmed in zip(phrases, stems, strict=True)
        for start in range(len(own))
        for stop in range(start + 1, min(start + _LONGEST_NAME, len(own)) + 1)
        if main in stemmed[start:stop] and _is_whole(own[start:stop])
    )

    def merit(run: tuple[str, ...]) -> tuple[float, float]:
        typical = sum(counts[s] / len(phrases) - _TYPICAL for s in set(map(_stem, run)) - {None})
        # Of equals, the commonest; but "log in" before "log", if that is how it mostly goes on.
        return round(typical, 6), runs[run] * 1.25 ** len(run) * (3 if run[0] in _HELPERS else 1)

    return max((run for run in runs if runs[run] > 1 or len(run) == 1), key=merit)


def _is_whole(run: Sequence[str]) -> bool:
    """Whether a run of words can stand alone, as "did not work" can and "was not" cannot."""
    first, last = run[0], run[-1]
    starts = _stem(first) or first in _FIRST_WORDS or (first in _HELPERS and _NOT in run[1:2])
    return bool(starts) and (_stem(last) not in (None, _NOT) or last in _LAST_WORDS)
