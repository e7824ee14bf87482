"""How people spell labels and aspects, and the `--labels` map for their own codes."""

import difflib
import functools
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from keras_lfm.common.classes import CLASSES, NEGATIVE, NEUTRAL, NIL, POSITIVE, UNKNOWN
from keras_lfm.common.messages import listing, quote
from keras_lfm.data.examples import MAX_ASPECTS, Labels, Opinion
from keras_lfm.data.names import tidy_name
from keras_lfm.data.options import split_pairs
from keras_lfm.errors import DataError, SettingsError

POLARITIES = (POSITIVE, NEGATIVE, NEUTRAL)
UNKNOWN_CELL = "?"
LABEL_NAMES = dict(enumerate(CLASSES)) | {UNKNOWN: "unknown"}

_SPELLINGS = {
    spelling: label
    for label, spellings in {
        NIL: ",nil,none,not mentioned,absent,n/a,na,null,nan",
        POSITIVE: "positive,pos,+,positivo,positiva,positiv,positif,positief,正面",
        NEGATIVE: "negative,neg,-,negativo,negativa,negativ,negatif,négatif,negatief,负面",
        NEUTRAL: "neutral,neu,neut,neutro,neutra,neutre,neutraal,netral,中性",
        UNKNOWN: "?,conflict,unknown",
    }.items()
    for spelling in spellings.split(",")
}
GRADES = ("very", "slightly", "somewhat", "mostly", "strongly", "not", "non")
_GRADED = re.compile(f"({'|'.join(GRADES)}) ?(positive|negative)")
_VERDICTS = {"good": "positive", "bad": "negative", "ok": "neutral", "mixed": "unknown"}
_CODE = re.compile(r"([+-]?\d{1,9})(?:[.,]0+)?")
_LONGEST_LABEL = 40
_NUMBER_OR_JSON = re.compile(
    r"""[-+]?\d[\d.,]*$|[\[{]\s*(["'\[{\]}]|\d+\s*[,\]]$|\d+,)|.*["']: ?["'\d\[{]"""
)

# Suggested in messages, never assumed.
_COMMON_CODES = (
    {"0": "negative", "1": "positive"},
    {"-1": "negative", "0": "neutral", "1": "positive"},
    {"0": "negative", "1": "neutral", "2": "positive"},
    {"-2": "nil", "-1": "negative", "0": "neutral", "1": "positive"},
    {"0": "nil", "1": "positive", "2": "negative", "3": "neutral"},
    {"1": "negative", "2": "negative", "3": "neutral", "4": "positive", "5": "positive"},
)


@functools.lru_cache(maxsize=1024)
def label_key(word: str) -> str:
    """Reduce a word to one form for all its cases and spacings, and for 1, +1 and 1.0."""
    plain = re.sub("[−–—]", "-", unicodedata.normalize("NFKC", word))
    key = " ".join(plain.casefold().replace("_", " ").split())
    if code := _CODE.fullmatch(key):
        return str(int(code[1]))
    return key.removesuffix(".") or key


def is_code(word: str) -> bool:
    return _CODE.fullmatch(label_key(word)) is not None


def is_polarity_word(word: str) -> bool:
    """Whether `word` spells a polarity out. A sign does not: a dash has many other uses."""
    key = label_key(word)
    return len(key) > 1 and _SPELLINGS.get(key) in POLARITIES


@functools.lru_cache(maxsize=1024)
def likely_meaning(word: str) -> str | None:
    """The class that a word which is no known label was probably meant to be."""
    key = label_key(word)
    if len(key) > _LONGEST_LABEL:
        return None
    if graded := _GRADED.fullmatch(key):
        return "neutral" if graded[1] in ("not", "non") else graded[2]
    close = difflib.get_close_matches(key, CLASSES[1:], n=1, cutoff=0.8)
    return close[0] if close else _VERDICTS.get(key)


def same_spellings(opinions: list[list[Opinion]], source: str) -> list[list[Opinion]]:
    """Spell each aspect as it first is. Typed in each cell, it varies: "wait time", "Wait_time"."""
    first: dict[str, str] = {}
    typed = dict.fromkeys(name for pairs in opinions for name, _ in pairs)
    spellings = {name: first.setdefault(label_key(name), tidy_name(name)) for name in typed}
    if len(first) > MAX_ASPECTS:
        raise DataError(
            f"{source} names {len(first):,} aspects ({listing(first, 5)}), and the limit is "
            f"{MAX_ASPECTS:,}. Aspects are a fixed set of categories, such as food and service, "
            "not the words of each text. Check which column holds them."
        )
    if all(name == spelled for name, spelled in spellings.items()):
        return opinions
    return [[(spellings[name], label) for name, label in pairs] for pairs in opinions]


def check_aspect_names(aspects: Iterable[str], source: str) -> None:
    """Refuse names that show that offsets, codes or polarities were taken for the aspects."""
    if wrong := [a for a in aspects if _NUMBER_OR_JSON.match(a) or a.casefold() in CLASSES[1:]]:
        raise DataError(
            f"{source} would have aspects named {listing(wrong, 5)}. An aspect's name cannot be a "
            "number, a polarity or a piece of JSON. Write the names out, as in food and service, "
            "or check which column holds them."
        )


class LabelMap:
    """The usual spellings of labels, overruled by a format's `meanings` and the user's `own`."""

    def __init__(
        self, own: Mapping[Any, str] | str | None = None, meanings: Mapping[str, int] = {}
    ) -> None:
        self.own, self._fixed = _parse(own), meanings
        self._labels = {**_SPELLINGS, **meanings, **self.own}
        self.words = frozenset(word for word in self._labels if word and not is_code(word))

    def get(self, word: str) -> int | None:
        return self._labels.get(label_key(word))

    def may_be(self, word: str) -> bool:
        """Whether `word` is a known label, or a code that `--labels` could explain."""
        return self.get(word) is not None or is_code(word)

    def check_meanings(self, words: Counter[str], found: Labels, source: str) -> None:
        """Ask about a word that may stand for not mentioned. `words` counts each `label_key`."""
        if "-" in words and "+" not in words and any(map(is_polarity_word, words)):
            self._ask("-", f"{source} has '-' among labels that are words, and no '+'.")
        word = _prevailing_word(words, found)
        if word and (self.get(word) == NEUTRAL or word in ("-", "unknown")):
            self._ask(word, f"In {source}, {words[word]:,} cells say {word!r}, and few are empty.")

    def _ask(self, key: str, doubt: str) -> None:
        if key not in self.own and key not in self._fixed:
            usual = self.flag({key: LABEL_NAMES[self._labels[key]]})
            raise DataError(
                f"{doubt} If it stands for not mentioned, add {self.flag({key: 'nil'})} "
                f"and otherwise {usual}"
            )

    def advice(self, words: Counter[str], found: Labels, hint: str) -> str:
        """Say how to explain any of the `words` that are not known, with a flag ready to paste."""
        unknown = [word for word in words if self.get(word) is None]
        if codes := sorted(filter(is_code, unknown), key=int):
            ticks = "If they only tick the aspects mentioned, the file lacks polarities. "
            return (
                f"{hint}Found the numeric codes {listing(map(int, codes))}, in "
                f"{listing(words[code] for code in codes)} cells. "
                f"{ticks if codes == ['0', '1'] else ''}Codes differ from file to file, so say "
                "what yours mean. Check this guess, then add it: "
                + self.flag(_guess_codes(codes, _prevailing_word(words, found)))
            )
        keys = (k for k in unknown if k.isprintable() and "," not in k and len(k) <= _LONGEST_LABEL)
        guesses = {key: likely_meaning(key) or "unknown" for key in sorted(keys)}
        return (
            f"{hint}A label is positive, negative or neutral (also pos, neg, neu, + and -), empty "
            "for not mentioned, or ? for unknown. Correct the cells, or say what they mean, as in: "
            + self.flag(guesses or {"good": "positive"})
        )

    def flag(self, guesses: Mapping[str, str]) -> str:
        """The `--labels` flag that gives the user's own meanings and the first few `guesses`."""
        meanings = {key: LABEL_NAMES[label] for key, label in self.own.items()}
        meanings.update(list(guesses.items())[:20])
        return "--labels=" + shlex.quote(",".join(map("=".join, meanings.items())))


def _prevailing_word(keys: Counter[str], found: Labels) -> str | None:
    """The word that fills a table in which most texts seem to mention everything, as none do."""
    rows, columns = np.nonzero(found != NIL)
    # The columns and the last rows that are empty may just not be labelled yet.
    found = found[: rows.max(initial=0) + 1, np.unique(columns)]
    count, key = max(((n, key) for key, n in keys.items() if key), default=(0, ""))
    is_large = count >= 20 or (len(found) >= 3 and found.shape[1] >= 2)
    return key if is_large and count >= max(0.4 * found.size, 2 * (found == NIL).sum()) else None


def _guess_codes(codes: list[str], commonest: str | None) -> dict[str, str]:
    """Take the first common scheme that fits. A code that fills most cells is probably nil."""

    def fitting(codes: Iterable[str]) -> list[dict[str, str]]:
        return [scheme for scheme in _COMMON_CODES if scheme.keys() >= set(codes)]

    schemes = fitting(codes)
    if commonest in codes and not (schemes and schemes[0][commonest] == "positive"):
        schemes = [scheme for scheme in schemes if scheme[commonest] == "nil"]
        schemes += fitting(set(codes) - {commonest})
        schemes = [next(iter(schemes), {}) | {commonest: "nil"}]
    return {code: next(iter(schemes), {}).get(code, "unknown") for code in codes}


def _parse(own: Mapping[Any, str] | str | None) -> dict[str, int]:
    labels: dict[str, int] = {}
    for word, meaning in split_pairs(own, "--labels", "0=nil,1=positive,2=negative"):
        if not meaning or (label := _SPELLINGS.get(label_key(meaning))) is None:
            raise SettingsError(
                "--labels maps each code or word to nil, positive, negative, neutral or unknown. "
                f"Received: {quote(f'{word}={meaning}')}"
            )
        if labels.setdefault(label_key(word), label) != label:
            raise SettingsError(f"--labels gives {quote(word)} two meanings. Keep one.")
    return labels
