"""How people spell labels, and the `--labels` map for everything else."""

import difflib
import functools
import re
import shlex
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from keras_lfm.classes import CLASSES, NEGATIVE, NEUTRAL, NIL, POSITIVE, UNKNOWN
from keras_lfm.data.table import cell_text
from keras_lfm.data.wording import listing, quote
from keras_lfm.errors import SettingsError

POLARITIES = (POSITIVE, NEGATIVE, NEUTRAL)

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
    """What two spellings share if they differ in case, spacing, or as 1, +1 and 1.0 do."""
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


def resembles_label(word: str) -> bool:
    """A looser test than `likely_meaning`: enough for a warning, not for a refusal."""
    spellings = (*CLASSES[1:], "pos", "neg", "neu", "+", "-")
    return bool(likely_meaning(word) or difflib.get_close_matches(word[:20], spellings, 1, 0.75))


class LabelMap:
    """The usual spellings, overruled by the user's own."""

    def __init__(self, own: Mapping[Any, str] | str | None = None) -> None:
        self.own = _parse(own)
        self._labels = _SPELLINGS | self.own

    def get(self, word: str) -> int | None:
        return self._labels.get(label_key(word))

    def advice(self, unknown_words: Collection[str]) -> str:
        """How to mend cells that hold `unknown_words`, with a flag that is ready to paste."""
        keys = sorted({label_key(word) for word in unknown_words})
        if not keys:
            return ""
        if codes := sorted(filter(is_code, keys), key=int):
            usual = next((each for each in _COMMON_CODES if set(codes) <= set(each)), {})
            flag = self._flag({code: usual.get(code, "unknown") for code in codes})
            ticks = "If they only tick the aspects mentioned, the file lacks polarities. "
            return (
                f"Found the numeric codes {listing(map(int, codes))}. "
                f"{ticks if codes == ['0', '1'] else ''}Codes differ from file to "
                f"file, so say what yours mean. Check this guess, then add it: {flag}"
            )
        guesses = {key: likely_meaning(key) or "unknown" for key in keys if _fits_in_flag(key)}
        return (
            "A label is positive, negative or neutral (also pos, neg, neu, + and -), empty for "
            "not mentioned, or ? for unknown. Correct the cells, or say what they mean, as in: "
            + self._flag(guesses or {"good": "positive"})
        )

    def _flag(self, guesses: Mapping[str, str]) -> str:
        names = dict(enumerate(CLASSES)) | {UNKNOWN: "unknown"}
        pairs = [(key, names[label]) for key, label in self.own.items()]
        pairs += list(guesses.items())[:20]
        return "--labels=" + shlex.quote(",".join(f"{key}={name}" for key, name in pairs))


def _fits_in_flag(key: str) -> bool:
    return key.isprintable() and "," not in key and len(key) <= _LONGEST_LABEL


def _parse(own: Mapping[Any, str] | str | None) -> dict[str, int]:
    if own is None:
        return {}
    if isinstance(own, str):
        pairs = [part.rpartition("=") for part in own.split(",") if part.strip()]
    elif isinstance(own, Mapping):
        pairs = [(cell_text(word), "=", str(meaning)) for word, meaning in own.items()]
    else:
        raise SettingsError(f"labels must be a mapping or a string. Received: {own!r}")
    labels: dict[str, int] = {}
    for word, equals, meaning in pairs:
        label = _SPELLINGS.get(label_key(meaning))
        if not equals or not meaning.strip() or label is None:
            raise SettingsError(
                "--labels maps each code to nil, positive, negative, neutral or unknown, as in "
                f"--labels=0=nil,1=positive,2=negative. Received: {quote(word + equals + meaning)}"
            )
        if labels.setdefault(label_key(word), label) != label:
            raise SettingsError(f"--labels gives {quote(word)} two meanings. Keep one.")
    return labels
