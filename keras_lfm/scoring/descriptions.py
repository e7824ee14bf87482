"""Guessing from aspects' descriptions what sentences say of them, with the preset and no training.

docs/analyzing.md explains the method, and on which data its numbers were chosen.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from keras_lfm.common.classes import NEUTRAL, NIL, POSITIVE
from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.subjects import english_reader
from keras_lfm.text.presets import unit_length

# What the preset's log-odds and a named word add to the log-odds of a mention, and the bias.
_OF_MATCH, _OF_WORD, _BIAS = 0.65, 1.5, 0.7
_FIRST_BIAS = -2.5  # while the aspects' shares are not known
_LEAST_FOR_A_WORD = 0.55
# The same for the general aspect: the preset's log-odds, its description's, another aspect's
# chance, and the chance that there is no opinion.
_OF_GENERAL, _OF_OWN, _OF_OTHER, _OF_NEUTRAL, _GENERAL_BIAS = 0.2, 0.4, -3.0, -1.5, 2.0
_NEUTRAL_ODDS = 0.3

_LONGEST_PHRASE = 3  # words
_WORD = re.compile(r"[^\W_]+")
_EXCLUSION = re.compile(r"\b(but not|except|excluding|other than)\b[^;.)]*|[,;.(] ?not\b[^;.)]*")
_BETWEEN_PHRASES = re.compile(
    r"[,;:.()/&]|\b(?:and the like|and so on|and|or|etc|e\.g|such as|including|opinions? o[nf])\b"
)
_DETERMINER = re.compile(r"^((the|an?|its|their|our|any|other) )+")


def match_descriptions(
    descriptions: Mapping[str, str], general: str | None, sentences: Sequence[str]
) -> Floats:
    """Give probabilities of shape (sentences, aspects, 4). They depend on all of the sentences.

    Args:
        descriptions: For each of two or more aspects, what belongs to it.
        general: The aspect that gets the opinions on the thing as a whole, if any.
        sentences: English ones.
    """
    reader = english_reader()
    phrases = [_phrases(name, text) for name, text in descriptions.items()]
    subjects = unit_length(np.stack([reader.vectors(own).mean(axis=0) for own in phrases]))
    subjects = np.vstack([unit_length(subjects - subjects.mean(axis=0)), reader.general])
    found = reader.scorer(subjects).score_texts(sentences)
    said = found[..., POSITIVE:].sum(axis=-1) + 1e-20
    odds = np.log(said / (found[..., NIL] + 1e-20))
    polarities = found[..., POSITIVE:] / said[..., None]

    is_named = _find_phrases(phrases, sentences)
    evidence = _OF_MATCH * odds[:, :-1] + _OF_WORD * is_named
    # Bayes' rule: the rarer an aspect is among these sentences, the clearer a match must be.
    shares = expit(evidence + _FIRST_BIAS).mean(axis=0)
    mentions = expit(evidence + np.log(shares) + _BIAS)
    mentions = np.maximum(mentions, _LEAST_FOR_A_WORD * is_named)
    if general is not None:
        own = [*descriptions].index(general)
        polarities[:, own] = polarities[:, -1]
        mentions[:, own] = expit(
            _OF_GENERAL * odds[:, -1]
            + _OF_OWN * evidence[:, own]
            + _OF_OTHER * np.delete(mentions, own, axis=1).max(axis=1)
            + _OF_NEUTRAL * polarities[:, own, NEUTRAL - POSITIVE]
            + _GENERAL_BIAS
        )
    polarities = polarities[:, :-1] * [1, 1, _NEUTRAL_ODDS]
    polarities *= (mentions / (polarities.sum(axis=-1) + 1e-20))[..., None]
    return np.dstack([1 - polarities.sum(axis=-1), polarities]).astype(np.float32)


def _phrases(name: str, description: str) -> list[str]:
    """Cut out the things that a description lists, without those that it rules out."""
    text = f"{name.replace('_', ' ')}; {_EXCLUSION.sub('', description.lower())}".lower()
    parts = (_DETERMINER.sub("", part.strip()) for part in _BETWEEN_PHRASES.split(text))
    return list(dict.fromkeys(filter(_WORD.search, parts))) or [name]


def _find_phrases(phrases: Sequence[Sequence[str]], sentences: Sequence[str]) -> NDArray[np.bool_]:
    """Tell which sentences have a phrase of each aspect. One that several list names none."""
    owners = defaultdict(set)
    for aspect, own in enumerate(phrases):
        for form in itertools.chain.from_iterable(map(_forms, own)):
            owners[form].add(aspect)
    aspect_of = {form: min(own) for form, own in owners.items() if len(own) == 1}
    found = np.zeros((len(sentences), len(phrases)), bool)
    for row, sentence in zip(found, sentences, strict=True):
        words = _WORD.findall(sentence.lower())
        runs = (words[start : start + _LONGEST_PHRASE] for start in range(len(words)))
        for form in aspect_of.keys() & itertools.chain(*map(itertools.accumulate, runs)):
            row[aspect_of[form]] = True
    return found


def _forms(phrase: str) -> set[str]:
    """Inflect a phrase. Its words are run together, so that "email" finds "e-mails" too."""
    whole = "".join(_WORD.findall(phrase))
    if len(whole) < 4:
        return {whole, whole + "s"} if len(whole) == 3 else {whole}
    stem = re.sub("ies$", "y", whole).removesuffix("s")
    plural = re.sub("(?<![aeo])y$", "ie", stem) + "s"
    verb = [stem.removesuffix("e") + end for end in ("ed", "ing")] if stem == whole else []
    return {whole, stem, plural, *verb}
